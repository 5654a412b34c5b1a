#ifndef THUNKRT_SERIALIZATION_READER_H_
#define THUNKRT_SERIALIZATION_READER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/limits.h"
#include "serialization/decoder.h"

namespace thunkrt {

struct ReadOptions {
  Limits limits;
  // Without this a load is faster, but damaged weights go unnoticed.
  bool check_weights = true;
  // The most threads that check large weights; 0 means one for each CPU. They
  // end before the load returns.
  int num_threads = 0;
};

// Checks, decodes and verifies a .thunk file. Tensors point into `file`.
absl::StatusOr<DecodedProgram> ReadProgram(const FileBytes& file,
                                           const ReadOptions& options = {});

// Copies a .thunk file, unless its header or its size already refuses it.
absl::StatusOr<FileBytes> CopyProgram(std::string_view file,
                                      const Limits& limits);

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_READER_H_
