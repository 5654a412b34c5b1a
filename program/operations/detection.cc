#include "program/operations/detection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/status.h"
#include "program/operations/bin_taps.h"
#include "program/operations/elements.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::op {
namespace {

using enum ElementType;

template <typename T>
std::array<T, 4> BoxAt(const Tensor& boxes, int64_t number) {
  std::array<T, 4> box;
  for (int i = 0; i < 4; ++i) box[i] = boxes.Get(4 * number + i).AsDouble();
  return box;
}

template <typename T>
void PoolBoxes(const RoiPool& op, In in, Tensor& result) {
  const Dims& dims = in[0].shape().dims;
  const Dims strides = RowMajorStrides(dims);
  std::vector<Tap<T>> row_taps(BoxSide<T>::MaxTaps(op, dims[1]));
  std::vector<Tap<T>> column_taps(BoxSide<T>::MaxTaps(op, dims[2]));
  const bool sums = op.kind == RoiPool::Kind::kMeanOfSamples;
  ForEachIndex(result.shape().dims, [&](const Dims& index, int64_t offset) {
    const std::array<T, 4> box = BoxAt<T>(in[1], index[0]);
    const int64_t image = in[2].Get(index[0]).AsInt();
    if (!IsPoolable(box.data(), image, dims[0])) return;
    const BinTaps<T> ys = BoxSide<T>(op, box[1], box[3], op.rows, dims[1])
                              .Find(index[1], row_taps.data());
    const BinTaps<T> xs = BoxSide<T>(op, box[0], box[2], op.columns, dims[2])
                              .Find(index[2], column_taps.data());
    double pooled = sums || ys.has_zero || xs.has_zero ? 0 : -INFINITY;
    for (const Tap<T>& y : absl::MakeSpan(ys.taps, ys.count)) {
      for (const Tap<T>& x : absl::MakeSpan(xs.taps, xs.count)) {
        const int64_t pixel =
            OffsetOf({image, y.pixel, x.pixel, index[3]}, strides);
        const double term = y.weight * x.weight * in[0].Get(pixel).AsDouble();
        if (sums) {
          pooled += term;
        } else if (term > pooled || std::isnan(term)) {
          pooled = term;
        }
      }
    }
    result.Set(offset, Scalar::FromDouble(result.shape().type, pooled));
  });
}

bool Overlap(const std::array<float, 4>& a, const std::array<float, 4>& b,
             float limit) {
  for (int d = 0; d < 2; ++d) {
    if (!(a[d] < a[d + 2] && b[d] < b[d + 2] && a[d] < b[d + 2] &&
          b[d] < a[d + 2])) {
      return false;
    }
  }
  const float shared = (std::min(a[2], b[2]) - std::max(a[0], b[0])) *
                       (std::min(a[3], b[3]) - std::max(a[1], b[1]));
  const float areas =
      (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);
  return shared / (areas - shared) > limit;
}

}  // namespace

std::string_view EnumName(RoiPool::Kind kind) {
  switch (kind) {
    case RoiPool::Kind::kMeanOfSamples:
      return "mean-of-samples";
    case RoiPool::Kind::kMaxOfSamples:
      return "max-of-samples";
    case RoiPool::Kind::kMaxOfPixels:
      return "max-of-pixels";
  }
  return "";
}

Inferred RoiPool::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 3));
  const SymbolicShape& images = inputs[0];
  if (images.rank() != 4 || (images.type != kF32 && images.type != kF64)) {
    return InvalidArgument("the images are ", images,
                           ", but must be f32 or f64, with 4 dimensions");
  }
  RETURN_IF_ERROR(ExpectMinRank("the boxes", inputs[1], 2));
  const Size count = inputs[1].dims[0];
  RETURN_IF_ERROR(
      ExpectShape("the boxes", inputs[1], {images.type, {count, 4}}));
  RETURN_IF_ERROR(ExpectShape("the image numbers", inputs[2], {kS64, {count}}));
  if (EnumName(kind).empty()) return InvalidArgument("its kind is unknown");
  if (std::min(rows, columns) < 1 || std::max(rows, columns) > kMaxCoordinate)
    return InvalidArgument("it cannot have ", rows, " by ", columns, " bins");
  if (samples < 0 || samples > kMaxSamples) {
    return InvalidArgument("it takes ", samples,
                           " samples, but must take from 0 to ", kMaxSamples);
  }
  RETURN_IF_ERROR(Require(
      (images.dims[1] <= kMaxCoordinate) & (images.dims[2] <= kMaxCoordinate),
      "a side of ", images, " is longer than ", kMaxCoordinate));
  return Validated({{images.type, {count, rows, columns, images.dims[3]}}});
}

double RoiPool::Work(Inputs inputs, Inputs results) const {
  const auto taps = [&](int d, int64_t bins) {
    const double pixels = inputs[0].dims[d].typical();
    return 2 * (samples > 0 && kind != Kind::kMaxOfPixels ? samples
                                                          : pixels / bins + 1);
  };
  return Elements(results) * taps(1, rows) * taps(2, columns);
}

void RoiPool::Evaluate(In in, Out out) const {
  if (in[0].shape().type == kF64) return PoolBoxes<double>(*this, in, out[0]);
  PoolBoxes<float>(*this, in, out[0]);
}

Inferred SuppressOverlaps::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 4));
  RETURN_IF_ERROR(ExpectMinRank("the scores", inputs[1], 3));
  const Size batches = inputs[1].dims[0];
  const Size classes = inputs[1].dims[1];
  const Size boxes = inputs[1].dims[2];
  RETURN_IF_ERROR(
      ExpectShape("the scores", inputs[1], {kF32, {batches, classes, boxes}}));
  RETURN_IF_ERROR(
      ExpectShape("the boxes", inputs[0], {kF32, {batches, boxes, 4}}));
  RETURN_IF_ERROR(ExpectShape("the limit", inputs[2], {kS64}));
  RETURN_IF_ERROR(ExpectShape("the overlap", inputs[3], {kF32}));
  RETURN_IF_ERROR(Require(boxes <= std::numeric_limits<int32_t>::max(),
                          inputs[0], " has too many boxes"));
  RETURN_IF_ERROR(Require((most >= 0) & (most <= boxes), "most is ", most,
                          ", but must be from 0 to ", boxes));
  return Validated({{kS64, {batches * classes * most, 3}}, {kS64, {1}}});
}

double SuppressOverlaps::Work(Inputs inputs, Inputs) const {
  const double scores = Elements({inputs[1]});
  return scores * (std::log2(scores + 1) + most.typical());
}

void SuppressOverlaps::Evaluate(In in, Out out) const {
  if (out[0].shape().num_elements() == 0) return;
  const Dims& dims = in[1].shape().dims;
  const int64_t limit = std::min(in[2].Get(0).AsInt(), most.fixed());
  const float overlap = in[3].Get(0).AsDouble();
  int64_t written = 0;
  ForEachIndex({dims[0], dims[1]}, [&](const Dims& index, int64_t line) {
    const auto score = [&](int64_t i) {
      return in[1].Get(line * dims[2] + i).AsDouble();
    };
    const auto box = [&](int64_t i) {
      return BoxAt<float>(in[0], index[0] * dims[2] + i);
    };
    Dims order = Sequence(dims[2]);
    std::erase_if(order, [&](int64_t i) { return std::isnan(score(i)); });
    std::ranges::stable_sort(order, std::greater<>(), score);
    Dims taken;
    for (int64_t i : order) {
      if (std::ssize(taken) >= limit) break;
      if (std::ranges::any_of(taken, [&](int64_t other) {
            return Overlap(box(i), box(other), overlap);
          })) {
        continue;
      }
      taken.push_back(i);
      for (int64_t number : {index[0], index[1], i})
        out[0].Set(written++, Scalar::FromInt(kS64, number));
    }
  });
  out[1].Set(0, Scalar::FromInt(kS64, written / 3));
}

}  // namespace thunkrt::op
