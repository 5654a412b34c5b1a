#include "tokenizer.h"

#include <llama.h>

#include <stdexcept>

Tokenizer::Tokenizer(const char* path) {
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_model_params params = llama_model_default_params();
  params.vocab_only = true;
  model_.reset(llama_model_load_from_file(path, params), llama_model_free);
  if (model_ == nullptr)
    throw std::runtime_error(std::string("no vocabulary in ") + path);
}

std::vector<int64_t> Tokenizer::Encode(std::string_view text,
                                       bool is_markup) const {
  std::vector<llama_token> tokens(text.size());  // Each has a byte or more.
  const auto size = static_cast<int32_t>(text.size());
  const int32_t count =
      llama_tokenize(llama_model_get_vocab(model_.get()), text.data(), size,
                     tokens.data(), size, /*add_special=*/false, is_markup);
  if (count < 0) throw std::runtime_error("the text cannot be tokenized");
  return {tokens.begin(), tokens.begin() + count};
}

std::string Tokenizer::Spell(int64_t token) const {
  const auto spell = [&](std::string& text) {
    return llama_token_to_piece(llama_model_get_vocab(model_.get()),
                                static_cast<llama_token>(token), text.data(),
                                static_cast<int32_t>(text.size()), 0, false);
  };
  std::string text;
  text.resize(-spell(text));  // Without room, it says how much it needs.
  spell(text);
  return text;
}

bool Tokenizer::Ends(int64_t token) const {
  return llama_vocab_is_eog(llama_model_get_vocab(model_.get()),
                            static_cast<llama_token>(token));
}
