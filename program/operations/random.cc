#include "program/operations/random.h"

#include "base/status.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::op {
namespace {

// Output number `index` of Steele, Lea and Flood's SplitMix64.
uint64_t SplitMix(uint64_t seed, uint64_t index) {
  uint64_t x = seed + (index + 1) * 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

}  // namespace

Inferred RandomKey::InferShapes(Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 0));
  return Validated({{ElementType::kU64}});
}

absl::Status RandomKey::Evaluate(In, Out) {
  return Unimplemented("it is random");
}

uint64_t RandomKey::KeyOf(uint64_t seed, uint64_t earlier_draws) {
  // Mixing the seed first keeps related seeds from giving shifted sequences.
  return SplitMix(SplitMix(seed, 0), earlier_draws);
}

}  // namespace thunkrt::op
