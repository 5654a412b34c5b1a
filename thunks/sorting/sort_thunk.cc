#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "backends/highway/block_copy.h"
#include "backends/highway/indexed_copy.h"
#include "runtime/create_thunk.h"
#include "thunks/sorting/key_functions.h"
#include "thunks/sorting/ordering_thunk.h"

namespace thunkrt {
namespace {

class SortThunk final : public OrderingThunk {
 public:
  using OrderingThunk::OrderingThunk;

  absl::Status Prepare(const PrepareParams& params) override {
    if (inner() > 1 && num_lines() > 0) {
      int64_t widest = 0;
      for (const Operand& array : inputs()) {
        const int64_t width = ByteWidth(array.shape.type);
        spreads_.emplace_back(width,
                              BlockStrides{0, width, 0, inner() * width});
        widest = std::max(widest, width);
      }
      line_ = AddScratch(length() * widest);
    }
    ScratchLayout shared;
    OperandAddresses::Reserve(*this, shared);
    set_scratch_bytes(shared.bytes());
    return OrderingThunk::Prepare(params);
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const OperandAddresses data(*this, params);
    Run(params, data.inputs,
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
      GatherRuns({order, length(), inner() * width, width},
                 data.inputs[i] + offset * width, line);
      if (!spreads_.empty()) spreads_[i].Run(line, output, 1, length());
    }
  }

  // Where lines are strided, each array's is sorted here and then spread out.
  ScratchArray<std::byte> line_;
  std::vector<BlockCopy> spreads_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Sort& op) {
  const std::optional<Expression> keys = KeyFunctionOf(op.comparator);
  const int64_t length = info.inputs[0].shape.dims[op.dimension];
  using enum OrderingThunk::By;
  return std::make_unique<SortThunk>(std::move(info), op.dimension, length,
                                     keys ? kKeyFunction : kComparator,
                                     keys.value_or(op.comparator));
}

}  // namespace thunkrt
