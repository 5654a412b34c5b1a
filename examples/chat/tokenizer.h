#ifndef THUNKRT_EXAMPLES_CHAT_TOKENIZER_H_
#define THUNKRT_EXAMPLES_CHAT_TOKENIZER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct llama_model;

// llama.cpp's tokenizer, on a GGUF file that holds only a vocabulary.
class Tokenizer {
 public:
  explicit Tokenizer(const char* path);

  // Only markup can spell a special token.
  std::vector<int64_t> Text(std::string_view text) const {
    return Encode(text, false);
  }
  std::vector<int64_t> Markup(std::string_view text) const {
    return Encode(text, true);
  }
  std::string Spell(int64_t token) const;
  bool Ends(int64_t token) const;  // Whether it ends an answer.

 private:
  std::vector<int64_t> Encode(std::string_view text, bool is_markup) const;

  std::shared_ptr<llama_model> model_;
};

#endif  // THUNKRT_EXAMPLES_CHAT_TOKENIZER_H_
