// Operators on boxes, and the convolution whose taps move. op::RoiPool has
// channels last, as the IR's convolution does.

#include <algorithm>
#include <cmath>

#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/operators/window.h"
#include "program/operations/elements.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::onnx_import {
namespace {

using Kind = op::RoiPool::Kind;

// Pools the call's first input. The `corners` and `sizes` are [boxes, 2].
Arrays Pool(const Call& call, const op::RoiPool& op, Array corners, Array sizes,
            Array images) {
  const Array x = call.Input(0).Widened();
  const Array boxes = Concatenate({corners, sizes}, 1).As(x.type());
  constexpr int64_t kMost = op::RoiPool::kMaxCoordinate;
  call.emitter().Require(
      boxes.Map(kAbs) <= kMost,
      absl::StrCat("a box's corner or side of {} pixels is outside ", -kMost,
                   " to ", kMost),
      boxes);
  CheckRange(images, 0, x.dim(0) - 1, "the batch index");
  return call.Result(call.emitter()
                         .Add(op, {x.MoveAxis(1, -1), boxes, images.As(kS64)})
                         .MoveAxis(-1, 1));
}

// The second input, as [boxes, columns].
Array Rois(const Call& call, int64_t columns) {
  const Array rois = call.Input(1).Widened();
  call.Expect(AllEqual(rois.DimsFrom(1), {columns}), "the boxes are ",
              rois.shape(), ", but need ", columns, " columns");
  return rois;
}

Arrays RoiAlign(const Call& call) {
  const op::RoiPool op{.kind = call.Choice("mode", {"avg", "max"}) == "avg"
                                   ? Kind::kMeanOfSamples
                                   : Kind::kMaxOfSamples,
                       .rows = call.Count("output_height", 1),
                       .columns = call.Count("output_width", 1),
                       .samples = call.Int("sampling_ratio", 0)};
  const bool half_pixel =
      call.opset() >= 16 &&
      call.Choice("coordinate_transformation_mode",
                  {"half_pixel", "output_half_pixel"}) == "half_pixel";
  Array scaled = Rois(call, 4) * call.Float("spatial_scale", 1);
  if (half_pixel) scaled = scaled - 0.5;
  const Array corners = scaled.Slice(1, 0, 2);
  const Array sizes = scaled.Slice(1, 2, 4) - corners;
  return Pool(call, op, corners, half_pixel ? sizes : Max(sizes, 1),
              call.Input(2));
}

Arrays MaxRoiPool(const Call& call) {
  const Dims bins = call.Ints("pooled_shape");
  if (bins.size() != 2)
    return call.Invalid("pooled_shape cannot be ", DimsToString(bins));
  const Array rois = Rois(call, 5);
  const Array images = rois.At(1, 0);
  call.emitter().Require(Equal(images, images), "a batch index is NaN");
  const Array pixels = (rois.Slice(1, 1, 5) * call.Float("spatial_scale", 1))
                           .Map(kRoundAwayFromZero);
  const Array corners = pixels.Slice(1, 0, 2);
  return Pool(call, {Kind::kMaxOfPixels, bins[0], bins[1]}, corners,
              Max(pixels.Slice(1, 2, 4) - corners + 1, 1), images);
}

// Padded: see padded_operators.h.
Arrays NonMaxSuppression(const Call& call) {
  Emitter& emitter = call.emitter();
  const Array boxes = call.Input(0);
  Array scores = call.Input(1);
  call.Expect(AllEqual(boxes.DimsFrom(2), {4}), "the boxes cannot be ",
              boxes.shape());
  const Array first = boxes.Slice(2, 0, 2);
  const Array second = boxes.Slice(2, 2, 4);
  const Array corners =
      Concatenate(call.Flag("center_point_box")
                      ? Arrays{first - second / 2, first + second / 2}
                      : Arrays{Min(first, second), Max(first, second)},
                  2);
  const Array limit = call.Input(2, emitter.Integer(0)).Reshape({});
  const Array overlap = call.Input(3, scores.Like(0)).Reshape({});
  emitter.Require((overlap >= 0) & (overlap <= 1),
                  "the IoU threshold {} is outside 0 to 1", overlap);
  if (const OptionalArray least = call.Optional(4))
    scores = Where(scores > least->Reshape({}), scores, NAN);
  Size most = boxes.dim(1);
  // No line has more boxes than an s32 counts.
  if (const double known = emitter.UniformValue(limit).value_or(INFINITY);
      known < INT32_MAX) {
    most = thunkrt::Min(most, static_cast<int64_t>(std::max(known, 0.0)));
  }
  return emitter.AddMulti(op::SuppressOverlaps{most},
                          {corners, scores, limit, overlap});
}

// Interpolates images [N, spatial..., C] that have a border of zeros, at the
// `positions` along each spatial axis in the images that `numbers` name. There
// are at least two axes. Gives [points, C].
Array Interpolate(Array images, Array numbers,
                  absl::Span<const Array> positions) {
  Emitter& emitter = images.emitter();
  if (!emitter.ok()) return images;
  if (positions.size() == 2) {
    const Array corners =
        Concatenate({positions[1].Unsqueeze(1), positions[0].Unsqueeze(1)}, 1);
    const Array points = corners.PadAxis(1, 0, 2, corners.Like(0));
    return emitter.Add(op::RoiPool{.samples = 1}, {images, points, numbers})
        .Flatten(0, 3);
  }
  // Each plane along the first axis becomes an image, and two are blended.
  const Array planes = emitter.Integer(images.dim(1));
  const Array last = (planes - 1).As(images.type());
  const Array position = Clamp(positions[0], 0, last);
  const Array low = Min(position.Map(kFloor), last - 1);
  const Array weight = (position - low).Unsqueeze(1);
  const auto plane = [&](Array index) {
    return Interpolate(images.Flatten(0, 2), numbers * planes + index.As(kS64),
                       positions.subspan(1));
  };
  const Array below = plane(low);
  return below * (1 - weight) + plane(low + 1) * weight;
}

// What each tap of the window reads at each place, as [N, offset groups,
// places..., taps, channels of an offset group].
Array DeformedTaps(const Call& call, Array x, const Window& window,
                   const Sizes& places) {
  Emitter& emitter = call.emitter();
  const int rank = std::ssize(window);
  const int64_t groups = call.Count("offset_group", 1);
  const Dims kernel = op::WindowSizes(window);
  const int64_t taps = Product(kernel);
  const Array offsets =
      call.Input(2).As(x.type()).Unflatten(1, {groups, taps, rank});
  emitter.Require(Equal(offsets, offsets), "an offset is NaN");
  // As [N, groups, places..., taps].
  const auto shift = [&](int d) { return offsets.At(3, d).MoveAxis(2, -1); };
  const Sizes dims = shift(0).dims();
  call.Expect(AllEqual(dims, JoinSizes({{x.dim(0), groups}, places, {taps}})),
              "the offsets ", call.Input(2).shape(), " do not fit ", x.shape(),
              " and the result's sides ", places);
  Arrays positions;
  if (rank == 1) positions.push_back(x.Zeros({Product(dims)}));
  for (int d = 0; d < rank && call.ok(); ++d) {
    const WindowDimension& w = window[d];
    const Array tap =
        x.Zeros(kernel).Positions(d, kS64).BroadcastTo(kernel).Flatten(0, rank);
    const Array grid = shift(d).Positions(2 + d, kS64) * w.stride +
                       (tap * w.window_dilation + (1 - w.padding_low));
    positions.push_back((grid.As(x.type()) + shift(d)).Flatten(0, rank + 3));
  }
  const Dims border = JoinDims({{0}, Dims(rank, 1), {0}});
  Array images = x.Unflatten(1, {groups, -1})
                     .MoveAxis(2, -1)
                     .Flatten(0, 2)
                     .Pad(border, border, x.Like(0));
  if (rank == 1) images = images.Unsqueeze(1);
  const Array numbers =
      emitter.Iota(kS64, images.dim(0)).RepeatEach(0, Product(places) * taps);
  const Array read = Interpolate(images, numbers, positions).Unflatten(0, dims);
  const OptionalArray mask = call.Optional(4);
  if (!mask) return read;
  return read * mask->As(x.type())
                    .Unflatten(1, {groups, taps})
                    .MoveAxis(2, -1)
                    .BroadcastTo(dims)
                    .Unsqueeze(-1);
}

// Once the taps are read, it is a convolution over them alone.
Arrays DeformConv(const Call& call) {
  const Array x = call.Input(0).Widened();
  const Array w = call.Input(1).Widened();
  if (x.rank() < 3 || w.rank() != x.rank())
    return call.Invalid("the weights ", w.shape(), " do not fit ", x.shape());
  const Window window = ReadWindow(call, w.DimsFrom(2));
  const absl::StatusOr<Sizes> places = op::WindowedDims(window, x.DimsFrom(2));
  call.Fail(places.status());
  if (!call.ok()) return {};
  const Array kernel = w.Flatten(2, w.rank() - 2).Transpose({2, 1, 0});
  const Array taps =
      DeformedTaps(call, x, window, *places)
          .MoveAxis(1, -2)
          .Reshape({x.dim(0) * Product(*places), kernel.dim(0), x.dim(1)});
  if (!call.ok()) return {};
  const op::Convolution op{x.type(),
                           {{.size = Product(op::WindowSizes(window))}},
                           call.Count("group", 1)};
  const Array y = call.emitter()
                      .Add(op, {taps, kernel})
                      .Reshape(JoinSizes({{x.dim(0)}, *places, {w.dim(0)}}));
  return call.Result(call.PlusInput(y, 3).MoveAxis(-1, 1));
}

}  // namespace

Operators DetectionOperators() {
  return {{"DeformConv", DeformConv},
          {"MaxRoiPool", MaxRoiPool},
          {"RoiAlign", RoiAlign},
          {"thunkrt.PaddedNonMaxSuppression", NonMaxSuppression}};
}

}  // namespace thunkrt::onnx_import
