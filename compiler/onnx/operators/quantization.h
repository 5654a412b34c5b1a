#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_QUANTIZATION_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_QUANTIZATION_H_

#include <cstdint>
#include <optional>

#include "compiler/onnx/call.h"

// The arithmetic of quantized values, which several families share.

namespace thunkrt::onnx_import {

// The longest sum of products of bytes less their zero points that fits an s32.
constexpr int64_t kMaxExactDepth = INT32_MAX / (255 * 255);

// Broadcasts the scale and zero point to each other. Either may be left out. If
// they have one element they become scalars.
Quantized MakeQuantized(Array integers, OptionalArray scale,
                        OptionalArray zero_point);

// The call's inputs from `first` on: the integers, the scale, the zero point.
Quantized QuantizedInput(const Call& call, int first);
Array DequantizedInput(const Call& call, int first);

// `q`, with a vector of scales and zero points laid along `axis`.
Quantized PerAxis(Quantized q, int64_t axis);

// Whether the scale and zero point vary along nothing but `axis`.
bool VariesOnlyAlong(const Quantized& q, int64_t axis);

bool HasZeroPoint(const Quantized& q);

// The emitter remembers where the result came from.
Array Dequantize(const Quantized& q, ElementType type);

// `like` gives the result's type and parameters, and has the dimensions of `x`.
Array Quantize(Array x, const Quantized& like, bool saturate = true);

// Quantizes by the call's inputs `first` and the next: scale and zero point.
Array Requantize(const Call& call, Array x, int first);

// To u8, over the range that `x` has in this run.
Quantized QuantizeDynamically(Array x);

// What `x` was dequantized from, if that is s8 or u8 without blocks.
std::optional<Quantized> FindQuantizedBytes(Array x);
// The same, if it has one positive scale, so that the integers keep its order.
std::optional<Quantized> FindQuantizedAsWhole(Array x);

// The same numbers, as s8 if they are constant u8: the type of weights that
// processors multiply fastest, and often with no zero point left.
Quantized AsSignedWeights(Quantized q);

// As Array::As, but numbers too large for an 8-bit float become its largest.
Array ConvertSaturating(Array x, ElementType type);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_QUANTIZATION_H_
