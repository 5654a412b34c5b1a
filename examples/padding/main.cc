// Takes requests of any length by padding and masking each into the smallest of
// a few compiled sizes. An entry is prepared when it is first needed.

#include <array>
#include <iostream>
#include <map>
#include <numeric>
#include <string>
#include <thunkrt/thunkrt.hpp>
#include <vector>

int main(int argc, char** argv) try {
  const auto program =
      thunkrt::Program::Load(argc > 1 ? argv[1] : "padding.thunk");
  std::map<std::string, thunkrt::Context> contexts;

  for (const int64_t length : {3, 5, 40}) {
    std::vector<float> values(length), mask(length, 1);
    std::iota(values.begin(), values.end(), 1);

    const thunkrt::Entry entry =
        program.FindSmallestEntry({{"values", {length}}});
    if (!contexts.contains(entry.name())) {
      contexts.emplace(entry.name(), program.Prepare(entry.name()));
    }
    values.resize(entry.parameter("values").num_elements());
    mask.resize(values.size());

    std::array<float, 1> mean = {};
    contexts.at(entry.name()).Run({values, mask}, {mean});
    std::cout << length << " values in " << entry.name() << ": " << mean[0]
              << '\n';
  }
} catch (const thunkrt::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
