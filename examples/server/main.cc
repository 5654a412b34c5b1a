// Serves requests from several threads. They share one executable, and so one
// copy of its packed weights; each has a context of its own.

#include <future>
#include <iostream>
#include <string_view>
#include <thunkrt/thunkrt.hpp>
#include <vector>

namespace {

constexpr std::string_view kDrawings[] = {
    "...##... ..####.. ..#..##. ..#...#. ..#...#. ..#..##. ..####.. ...##...",
    "...##... ...##... ..###... ...##... ...##... ...##... ...##... ...##...",
    "..#####. ..#####. .....#.. ..#####. ..####.. ...#.... ..##.... ..#.....",
    "...##... ..#.##.. ..#..#.. .##..##. .##..##. ..#..#.. ..#.##.. ...##..."};

int Serve(const thunkrt::Executable& model, std::string_view drawing) {
  const size_t batch = model.entry().parameter("labels").num_elements();
  std::vector<uint8_t> images(batch * 64);
  std::vector<int32_t> labels(batch), digits(batch), num_right(1);
  std::vector<float> probabilities(batch * 10);
  size_t pixel = 0;
  for (const char mark : drawing) {
    if (mark != ' ') images[pixel++] = mark == '#' ? 16 : 0;
  }

  // A real server would keep the context for its next request.
  thunkrt::Context context(model);
  context.Run({images, labels}, {probabilities, digits, num_right},
              {.timeout = std::chrono::seconds(30)});
  return digits[0];
}

}  // namespace

int main(int argc, char** argv) try {
  const thunkrt::Runtime runtime({.num_threads = 4});
  const thunkrt::Executable model =
      thunkrt::Program::Load(runtime, argc > 1 ? argv[1] : "digits.thunk")
          .Prepare();

  std::vector<std::future<int>> answers;
  for (const std::string_view drawing : kDrawings) {
    answers.push_back(std::async(std::launch::async, Serve, model, drawing));
  }
  std::cout << answers.size() << " threads read";
  for (std::future<int>& answer : answers) std::cout << ' ' << answer.get();
  std::cout << '\n';
} catch (const thunkrt::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
