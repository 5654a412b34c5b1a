#include "cli/debug/value_watcher.h"

#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "tensor_io/storage.h"

namespace thunkrt::cli {

absl::Status ValueWatcher::AfterThunk(const Thunk& thunk, int,
                                      const ExecuteParams& params) {
  absl::flat_hash_set<std::string_view> seen;
  for (const auto& [name, operand] : thunk.info().values) {
    if (!seen.insert(name).second || !wants_(name)) continue;
    ASSIGN_OR_RETURN(
        Tensor value,
        GatherStrided(operand.shape, params.Data(operand), operand.strides));
    take_(thunk, {name, std::move(value)});
  }
  return absl::OkStatus();
}

}  // namespace thunkrt::cli
