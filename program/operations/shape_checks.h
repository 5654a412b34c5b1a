#ifndef THUNKRT_PROGRAM_OPERATIONS_SHAPE_CHECKS_H_
#define THUNKRT_PROGRAM_OPERATIONS_SHAPE_CHECKS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "program/expression.h"
#include "program/operation.h"
#include "program/window.h"

// The checks that several InferShapes share. `what` names the attribute or
// input in an error.

namespace thunkrt::op {

absl::Status ExpectInputCount(Inputs inputs, size_t count);
absl::Status ExpectMinRank(std::string_view what, const SymbolicShape& shape,
                           int rank);
absl::Status ExpectShape(std::string_view what, const SymbolicShape& shape,
                         const SymbolicShape& expected);
absl::Status ExpectSameDims(std::string_view what, Inputs arrays);

// Every one of `dimensions` is below `rank`, and none repeats.
absl::Status ExpectDimensions(std::string_view what, DimsView dimensions,
                              int rank);

absl::Status ExpectOnePerDimension(std::string_view what, const Sizes& values,
                                   const SymbolicShape& shape);
absl::Status ExpectWindowFits(std::string_view what, SizesView sizes,
                              SizesView bounds);

std::vector<ElementType> TypesOf(Inputs arrays);
std::string ShapesToString(Inputs shapes);  // "(f32[2], s32[])"

// Counts for Work, at typical sizes, which cannot overflow.
double Elements(Inputs arrays);
double Taps(const Window& window);

// `function` is valid for `arguments` and gives `results`.
absl::Status ExpectFunction(std::string_view what, const Expression& function,
                            absl::Span<const ElementType> arguments,
                            absl::Span<const ElementType> results);
// `combiner` takes `types` twice over and gives them.
absl::Status ExpectCombiner(std::string_view what, const Expression& combiner,
                            absl::Span<const ElementType> types);

// The number of places that `window` takes in each of `dims`. A window that
// passes is small enough that no offset into the padded, dilated array
// overflows.
absl::StatusOr<Sizes> WindowedDims(const Window& window, SizesView dims);

// `results`, if each is a valid shape.
Inferred Validated(std::vector<SymbolicShape> results);

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_SHAPE_CHECKS_H_
