// Generates tokens one at a time, updating a cache in place. The toy model's
// next token is the sum of all those in the cache, modulo 10.

#include <array>
#include <iostream>
#include <thunkrt/thunkrt.hpp>
#include <vector>

int main(int argc, char** argv) try {
  thunkrt::Context step(
      thunkrt::Program::Load(argc > 1 ? argv[1] : "decoder.thunk").Prepare());
  std::vector<int32_t> cache(step.entry().parameter("cache").num_elements());
  std::array<int32_t, 1> token = {1};

  for (int32_t position = 0; position < std::ssize(cache); ++position) {
    std::array<int32_t, 1> next = {};
    // Passing the cache as both parameter and result donates it: no copy.
    step.Run({cache, std::span(&position, 1), token}, {cache, next});
    token = next;
    std::cout << (position > 0 ? " " : "") << token[0];
  }
  std::cout << '\n';
} catch (const thunkrt::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
