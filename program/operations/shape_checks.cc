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

int64_t DilatedSize(int64_t size, int64_t dilation) {
  return size == 0 ? 0 : (size - 1) * dilation + 1;
}

}  // namespace

absl::Status ExpectInputCount(Inputs inputs, size_t count) {
  if (inputs.size() == count) return absl::OkStatus();
  return InvalidArgument("expected ", count, count == 1 ? " input" : " inputs",
                         ", but got ", inputs.size());
}

absl::Status ExpectMinRank(std::string_view what, const Shape& shape,
                           int rank) {
  if (shape.rank() >= rank) return absl::OkStatus();
  return InvalidArgument(what, " is ", shape.ToString(),
                         ", but needs a rank of at least ", rank);
}

absl::Status ExpectShape(std::string_view what, const Shape& shape,
                         const Shape& expected) {
  if (shape == expected) return absl::OkStatus();
  return InvalidArgument(what, " is ", shape.ToString(), ", but must be ",
                         expected.ToString());
}

absl::Status ExpectSameDims(std::string_view what, Inputs arrays) {
  for (const Shape& array : arrays) {
    if (array.dims != arrays[0].dims) {
      return InvalidArgument(what, " ", arrays[0].ToString(), " and ",
                             array.ToString(), " differ in their dimensions");
    }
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
  for (const Shape& array : arrays) types.push_back(array.type);
  return types;
}

absl::Status ExpectOnePerDimension(std::string_view what, DimsView values,
                                   const Shape& shape) {
  if (values.size() == shape.rank()) return absl::OkStatus();
  return InvalidArgument(what, " ", DimsToString(values),
                         " must have one entry for each dimension of ",
                         shape.ToString());
}

absl::Status ExpectWindowFits(std::string_view what, DimsView sizes,
                              DimsView bounds) {
  bool fits = sizes.size() == bounds.size();
  for (size_t d = 0; fits && d < sizes.size(); ++d) {
    fits = sizes[d] >= 0 && sizes[d] <= bounds[d];
  }
  if (fits) return absl::OkStatus();
  return InvalidArgument(what, " ", DimsToString(sizes), " do not fit in ",
                         DimsToString(bounds));
}

std::string ShapesToString(Inputs shapes) {
  return absl::StrCat("(",
                      absl::StrJoin(shapes, ", ",
                                    [](std::string* out, const Shape& shape) {
                                      out->append(shape.ToString());
                                    }),
                      ")");
}

double Elements(Inputs arrays) {
  double count = 0;
  for (const Shape& array : arrays) count += array.num_elements();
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

absl::StatusOr<Dims> WindowedDims(const Window& window, DimsView dims) {
  if (window.size() != dims.size()) {
    return InvalidArgument("the window has ", window.size(),
                           " dimensions, but slides over ", DimsToString(dims));
  }
  Dims places;
  int64_t volume = 1;
  for (size_t d = 0; d < dims.size(); ++d) {
    const WindowDimension& w = window[d];
    RETURN_IF_ERROR(ExpectWindowFields(w));
    if (dims[d] > kMaxBytes / w.base_dilation) return WindowTooLarge();
    const int64_t base = DilatedSize(dims[d], w.base_dilation);
    const int64_t reach = DilatedSize(w.size, w.window_dilation);
    const int64_t span =
        std::max({base + std::abs(w.padding_low) + std::abs(w.padding_high),
                  reach, w.stride, w.window_dilation});
    if (span > kMaxBytes / volume) return WindowTooLarge();
    volume *= span;
    const int64_t padded = base + w.padding_low + w.padding_high;
    const bool fits = padded > 0 && reach <= padded;
    places.push_back(fits ? (padded - reach) / w.stride + 1 : 0);
  }
  return places;
}

Inferred Validated(std::vector<Shape> results) {
  for (const Shape& result : results) {
    RETURN_IF_ERROR(Annotate(ValidateShape(result), "the result"));
  }
  return results;
}

}  // namespace thunkrt::op
