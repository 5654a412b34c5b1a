#ifndef THUNKRT_BASE_SCALAR_BITS_H_
#define THUNKRT_BASE_SCALAR_BITS_H_

#include <bit>
#include <cstdint>
#include <cstring>

#include "base/scalar.h"

// The bits of scalars of any type but c128.

namespace thunkrt {

static_assert(std::endian::native == std::endian::little);

// A number whose low `count` bits are set, for a count in [1, 64].
constexpr uint64_t LowBits(int count) { return ~uint64_t{0} >> (64 - count); }

constexpr int64_t SignExtend(uint64_t bits, int count) {
  return static_cast<int64_t>(bits << (64 - count)) >> (64 - count);
}

// The bits that carry the value, extended with zeros.
inline uint64_t BitsOf(const Scalar& scalar) {
  uint64_t bits = 0;
  std::memcpy(&bits, scalar.data(), sizeof(bits));
  if (scalar.type() == ElementType::kPred) return bits != 0;
  return bits & LowBits(BitWidth(scalar.type()));
}

// Drops the bits that `type` has no room for.
inline Scalar ScalarFromBits(ElementType type, uint64_t bits) {
  const uint64_t words[2] = {bits & LowBits(BitWidth(type)), 0};
  return Scalar::Load(type, words);
}

}  // namespace thunkrt

#endif  // THUNKRT_BASE_SCALAR_BITS_H_
