// Streams SmolLM2's answer to each question: the arguments, or else the lines
// of the input. The context keeps the cache, so a call takes only new tokens.

#include <algorithm>
#include <iostream>
#include <string>
#include <thunkrt/thunkrt.hpp>
#include <vector>

#include "tokenizer.h"

namespace {

constexpr int64_t kCapacity = 8192;  // The longest that the model was made for.
constexpr int kMaxAnswerTokens = 512;

// Appends `tokens` to the conversation, and returns the likeliest next one.
int64_t Feed(thunkrt::Context& model, const std::vector<int64_t>& tokens) {
  const std::vector<int64_t> mask(model.state_length() + tokens.size(), 1);
  const thunkrt::Array logits = model.Call(
      {{tokens, {1, std::ssize(tokens)}}, {mask, {1, std::ssize(mask)}}})[0];
  const auto last = logits.elements<float>().last(logits.shape().back());
  return std::ranges::max_element(last) - last.begin();
}

void Answer(thunkrt::Context& model, const Tokenizer& tokenizer,
            const std::string& question) {
  std::vector<int64_t> tokens = tokenizer.Markup(
      model.state_length() == 0
          ? "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"
            "<|im_start|>user\n"
          : "<|im_end|>\n<|im_start|>user\n");
  for (const auto& more :
       {tokenizer.Text(question),
        tokenizer.Markup("<|im_end|>\n<|im_start|>assistant\n")}) {
    tokens.insert(tokens.end(), more.begin(), more.end());
  }
  int64_t next = Feed(model, tokens);
  for (int i = 0; i < kMaxAnswerTokens && !tokenizer.Ends(next); ++i) {
    std::cout << tokenizer.Spell(next) << std::flush;
    next = Feed(model, {next});
  }
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: chat MODEL.thunk VOCABULARY.gguf [QUESTION]...\n";
    return 2;
  }
  thunkrt::Context model(thunkrt::Program::Load(argv[1]).Prepare());
  model.KeepState(kCapacity);
  const Tokenizer tokenizer(argv[2]);
  for (int i = 3; i < argc; ++i) Answer(model, tokenizer, argv[i]);
  for (std::string line; argc == 3 && std::getline(std::cin, line);)
    Answer(model, tokenizer, line);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
