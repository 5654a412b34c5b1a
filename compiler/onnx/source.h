#ifndef THUNKRT_COMPILER_ONNX_SOURCE_H_
#define THUNKRT_COMPILER_ONNX_SOURCE_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace thunkrt {

// A model in a file, or in memory that outlasts its compilation.
struct ModelSource {
  // External data lies beside it. Empty for bytes that have no folder.
  std::string path;
  std::optional<std::string_view> bytes;  // They stand in for the file.
  // These stand in for files of external data, by their locations.
  std::map<std::string, std::string_view> files;
  bool is_onnx = false;  // If not, its suffix or its contents tell.

  std::string name() const { return path.empty() ? "<model>" : path; }
  std::string entry_name() const {
    return path.empty() ? "main" : std::filesystem::path(path).stem().string();
  }
};

// The part of an ONNX graph to compile, by the names of its values.
struct GraphCut {
  // Become the first parameters. Those of the model's own inputs that are still
  // needed follow them. If there are none, the model keeps all its inputs.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;  // If there are none, the model's own.

  bool empty() const { return inputs.empty() && outputs.empty(); }
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_ONNX_SOURCE_H_
