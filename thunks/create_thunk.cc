#include "thunks/create_thunk.h"

#include <utility>
#include <variant>

#include "base/status.h"
#include "runtime/describe_thunk.h"
#include "thunks/call_thunk.h"
#include "thunks/conditional_thunk.h"
#include "thunks/while_thunk.h"

namespace thunkrt {
namespace {

using Allocations = absl::Span<const Allocation>;

absl::Status ValidateOperands(const ThunkInfo& info, Allocations allocations) {
  for (const Operand& input : info.inputs) {
    RETURN_IF_ERROR(ValidateOperand(input, allocations));
  }
  for (const Operand& output : info.outputs) {
    RETURN_IF_ERROR(ValidateOperand(output, allocations));
    const Allocation::Kind kind = allocations[output.allocation].kind;
    if (kind != Allocation::Kind::kResult &&
        kind != Allocation::Kind::kTemporary) {
      return InvalidArgument("output ", output.ToString(),
                             " is in a read-only allocation");
    }
    if (!output.HasDistinctElements()) {
      return InvalidArgument("output ", output.ToString(),
                             " has elements that overlap");
    }
  }
  for (const NamedValue& value : info.values) {
    RETURN_IF_ERROR(ValidateOperand(value.operand, allocations));
  }
  return absl::OkStatus();
}

// Picks the factory of a thunk whose nested sequences are already made.
struct Factory {
  const ThunkInfo& info;
  std::vector<ThunkSequence>& nested;

  template <typename Spec>
  absl::StatusOr<ThunkPtr> operator()(const Spec& spec) const {
    return CreateThunk(info, spec);
  }
  absl::StatusOr<ThunkPtr> operator()(const spec::While& spec) const {
    return CreateWhileThunk(info, spec.trip_count, std::move(nested[0]),
                            std::move(nested[1]));
  }
  absl::StatusOr<ThunkPtr> operator()(const spec::Conditional&) const {
    return CreateConditionalThunk(info, std::move(nested));
  }
  absl::StatusOr<ThunkPtr> operator()(const spec::Call&) const {
    return CreateCallThunk(info, std::move(nested[0]));
  }
};

absl::StatusOr<ThunkSequence> CreateSequence(const SequenceDef& sequence,
                                             Allocations allocations);

absl::StatusOr<ThunkPtr> CreateFromDef(const ThunkDef& def,
                                       Allocations allocations) {
  RETURN_IF_ERROR(ValidateOperands(def.info, allocations));
  std::vector<ThunkSequence> nested;
  for (const SequenceDef* sequence : def.sequences()) {
    ASSIGN_OR_RETURN(nested.emplace_back(),
                     CreateSequence(*sequence, allocations));
  }
  return std::visit(Factory{def.info, nested}, def.spec);
}

absl::StatusOr<ThunkSequence> CreateSequence(const SequenceDef& sequence,
                                             Allocations allocations) {
  ThunkSequence thunks;
  thunks.reserve(sequence.size());
  for (const ThunkDef& def : sequence) {
    ASSIGN_OR_RETURN(thunks.emplace_back(), CreateThunk(def, allocations));
  }
  return thunks;
}

}  // namespace

absl::StatusOr<ThunkPtr> CreateThunk(const ThunkDef& def,
                                     Allocations allocations) {
  absl::StatusOr<ThunkPtr> thunk = CreateFromDef(def, allocations);
  if (thunk.ok()) return thunk;
  return Annotate(thunk.status(), DescribeThunk(def.kind(), def.info));
}

absl::StatusOr<ThunkSequence> CreateThunks(const SequenceDef& sequence,
                                           Allocations allocations) {
  for (const Allocation& allocation : allocations) {
    if (allocation.size < 0 || allocation.size > kMaxBytes) {
      return InvalidArgument("an allocation has size ", allocation.size);
    }
  }
  return CreateSequence(sequence, allocations);
}

}  // namespace thunkrt
