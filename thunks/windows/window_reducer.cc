#include "thunks/windows/window_reducer.h"

#include <algorithm>
#include <utility>

#include "backends/highway/indexed_copy.h"
#include "base/status.h"

namespace thunkrt {

WindowReducer::WindowReducer(std::vector<WindowAxis> axes, Expression combiner,
                             Start start)
    : walk_(std::move(axes)),
      combiner_(std::move(combiner)),
      start_(start),
      types_(combiner_.ResultTypes()) {}

double WindowReducer::flops() const {
  double flops = walk_.taps();
  for (const WindowAxis& axis : walk_.axes()) flops *= axis.output_size;
  return flops;
}

double WindowReducer::nanoseconds(const Costs& costs) const {
  return walk_.taps() * num_blocks() * costs.slow_call +
         flops() * combiner_.terms.size() * costs.tile_term;
}

absl::Status WindowReducer::Prepare(const ThunkSettings& settings) {
  std::vector<BlockAccess> accumulators;
  std::vector<BlockAccess> elements;
  Expression copy;
  for (ElementType type : types_) {
    copy.results.push_back(copy.AddInput(elements.size(), type));
    accumulators.push_back(walk_.OutputAccess(type));
    elements.push_back(walk_.InputAccess(type));
  }
  std::vector<BlockAccess> arguments = accumulators;
  arguments.insert(arguments.end(), elements.begin(), elements.end());
  const int64_t columns = walk_.max_columns();
  ASSIGN_OR_RETURN(combine_,
                   TileProgram::Compile(settings, combiner_, arguments,
                                        accumulators, columns));
  int64_t program_bytes = combine_.scratch_bytes();
  if (start_ == Start::kFirstElement) {
    ASSIGN_OR_RETURN(copy_, TileProgram::Compile(settings, copy, elements,
                                                 accumulators, columns));
    program_bytes = std::max(program_bytes, copy_.scratch_bytes());
  }
  arguments_ = layout_.Add<const std::byte*>(arguments.size());
  results_ = layout_.Add<std::byte*>(types_.size());
  program_scratch_ = layout_.Add(program_bytes);
  return absl::OkStatus();
}

void WindowReducer::Run(const std::byte* const* arrays,
                        const std::byte* const* initial_values,
                        std::byte* const* outputs, int64_t begin, int64_t end,
                        std::byte* scratch) const {
  const size_t count = types_.size();
  const std::byte** arguments = arguments_.In(scratch);
  std::byte** results = results_.In(scratch);
  for (int64_t number = begin; number < end; ++number) {
    const WindowWalk::Block block = walk_.BlockAt(number);
    bool started = start_ == Start::kInitialValue;
    for (size_t i = 0; started && i < count; ++i) {
      const int64_t width = ByteWidth(types_[i]);
      FillElements(initial_values[i], width, block.rows * block.columns,
                   outputs[i] + block.offset * width);
    }
    walk_.ForEachTap(
        block, /*backwards=*/false, [&](const WindowWalk::Tap& tap) {
          for (size_t i = 0; i < count; ++i) {
            const int64_t width = ByteWidth(types_[i]);
            results[i] = outputs[i] + (block.offset + tap.block_offset) * width;
            arguments[i] = results[i];
            arguments[count + i] = arrays[i] + tap.input_offset * width;
          }
          (started ? combine_ : copy_)
              .Run(started ? arguments : arguments + count, results, tap.rows,
                   tap.columns, program_scratch_.In(scratch));
          started = true;
        });
  }
}

}  // namespace thunkrt
