#include "compiler/onnx/operators/ml/scores.h"

#include <numbers>

#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/indexing.h"

namespace thunkrt::onnx_import {
namespace {

// By Winitzki's approximation of the inverse error function, which is good to
// two parts in a thousand, and is what ONNX's reference and ONNX Runtime use.
Array Probit(Array p) {
  constexpr double kShape = 0.147;
  const Array x = 2 * p - 1;
  const Array log = ((1 - x) * (1 + x)).Map(kLog);
  const Array middle = 2 / (std::numbers::pi * kShape) + log * 0.5;
  const Array square = (middle * middle - log / kShape).Map(kSqrt) - middle;
  return Where(x < 0, x.Like(-1), 1) * square.Map(kSqrt) * std::numbers::sqrt2;
}

// A softmax in which scores of zero stay so.
Array SoftmaxOfNonzeros(Array x) {
  constexpr double kLargestZero = 1e-7;
  const Array weights = Where(x.Map(kAbs) > kLargestZero,
                              (x - x.Reduce(kMaximum, {1})).Map(kExp), 0);
  return weights / weights.Sum({1});
}

}  // namespace

PostTransform ReadPostTransform(const Call& call) {
  const std::string name =
      call.Choice("post_transform",
                  {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
  if (name == "SOFTMAX") return PostTransform::kSoftmax;
  if (name == "LOGISTIC") return PostTransform::kLogistic;
  if (name == "SOFTMAX_ZERO") return PostTransform::kSoftmaxZero;
  return name == "PROBIT" ? PostTransform::kProbit : PostTransform::kNone;
}

Array Transformed(Array scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::kNone:
      break;
    case PostTransform::kSoftmax:
      return Softmax(scores, {1});
    case PostTransform::kLogistic:
      return scores.Map(kLogistic);
    case PostTransform::kSoftmaxZero:
      return SoftmaxOfNonzeros(scores);
    case PostTransform::kProbit:
      return Probit(scores);
  }
  return scores;
}

Array AsRows(Array x) {
  if (x.rank() == 1) return x.Unsqueeze(0);
  if (x.rank() == 2) return x;
  return x.emitter().Invalid("the input is ", x.shape().ToString(),
                             ", but must be a vector or a matrix");
}

std::vector<double> ElementsOf(const Tensor& tensor) {
  std::vector<double> elements(tensor.shape().num_elements());
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i] = tensor.Get(i).AsDouble();
  return elements;
}

std::vector<double> FloatsOrTensor(const Call& call, Call::Name name) {
  const std::string tensor = absl::StrCat(name, "_as_tensor");
  std::vector<double> floats = call.Floats(name);
  if (!call.Has(tensor)) return floats;
  if (!floats.empty()) call.Invalid("it has both ", name, " and ", tensor);
  return ElementsOf(call.Get<Tensor>(tensor));
}

Dims ReadClasses(const Call& call, Call::Name name) {
  if (call.Has("classlabels_strings"))
    call.Unsupported("a class that is text, in a subgraph or function,");
  Dims classes = call.Ints(name);
  if (!classes.empty()) return classes;
  call.Invalid("it has no classes");
  return {0};
}

Array BestClass(Array scores, const Dims& classes) {
  const Array best = Where(scores < scores.Reduce(kMaximum, {1}),
                           classes.size() - 1, scores.Positions(1, kS32))
                         .Reduce(kMinimum, {1})
                         .Squeeze(1);
  if (classes == Sequence(classes.size())) return best.As(kS64);
  return GatherAxis(scores.emitter().Vector(classes), best, 0);
}

Array EitherClass(Array is_second, const Dims& classes) {
  Emitter& emitter = is_second.emitter();
  return Where(is_second, emitter.Integer(classes.back()),
               emitter.Integer(classes.front()))
      .Squeeze(1);
}

}  // namespace thunkrt::onnx_import
