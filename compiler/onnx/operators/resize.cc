// Resize works on one axis at a time. Which elements each result reads, and by
// what weights, is worked out here, when compiling.

#include <algorithm>
#include <cmath>

#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

struct ResizedAxis {
  int64_t axis = 0;
  int64_t from = 0;
  int64_t to = 0;
  double factor = 1;  // The scale that is given, or else a size...
  int64_t per = 0;    // ...and the size that it replaces.
  float roi_start = 0;
  float roi_end = 1;

  double scale() const { return per > 0 ? factor / per : factor; }
  // A ratio of sizes is exact, so that ties stay ties. A given scale is only
  // as good as an f32, and so is its quotient: 3 / 0.6F must be 5.
  double Unscaled(double x) const {
    return per > 0 ? x * per / factor : static_cast<float>(x / factor);
  }
};

// Where each of the results lies along the input.
std::vector<double> SourcePositions(const Call& call, std::string_view mode,
                                    const ResizedAxis& a) {
  const auto last = static_cast<double>(a.from - 1);
  std::vector<double> positions;
  for (int64_t i = 0; i < a.to && call.ok(); ++i) {
    const auto x = static_cast<double>(i);
    if (mode == "half_pixel" || mode == "pytorch_half_pixel") {
      const bool at_start = a.to == 1 && mode != "half_pixel";
      positions.push_back(at_start ? 0 : a.Unscaled(x + 0.5) - 0.5);
    } else if (mode == "half_pixel_symmetric") {
      positions.push_back(last / 2 + a.Unscaled(x - (a.to - 1) / 2.0));
    } else if (mode == "align_corners") {
      positions.push_back(a.to > 1 ? x * last / (a.to - 1) : 0);
    } else if (mode == "asymmetric") {
      positions.push_back(a.Unscaled(x));
    } else if (mode == "tf_half_pixel_for_nn") {
      positions.push_back(a.Unscaled(x + 0.5));
    } else if (mode == "tf_crop_and_resize") {
      const double span = (double{a.roi_end} - a.roi_start) * last;
      positions.push_back(static_cast<float>(
          a.roi_start * last + (a.to > 1 ? x * span / (a.to - 1) : span / 2)));
    } else {
      call.Unsupported("the coordinate transformation ", mode);
    }
  }
  return positions;
}

// NaN gives 0.
int64_t ClampedIndex(double position, int64_t size) {
  return position > 0
             ? static_cast<int64_t>(std::min<double>(position, size - 1))
             : 0;
}

Array Nearest(const Call& call, Array x, const ResizedAxis& a,
              const std::vector<double>& positions) {
  const char* oldest = a.scale() < 1 ? "ceil" : "floor";
  const std::string mode =
      call.opset() < 11 && !call.Has("nearest_mode")
          ? oldest
          : call.Choice("nearest_mode", {"round_prefer_floor",
                                         "round_prefer_ceil", "floor", "ceil"});
  const auto round = [&](double position) {
    if (mode == "floor") return std::floor(position);
    if (mode == "ceil") return std::ceil(position);
    if (mode == "round_prefer_ceil") return std::floor(position + 0.5);
    return std::ceil(position - 0.5);
  };
  Dims indices;
  for (double position : positions)
    indices.push_back(ClampedIndex(round(position), a.from));
  return TakeKnown(x, indices, a.axis);
}

double CubicWeight(double distance, double a) {
  if (distance <= 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a
                      : 0;
}

Array Interpolate(const Call& call, Array x, const ResizedAxis& a,
                  const std::vector<double>& positions, bool cubic) {
  const double stretch =
      call.Flag("antialias") ? std::min<double>(a.scale(), 1) : 1;
  const double reach =
      std::ceil((cubic ? 2 : 1) / std::max(stretch, 1.0 / Call::kMaxCount));
  const auto taps = static_cast<int64_t>(2 * reach);
  call.emitter().CheckWork(taps * a.to);
  const double coefficient = call.Float("cubic_coeff_a", -0.75);
  const bool excludes_outside = call.Flag("exclude_outside");
  const auto source = [&](int64_t i, int64_t tap) {
    return std::floor(positions[i]) - reach + 1 + tap;
  };
  const auto weight = [&](int64_t i, int64_t tap) {
    const double index = source(i, tap);
    if (excludes_outside && (index < 0 || index >= a.from)) return 0.0;
    const double distance = std::abs(index - positions[i]) * stretch;
    return cubic ? CubicWeight(distance, coefficient)
                 : std::max(1 - distance, 0.0);
  };
  if (!call.ok()) return x;
  std::vector<double> totals(a.to, 0);
  for (int64_t i = 0; i < a.to; ++i) {
    for (int64_t tap = 0; tap < taps; ++tap) totals[i] += weight(i, tap);
  }
  OptionalArray sum;
  for (int64_t tap = 0; tap < taps && call.ok(); ++tap) {
    Dims indices;
    std::vector<double> weights;
    for (int64_t i = 0; i < a.to; ++i) {
      indices.push_back(ClampedIndex(source(i, tap), a.from));
      weights.push_back(totals[i] == 0 ? 0 : weight(i, tap) / totals[i]);
    }
    const Array term =
        TakeKnown(x, indices, a.axis) *
        call.emitter().Vector(x.type(), weights).Along(x, a.axis);
    sum = sum ? *sum + term : term;
  }
  return sum.value_or(x);
}

// `sizes` fix the scales, which a policy may then make equal.
void ApplySizes(const Call& call, const Dims& sizes,
                std::vector<ResizedAxis>& axes) {
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].to = sizes[i];
    if (axes[i].from == 0) continue;
    axes[i].factor = sizes[i];
    axes[i].per = axes[i].from;
  }
  const std::string policy = call.Choice(
      "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || axes.empty()) return;
  const auto [least, most] = std::ranges::minmax(axes, {}, &ResizedAxis::scale);
  const ResizedAxis& chosen = policy == "not_larger" ? least : most;
  for (ResizedAxis& a : axes) {
    a.factor = chosen.factor;
    a.per = chosen.per;
    a.to = ClampedIndex(
        std::round(a.factor * a.from / std::max<int64_t>(a.per, 1)), kMaxBytes);
  }
}

std::vector<ResizedAxis> ReadAxes(const Call& call, bool crops) {
  const Array x = call.Input(0);
  std::vector<ResizedAxis> axes;
  for (int64_t axis : x.Axes(call.Ints("axes", x.AxesFrom(0))))
    axes.push_back({axis, x.dim(axis)});
  const bool has_sizes = call.Optional(3) && call.Input(3).size() > 0;
  const Dims sizes = has_sizes ? call.InputInts(3) : Dims();
  std::vector<double> scales = call.Floats("scales");
  if (has_sizes && call.HasInput(2) && call.Input(2).size() > 0)
    call.Invalid("it has both scales and sizes");
  if (!has_sizes && scales.empty())
    scales = call.InputFloats(call.num_inputs() == 2 ? 1 : 2);
  const std::vector<double> roi =
      crops ? call.InputFloats(1) : std::vector<double>();
  if ((has_sizes ? sizes.size() : scales.size()) != axes.size() ||
      (crops && roi.size() != 2 * axes.size())) {
    call.Invalid("its scales, sizes or region are not for ", axes.size(),
                 " axes");
    return {};
  }
  if (has_sizes) ApplySizes(call, sizes, axes);
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& a = axes[i];
    if (crops)
      std::tie(a.roi_start, a.roi_end) =
          std::pair(roi[i], roi[axes.size() + i]);
    if (!has_sizes) {
      a.factor = scales[i];
      a.to = ClampedIndex(static_cast<float>(a.factor * a.from), kMaxBytes);
    }
    if (!(a.factor >= 0) || a.to < 0 || a.to > Call::kMaxCount ||
        (a.from == 0 && a.to > 0)) {
      call.Invalid("cannot resize ", a.from, " elements by ", a.scale());
    }
    call.emitter().CheckWork(a.to);
  }
  return axes;
}

Arrays Resize(const Call& call) {
  const std::string mode = call.Choice("mode", {"nearest", "linear", "cubic"});
  const std::string transformation =
      call.Get<std::string>("coordinate_transformation_mode",
                            call.opset() < 11 ? "asymmetric" : "half_pixel");
  const bool crops = transformation == "tf_crop_and_resize";
  // Each is for one mode, and is read if some axis is resized in it.
  call.Ignore({"antialias", "cubic_coeff_a", "exclude_outside",
               "extrapolation_value", "keep_aspect_ratio_policy",
               "nearest_mode"});
  if (call.opset() >= 11) call.IgnoreInput(1);  // The region is for cropping.
  const ElementType type = call.Input(0).type();
  Array x = call.Input(0);
  if (mode != "nearest") x = IsFloat(type) ? x.Widened() : x.As(kF32);
  Array outside = x.Like(0).As(kPred);
  std::vector<ResizedAxis> axes = ReadAxes(call, crops);
  // Inner axes are the dearer to index, so they go while the array is smallest.
  std::ranges::sort(axes, std::greater(), &ResizedAxis::axis);
  for (const ResizedAxis& a : axes) {
    if (a.scale() == 1 && a.to == a.from && a.roi_start == 0 && a.roi_end == 1)
      continue;
    const std::vector<double> positions =
        SourcePositions(call, transformation, a);
    if (!call.ok()) return {};
    x = mode == "nearest" ? Nearest(call, x, a, positions)
                          : Interpolate(call, x, a, positions, mode == "cubic");
    if (!crops) continue;
    const Array at = call.emitter().Vector(kF32, positions).Along(x, a.axis);
    outside = outside | (at < 0) | (at > a.from - 1);
  }
  if (crops) x = Where(outside, call.Float("extrapolation_value", 0), x);
  if (x.type() != type && !IsFloat(type)) x = x.Map(kRoundToEven);
  return {x.As(type)};
}

}  // namespace

Operators ResizeOperators() {
  return {{"Resize", Resize}, {"Upsample", Resize}};
}

}  // namespace thunkrt::onnx_import
