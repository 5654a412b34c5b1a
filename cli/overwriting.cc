#include "cli/overwriting.h"

#include <filesystem>
#include <set>
#include <system_error>

#include "base/names.h"
#include "base/status.h"
#include "cli/terminal.h"
#include "tensor_io/tensor_file.h"

namespace thunkrt::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> PathsToRead(const Options& options) {
  std::vector<std::string> paths = options.models;
  paths.push_back(options.reference);
  paths.push_back(options.bench.against);
  for (const auto* arguments :
       {&options.inputs, &options.compile.weights, &options.check.expect}) {
    for (const std::string& argument : *arguments) {
      paths.push_back(argument);
      if (const size_t equals = argument.find('=');
          equals != std::string::npos) {
        paths.push_back(argument.substr(equals + 1));
      }
    }
  }
  return paths;
}

absl::Status CheckNotRead(const fs::path& output, const Options& options) {
  std::error_code ignored;
  if (!fs::exists(output, ignored)) return absl::OkStatus();
  const fs::path folder = fs::absolute(output, ignored).parent_path();
  for (const std::string& input : PathsToRead(options)) {
    if (fs::equivalent(input, output, ignored) ||
        (output.extension() == ".npy" &&
         fs::equivalent(input, folder, ignored))) {
      return InvalidArgument("writing ", output.native(), " would replace ",
                             input, ", which this command reads");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckNothingIsOverwritten(const Options& options) {
  std::set<fs::path> written;
  for (const std::string& output :
       {options.output, options.dump_to, options.record, options.trace,
        options.html}) {
    std::error_code ignored;
    // A terminal may be used many times.
    if (output.empty() || fs::is_other(output, ignored)) continue;
    RETURN_IF_ERROR(CheckNotRead(output, options));
    const fs::path whole = fs::absolute(output, ignored);
    if (!IsFolder(output) &&
        !written.insert(fs::weakly_canonical(whole, ignored)).second) {
      return InvalidArgument(output, " would be written twice");
    }
  }
  return absl::OkStatus();
}

absl::Status WriteTensors(const std::string& path,
                          const std::vector<NamedTensor>& tensors,
                          const Options& options) {
  if (IsFolder(path)) {
    const std::vector<std::string> names = FileNamesInFolder(tensors);
    for (size_t i = 0; i < names.size(); ++i) {
      RETURN_IF_ERROR(CheckNotRead(fs::path(path) / names[i], options));
      if (CanonicalPath(fs::path(names[i]).stem().native()) !=
          CanonicalPath(tensors[i].name)) {
        PrintNote(absl::StrCat(tensors[i].name, " goes to ", names[i]));
      }
    }
  }
  return WriteTensorFile(path, {tensors});
}

}  // namespace thunkrt::cli
