#include "cli/overwriting.h"

#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "base/status.h"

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

}  // namespace

absl::Status CheckNoInputIsOverwritten(const Options& options) {
  const std::vector<std::string> inputs = PathsToRead(options);
  for (const std::string& output :
       {options.output, options.dump_to, options.record, options.trace,
        options.html}) {
    std::error_code ignored;
    if (fs::is_other(output, ignored)) continue;  // A terminal may be both.
    for (const std::string& input : inputs) {
      if (fs::equivalent(input, output, ignored)) {
        return InvalidArgument("writing ", output, " would replace ", input,
                               ", which this command reads");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace thunkrt::cli
