#include "cli/run/seeded_inputs.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>

#include "absl/strings/match.h"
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

// The size of the smallest dimension that a gather or scatter indexes.
int64_t IndexBound(const EntryDef& entry) {
  std::optional<int64_t> bound;
  for (const OutlineItem& item : MakeOutline(entry.thunks)) {
    const auto* gather = std::get_if<op::Gather>(&item.def->spec);
    const auto* scatter = std::get_if<op::Scatter>(&item.def->spec);
    if (gather == nullptr && scatter == nullptr) continue;
    const Dims& dims = item.def->info.inputs[0].shape.dims;
    for (const int64_t d : gather ? gather->start_index_map
                                  : scatter->scatter_dims_to_operand_dims) {
      const int64_t starts =
          dims[d] - (gather ? gather->slice_sizes[d] - 1 : 0);
      bound = std::clamp<int64_t>(starts, 1, bound.value_or(kMaxBytes));
    }
  }
  return bound.value_or(kDefaultIndexBound);
}

// A mask of more dimensions that holds floats is added to scores, so 0 is true.
Scalar TrueMask(const Shape& shape) {
  return Scalar::FromInt(shape.type, !IsFloat(shape.type) || shape.rank() <= 2);
}

}  // namespace

SeededInputs::SeededInputs(const EntryDef& entry, uint64_t seed)
    : seed_(seed), index_bound_(IndexBound(entry)) {}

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
    return fill([&] { return Scalar::FromInt(shape.type, random() % bound); });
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
