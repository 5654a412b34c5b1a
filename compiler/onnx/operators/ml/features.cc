// The operators of ai.onnx.ml that prepare features and name results.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/ml/scores.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// One number for all the features of `x`, or one for each.
Array PerFeature(Array values, Array x) {
  return values.As(x.type()).BroadcastTo({x.dim(-1)});
}

Arrays Scaler(const Call& call) {
  const Array x = call.Input(0);
  Array y = x.type() == kF64 ? x : x.As(kF32);
  for (const auto& [name, op] :
       {std::pair("offset", kSubtract), std::pair("scale", kMultiply)}) {
    if (!call.Has(name)) continue;
    y = Apply(op, y,
              PerFeature(call.emitter().Vector(kF32, call.Floats(name)), y));
  }
  return {y.As(kF32)};
}

Arrays Imputer(const Call& call) {
  Emitter& emitter = call.emitter();
  const Array x = call.Input(0);
  const double number = call.Float("replaced_value_float", 0);
  const int64_t integer = call.Int("replaced_value_int64", 0);
  if (IsInteger(x.type())) {
    const Array values = emitter.Vector(call.Ints("imputed_value_int64s"));
    return {Where(Equal(x.As(kS64), emitter.Integer(integer)),
                  PerFeature(values, x), x)};
  }
  const Array values =
      emitter.Vector(kF32, call.Floats("imputed_value_floats"));
  return {Where(std::isnan(number) ? NotEqual(x, x) : Equal(x, number),
                PerFeature(values, x), x)};
}

Arrays Normalizer(const Call& call) {
  const std::string kind = call.Choice("norm", {"MAX", "L1", "L2"});
  const Array x = call.Input(0).As(kF32);
  const Dims axes = {x.rank() == 1 ? 0 : 1};
  const Array norm = kind == "MAX"  ? x.Reduce(kMaximum, axes)
                     : kind == "L1" ? x.Map(kAbs).Sum(axes)
                                    : (x * x).Sum(axes).Map(kSqrt);
  return {x / Where(Equal(norm, 0), 1, norm)};
}

Arrays Binarizer(const Call& call) {
  const Array x = call.Input(0);
  return call.Result((IsInteger(x.type()) ? x.As(kF64) : x) >
                     call.Float("threshold", 0));
}

Arrays ArrayFeatureExtractor(const Call& call) {
  const Array x = call.Input(0);
  const Array indices = call.Input(1).Reshape({call.Input(1).size()});
  CheckRange(indices, 0, x.dim(-1) - 1, "index");
  return {Take(x.rank() == 1 ? x.Unsqueeze(0) : x, indices, -1)};
}

Arrays FeatureVectorizer(const Call& call) {
  const Dims widths = call.Ints("inputdimensions");
  if (widths.empty() || widths.size() != call.num_inputs())
    return call.Invalid("inputdimensions must have a size for each input");
  Arrays pieces;
  for (int i = 0; i < call.num_inputs(); ++i) {
    if (widths[i] < 0 || widths[i] > Call::kMaxCount)
      return call.Invalid("an input cannot have ", widths[i], " features");
    const Array given = call.Input(i).As(kF32);
    const Array x =
        given.rank() > 2 ? given.Flatten(1, given.rank() - 1) : AsRows(given);
    pieces.push_back(x.PadAxis(1, 0, widths[i] - x.dim(1), x.Like(0)));
  }
  return {Concatenate(pieces, 1)};
}

Arrays OneHotEncoder(const Call& call) {
  if (call.Has("cats_strings"))
    return call.Unsupported("a category that is text");
  const Array x = call.Input(0).Unsqueeze(-1);
  const Array categories = call.emitter().Vector(call.Ints("cats_int64s"));
  const Array hot = Equal(x.As(kS64), categories) & Equal(x, x);
  if (!call.Flag("zeros", true))
    call.emitter().Require(hot.Reduce(kOr, {-1}), "{} is in no category", x);
  return {hot.As(kF32)};
}

// LabelEncoder's "keys" or "values", from whichever attribute has them.
Array ReadColumn(const Call& call, const std::string& name) {
  Emitter& emitter = call.emitter();
  if (call.Has(name + "_strings") || call.Has("classes_strings"))
    call.Unsupported("text");
  if (call.Has(name + "_int64s"))
    return emitter.Vector(call.Ints(name + "_int64s"));
  if (call.Has(name + "_floats"))
    return emitter.Vector(kF32, call.Floats(name + "_floats"));
  const Array column = emitter.Constant(call.Get<Tensor>(name + "_tensor"));
  return column.Reshape({column.size()});
}

Array ReadDefault(const Call& call, ElementType type) {
  Emitter& emitter = call.emitter();
  call.Ignore({"default_string"});  // The values are not text.
  const int64_t integer = call.Int("default_int64", -1);
  const double number = call.Float("default_float", -0.0);
  if (call.Has("default_tensor"))
    return emitter.Constant(call.Get<Tensor>("default_tensor")).Reshape({});
  return IsInteger(type) ? emitter.Integer(integer, type)
                         : emitter.Constant(Scalar::FromDouble(type, number));
}

// The position of the last of the ascending `keys` that is at most `x`, or 0.
Array Bisect(Array keys, int64_t count, Array x) {
  Array found = x.emitter().Integer(0, kS32).BroadcastTo(x.dims());
  for (int64_t step = std::bit_ceil<uint64_t>(count) / 2; step > 0; step /= 2) {
    const Array tried = Min(found + step, count - 1);
    found = Where(GatherAxis(keys, tried, 0) <= x, tried, found);
  }
  return found;
}

// The last of equal keys counts, and NaN is a key like any other.
Arrays LabelEncoder(const Call& call) {
  const Array x = call.Input(0);
  const Array keys = ReadColumn(call, "keys");
  const Array values = ReadColumn(call, "values");
  Array y = ReadDefault(call, values.type()).BroadcastTo(x.dims());
  if (keys.type() != x.type() || keys.dims() != values.dims()) {
    return call.Invalid("the keys ", keys.shape().ToString(),
                        " do not fit the values or the input");
  }
  const Tensor known = call.emitter().Evaluate(keys).value_or(Tensor());
  Dims order;
  std::optional<int64_t> for_nan;
  for (int64_t i = 0; i < known.shape().num_elements(); ++i) {
    if (std::isnan(known.Get(i).AsDouble())) {
      for_nan = i;
    } else {
      order.push_back(i);
    }
  }
  if (for_nan) y = Where(NotEqual(x, x), values.At(0, *for_nan), y);
  if (order.empty()) return {y};
  std::ranges::stable_sort(order, {}, [&](int64_t i) {
    const Scalar key = known.Get(i);
    return std::pair(key.AsDouble(), IsInteger(key.type()) ? key.AsInt() : 0);
  });
  const Array sorted =
      call.emitter().Folded(TakeInRange(keys, keys.emitter().Vector(order), 0));
  const Array found = Bisect(sorted, std::ssize(order), x);
  return {
      Where(Equal(GatherAxis(sorted, found, 0), x),
            GatherAxis(TakeInRange(values, values.emitter().Vector(order), 0),
                       found, 0),
            y)};
}

// The scores stay a tensor, and the classes become the labels of its port.
Arrays ZipMap(const Call& call) {
  const Array x = AsRows(call.Input(0));
  const int64_t classes = std::ssize(ReadClasses(call, "classlabels_int64s"));
  call.Expect(Equal(x.dim(1), classes), "the scores ", x.shape(),
              " are not for ", classes, " classes");
  return {x};
}

}  // namespace

Operators FeatureOperators() {
  return {{"ai.onnx.ml.ArrayFeatureExtractor", ArrayFeatureExtractor},
          {"ai.onnx.ml.Binarizer", Binarizer},
          {"ai.onnx.ml.FeatureVectorizer", FeatureVectorizer},
          {"ai.onnx.ml.Imputer", Imputer},
          {"ai.onnx.ml.LabelEncoder", LabelEncoder},
          {"ai.onnx.ml.Normalizer", Normalizer},
          {"ai.onnx.ml.OneHotEncoder", OneHotEncoder},
          {"ai.onnx.ml.Scaler", Scaler},
          {"ai.onnx.ml.ZipMap", ZipMap}};
}

}  // namespace thunkrt::onnx_import
