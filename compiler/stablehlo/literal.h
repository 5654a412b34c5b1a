#ifndef THUNKRT_COMPILER_STABLEHLO_LITERAL_H_
#define THUNKRT_COMPILER_STABLEHLO_LITERAL_H_

#include <optional>

#include "base/tensor.h"
#include "compiler/hlo/scanner.h"
#include "compiler/stablehlo/generic_form.h"

namespace thunkrt::stablehlo {

struct Literal {
  Shape shape;
  // Of that shape, or a scalar for all of it. Nothing if the text elides them.
  std::optional<Tensor> elements;
};

// Reads dense<[1, 2]>, dense<"0x01000200">, dense<1> or dense_resource<name>,
// and the type after it.
Literal ReadLiteral(const hlo::Source& source, std::string_view value,
                    const Resources& resources, absl::Status& status);

// Reads [1, 2], array<i64: 1, 2> or a small literal of integers, in row-major
// order.
Dims ReadIntegers(const hlo::Source& source, std::string_view value,
                  absl::Status& status);

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_LITERAL_H_
