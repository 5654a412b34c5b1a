#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "backends/highway/block_copy.h"
#include "backends/highway/indexed_copy.h"
#include "program/operand_checks.h"
#include "runtime/create_thunk.h"
#include "thunks/sorting/key_functions.h"
#include "thunks/sorting/line_orderer.h"

namespace thunkrt {
namespace {

class SortThunk final : public Thunk {
 public:
  SortThunk(ThunkSetup info, LineOrderer orderer)
      : Thunk(std::move(info)), orderer_(std::move(orderer)) {}

  ThunkCost cost() const override { return orderer_.Cost(Thunk::cost()); }

  absl::Status Prepare(const PrepareParams& params) override {
    ScratchLayout layout;
    RETURN_IF_ERROR(orderer_.Prepare(params.num_threads(), layout));
    if (orderer_.inner() > 1 && orderer_.num_lines() > 0) {
      int64_t widest = 0;
      for (const Operand& array : inputs()) {
        const int64_t width = ByteWidth(array.shape.type);
        spreads_.emplace_back(
            width, BlockStrides{0, width, 0, orderer_.inner() * width});
        widest = std::max(widest, width);
      }
      line_ = layout.Add(orderer_.length() * widest);
    }
    set_task_scratch_bytes(layout.bytes());
    ScratchLayout shared;
    OperandAddresses::Reserve(*this, shared);
    set_scratch_bytes(shared.bytes());
    set_implementation(orderer_.uses_keys() ? "sort:keys" : "sort:comparator");
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const OperandAddresses data(*this, params);
    orderer_.Run(
        params, data.inputs,
        [&](int64_t /*line*/, int64_t offset, int64_t* order,
            std::byte* scratch) { Permute(data, offset, order, scratch); });
    return absl::OkStatus();
  }

 private:
  void Permute(const OperandAddresses& data, int64_t offset,
               const int64_t* order, std::byte* scratch) const {
    for (size_t i = 0; i < outputs().size(); ++i) {
      const int64_t width = ByteWidth(outputs()[i].shape.type);
      std::byte* output = data.outputs[i] + offset * width;
      std::byte* line = spreads_.empty() ? output : line_.In(scratch);
      GatherRuns({order, orderer_.length(), orderer_.inner() * width, width},
                 data.inputs[i] + offset * width, line);
      if (!spreads_.empty())
        spreads_[i].Run(line, output, 1, orderer_.length());
    }
  }

  LineOrderer orderer_;
  // Where lines are strided, each array's is sorted here and then spread out.
  ScratchArray<std::byte> line_;
  std::vector<BlockCopy> spreads_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Sort& op) {
  const std::optional<Expression> keys = KeyFunctionOf(op.comparator);
  LineOrderer orderer(
      info.settings, ShapesOf(info.inputs), op.dimension,
      info.inputs[0].shape.dims[op.dimension],
      keys ? LineOrderer::By::kKeyFunction : LineOrderer::By::kComparator,
      keys.value_or(op.comparator));
  return std::make_unique<SortThunk>(std::move(info), std::move(orderer));
}

}  // namespace thunkrt
