#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_ML_SCORES_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_ML_SCORES_H_

#include <cstdint>
#include <vector>

#include "compiler/onnx/call.h"

// What the models of ai.onnx.ml share. Scores are [rows, classes or targets].

namespace thunkrt::onnx_import {

// In the order of TreeEnsemble's numbers for them.
enum class PostTransform : uint8_t {
  kNone,
  kSoftmax,
  kLogistic,
  kSoftmaxZero,
  kProbit,
};

PostTransform ReadPostTransform(const Call& call);
Array Transformed(Array scores, PostTransform transform);

// `x` as [rows, features]. A vector is one row.
Array AsRows(Array x);

// The numbers of the attribute `name`, or of `name`_as_tensor. Empty if there
// is neither.
std::vector<double> FloatsOrTensor(const Call& call, Call::Name name);
std::vector<double> ElementsOf(const Tensor& tensor);

// The classes in the attribute `name`. There is at least one.
Dims ReadClasses(const Call& call, Call::Name name);
// For each row, the class with the first of the highest scores.
Array BestClass(Array scores, const Dims& classes);
// For each row, the second of two classes if `is_second`, which is [rows, 1].
Array EitherClass(Array is_second, const Dims& classes);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_ML_SCORES_H_
