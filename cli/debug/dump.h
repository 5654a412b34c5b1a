#ifndef THUNKRT_CLI_DEBUG_DUMP_H_
#define THUNKRT_CLI_DEBUG_DUMP_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cli/debug/value_watcher.h"
#include "runtime/load/executable.h"

namespace thunkrt::cli {

// Collects the source values whose names match some patterns, in which * stands
// for any text. Of a value inside a loop it keeps the last.
class Dump {
 public:
  // Fails if a pattern matches nothing that the executable holds in memory.
  static absl::StatusOr<std::unique_ptr<Dump>> Create(
      const Executable& executable, absl::Span<const std::string> patterns);

  RunObserver& observer() { return watcher_; }
  // In the order in which they first appeared.
  const std::vector<NamedTensor>& values() const { return values_; }

 private:
  Dump();

  static constexpr int kNotSeen = -1;
  std::map<std::string, int> positions_;  // In `values_`, for each wanted name.
  std::vector<NamedTensor> values_;
  ValueWatcher watcher_;
};

// The patterns that are plain names, which the compiler can be asked to keep.
std::vector<std::string> PlainNames(absl::Span<const std::string> patterns);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_DEBUG_DUMP_H_
