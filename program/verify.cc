#include "program/verify.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "program/operand_checks.h"

namespace thunkrt {
namespace {

absl::Status VerifyPort(const Port& port) {
  RETURN_IF_ERROR(ValidateShape(port.shape));
  if (port.number < 0) return InvalidArgument("its number is negative");
  for (const Layout* layout : {&port.host_layout, &port.device_layout}) {
    if (!IsPermutation(layout->minor_to_major, port.shape.rank())) {
      return InvalidArgument(layout->ToString(), " is not a layout of ",
                             port.shape.ToString());
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyPorts(absl::Span<const Port> ports, std::string_view role) {
  for (const Port& port : ports) {
    if (absl::Status status = VerifyPort(port); !status.ok()) {
      return Annotate(status, absl::StrCat(role, " '", port.name, "'"));
    }
  }
  return absl::OkStatus();
}

absl::Status ExpectIndex(std::string_view role, int32_t index, size_t count) {
  if (index >= 0 && index < count) return absl::OkStatus();
  return InvalidArgument(role, " ", index, " does not exist; there are ",
                         count);
}

// Checks that each of some ports is given memory exactly once.
class PortClaims {
 public:
  PortClaims(absl::Span<const Port> ports, std::string_view role)
      : ports_(ports), role_(role), claimed_(ports.size()) {}

  absl::Status Claim(int32_t index, int64_t size) {
    RETURN_IF_ERROR(ExpectIndex(role_, index, ports_.size()));
    const Shape& shape = ports_[index].shape;
    if (claimed_[index]) {
      return InvalidArgument(Describe(index),
                             " already has an allocation or an alias");
    }
    if (size != shape.num_bytes()) {
      return InvalidArgument(Describe(index), " is ", shape.ToString(), " of ",
                             shape.num_bytes(), " bytes, not ", size);
    }
    claimed_[index] = true;
    return absl::OkStatus();
  }

  absl::Status ExpectAllClaimed() const {
    const auto missing = std::ranges::find(claimed_, false);
    if (missing == claimed_.end()) return absl::OkStatus();
    return InvalidArgument(Describe(missing - claimed_.begin()),
                           " has no allocation");
  }

 private:
  std::string Describe(int32_t index) const {
    return absl::StrCat(role_, " '", ports_[index].name, "'");
  }

  absl::Span<const Port> ports_;
  std::string_view role_;
  std::vector<bool> claimed_;
};

// Checks allocations and aliases against the ports and constants.
class MemoryVerifier {
 public:
  MemoryVerifier(const EntryDef& entry, absl::Span<const Tensor> constants,
                 const Limits& limits)
      : entry_(entry),
        constants_(constants),
        limits_(limits),
        parameters_(entry.signature.parameters, "parameter"),
        results_(entry.signature.results, "result"),
        aliased_results_(entry.signature.results, "result") {}

  absl::Status Verify() && {
    for (const Alias& alias : entry_.signature.aliases) {
      RETURN_IF_ERROR(Annotate(VerifyAlias(alias), "an alias"));
    }
    for (size_t i = 0; i < entry_.allocations.size(); ++i) {
      const absl::Status status = VerifyAllocation(entry_.allocations[i]);
      if (!status.ok()) return Annotate(status, absl::StrCat("allocation ", i));
    }
    RETURN_IF_ERROR(parameters_.ExpectAllClaimed());
    return results_.ExpectAllClaimed();
  }

 private:
  absl::Status VerifyAlias(const Alias& alias) {
    const std::vector<Port>& results = entry_.signature.results;
    RETURN_IF_ERROR(ExpectIndex("result", alias.result, results.size()));
    const int64_t size = results[alias.result].shape.num_bytes();
    RETURN_IF_ERROR(aliased_results_.Claim(alias.result, size));
    return parameters_.Claim(alias.parameter, size);
  }

  absl::Status VerifyAllocation(const Allocation& allocation) {
    const auto [kind, index, size] = allocation;
    if (size < 0 || size > kMaxBytes) {
      return InvalidArgument("it cannot have ", size, " bytes");
    }
    switch (kind) {
      case Allocation::Kind::kParameter:
        return parameters_.Claim(index, size);
      case Allocation::Kind::kResult:
        return results_.Claim(index, size);
      case Allocation::Kind::kConstant:
        RETURN_IF_ERROR(ExpectIndex("constant", index, constants_.size()));
        if (size == constants_[index].shape().num_bytes()) break;
        return InvalidArgument("constant ", index, " has ",
                               constants_[index].shape().num_bytes(),
                               " bytes, not ", size);
      case Allocation::Kind::kTemporary:
        arena_bytes_ += RoundUp(size, kAlignment);
        return CheckLimit("max_context_bytes", arena_bytes_,
                          std::min(limits_.max_context_bytes, kMaxBytes));
    }
    return absl::OkStatus();
  }

  const EntryDef& entry_;
  absl::Span<const Tensor> constants_;
  const Limits& limits_;
  PortClaims parameters_;
  PortClaims results_;
  PortClaims aliased_results_;
  int64_t arena_bytes_ = 0;
};

// Adds the thunks to `count`.
absl::Status CheckThunkLimits(const SequenceDef& sequence, const Limits& limits,
                              int64_t depth, int64_t& count) {
  if (sequence.empty()) return absl::OkStatus();
  count += sequence.size();
  RETURN_IF_ERROR(CheckLimit("max_thunks", count, limits.max_thunks));
  RETURN_IF_ERROR(CheckLimit("max_nesting", depth, limits.max_nesting));
  for (const ThunkDef& thunk : sequence) {
    for (const SequenceDef* nested : thunk.sequences()) {
      RETURN_IF_ERROR(CheckThunkLimits(*nested, limits, depth + 1, count));
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateOperands(const ThunkInfo& info,
                              absl::Span<const Allocation> allocations) {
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

template <typename Kind>
absl::Status VerifyKind(const Kind& kind, const ThunkInfo& info) {
  if constexpr (op::Defined<Kind>) {
    return ExpectOperands(info, kind.kTraits.operands,
                          kind.InferShapes(ShapesOf(info.inputs)));
  } else {
    return kind.Verify(info);
  }
}

absl::Status VerifyParts(const ThunkDef& thunk,
                         absl::Span<const Allocation> allocations) {
  RETURN_IF_ERROR(ValidateOperands(thunk.info, allocations));
  for (const SequenceDef* sequence : thunk.sequences()) {
    for (const ThunkDef& nested : *sequence)
      RETURN_IF_ERROR(VerifyThunk(nested, allocations));
  }
  return std::visit(
      [&](const auto& kind) { return VerifyKind(kind, thunk.info); },
      thunk.spec);
}

absl::Status VerifyEntry(const EntryDef& entry,
                         absl::Span<const Tensor> constants,
                         const Limits& limits, int64_t& thunk_count) {
  RETURN_IF_ERROR(VerifyPorts(entry.signature.parameters, "parameter"));
  RETURN_IF_ERROR(VerifyPorts(entry.signature.results, "result"));
  RETURN_IF_ERROR(MemoryVerifier(entry, constants, limits).Verify());
  RETURN_IF_ERROR(CheckThunkLimits(entry.thunks, limits, 0, thunk_count));
  for (const ThunkDef& thunk : entry.thunks)
    RETURN_IF_ERROR(VerifyThunk(thunk, entry.allocations));
  return absl::OkStatus();
}

}  // namespace

absl::Status VerifyProgram(const ProgramDef& program, const Limits& limits) {
  if (program.entries.empty()) return InvalidArgument("there is no entry");
  std::set<std::string_view> names;
  int64_t thunk_count = 0;
  for (const EntryDef& entry : program.entries) {
    const std::string& name = entry.signature.name;
    if (!names.insert(name).second) {
      return InvalidArgument("two entries are called '", name, "'");
    }
    RETURN_IF_ERROR(
        Annotate(VerifyEntry(entry, program.constants, limits, thunk_count),
                 absl::StrCat("entry '", name, "'")));
  }
  return absl::OkStatus();
}

absl::Status VerifyThunk(const ThunkDef& thunk,
                         absl::Span<const Allocation> allocations) {
  const absl::Status status = VerifyParts(thunk, allocations);
  if (status.ok()) return status;
  return Annotate(status, DescribeThunk(thunk.kind(), thunk.info));
}

}  // namespace thunkrt
