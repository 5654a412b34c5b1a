#ifndef THUNKRT_COMPILER_SEQUENCE_CONSTANTS_H_
#define THUNKRT_COMPILER_SEQUENCE_CONSTANTS_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/tensor.h"
#include "compiler/sequence/json.h"

// The members of a sequence's "constants".

namespace thunkrt::sequence {

class ConstantReader {
 public:
  // Side files lie in `folder` or below it.
  ConstantReader(std::filesystem::path folder, const Limits& limits)
      : folder_(std::move(folder)), limits_(limits) {}

  absl::StatusOr<Tensor> Read(const Json& json);

 private:
  absl::StatusOr<Tensor> ReadFromFile(const Json& json, const Shape& shape);
  absl::StatusOr<FileBytes> OpenSideFile(const std::string& name);

  std::filesystem::path folder_;
  Limits limits_;
  std::map<std::string, FileBytes> files_;
  int64_t total_bytes_ = 0;
};

Json InlineConstant(const Tensor& tensor);
Json SideFileConstant(const Tensor& tensor, const std::string& file,
                      int64_t offset);

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_CONSTANTS_H_
