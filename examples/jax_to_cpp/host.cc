// Calls the function that export.py saved: host CLASSIFY.thunk

#include <iostream>
#include <thunkrt/thunkrt.hpp>
#include <vector>

int main(int argc, char** argv) try {
  const char* path = argc > 1 ? argv[1] : "classify.thunk";
  thunkrt::Context context(thunkrt::Program::Load(path).Prepare());

  const std::vector<float> features = {0.5, -1.0, 2.0, 0.25};
  std::vector<float> probabilities(
      context.entry().result("result.probabilities").num_elements());
  context.Run({features}, {probabilities});

  std::cout << "C++:";
  for (float probability : probabilities) std::cout << ' ' << probability;
  std::cout << '\n';
} catch (const thunkrt::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
