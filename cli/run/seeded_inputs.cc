#include "cli/run/seeded_inputs.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "cli/run/outline.h"

namespace thunkrt::cli {
namespace {

// Integers that index nothing may be labels, positions or counts: 0 and 1 are
// safe as any of these.
constexpr int64_t kDefaultIndexBound = 2;

// Vectors and scalars are often variances, scales or prices, so they are
// positive and clear of zero.
constexpr double kLeastVectorElement = 0.25;

// The end of the range that a check states: "index {} is outside -4 to 3".
std::optional<int64_t> LastAllowed(const op::Assert& check) {
  const std::string_view text = check.message;
  int64_t last = 0;
  const bool states_one = absl::StrContains(text, "{} is outside ") &&
                          absl::SimpleAtoi(text.substr(text.rfind(' ')), &last);
  return states_one ? std::optional(last) : std::nullopt;
}

// A mask of more dimensions that holds floats is added to scores, so 0 is true.
Scalar TrueMask(const Shape& shape) {
  return Scalar::FromInt(shape.type, !IsFloat(shape.type) || shape.rank() <= 2);
}

}  // namespace

SeededInputs::SeededInputs(const EntryDef& entry, uint64_t seed) : seed_(seed) {
  std::optional<int64_t> bound;
  const auto limit = [&](Size count) {
    if (count.is_fixed())
      bound = std::clamp<int64_t>(count.fixed(), 1, bound.value_or(kMaxBytes));
  };
  Outline all;
  for (const EntryDef* part : PartsOf(entry))
    std::ranges::copy(MakeOutline(part->thunks), std::back_inserter(all));
  for (const OutlineItem& item : all) {
    const ThunkDef& thunk = *item.def;
    if (const auto* gather = std::get_if<op::Gather>(&thunk.spec)) {
      for (const int64_t d : gather->start_index_map)
        limit(thunk.info.inputs[0].shape.dims[d] - gather->slice_sizes[d] + 1);
    } else if (const auto* scatter = std::get_if<op::Scatter>(&thunk.spec)) {
      for (const int64_t d : scatter->scatter_dims_to_operand_dims)
        limit(thunk.info.inputs[0].shape.dims[d]);
    } else if (const auto* check = std::get_if<op::Assert>(&thunk.spec)) {
      // Half of a range leaves room for what the model adds to its input. Any
      // other check may be of a divisor.
      const std::optional<int64_t> last = LastAllowed(*check);
      if (last) limit(*last / 2 + *last % 2 + 1);
      avoids_zero_ |= !last;
    }
  }
  index_bound_ = bound.value_or(kDefaultIndexBound);
}

absl::StatusOr<Tensor> SeededInputs::Make(const Port& port) const {
  const Shape& shape = port.shape;
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Zeros(shape));
  const auto fill = [&](auto next) {
    for (int64_t i = 0, n = shape.num_elements(); i < n; ++i) {
      tensor.Set(i, next());
    }
    return tensor;
  };
  std::seed_seq seeds{seed_, seed_ >> 32, static_cast<uint64_t>(port.number)};
  std::mt19937_64 random(seeds);
  if (shape.type == ElementType::kPred ||
      absl::StrContainsIgnoreCase(port.name, "mask")) {
    return fill([mask = TrueMask(shape)] { return mask; });
  }
  if (IsInteger(shape.type)) {
    const uint64_t bound = std::min<uint64_t>(
        index_bound_, uint64_t{1} << (BitWidth(shape.type) - 1));
    const uint64_t least = avoids_zero_ && bound > 1 ? 1 : 0;
    return fill([&] {
      return Scalar::FromInt(shape.type, least + random() % (bound - least));
    });
  }
  // Matrices are centred and scaled as weights are, so that products stay
  // small.
  double least = kLeastVectorElement, most = 1;
  if (shape.rank() >= 2) {
    most = 1 / std::sqrt(std::max<double>(shape.dims.back(), 1));
    least = -most;
  }
  return fill([&] {
    const double unit = static_cast<double>(random() >> 11) * 0x1p-53;
    return Scalar::FromDouble(shape.type, least + unit * (most - least));
  });
}

}  // namespace thunkrt::cli
