// Resize works on one axis at a time. Which elements each result reads, and by
// what weights, are small arrays: constants unless a size is free.

#include <algorithm>
#include <cmath>

#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// A scale that is a multiple of one over this gives a size by a plain formula,
// which can be seen to equal others.
constexpr int64_t kFinestPlainScale = 256;

// The arrays are f64 scalars.
struct ResizedAxis {
  int64_t axis;
  Size from;
  Size to;
  Array factor;       // The scale that is given, or else a size...
  OptionalArray per;  // ...and the size that it replaces.
  Array is_same;      // A pred: whether the axis is left alone.
  OptionalArray roi_start;
  OptionalArray roi_end;

  Array scale() const { return per ? factor / *per : factor; }
  // A ratio of sizes is exact, so that ties stay ties. A given scale is only
  // as good as an f32, and so is its quotient: 3 / 0.6F must be 5.
  Array Unscaled(Array x) const {
    return per ? x * *per / factor : (x / factor).As(kF32).As(kF64);
  }
};

// Where each of the results lies along the input.
Array SourcePositions(const Call& call, std::string_view mode,
                      const ResizedAxis& a) {
  Emitter& emitter = call.emitter();
  const Array x = emitter.Iota(kF64, a.to);
  const Array last = x.LikeSize(a.from - 1);
  const Array are_several = emitter.Flag(a.to > 1);
  if (mode == "half_pixel") return a.Unscaled(x + 0.5) - 0.5;
  if (mode == "pytorch_half_pixel")
    return Where(are_several, a.Unscaled(x + 0.5) - 0.5, 0);
  if (mode == "half_pixel_symmetric")
    return last / 2 + a.Unscaled(x - x.LikeSize(a.to - 1) / 2);
  if (mode == "align_corners") return x * last / Max(a.to - 1, 1);
  if (mode == "asymmetric") return a.Unscaled(x);
  if (mode == "tf_half_pixel_for_nn") return a.Unscaled(x + 0.5);
  if (mode != "tf_crop_and_resize") {
    call.Unsupported("the coordinate transformation ", mode);
    return x;
  }
  const Array span = (*a.roi_end - *a.roi_start) * last;
  const Array offset = Where(are_several, x * span / (a.to - 1), span / 2);
  return (*a.roi_start * last + offset).As(kF32).As(kF64);
}

// NaN gives 0.
Array ClampedIndices(Array positions, Size size) {
  return Where(positions > 0, Min(positions, size - 1), 0).As(kS64);
}

// Empty for the oldest rule, which depends on the scale.
std::string ReadNearestMode(const Call& call) {
  if (call.opset() < 11 && !call.Has("nearest_mode")) return "";
  return call.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil",
                                      "floor", "ceil"});
}

// How often each element is repeated, if that is all that Nearest would do.
std::optional<int64_t> Repeats(const Call& call,
                               std::string_view transformation,
                               const ResizedAxis& a, bool is_stretched) {
  const std::string mode = ReadNearestMode(call);
  const bool stays_in_its_element =
      mode.starts_with("round")
          ? transformation.starts_with("half_pixel") ||
                transformation == "pytorch_half_pixel"
          : mode != "ceil" && (transformation == "asymmetric" ||
                               transformation == "tf_half_pixel_for_nn");
  const std::optional<int64_t> count =
      ExactQuotient(a.to, a.from).value_or(0).known();
  if (!stays_in_its_element || count.value_or(0) < 2) return std::nullopt;
  const bool is_exact =
      is_stretched ||
      call.emitter().UniformValue(a.scale()) == static_cast<double>(*count);
  return is_exact ? count : std::nullopt;
}

Array Nearest(const Call& call, Array x, const ResizedAxis& a,
              Array positions) {
  const std::string mode = ReadNearestMode(call);
  const auto rounded = [&] {
    if (mode == "floor") return positions.Map(kFloor);
    if (mode == "ceil") return positions.Map(kCeil);
    if (mode == "round_prefer_ceil") return (positions + 0.5).Map(kFloor);
    if (mode == "round_prefer_floor") return (positions - 0.5).Map(kCeil);
    return Where(a.scale() < 1, positions.Map(kCeil), positions.Map(kFloor));
  };
  return TakeInRange(x, ClampedIndices(rounded(), a.from), a.axis);
}

Array CubicWeight(Array distance, double a) {
  const Array near = ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  const Array far = (((distance - 5) * distance + 8) * distance - 4) * a;
  return Where(distance <= 1, near, Where(distance < 2, far, 0));
}

// What each result reads. Both are [results, taps].
struct Taps {
  Array indices;
  Array weights;
};

Taps FindTaps(const Call& call, const ResizedAxis& a, Array positions,
              bool cubic) {
  Emitter& emitter = call.emitter();
  const Array stretch =
      call.Flag("antialias") ? Min(a.scale(), 1) : positions.Like(1);
  const Array width = (cubic ? 2 : 1) / Max(stretch, 1.0 / Call::kMaxCount);
  const Size reach = emitter.DemandOne(width.Map(kCeil), "its scale");
  if (const std::optional<int64_t> work = (2 * reach * a.to).known())
    emitter.CheckWork(*work);
  const Array centres = positions.Unsqueeze(1);
  const Array sources =
      centres.Map(kFloor) - (reach - 1) + emitter.Iota(kF64, 2 * reach);
  const Array distances = (sources - centres).Map(kAbs) * stretch;
  Array weights =
      cubic ? CubicWeight(distances, call.Float("cubic_coeff_a", -0.75))
            : Max(1 - distances, 0);
  if (call.Flag("exclude_outside"))
    weights = Where((sources < 0) | (sources >= a.from), 0, weights);
  const Array totals = weights.Sum({1});
  return {emitter.Folded(ClampedIndices(sources, a.from)),
          emitter.Folded(Where(Equal(totals, 0), 0, weights / totals))};
}

Array Interpolate(const Call& call, Array x, const ResizedAxis& a,
                  const Taps& taps) {
  const bool may_be_same = call.emitter().UniformValue(a.is_same) != 0;
  const auto weighted = [&](Array indices, Array weights) {
    weights = call.emitter().Folded(weights.As(x.type()));
    weights = weights.Reshape(
        JoinSizes({weights.dims(), Sizes(x.rank() - 1 - a.axis, 1)}));
    const Array term = TakeInRange(x, indices, a.axis) * weights;
    // An axis that is left alone takes nothing from an infinite neighbour.
    return may_be_same ? Where(a.is_same & Equal(weights, 0), 0, term) : term;
  };
  const std::optional<int64_t> count = taps.indices.dim(1).known();
  if (!count) {
    return weighted(taps.indices, taps.weights)
        .Sum({a.axis + 1})
        .Squeeze(a.axis + 1);
  }
  OptionalArray sum;
  for (int64_t tap = 0; tap < *count && call.ok(); ++tap) {
    const Array term =
        weighted(taps.indices.At(1, tap), taps.weights.At(1, tap));
    sum = sum ? *sum + term : term;
  }
  return sum.value_or(x);
}

ResizedAxis ByScale(Array x, int64_t axis, Array scale) {
  Emitter& emitter = x.emitter();
  const Size from = x.dim(axis);
  emitter.Require(scale >= 0, "cannot resize by {}", scale);
  const double steps =
      emitter.UniformValue(scale).value_or(NAN) * kFinestPlainScale;
  const bool is_plain = !from.is_fixed() && steps == std::floor(steps) &&
                        steps >= 0 && steps <= Call::kMaxCount;
  const Size to =
      is_plain ? FloorDiv(from * static_cast<int64_t>(steps), kFinestPlainScale)
               : emitter.DemandOne((scale * from).As(kF32), "its scale");
  return {axis, from, to, scale, std::nullopt, Equal(scale, 1)};
}

ResizedAxis BySize(Array x, int64_t axis, Size to) {
  Emitter& emitter = x.emitter();
  const Size from = x.dim(axis);
  return {axis,
          from,
          to,
          emitter.Integer(Select(from > 0, to, 1), kF64),
          emitter.Integer(Max(from, 1), kF64),
          emitter.Flag(Equal(to, from))};
}

// Gives all the `axes` the least of their scales, or the greatest.
void KeepAspectRatio(std::vector<ResizedAxis>& axes, bool least) {
  ResizedAxis chosen = axes[0];
  for (const ResizedAxis& a : axes) {
    const Array wins =
        least ? a.scale() < chosen.scale() : a.scale() >= chosen.scale();
    chosen.factor = Where(wins, a.factor, chosen.factor);
    chosen.per = Where(wins, *a.per, *chosen.per);
  }
  for (ResizedAxis& a : axes) {
    a.factor = chosen.factor;
    a.per = chosen.per;
    a.is_same = Equal(a.factor, *a.per);
    a.to = a.factor.emitter().DemandOne(a.factor * a.from / *a.per + 0.5,
                                        "its size");
  }
}

bool HasElements(const Call& call, int index) {
  return call.HasInput(index) &&
         call.emitter().Number(call.Input(index).size(),
                               "the length of " + call.node().inputs[index]) >
             0;
}

std::string ReadPolicy(const Call& call) {
  return call.Choice("keep_aspect_ratio_policy",
                     {"stretch", "not_larger", "not_smaller"});
}

std::vector<ResizedAxis> ReadAxes(const Call& call, bool crops) {
  const Array x = call.Input(0);
  const Dims listed = x.Axes(call.Ints("axes", x.AxesFrom(0)));
  const bool has_sizes = HasElements(call, 3);
  if (has_sizes && HasElements(call, 2))
    call.Invalid("it has both scales and sizes");
  const Array given = has_sizes ? call.Input(3)
                      : call.Has("scales")
                          ? call.emitter().Vector(kF64, call.Floats("scales"))
                          : call.Input(call.num_inputs() == 2 ? 1 : 2);
  const size_t count = listed.size();
  call.Expect(
      Equal(given.size(), count) &
          (crops ? Equal(call.Input(1).size(), 2 * count) : Claim(true)),
      "its scales, sizes or region are not for ", count, " axes");
  const Sizes sizes = has_sizes ? call.InputSizes(3) : Sizes();
  const auto element = [](Array list, size_t i) {
    return list.Reshape({-1}).At(0, i).As(kF64);
  };
  std::vector<ResizedAxis> axes;
  for (size_t i = 0; i < count && call.ok(); ++i) {
    axes.push_back(has_sizes ? BySize(x, listed[i], sizes[i])
                             : ByScale(x, listed[i], element(given, i)));
  }
  if (has_sizes && !axes.empty() && ReadPolicy(call) != "stretch")
    KeepAspectRatio(axes, ReadPolicy(call) == "not_larger");
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& a = axes[i];
    call.Expect((a.to >= 0) & !Always(a.to > Call::kMaxCount) &
                    ((a.from > 0) | Equal(a.to, 0)),
                "cannot resize ", a.from, " elements to ", a.to);
    if (!crops) continue;
    a.roi_start = element(call.Input(1).As(kF32), i);
    a.roi_end = element(call.Input(1).As(kF32), count + i);
    a.is_same = a.is_same & Equal(*a.roi_start, 0) & Equal(*a.roi_end, 1);
  }
  return axes;
}

// It is presumed of the batch and the channels of images, though their scales
// arrive with the call.
bool IsLeftAlone(const ResizedAxis& a, int rank) {
  Emitter& emitter = a.factor.emitter();
  if (const std::optional<double> known = emitter.UniformValue(a.is_same))
    return *known != 0;
  if (rank < 4 || a.axis >= 2 || a.roi_start) return false;
  return Presume(Claim::FromValue(emitter.DemandOne(a.is_same, "its scale")));
}

Arrays Resize(const Call& call) {
  Emitter& emitter = call.emitter();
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
  Array outside = emitter.Flag(false);
  std::vector<ResizedAxis> axes = ReadAxes(call, crops);
  // Inner axes are the dearer to index, so they go while the array is smallest.
  std::ranges::sort(axes, std::greater(), &ResizedAxis::axis);
  for (const ResizedAxis& a : axes) {
    if (!call.ok()) return {};
    if (IsLeftAlone(a, x.rank())) continue;
    const bool is_stretched = a.per && ReadPolicy(call) == "stretch";
    if (const std::optional<int64_t> count =
            mode == "nearest" ? Repeats(call, transformation, a, is_stretched)
                              : std::nullopt) {
      x = x.RepeatEach(a.axis, *count);
      continue;
    }
    const Array positions =
        emitter.Folded(Where(a.is_same, emitter.Iota(kF64, a.to),
                             SourcePositions(call, transformation, a)));
    x = mode == "nearest"
            ? Nearest(call, x, a, positions)
            : Interpolate(call, x, a,
                          FindTaps(call, a, positions, mode == "cubic"));
    if (!crops) continue;
    const Array at = positions.As(kF32).Along(x, a.axis);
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
