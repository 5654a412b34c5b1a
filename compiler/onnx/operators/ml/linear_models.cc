// Linear models and support vector machines. They compute in f32.

#include <algorithm>
#include <numeric>

#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/matmul.h"
#include "compiler/onnx/operators/ml/coupling.h"
#include "compiler/onnx/operators/ml/scores.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

Array Features(const Call& call) { return AsRows(call.Input(0)).As(kF32); }

// The attribute `name`, in `rows` rows.
Array Matrix(const Call& call, Call::Name name, int64_t rows) {
  const std::vector<double> values = call.Floats(name);
  if (rows < 1 || values.empty() || values.size() % rows != 0) {
    return call.emitter().Invalid("the ", values.size(), " ", name,
                                  " do not make ", rows, " rows");
  }
  return call.emitter()
      .Vector(kF32, values)
      .Reshape({rows, std::ssize(values) / rows});
}

Array Row(const Call& call, Call::Name name, int64_t size) {
  return Matrix(call, name, size).Reshape({size});
}

Array Project(Array x, Array rows) {
  return Matmul(x, TransposeMatrices(rows));
}

Array LinearScores(const Call& call, int64_t count) {
  const Array scores =
      Project(Features(call), Matrix(call, "coefficients", count));
  if (call.Floats("intercepts").empty()) return scores;
  return scores + Row(call, "intercepts", count);
}

Arrays LinearRegressor(const Call& call) {
  return {Transformed(LinearScores(call, call.Count("targets", 1)),
                      ReadPostTransform(call))};
}

Arrays LinearClassifier(const Call& call) {
  call.Ignore({"multi_class"});  // Only says how it was trained.
  const Dims classes = ReadClasses(call, "classlabels_ints");
  const PostTransform transform = ReadPostTransform(call);
  if (classes.size() != 2 || call.Floats("intercepts").size() != 1) {
    const Array scores = LinearScores(call, std::ssize(classes));
    return {BestClass(scores, classes), Transformed(scores, transform)};
  }
  // One score for two classes, which ONNX Runtime does not transform.
  if (transform != PostTransform::kNone)
    return call.Unsupported("a post_transform of one score for two classes");
  const Array score = LinearScores(call, 1);
  return {EitherClass(score > 0, classes), Concatenate({1 - score, score}, 1)};
}

// [rows, vectors]: the kernel of each row with each support vector.
Array Kernels(const Call& call, int64_t count) {
  const std::string kind =
      call.Choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<double> parameters = call.Floats("kernel_params");
  if (parameters.empty()) parameters.resize(3);
  if (parameters.size() != 3)
    return call.emitter().Invalid("kernel_params must be three numbers");
  const double gamma = parameters[0], offset = parameters[1];
  const Array x = Features(call);
  const Array vectors = Matrix(call, "support_vectors", count);
  if (kind == "RBF") {
    // Not by a product, which would cancel for features that are far from 0.
    const Array gaps = x.Reshape({x.dim(0), 1, vectors.dim(1)}) - vectors;
    return ((gaps * gaps).Sum({2}).Squeeze(2) * -gamma).Map(kExp);
  }
  const Array products = Project(x, vectors);
  if (kind == "LINEAR") return products;
  const Array scaled = products * gamma + offset;
  return kind == "POLY" ? Apply(kPower, scaled, parameters[2])
                        : scaled.Map(kTanh);
}

// For a machine that has no support vectors.
Array PlaneScores(const Call& call, int64_t count) {
  call.Ignore({"kernel_type", "kernel_params", "support_vectors"});
  return Project(Features(call), Matrix(call, "coefficients", count)) +
         call.emitter().Vector(kF32, call.Floats("rho")).At(0, 0);
}

Arrays SvmRegressor(const Call& call) {
  const int64_t count = call.Int("n_supports", 0);
  const Array y = count == 0 ? PlaneScores(call, 1)
                             : Project(Kernels(call, count),
                                       Matrix(call, "coefficients", 1)) +
                                   Row(call, "rho", 1);
  return {Transformed(call.Flag("one_class") ? Where(y > 0, y.Like(1), -1) : y,
                      ReadPostTransform(call))};
}

// [rows, pairs]: for each class i and later class j, the margin of i over j.
Array PairScores(const Call& call, const Dims& counts, int64_t total) {
  const int64_t others = std::ssize(counts) - 1;
  const Array kernels = Kernels(call, total);
  const Array coefficients =
      Matrix(call, "coefficients", others).Reshape({others, total});
  Arrays shares;  // What each class's vectors say against each other class.
  int64_t start = 0;
  for (size_t i = 0; i < counts.size() && call.ok(); ++i) {
    const int64_t end = start + counts[i];
    shares.push_back(Project(kernels.Slice(1, start, end),
                             coefficients.Slice(1, start, end)));
    start = end;
  }
  if (!call.ok()) return kernels;
  Dims of_first, of_second;
  for (int64_t i = 0; i < others; ++i) {
    for (int64_t j = i + 1; j <= others; ++j) {
      of_first.push_back(i * others + j - 1);
      of_second.push_back(j * others + i);
    }
  }
  const Array all = Concatenate(shares, 1);
  return TakeInRange(all, all.emitter().Vector(of_first), 1) +
         TakeInRange(all, all.emitter().Vector(of_second), 1) +
         Row(call, "rho", std::ssize(of_first));
}

// [rows, i, j]: the share of class i in its contest with j, from that of the
// first class of each pair. The diagonal is 0.
Array Contests(Array first_shares, int64_t classes) {
  Dims pair_at(classes * classes, 0);
  int64_t pair = 0;
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j)
      pair_at[i * classes + j] = pair_at[j * classes + i] = pair++;
  }
  const Array shares =
      TakeInRange(first_shares, first_shares.emitter().Vector(pair_at), 1)
          .Unflatten(1, {classes, classes});
  const Array i = shares.Positions(1, kS32), j = shares.Positions(2, kS32);
  return Where(i < j, shares, Where(i > j, 1 - shares, 0));
}

// By Platt's scaling of each pair, as in LIBSVM.
Array Probabilities(const Call& call, Array scores, int64_t classes) {
  constexpr double kLeast = 1e-7;
  const int64_t pairs = classes * (classes - 1) / 2;
  const Array odds =
      scores * Row(call, "prob_a", pairs) + Row(call, "prob_b", pairs);
  const Array shares = odds.Map(kNegate).Map(kLogistic);
  return Coupled(Contests(Clamp(shares, kLeast, 1 - kLeast), classes), classes);
}

Arrays SvmClassifier(const Call& call) {
  const Dims classes = ReadClasses(call, "classlabels_ints");
  const int64_t size = std::ssize(classes);
  const PostTransform transform = ReadPostTransform(call);
  const Dims counts = call.Ints("vectors_per_class", Dims());
  if (std::ranges::count(counts, 0) == counts.size()) {
    const Array scores = PlaneScores(call, size);
    return {BestClass(scores, classes), Transformed(scores, transform)};
  }
  const auto is_count = [](int64_t n) {
    return n >= 0 && n <= Call::kMaxCount;
  };
  // There is a rho for each pair, which bounds the work below.
  if (size < 2 || counts.size() != size ||
      !std::ranges::all_of(counts, is_count) ||
      call.Floats("rho").size() != size * (size - 1) / 2) {
    return call.Invalid("vectors_per_class and rho do not fit its ", size,
                        " classes");
  }
  const Array scores = PairScores(
      call, counts, std::accumulate(counts.begin(), counts.end(), int64_t{0}));
  const Array votes = Contests((scores > 0).As(kF32), size).Sum({2}).Squeeze(2);
  const Array label = BestClass(votes, classes);
  if (!call.Floats("prob_a").empty() || !call.Floats("prob_b").empty())
    return {label, Transformed(Probabilities(call, scores, size), transform)};
  if (size > 2) return {label, Transformed(scores, transform)};
  if (transform != PostTransform::kNone)
    return call.Unsupported("a post_transform of one score for two classes");
  return {label, Concatenate({scores.Map(kNegate), scores}, 1)};
}

}  // namespace

Operators LinearModelOperators() {
  return {{"ai.onnx.ml.LinearClassifier", LinearClassifier},
          {"ai.onnx.ml.LinearRegressor", LinearRegressor},
          {"ai.onnx.ml.SVMClassifier", SvmClassifier},
          {"ai.onnx.ml.SVMRegressor", SvmRegressor}};
}

}  // namespace thunkrt::onnx_import
