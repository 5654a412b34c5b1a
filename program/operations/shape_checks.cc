#include "program/operations/shape_checks.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "absl/strings/str_join.h"
#include "base/status.h"

namespace thunkrt::op {
namespace {

// The largest window size, stride, dilation or padding. The product of two
// then fits an int64_t with room to spare.
constexpr int64_t kMaxWindowField = (int64_t{1} << 31) - 1;

std::string TypesToString(absl::Span<const ElementType> types) {
  const auto append = [](std::string* text, ElementType type) {
    absl::StrAppend(text, ElementTypeName(type));
  };
  return absl::StrCat("(", absl::StrJoin(types, ", ", append), ")");
}

absl::Status ExpectWindowField(std::string_view name, int64_t value,
                               int64_t lowest) {
  if (value >= lowest && value <= kMaxWindowField) return absl::OkStatus();
  return InvalidArgument("the window's ", name, " is ", value,
                         ", but must be from ", lowest, " to ",
                         kMaxWindowField);
}

absl::Status ExpectWindowFields(const WindowDimension& w) {
  RETURN_IF_ERROR(ExpectWindowField("size", w.size, 0));
  RETURN_IF_ERROR(ExpectWindowField("stride", w.stride, 1));
  RETURN_IF_ERROR(ExpectWindowField("dilation", w.window_dilation, 1));
  RETURN_IF_ERROR(ExpectWindowField("base dilation", w.base_dilation, 1));
  RETURN_IF_ERROR(
      ExpectWindowField("low padding", w.padding_low, -kMaxWindowField));
  return ExpectWindowField("high padding", w.padding_high, -kMaxWindowField);
}

absl::Status WindowTooLarge() {
  return absl::ResourceExhaustedError(absl::StrCat(
      "the window and its padded, dilated array span more than the limit of ",
      kMaxBytes, " elements"));
}

Size DilatedSize(Size size, int64_t dilation) {
  return Max((size - 1) * dilation + 1, 0);
}

}  // namespace

absl::Status ExpectInputCount(Inputs inputs, size_t count) {
  if (inputs.size() == count) return absl::OkStatus();
  return InvalidArgument("expected ", count, count == 1 ? " input" : " inputs",
                         ", but got ", inputs.size());
}

absl::Status ExpectMinRank(std::string_view what, const SymbolicShape& shape,
                           int rank) {
  if (shape.rank() >= rank) return absl::OkStatus();
  return InvalidArgument(what, " is ", shape.ToString(),
                         ", but needs a rank of at least ", rank);
}

absl::Status ExpectShape(std::string_view what, const SymbolicShape& shape,
                         const SymbolicShape& expected) {
  return Require(Equal(shape, expected), what, " is ", shape, ", but must be ",
                 expected);
}

absl::Status ExpectSameDims(std::string_view what, Inputs arrays) {
  for (const SymbolicShape& array : arrays) {
    RETURN_IF_ERROR(Require(AllEqual(array.dims, arrays[0].dims), what, " ",
                            arrays[0], " and ", array,
                            " differ in their dimensions"));
  }
  return absl::OkStatus();
}

absl::Status ExpectDimensions(std::string_view what, DimsView dimensions,
                              int rank) {
  std::vector<bool> seen(rank);
  for (int64_t d : dimensions) {
    if (d < 0 || d >= rank) {
      return InvalidArgument(what, ": dimension ", d,
                             " is out of range for rank ", rank);
    }
    if (seen[d]) return InvalidArgument(what, ": dimension ", d, " repeats");
    seen[d] = true;
  }
  return absl::OkStatus();
}

std::vector<ElementType> TypesOf(Inputs arrays) {
  std::vector<ElementType> types;
  types.reserve(arrays.size());
  for (const SymbolicShape& array : arrays) types.push_back(array.type);
  return types;
}

absl::Status ExpectOnePerDimension(std::string_view what, const Sizes& values,
                                   const SymbolicShape& shape) {
  if (values.size() == shape.rank()) return absl::OkStatus();
  return InvalidArgument(what, " ", DimsToString(values),
                         " must have one entry for each dimension of ",
                         shape.ToString());
}

absl::Status ExpectWindowFits(std::string_view what, SizesView sizes,
                              SizesView bounds) {
  Claim fits = sizes.size() == bounds.size();
  for (size_t d = 0; !Never(fits) && d < sizes.size(); ++d) {
    fits = fits & (sizes[d] >= 0) & (sizes[d] <= bounds[d]);
  }
  return Require(fits, what, " ", sizes, " do not fit in ", bounds);
}

std::string ShapesToString(Inputs shapes) {
  return absl::StrCat(
      "(",
      absl::StrJoin(shapes, ", ",
                    [](std::string* out, const SymbolicShape& shape) {
                      out->append(shape.ToString());
                    }),
      ")");
}

double Elements(Inputs arrays) {
  double count = 0;
  for (const SymbolicShape& array : arrays)
    count += array.num_elements().typical();
  return count;
}

double Taps(const Window& window) {
  double taps = 1;
  for (const WindowDimension& w : window) taps *= w.size;
  return taps;
}

absl::Status ExpectFunction(std::string_view what, const Expression& function,
                            absl::Span<const ElementType> arguments,
                            absl::Span<const ElementType> results) {
  RETURN_IF_ERROR(Annotate(function.Validate(arguments), what));
  const std::vector<ElementType> given = function.ResultTypes();
  if (given == results) return absl::OkStatus();
  return InvalidArgument(what, " gives ", TypesToString(given),
                         ", but must give ", TypesToString(results));
}

absl::Status ExpectCombiner(std::string_view what, const Expression& combiner,
                            absl::Span<const ElementType> types) {
  std::vector<ElementType> arguments(types.begin(), types.end());
  arguments.insert(arguments.end(), types.begin(), types.end());
  return ExpectFunction(what, combiner, arguments, types);
}

absl::StatusOr<Sizes> WindowedDims(const Window& window, SizesView dims) {
  if (window.size() != dims.size()) {
    return InvalidArgument("the window has ", window.size(),
                           " dimensions, but slides over ", dims);
  }
  Sizes places;
  int64_t volume = 1;
  for (size_t d = 0; d < dims.size(); ++d) {
    const WindowDimension& w = window[d];
    RETURN_IF_ERROR(ExpectWindowFields(w));
    const Size base = DilatedSize(dims[d], w.base_dilation);
    const int64_t reach = DilatedSize(w.size, w.window_dilation).fixed();
    const int64_t padding = std::abs(w.padding_low) + std::abs(w.padding_high);
    const int64_t span = std::max({(base + padding).known().value_or(1), reach,
                                   w.stride, w.window_dilation});
    if (span > kMaxBytes / volume) return WindowTooLarge();
    volume *= span;
    const Size padded = base + w.padding_low + w.padding_high;
    const Size count = FloorDiv(padded - reach, w.stride) + 1;
    places.push_back(reach > 0 ? Max(count, 0) : Select(padded > 0, count, 0));
  }
  return places;
}

Inferred Validated(std::vector<SymbolicShape> results) {
  for (const SymbolicShape& result : results) {
    RETURN_IF_ERROR(Annotate(ValidateShape(result), "the result"));
  }
  return results;
}

}  // namespace thunkrt::op
