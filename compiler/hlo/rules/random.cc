// rng-bit-generator, with the bits that XLA:CPU gives. The generators are those
// of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (SC 2011).

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "compiler/hlo/rules.h"
#include "compiler/ir/threefry.h"

namespace thunkrt::hlo {
namespace {

using enum ScalarOp;
constexpr ElementType kU32 = ElementType::kU32;
constexpr ElementType kU64 = ElementType::kU64;

// The random bits, as u32 or u64, and the state's entries after its key.
struct Drawn {
  Value bits;
  Values counter;
};

Value Join(Builder& b, Value low, Value high) {
  return b.Binary(kOr, b.Convert(low, kU64),
                  b.Binary(kShiftLeft, b.Convert(high, kU64), 32));
}

Value Advance(Builder& b, Value counter, Size count) {
  return b.Binary(kAdd, counter, b.SizeValue(kU64, count));
}

// counter, counter + 1, ...
Value CountFrom(Builder& b, Value counter, Size count) {
  return b.Binary(kAdd, b.Iota({kU64, {count}}, 0), counter);
}

// Takes an element from each of `lanes` in turn along `axis`, up to `dims`.
Value Interleave(Builder& b, Values lanes, const Sizes& dims, int64_t axis) {
  const int64_t count = std::ssize(lanes);
  Sizes column = dims;
  column[axis] = CeilDiv(dims[axis], count);
  Sizes merged = column;
  merged[axis] *= count;
  column.insert(column.begin() + axis + 1, 1);
  for (Value& lane : lanes) lane = b.Reshape(lane, column);
  return b.SliceInDim(b.Reshape(b.Concatenate(lanes, axis + 1), merged), axis,
                      0, dims[axis]);
}

Drawn DrawThreefry(Builder& b, ValuesView state, Sizes dims, bool wide) {
  if (dims.empty()) dims = {1};
  // A counter gives two words. They are neighbours along the first even
  // dimension, or else along the longest.
  auto axis = std::ranges::find_if(
      dims, [&](Size size) { return wide || Branch(Equal(Mod(size, 2), 0)); });
  if (axis == dims.end()) {
    axis = std::ranges::max_element(
        dims, [](Size x, Size y) { return Branch(x < y); });
  }
  Sizes blocks = dims;
  if (!wide) blocks[axis - dims.begin()] = CeilDiv(*axis, 2);
  const Size count = Product(blocks);
  const Words x = Threefry2x32(b, SplitWords(b, CountFrom(b, state[1], count)),
                               SplitWords(b, state[0]));
  return {wide ? Join(b, x[0], x[1])
               : Interleave(b, {x[0], x[1]}, dims, axis - dims.begin()),
          {Advance(b, state[1], count)}};
}

Values Philox4x32(Builder& b, Values x, Words key) {
  constexpr int kRounds = 10;
  constexpr std::array<uint32_t, 2> kMultipliers = {0xD2511F53, 0xCD9E8D57};
  constexpr std::array<uint32_t, 2> kKeySteps = {0x9E3779B9, 0xBB67AE85};
  for (int round = 0; round < kRounds; ++round) {
    const Words p = SplitWords(
        b, b.Binary(kMultiply, b.Convert(x[0], kU64), kMultipliers[0]));
    const Words q = SplitWords(
        b, b.Binary(kMultiply, b.Convert(x[2], kU64), kMultipliers[1]));
    x = {b.Binary(kXor, b.Binary(kXor, q[1], x[1]), key[0]), q[0],
         b.Binary(kXor, b.Binary(kXor, p[1], x[3]), key[1]), p[0]};
    for (size_t i = 0; i < key.size(); ++i)
      key[i] = b.Binary(kAdd, key[i], kKeySteps[i]);
  }
  return x;
}

Drawn DrawPhilox(Builder& b, ValuesView state, Size size, bool wide) {
  // The counter has 128 bits. In a state of two, the key is its high half.
  const Value low = state[1];
  const Value high = state[state.size() == 2 ? 0 : 2];
  const auto carry = [&](Value new_low) {
    return b.Binary(kAdd, high, b.Convert(b.Binary(kLess, new_low, low), kU64));
  };
  const Size count = CeilDiv(size, wide ? 2 : 4);
  const Value lows = CountFrom(b, low, count);
  const Words first = SplitWords(b, lows);
  const Words second = SplitWords(b, carry(lows));
  Values x = Philox4x32(b, {first[0], first[1], second[0], second[1]},
                        SplitWords(b, state[0]));
  if (wide) x = {Join(b, x[0], x[1]), Join(b, x[2], x[3])};

  Drawn drawn{Interleave(b, x, {size}, 0), {Advance(b, low, count)}};
  if (state.size() > 2) drawn.counter.push_back(carry(drawn.counter[0]));
  return drawn;
}

Values BitGenerator(Site& site) {
  const bool threefry = site.attributes.Choice<bool>(
      "algorithm",
      {{"rng_three_fry", true}, {"rng_philox", false}, {"rng_default", false}});
  const SymbolicShape& given = site.inputs[0]->shape();
  if (given != Shape{kU64, {2}} && (threefry || given != Shape{kU64, {3}})) {
    return site.Fail("the state is u64[2], or u64[3] for Philox, not ",
                     given.ToString());
  }
  const SymbolicShape& shape = site.shapes().back();
  if ((!IsInteger(shape.type) && !IsFloat(shape.type)) ||
      !ValidateShape(shape).ok()) {
    return site.Fail("random bits cannot fill ", shape.ToString());
  }
  Builder& b = site.builder;
  Values state;
  for (int64_t i = 0; i < given.dims[0].fixed(); ++i) {
    state.push_back(b.SliceInDim(site.inputs[0], 0, i, i + 1));
  }
  const int width = BitWidth(shape.type);
  Drawn drawn = threefry
                    ? DrawThreefry(b, state, shape.dims, width == 64)
                    : DrawPhilox(b, state, shape.num_elements(), width == 64);
  drawn.counter.insert(drawn.counter.begin(), state[0]);

  const ElementType raw =
      ParseElementType(absl::StrCat("u", width)).value_or(kU32);
  Value bits = b.Convert(b.Reshape(drawn.bits, shape.dims), raw);
  if (raw != shape.type)
    bits = b.Add(op::Elementwise{kBitcast, shape.type}, {bits});
  return {b.Concatenate(drawn.counter, 0), bits};
}

}  // namespace

Rules RandomRules() { return {{"rng-bit-generator", 1, BitGenerator}}; }

}  // namespace thunkrt::hlo
