#include "thunks/elementwise/fusion_thunk.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/memory/memory.h"
#include "base/broadcast.h"
#include "base/status.h"
#include "runtime/work_split.h"

namespace thunkrt {
namespace {

// For each input, the output that has the same elements, or -1.
std::vector<int> FindAliases(const ThunkInfo& info) {
  std::map<std::pair<int32_t, int64_t>, int> by_address;
  for (int i = 0; i < std::ssize(info.outputs); ++i) {
    const Operand& output = info.outputs[i];
    if (output.shape.num_elements() > 0)
      by_address[{output.allocation, output.offset}] = i;
  }
  std::vector<int> aliases;
  aliases.reserve(info.inputs.size());
  for (const Operand& input : info.inputs) {
    const auto found = by_address.find({input.allocation, input.offset});
    const bool same = found != by_address.end() &&
                      info.outputs[found->second].SameElementsAs(input);
    aliases.push_back(same ? found->second : -1);
  }
  return aliases;
}

std::vector<LoopAccess> InputAccesses(const ThunkInfo& info,
                                      const spec::Fusion& spec) {
  const std::vector<int> aliases = FindAliases(info);
  const Dims dims = Fixed(spec.dims);
  std::vector<LoopAccess> accesses;
  accesses.reserve(info.inputs.size());
  for (const Operand& input : info.inputs) {
    accesses.push_back(
        {.type = input.shape.type,
         .strides = *BroadcastStrides(input.shape.dims, input.strides, dims),
         .alias = aliases[accesses.size()]});
  }
  return accesses;
}

std::vector<LoopAccess> OutputAccesses(const ThunkInfo& info,
                                       const spec::Fusion& spec,
                                       const std::vector<LoopAccess>& inputs) {
  std::vector<LoopAccess> accesses;
  for (const Operand& output : info.outputs) {
    const bool reduced = spec.dims != output.shape.dims;
    accesses.push_back({output.shape.type, output.strides, reduced});
    if (reduced)
      std::fill_n(accesses.back().strides.rbegin(), spec.row_rank, 0);
  }
  for (const LoopAccess& input : inputs) {
    if (input.alias >= 0) accesses[input.alias].alias = input.alias;
  }
  return accesses;
}

// Leaves a fusion that gives what an empty row reduces to.
void DropEmptyRow(spec::Fusion& spec) {
  spec.dims = spec.ReducedDims();
  for (Term& term : spec.expression.terms) {
    if (!IsRowReduction(term.op)) continue;
    term = {.type = term.type,
            .constant = IdentityOf(CombinerOf(term.op), term.type)};
  }
}

}  // namespace

absl::StatusOr<ThunkPtr> FusionThunk::Create(ThunkSetup info,
                                             const spec::Fusion& spec) {
  const std::vector<LoopAccess> inputs = InputAccesses(info, spec);
  const std::vector<LoopAccess> all_outputs =
      OutputAccesses(info, spec, inputs);

  spec::Fusion work{spec.dims, spec.row_rank, {spec.expression.terms, {}}};
  std::vector<size_t> written;
  std::vector<LoopAccess> outputs;
  for (size_t i = 0; i < info.outputs.size(); ++i) {
    if (info.outputs[i].shape.num_elements() == 0) continue;
    written.push_back(i);
    outputs.push_back(all_outputs[i]);
    work.expression.results.push_back(spec.expression.results[i]);
  }
  std::optional<FusedLoop> loop;
  if (!written.empty()) {
    if (Product(work.dims) == 0) DropEmptyRow(work);
    ASSIGN_OR_RETURN(
        loop,
        FusedLoop::Compile(info.settings, std::move(work.expression),
                           Fixed(work.dims), work.row_rank, inputs, outputs));
  }
  const double operations = std::ranges::count_if(
      spec.expression.terms,
      [](const Term& term) { return Arity(term.op) > 0; });
  return absl::WrapUnique(
      new FusionThunk(std::move(info), written, std::move(loop),
                      operations * Product(spec.dims).fixed()));
}

FusionThunk::FusionThunk(ThunkSetup info, const std::vector<size_t>& written,
                         std::optional<FusedLoop> loop, double flops)
    : Thunk(std::move(info)), loop_(std::move(loop)), flops_(flops) {
  const auto add = [&](const Operand& operand) {
    addresses_.push_back(
        {operand.allocation, operand.offset,
         operand.dynamic_offsets.empty() ? nullptr : &operand});
  };
  addresses_.reserve(inputs().size() + written.size());
  for (const Operand& input : inputs()) add(input);
  for (const size_t output : written) add(outputs()[output]);
}

ThunkCost FusionThunk::cost() const {
  if (!loop_) return {};
  return WorkSplit::Cost(target().grain,
                         {.flops = flops_, .bytes = Thunk::cost().bytes},
                         loop_->max_tasks(), loop_->nanoseconds());
}

absl::Status FusionThunk::Prepare(const PrepareParams& params) {
  set_implementation(loop_ && loop_->is_generated() ? "generated:tiles"
                                                    : "highway:tiles");
  if (!loop_) return absl::OkStatus();
  loop_->SetNumTasks(WorkSplit(target().grain, loop_->max_tasks(),
                               loop_->nanoseconds(), params.num_threads())
                         .tasks());
  set_scratch_bytes(loop_->shared_scratch_bytes());
  set_task_scratch_bytes(loop_->task_scratch_bytes());
  return absl::OkStatus();
}

absl::Status FusionThunk::Execute(const ExecuteParams& params) const {
  if (loop_) {
    const auto address = [&](int64_t i) {
      const auto& [allocation, offset, dynamic] = addresses_[i];
      return dynamic != nullptr ? params.Data(*dynamic)
                                : params.allocations[allocation] + offset;
    };
    loop_->Run(
        address, params.scratch, params.task_scratch,
        [&](int64_t count, auto body) { params.ParallelFor(count, body); });
  }
  return absl::OkStatus();
}

int64_t FusionThunk::unrolled_size() const {
  const tile::Recipe* recipe = loop_ ? loop_->recipe() : nullptr;
  if (recipe == nullptr || !generated::ScalarWriter::Takes(info())) return 0;
  return generated::UnrolledSize(*recipe);
}

void FusionThunk::Unroll(generated::ScalarWriter& writer) const {
  writer.Fusion(*loop_->recipe(), writer.LocateAll(info()));
}

}  // namespace thunkrt
