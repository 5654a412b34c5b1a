#include "program/bind.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "program/for_each_size.h"
#include "program/size_sources.h"
#include "program/sizes/scalar_sizes.h"
#include "program/verify.h"

namespace thunkrt {
namespace {

// How many variables an error lists.
constexpr size_t kMaxExplained = 8;

absl::Span<const SizeVariable> VariablesOf(const EntryDef& entry) {
  if (entry.sizes == nullptr) return {};
  return entry.sizes->variables();
}

// "length = 7 (dimension 1 of 'tokens')".
std::string DescribeValue(const EntryDef& entry, int32_t index, int64_t value) {
  const SizeVariable& variable = VariablesOf(entry)[index];
  const std::vector<SymbolicPort>& ports = entry.signature.parameters;
  if (!variable.is_dimension()) {
    const SymbolicPort& port = ports[variable.parameter];
    return absl::StrCat(variable.name, " = ",
                        ScalarFromSize(port.shape.type, value).ToString(),
                        " (from '", port.name, "')");
  }
  for (const SizeSource& source : SourcesOf(ports, VariablesOf(entry))) {
    if (source.variable != index) continue;
    return absl::StrCat(variable.name, " = ", value, " (dimension ",
                        source.dimension, " of '", ports[source.parameter].name,
                        "')");
  }
  return variable.name;
}

// ", where" the variables at `indices` have their values.
std::string Where(const SolvedSizes& sizes, std::vector<int32_t> indices) {
  indices.resize(std::min(indices.size(), kMaxExplained));
  const auto describe = [&](std::string* text, int32_t index) {
    *text += DescribeValue(*sizes.entry, index, sizes.values[index]);
  };
  return absl::StrCat(indices.empty() ? "" : ", where ",
                      absl::StrJoin(indices, " and ", describe));
}

absl::StatusOr<int64_t> ReadElement(const SymbolicPort& port,
                                    const Argument& argument, int64_t element) {
  if (argument.data == nullptr) {
    return InvalidArgument("'", port.name,
                           "' decides a shape, so its elements are needed");
  }
  return SizeFromScalar(Scalar::Load(
      port.shape.type, static_cast<const std::byte*>(argument.data) +
                           OffsetOfElement(port, element)));
}

// Tries one case of an entry.
class Solver {
 public:
  Solver(const EntryDef& entry, absl::Span<const Argument> arguments)
      : ports_(entry.signature.parameters),
        arguments_(arguments),
        sizes_{&entry, std::vector<int64_t>(VariablesOf(entry).size())} {}

  absl::StatusOr<SolvedSizes> Solve() {
    RETURN_IF_ERROR(ReadDimensions());
    RETURN_IF_ERROR(ReadElements());
    SizeBinding value_of(sizes_.values);
    RETURN_IF_ERROR(CheckDimensions(value_of));
    if (sizes_.entry->sizes == nullptr) return sizes_;
    for (const auto& [holds, what, selects_case] :
         sizes_.entry->sizes->conditions()) {
      const std::optional<int64_t> value = value_of(holds);
      if (value.value_or(0) != 0) continue;
      is_other_case_ = selects_case;
      return InvalidArgument(what, ": ", holds,
                             value ? " does not hold" : " overflows",
                             Where(sizes_, VariablesOf(holds)));
    }
    return sizes_;
  }

  // After a failure, whether that only says that another case is meant.
  bool is_other_case() const { return is_other_case_; }

 private:
  absl::Status WrongShape(size_t i, std::string_view detail) const {
    return InvalidArgument("'", ports_[i].name, "' must be ", ports_[i].shape,
                           ", not ", DimsToString(arguments_[i].dims), detail);
  }

  absl::Status ReadDimensions() {
    for (size_t i = ports_.size(); i-- > 0;) {
      const Sizes& dims = ports_[i].shape.dims;
      if (arguments_[i].dims.size() != dims.size()) return WrongShape(i, "");
      for (size_t d = dims.size(); d-- > 0;) {
        const int64_t given = arguments_[i].dims[d];
        if (given < 0 || dims[d].known().value_or(given) != given)
          return WrongShape(i, absl::StrCat(": see dimension ", d));
      }
    }
    for (const SizeSource& source :
         SourcesOf(ports_, VariablesOf(*sizes_.entry))) {
      sizes_.values[source.variable] = source.Solve(
          ports_, arguments_[source.parameter].dims[source.dimension],
          sizes_.values);
    }
    return absl::OkStatus();
  }

  absl::Status ReadElements() {
    const absl::Span<const SizeVariable> variables = VariablesOf(*sizes_.entry);
    for (int32_t index = 0; index < variables.size(); ++index) {
      const SizeVariable& variable = variables[index];
      int64_t& value = sizes_.values[index];
      if (!variable.is_dimension()) {
        ASSIGN_OR_RETURN(value, ReadElement(ports_[variable.parameter],
                                            arguments_[variable.parameter],
                                            variable.element));
      }
      if (value >= variable.least && value <= variable.most) continue;
      return InvalidArgument(
          DescribeValue(*sizes_.entry, index, value), " must be ",
          value < variable.least ? "at least " : "at most ",
          std::clamp(value, variable.least, variable.most),
          variable.reason.empty() ? "" : ", because of ", variable.reason);
    }
    return absl::OkStatus();
  }

  absl::Status CheckDimensions(SizeBinding& value_of) const {
    for (size_t i = 0; i < ports_.size(); ++i) {
      for (int d = 0; d < ports_[i].shape.rank(); ++d) {
        const Size size = ports_[i].shape.dims[d];
        if (value_of(size) == arguments_[i].dims[d]) continue;
        return WrongShape(i, absl::StrCat(": dimension ", d, " must be ", size,
                                          Where(sizes_, VariablesOf(size))));
      }
    }
    return absl::OkStatus();
  }

  const std::vector<SymbolicPort>& ports_;
  const absl::Span<const Argument> arguments_;
  SolvedSizes sizes_;
  bool is_other_case_ = false;
};

template <typename T>
absl::Status BindSizes(T& value, SizeBinding& value_of) {
  absl::Status status;
  ForEachSize(value, [&](Size& size) {
    if (size.is_fixed()) return;
    const std::optional<int64_t> number = value_of(size);
    if (!number && status.ok()) {
      status = absl::ResourceExhaustedError(
          absl::StrCat("the size ", size, " overflows"));
    }
    size = number.value_or(0);
  });
  return status;
}

}  // namespace

absl::Status WithAllValues(const absl::Status& status,
                           const SolvedSizes& sizes) {
  const Dims all = Sequence(std::ssize(sizes.values));
  return {status.code(), absl::StrCat(status.message(),
                                      Where(sizes, {all.begin(), all.end()}))};
}

int64_t OffsetOfElement(const SymbolicPort& port, int64_t element) {
  const Dims dims = Fixed(port.shape.dims);
  const Dims strides = port.host_layout.Strides(dims);
  int64_t offset = 0;
  for (size_t d = strides.size(); d-- > 0; element /= dims[d])
    offset += element % dims[d] * strides[d];
  return offset * ByteWidth(port.shape.type);
}

void MoveEmptyOperandsToStart(ThunkDef& thunk) {
  const auto move = [](SymbolicOperand& operand) {
    if (std::ranges::count(operand.shape.dims, 0, &Size::fixed) > 0)
      operand = SymbolicOperand::Dense(operand.allocation, 0, operand.shape);
  };
  std::ranges::for_each(thunk.info.inputs, move);
  std::ranges::for_each(thunk.info.outputs, move);
  for (SymbolicNamedValue& value : thunk.info.values) move(value.operand);
  for (SequenceDef* sequence : thunk.sequences()) {
    for (ThunkDef& nested : *sequence) MoveEmptyOperandsToStart(nested);
  }
}

absl::Status BindThunk(ThunkDef& thunk, SizeBinding& value_of) {
  absl::Status status = BindSizes(thunk, value_of);
  MoveEmptyOperandsToStart(thunk);
  return status;
}

bool DecidesShapes(const EntryDef& entry, int32_t parameter) {
  const auto reads = [&](const EntryDef& one) {
    return std::ranges::count(VariablesOf(one), parameter,
                              &SizeVariable::parameter) > 0;
  };
  return reads(entry) || std::ranges::any_of(entry.special_cases, reads);
}

absl::StatusOr<SolvedSizes> SolveSizes(const EntryDef& entry,
                                       absl::Span<const Argument> arguments) {
  if (arguments.size() != entry.signature.parameters.size()) {
    return InvalidArgument("expected ", entry.signature.parameters.size(),
                           " arguments, but got ", arguments.size());
  }
  // Later cases are more general, so their errors say more.
  absl::Status error;
  for (size_t i = 0; i <= entry.special_cases.size(); ++i) {
    Solver solver(
        i < entry.special_cases.size() ? entry.special_cases[i] : entry,
        arguments);
    absl::StatusOr<SolvedSizes> sizes = solver.Solve();
    if (sizes.ok()) return sizes;
    if (error.ok() || !solver.is_other_case()) error = sizes.status();
  }
  return error;
}

absl::StatusOr<EntryDef> BindEntry(const SolvedSizes& sizes,
                                   absl::Span<const Tensor> constants,
                                   const Limits& limits, bool with_values) {
  EntryDef bound{sizes.entry->signature, sizes.entry->allocations};
  bound.thunks.reserve(sizes.entry->thunks.size());
  for (const auto& [info, spec] : sizes.entry->thunks) {
    bound.thunks.emplace_back(
        with_values ? info
                    : SymbolicThunkInfo{info.name, info.source, info.inputs,
                                        info.outputs},
        spec);
  }
  SizeBinding value_of(sizes.values);
  absl::Status status = BindSizes(bound, value_of);
  for (ThunkDef& thunk : bound.thunks) MoveEmptyOperandsToStart(thunk);
  if (status.ok()) status = VerifyEntry(bound, constants, limits);
  if (!status.ok()) return WithAllValues(status, sizes);
  return bound;
}

absl::StatusOr<std::vector<Dims>> ParameterDims(
    const EntryDef& entry, const std::map<std::string, int64_t>& named) {
  std::vector<std::string> names;
  std::vector<int64_t> values;
  for (const SizeVariable& variable : VariablesOf(entry)) {
    if (variable.is_dimension()) names.push_back(variable.name);
    const auto given = named.find(variable.name);
    values.push_back(given == named.end() ? variable.typical : given->second);
  }
  for (const auto& [name, value] : named) {
    if (std::ranges::count(names, name) > 0) continue;
    return InvalidArgument("there is no free dimension called ", name,
                           "; entry '", entry.signature.name, "' has ",
                           names.empty() ? "none" : absl::StrJoin(names, ", "));
  }
  SizeBinding value_of(std::move(values));
  std::vector<Dims> all;
  for (const SymbolicPort& port : entry.signature.parameters) {
    Dims& dims = all.emplace_back();
    for (const Size size : port.shape.dims)
      dims.push_back(value_of(size).value_or(INT64_MAX));
  }
  return all;
}

bool MayFit(const Shape& shape, const SymbolicShape& port) {
  return shape.type == port.type &&
         std::ranges::equal(shape.dims, port.dims, [](int64_t size, Size own) {
           return !own.is_fixed() || own == kFreeDimension || own == size;
         });
}

Dims CommonDims(const EntryDef& entry, bool of_result, int32_t port) {
  const auto dims_in = [&](const EntryDef& one) -> const Sizes& {
    const SymbolicSignature& all = one.signature;
    return (of_result ? all.results : all.parameters)[port].shape.dims;
  };
  Dims dims;
  for (const Size size : dims_in(entry))
    dims.push_back(size.known().value_or(kFreeDimension));
  for (const EntryDef& special : entry.special_cases) {
    const Sizes& own = dims_in(special);
    for (size_t d = 0; d < dims.size(); ++d) {
      if (own.size() != dims.size() || own[d] != dims[d])
        dims[d] = kFreeDimension;
    }
  }
  return dims;
}

}  // namespace thunkrt
