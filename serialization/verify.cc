#include "serialization/verify.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "thunks/create_thunk.h"
#include "thunks/overlap.h"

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

absl::StatusOr<ThunkSequence> VerifyEntry(const EntryDef& entry,
                                          absl::Span<const Tensor> constants,
                                          const Limits& limits,
                                          int64_t& thunk_count) {
  RETURN_IF_ERROR(VerifyPorts(entry.signature.parameters, "parameter"));
  RETURN_IF_ERROR(VerifyPorts(entry.signature.results, "result"));
  RETURN_IF_ERROR(MemoryVerifier(entry, constants, limits).Verify());
  RETURN_IF_ERROR(CheckThunkLimits(entry.thunks, limits, 0, thunk_count));
  return CreateThunks(entry.thunks, entry.allocations);
}

absl::Status ExpectShapes(absl::Span<const Tensor> tensors,
                          absl::Span<const Port> ports) {
  if (tensors.size() != ports.size()) {
    return InvalidArgument("there are ", tensors.size(), ", not ",
                           ports.size());
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (tensors[i].shape() != ports[i].shape) {
      return InvalidArgument("'", ports[i].name, "' is ",
                             tensors[i].shape().ToString(), ", not ",
                             ports[i].shape.ToString());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<ThunkSequence>> VerifyAndCreateThunks(
    const ProgramDef& program, const Limits& limits) {
  if (program.entries.empty()) return InvalidArgument("there is no entry");
  std::vector<ThunkSequence> sequences;
  std::set<std::string_view> names;
  int64_t thunk_count = 0;
  for (const EntryDef& entry : program.entries) {
    const std::string& name = entry.signature.name;
    if (!names.insert(name).second) {
      return InvalidArgument("two entries are called '", name, "'");
    }
    auto thunks = VerifyEntry(entry, program.constants, limits, thunk_count);
    if (!thunks.ok()) {
      return Annotate(thunks.status(), absl::StrCat("entry '", name, "'"));
    }
    sequences.push_back(*std::move(thunks));
  }
  return sequences;
}

absl::Status VerifyProgram(const ProgramDef& program, const Limits& limits) {
  return VerifyAndCreateThunks(program, limits).status();
}

absl::Status VerifyThunk(const ThunkDef& thunk,
                         absl::Span<const Allocation> allocations) {
  return CreateThunk(thunk, allocations).status();
}

bool VerifiesAsDisjoint(const Operand& a, const Operand& b) {
  return a.allocation != b.allocation || !FindOverlap({&a}, {&b});
}

absl::Status VerifyRecordedCall(const RecordedCall& call,
                                const ProgramDef& program) {
  if (call.num_threads < 0) {
    return InvalidArgument("the recorded thread count is negative");
  }
  for (const EntryDef& entry : program.entries) {
    const Signature& signature = entry.signature;
    if (signature.name != call.entry) continue;
    RETURN_IF_ERROR(Annotate(ExpectShapes(call.inputs, signature.parameters),
                             "the recorded inputs"));
    if (call.results.empty()) return absl::OkStatus();
    return Annotate(ExpectShapes(call.results, signature.results),
                    "the recorded results");
  }
  return InvalidArgument("the recorded entry '", call.entry,
                         "' does not exist");
}

}  // namespace thunkrt
