#include "compiler/ir/threefry.h"

#include <cstdint>

namespace thunkrt {

using enum ScalarOp;

Words SplitWords(Builder& b, Value x) {
  return {b.Convert(x, ElementType::kU32),
          b.Convert(b.Binary(kShiftRightLogical, x, 32), ElementType::kU32)};
}

Words Threefry2x32(Builder& b, Words x, Words key) {
  constexpr int kRounds = 20;
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr uint32_t kParity = 0x1BD11BDA;
  const std::array schedule = {
      key[0], key[1], b.Binary(kXor, b.Binary(kXor, key[0], key[1]), kParity)};
  const auto inject = [&](int number) {
    x[0] = b.Binary(kAdd, x[0], schedule[number % 3]);
    x[1] = b.Binary(kAdd, x[1],
                    b.Binary(kAdd, schedule[(number + 1) % 3], number));
  };
  inject(0);
  for (int round = 0; round < kRounds; ++round) {
    const int rotation = kRotations[round % kRotations.size()];
    x[0] = b.Binary(kAdd, x[0], x[1]);
    const Value rotated =
        b.Binary(kOr, b.Binary(kShiftLeft, x[1], rotation),
                 b.Binary(kShiftRightLogical, x[1], 32 - rotation));
    x[1] = b.Binary(kXor, x[0], rotated);
    if (round % 4 == 3) inject(round / 4 + 1);
  }
  return x;
}

}  // namespace thunkrt
