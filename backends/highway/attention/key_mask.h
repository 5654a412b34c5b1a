#ifndef THUNKRT_BACKENDS_HIGHWAY_ATTENTION_KEY_MASK_H_
#define THUNKRT_BACKENDS_HIGHWAY_ATTENTION_KEY_MASK_H_

#include <cstddef>
#include <cstdint>

#include "base/shape.h"
#include "program/expression.h"

namespace thunkrt::attention {

// The mask that an attention's scores end in: a choice of a very low constant,
// or the addition of one. The keys after the last that a head's queries see are
// left out, so the unused rows of a cache cost nothing, and may hold anything.
class KeyMask {
 public:
  KeyMask() = default;  // Hides nothing.
  // Input 1 of `scores` is operand `first_extra`.
  KeyMask(const Expression& scores, int first_extra, DimsView row_strides,
          DimsView column_strides);

  int operand() const { return operand_; }  // Any, if it hides nothing.

  // How many of `keys` to attend to, for `rows` queries whose first element of
  // that operand is at `mask`. It is 0 only if `keys` is.
  int64_t KeysInUse(const std::byte* mask, int64_t rows, int64_t keys) const;

  // Whether hidden keys have no weight beside a query's greatest score. If they
  // have, it must attend to them after all.
  bool IsOutweighedBy(float greatest) const { return !(greatest <= bar_); }

 private:
  enum class Kind : uint8_t { kNone, kFalseHides, kTrueHides, kAdded };

  Kind kind_ = Kind::kNone;
  int operand_ = 0;
  int64_t row_stride_ = 0;
  int64_t column_stride_ = 0;
  float bar_ = 0;
};

}  // namespace thunkrt::attention

#endif  // THUNKRT_BACKENDS_HIGHWAY_ATTENTION_KEY_MASK_H_
