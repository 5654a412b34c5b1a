#include "cli/debug/value_watcher.h"

#include "base/status.h"
#include "tensor_io/storage.h"

namespace thunkrt::cli {

absl::Status ValueWatcher::AfterThunk(const Thunk& thunk, int,
                                      const ExecuteParams& params) {
  for (const auto& [name, operand] : thunk.info().values) {
    if (!wants_(name)) continue;
    ASSIGN_OR_RETURN(
        Tensor value,
        GatherStrided(operand.shape, params.Data(operand), operand.strides));
    take_(thunk, {name, std::move(value)});
  }
  return absl::OkStatus();
}

}  // namespace thunkrt::cli
