#include "program/verify.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "program/operand_checks.h"
#include "program/size_sources.h"
#include "program/verify_script.h"

namespace thunkrt {
namespace {

absl::Status VerifyPort(const SymbolicPort& port) {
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

absl::Status VerifyPorts(absl::Span<const SymbolicPort> ports,
                         std::string_view role) {
  for (const SymbolicPort& port : ports) {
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
  PortClaims(absl::Span<const SymbolicPort> ports, std::string_view role)
      : ports_(ports), role_(role), claimed_(ports.size()) {}

  absl::Status Give(int32_t index, Size size, bool may_be_smaller = false) {
    RETURN_IF_ERROR(ExpectIndex(role_, index, ports_.size()));
    const SymbolicShape& shape = ports_[index].shape;
    if (claimed_[index]) {
      return InvalidArgument(Describe(index),
                             " already has an allocation or an alias");
    }
    if (Never(may_be_smaller ? shape.num_bytes() <= size
                             : Equal(size, shape.num_bytes()))) {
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

  absl::Span<const SymbolicPort> ports_;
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
    const std::vector<SymbolicPort>& results = entry_.signature.results;
    RETURN_IF_ERROR(ExpectIndex("result", alias.result, results.size()));
    const Size size = results[alias.result].shape.num_bytes();
    RETURN_IF_ERROR(aliased_results_.Give(alias.result, size));
    return parameters_.Give(alias.parameter, size, /*may_be_smaller=*/true);
  }

  absl::Status VerifyAllocation(const SymbolicAllocation& allocation) {
    const auto [kind, index, size] = allocation;
    if (Always(size < 0) || Always(size > kMaxBytes)) {
      return InvalidArgument("it cannot have ", size, " bytes");
    }
    switch (kind) {
      case Allocation::Kind::kParameter:
        return parameters_.Give(index, size);
      case Allocation::Kind::kResult:
        return results_.Give(index, size);
      case Allocation::Kind::kConstant:
        RETURN_IF_ERROR(ExpectIndex("constant", index, constants_.size()));
        if (size == constants_[index].shape().num_bytes()) break;
        return InvalidArgument("constant ", index, " has ",
                               constants_[index].shape().num_bytes(),
                               " bytes, not ", size);
      case Allocation::Kind::kTemporary:
        arena_bytes_ += RoundUp(size.known().value_or(0), kAlignment);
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

template <typename S>
absl::Status ExpectWritable(const BasicOperand<S>& output,
                            const BasicAllocation<S>& allocation) {
  if (allocation.kind == AllocationKind::kResult ||
      allocation.kind == AllocationKind::kTemporary) {
    return absl::OkStatus();
  }
  return InvalidArgument("output ", output.ToString(),
                         " is in a read-only allocation");
}

absl::Status ValidateOperands(const ThunkInfo& info,
                              absl::Span<const Allocation> allocations) {
  for (const Operand& input : info.inputs) {
    RETURN_IF_ERROR(ValidateOperand(input, allocations));
  }
  for (const Operand& output : info.outputs) {
    RETURN_IF_ERROR(ValidateOperand(output, allocations));
    RETURN_IF_ERROR(ExpectWritable(output, allocations[output.allocation]));
    if (!HasDistinctElements(output)) {
      return InvalidArgument("output ", output.ToString(),
                             " has elements that overlap");
    }
  }
  for (const NamedValue& value : info.values) {
    RETURN_IF_ERROR(ValidateOperand(value.operand, allocations));
  }
  return absl::OkStatus();
}

absl::Status ValidateForm(const SymbolicOperand& operand, size_t allocations) {
  RETURN_IF_ERROR(ValidateShape(operand.shape));
  if (operand.strides.size() != operand.shape.dims.size()) {
    return InvalidArgument("operand ", operand.shape, " cannot have strides ",
                           operand.strides);
  }
  for (const SymbolicDynamicOffset& index : operand.dynamic_offsets) {
    RETURN_IF_ERROR(ExpectIndex("allocation", index.allocation, allocations));
  }
  return ExpectIndex("allocation", operand.allocation, allocations);
}

absl::Status VerifyKindsShapes(const ThunkDef& thunk) {
  const std::vector<SymbolicShape> inputs = ShapesOf(thunk.info.inputs);
  const std::vector<SymbolicShape> outputs = ShapesOf(thunk.info.outputs);
  return std::visit(
      [&]<typename Kind>(const Kind& kind) -> absl::Status {
        if constexpr (op::Defined<Kind>) {
          ASSIGN_OR_RETURN(const auto results, kind.InferShapes(inputs));
          return ExpectOutputShapes(outputs, results);
        } else {
          return kind.VerifyShapes(inputs, outputs);
        }
      },
      thunk.spec);
}

template <typename Kind>
absl::Status VerifyMemory(const Kind& kind, const ThunkInfo& info) {
  if constexpr (op::Defined<Kind>) {
    return ExpectOperands(info, kind.kTraits.operands);
  } else {
    return kind.VerifyMemory(info);
  }
}

absl::Status VerifyParts(const ThunkDef& thunk,
                         absl::Span<const Allocation> allocations) {
  const ThunkInfo info = Fixed(thunk.info);
  RETURN_IF_ERROR(ValidateOperands(info, allocations));
  for (const SequenceDef* sequence : thunk.sequences()) {
    for (const ThunkDef& nested : *sequence)
      RETURN_IF_ERROR(VerifyThunk(nested, allocations));
  }
  RETURN_IF_ERROR(VerifyKindsShapes(thunk));
  return std::visit([&](const auto& kind) { return VerifyMemory(kind, info); },
                    thunk.spec);
}

absl::Status VerifyShapesOfParts(
    const ThunkDef& thunk, absl::Span<const SymbolicAllocation> allocations) {
  for (const SymbolicOperand& input : thunk.info.inputs) {
    RETURN_IF_ERROR(ValidateForm(input, allocations.size()));
  }
  for (const SymbolicOperand& output : thunk.info.outputs) {
    RETURN_IF_ERROR(ValidateForm(output, allocations.size()));
    RETURN_IF_ERROR(ExpectWritable(output, allocations[output.allocation]));
  }
  for (const SymbolicNamedValue& value : thunk.info.values) {
    RETURN_IF_ERROR(ValidateForm(value.operand, allocations.size()));
  }
  for (const SequenceDef* sequence : thunk.sequences()) {
    for (const ThunkDef& nested : *sequence)
      RETURN_IF_ERROR(VerifyShapes(nested, allocations));
  }
  return VerifyKindsShapes(thunk);
}

// Each variable can be read from the arguments.
absl::Status VerifyVariables(const EntryDef& entry) {
  const std::vector<SymbolicPort>& ports = entry.signature.parameters;
  const std::vector<SizeVariable>& variables = entry.sizes->variables();
  std::vector<bool> is_in_shape(variables.size());
  for (const SymbolicPort& port : ports) {
    for (const Size size : port.shape.dims) {
      if (const Formula* own = FormulaOf(size, Formula::Kind::kVariable))
        is_in_shape[own->variable] = true;
    }
  }
  for (size_t i = 0; i < variables.size(); ++i) {
    const SizeVariable& variable = variables[i];
    if (variable.is_dimension()) continue;
    RETURN_IF_ERROR(ExpectIndex("parameter", variable.parameter, ports.size()));
    const SymbolicShape& shape = ports[variable.parameter].shape;
    if (is_in_shape[i] || !shape.is_fixed() || IsComplex(shape.type) ||
        variable.element < 0 ||
        variable.element >= shape.num_elements().fixed()) {
      return InvalidArgument("the size '", variable.name,
                             "' cannot be element ", variable.element, " of ",
                             shape);
    }
  }
  return CheckSolvable(ports, variables);
}

absl::Status VerifyCase(const EntryDef& entry,
                        absl::Span<const Tensor> constants,
                        const Limits& limits, int64_t& thunk_count) {
  RETURN_IF_ERROR(VerifyPorts(entry.signature.parameters, "parameter"));
  RETURN_IF_ERROR(VerifyPorts(entry.signature.results, "result"));
  RETURN_IF_ERROR(MemoryVerifier(entry, constants, limits).Verify());
  RETURN_IF_ERROR(CheckThunkLimits(entry.thunks, limits, 0, thunk_count));
  if (entry.sizes != nullptr) {
    for (const ThunkDef& thunk : entry.thunks)
      RETURN_IF_ERROR(VerifyShapes(thunk, entry.allocations));
    return VerifyVariables(entry);
  }
  const std::vector<Allocation> allocations = Fixed(entry.allocations);
  for (const ThunkDef& thunk : entry.thunks)
    RETURN_IF_ERROR(VerifyThunk(thunk, allocations));
  return absl::OkStatus();
}

// Hosts see one signature, whichever case runs.
absl::Status ExpectSameInterface(const SymbolicSignature& a,
                                 const SymbolicSignature& b) {
  const auto alike = [](const SymbolicPort& x, const SymbolicPort& y) {
    return x.name == y.name && x.number == y.number &&
           x.shape.type == y.shape.type &&
           (x.shape.rank() != y.shape.rank() || x.host_layout == y.host_layout);
  };
  if (a.aliases == b.aliases &&
      std::ranges::equal(a.parameters, b.parameters, alike) &&
      std::ranges::equal(a.results, b.results, alike)) {
    return absl::OkStatus();
  }
  return InvalidArgument("its ports or aliases differ from the entry's");
}

absl::Status VerifyCases(const EntryDef& entry,
                         absl::Span<const Tensor> constants,
                         const Limits& limits, int64_t& thunk_count) {
  if (entry.is_staged()) return InvalidArgument("it cannot have stages");
  for (size_t i = 0; i < entry.special_cases.size(); ++i) {
    const EntryDef& special = entry.special_cases[i];
    absl::Status status =
        ExpectSameInterface(special.signature, entry.signature);
    if (!special.special_cases.empty() || special.is_staged())
      status.Update(InvalidArgument("it has cases of its own"));
    status.Update(VerifyCase(special, constants, limits, thunk_count));
    RETURN_IF_ERROR(Annotate(status, absl::StrCat("special case ", i)));
  }
  return VerifyCase(entry, constants, limits, thunk_count);
}

absl::Status ExpectRowMajor(const SymbolicSignature& signature) {
  for (const auto* ports : {&signature.parameters, &signature.results}) {
    for (const SymbolicPort& port : *ports) {
      if (port.host_layout == Layout::RowMajor(port.shape.rank())) continue;
      return InvalidArgument("'", port.name,
                             "' must be row-major, since sizes depend on data");
    }
  }
  if (signature.aliases.empty()) return absl::OkStatus();
  return InvalidArgument("there can be no alias, since sizes depend on data");
}

absl::Status VerifyStages(const EntryDef& entry,
                          absl::Span<const Tensor> constants,
                          const Limits& limits, int64_t& thunk_count) {
  if (!entry.is_staged())
    return VerifyCases(entry, constants, limits, thunk_count);
  if (!entry.allocations.empty() || !entry.thunks.empty() ||
      !entry.special_cases.empty()) {
    return InvalidArgument("it has both a script and thunks of its own");
  }
  std::vector<SymbolicPort> results = entry.signature.results;
  for (SymbolicPort& port : results) {
    if (!port.shape.is_fixed())
      return InvalidArgument("the result '", port.name, "' cannot be ",
                             port.shape);
    std::ranges::replace(port.shape.dims, Size(kFreeDimension), Size(1));
  }
  RETURN_IF_ERROR(VerifyPorts(entry.signature.parameters, "parameter"));
  RETURN_IF_ERROR(VerifyPorts(results, "result"));
  RETURN_IF_ERROR(ExpectRowMajor(entry.signature));
  if (entry.sizes != nullptr) RETURN_IF_ERROR(VerifyVariables(entry));
  for (size_t i = 0; i < entry.stages.size(); ++i) {
    const EntryDef& stage = entry.stages[i];
    absl::Status status = VerifyCases(stage, constants, limits, thunk_count);
    status.Update(ExpectRowMajor(stage.signature));
    for (const EntryDef& special : stage.special_cases)
      status.Update(ExpectRowMajor(special.signature));
    RETURN_IF_ERROR(Annotate(status, absl::StrCat("stage ", i)));
  }
  return VerifyScript(entry, limits);
}

}  // namespace

absl::Status VerifyEntry(const EntryDef& entry,
                         absl::Span<const Tensor> constants,
                         const Limits& limits) {
  int64_t thunk_count = 0;
  return VerifyStages(entry, constants, limits, thunk_count);
}

absl::Status VerifyShapes(const ThunkDef& thunk,
                          absl::Span<const SymbolicAllocation> allocations) {
  const absl::Status status = VerifyShapesOfParts(thunk, allocations);
  if (status.ok()) return status;
  return Annotate(status, DescribeThunk(thunk.kind(), thunk.info));
}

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
        Annotate(VerifyStages(entry, program.constants, limits, thunk_count),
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
