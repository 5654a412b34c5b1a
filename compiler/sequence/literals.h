#ifndef THUNKRT_COMPILER_SEQUENCE_LITERALS_H_
#define THUNKRT_COMPILER_SEQUENCE_LITERALS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/scalar.h"
#include "program/sizes/symbolic_shape.h"

// The text of shapes and of single elements.

namespace thunkrt::sequence {

struct LaidOutShape {
  SymbolicShape shape;
  Layout layout;

  static LaidOutShape RowMajor(const SymbolicShape& shape) {
    return {shape, Layout::RowMajor(shape.rank())};
  }
  // Whether a dimension is kFreeDimension, which is spelt "?".
  bool depends_on_data() const;
  // Leaves out a row-major layout.
  std::string ToString() const;
  // Refuses any other.
  absl::StatusOr<SymbolicShape> WithoutLayout() const;
};

// Reads "8", "1..64", "1.." or "..64". An end that is left out stays as it is.
bool ParseRange(std::string_view text, int64_t& least, int64_t& most);

// Splits at the commas that are outside parentheses and quoted names.
std::vector<std::string_view> SplitSizes(std::string_view list);

// "f32[64,2*n]", which is row-major, or "f32[64,512]{0,1}". Both are validated.
absl::StatusOr<LaidOutShape> ParseShape(
    std::string_view text,
    absl::FunctionRef<absl::StatusOr<Size>(std::string_view)> parse_size);

// A decimal number, nan, inf, true, false, or 0x and the element's bits. A
// complex type takes its real part. What does not fit `type` is refused.
absl::StatusOr<Scalar> ParseElement(ElementType type, std::string_view text);

// Text that parses to the same bits. `value` is not complex.
std::string PrintElement(const Scalar& value);

// Lists `names`, or gives the nearest if there are many: "; did you mean ...".
std::string Suggest(std::string_view name, absl::Span<const std::string> names);

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_LITERALS_H_
