#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "compiler/compile.h"
#include "serialization/writer.h"
#include "tests/fuzz/targets.h"

namespace thunkrt::fuzz {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> OwnFolders(std::string_view target) {
  const std::string inputs = "tests/fuzz/inputs/";
  std::vector<std::string> folders = {inputs + std::string(target)};
  if (target == "thunk") {
    folders.insert(folders.end(), {inputs + "hlo", inputs + "stablehlo",
                                   inputs + "onnx", inputs + "sequence"});
  }
  if (target == "thunk" || target == "sequence")
    folders.emplace_back("tests/compatibility");
  // The newest sequence has an assertion, which made-up inputs fail.
  if (target == "sequence") folders.emplace_back("tests/compatibility/v1");
  std::erase_if(folders,
                [](const std::string& folder) { return !fs::exists(folder); });
  return folders;
}

}  // namespace

std::vector<std::string> LoadSeeds(const Target& target,
                                   std::vector<std::string> folders) {
  if (folders.empty()) folders = OwnFolders(target.name);
  std::vector<fs::path> paths;
  for (const std::string& folder : folders) {
    paths.insert(paths.end(), fs::directory_iterator(folder), {});
  }
  std::ranges::sort(paths);
  std::vector<std::string> seeds;
  for (const fs::path& path : paths) {
    if (path.string().ends_with(target.extension)) {
      seeds.emplace_back(ReadFile(path, {}).value().view());
    } else if (target.name == "thunk") {
      const auto program =
          CompileFiles({path.string()}, {.import = {.limits = kLimits}});
      if (program.ok()) seeds.push_back(SerializeProgram(*program).value());
    }
  }
  return seeds;
}

}  // namespace thunkrt::fuzz
