#ifndef THUNKRT_PROGRAM_SIZES_SIZE_H_
#define THUNKRT_PROGRAM_SIZES_SIZE_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace thunkrt {

struct Formula;
class SizeSpace;

// An integer that is a constant, or a formula over the variables of a
// SizeSpace, which must outlive it. Arithmetic is exact, apart from constants,
// which saturate. Formulas are kept in a canonical form, so that equal sizes
// mostly compare equal.
class Size {
 public:
  constexpr Size() = default;
  template <std::integral Integer>
  constexpr Size(Integer value)  // NOLINT(google-explicit-constructor)
      : constant_(static_cast<int64_t>(value)) {}
  explicit Size(const Formula& formula) : formula_(&formula) {}

  bool is_fixed() const { return formula_ == nullptr; }
  std::optional<int64_t> known() const {
    return is_fixed() ? std::optional(constant_) : std::nullopt;
  }
  // For a size that cannot be a formula. Throws if it is one, which is a bug.
  int64_t fixed() const { return is_fixed() ? constant_ : FailToBeFixed(); }
  // A likely value, for choices that are right whatever it turns out to be.
  int64_t typical() const;
  // Bounds, which need not be tight.
  int64_t least() const;
  int64_t most() const;

  // Null for a constant.
  const Formula* formula() const { return formula_; }
  SizeSpace* space() const;

  std::string ToString() const;  // "2*batch*length + (n + 1)//2"

  // True if the two are spelt alike. False says nothing about their values.
  friend bool operator==(Size a, Size b) {
    return a.formula_ == b.formula_ ? a.constant_ == b.constant_
                                    : AreAlikeAcrossSpaces(a, b);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, Size size) {
    sink.Append(size.ToString());
  }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, Size size) {
    return Hash::combine(std::move(hash), size.constant_, size.formula_);
  }

 private:
  [[noreturn]] int64_t FailToBeFixed() const;
  static bool AreAlikeAcrossSpaces(Size a, Size b);

  int64_t constant_ = 0;
  const Formula* formula_ = nullptr;
};

Size operator+(Size a, Size b);
Size operator-(Size a, Size b);
Size operator*(Size a, Size b);
inline Size operator-(Size a) { return 0 - a; }
inline Size& operator+=(Size& a, Size b) { return a = a + b; }
inline Size& operator-=(Size& a, Size b) { return a = a - b; }
inline Size& operator*=(Size& a, Size b) { return a = a * b; }

// As Python's // and %. The quotient by 0 may be anything.
Size FloorDiv(Size a, Size b);
Size Mod(Size a, Size b);
// `b` is positive.
Size CeilDiv(Size a, Size b);
Size RoundUp(Size a, Size b);
// The q for which q * b is `a`, whatever the variables are.
std::optional<Size> ExactQuotient(Size a, Size b);

Size Min(Size a, Size b);
Size Max(Size a, Size b);
Size Abs(Size a);
// `low` is at most `high`.
Size Clamp(Size a, Size low, Size high);

// A statement about sizes. It does not convert to bool, since it may depend on
// the call: use one of the functions below.
class Claim {
 public:
  template <std::same_as<bool> Bool>
  Claim(Bool holds) : value_(holds) {}  // NOLINT(google-explicit-constructor)
  // `value` is 0 or 1.
  static Claim FromValue(Size value) {
    Claim claim(false);
    claim.value_ = value;
    return claim;
  }
  Size value() const { return value_; }

 private:
  Size value_;
};

Claim operator>=(Size a, Size b);
inline Claim operator<=(Size a, Size b) { return b >= a; }
Claim operator>(Size a, Size b);
inline Claim operator<(Size a, Size b) { return b > a; }
Claim Equal(Size a, Size b);
Claim operator!(Claim claim);
Claim operator&(Claim a, Claim b);
Claim operator|(Claim a, Claim b);

Size Select(Claim claim, Size if_true, Size if_false);

// Proved true, and proved false, for all sizes that the conditions allow.
inline bool Always(Claim claim) { return claim.value() == 1; }
inline bool Never(Claim claim) { return claim.value() == 0; }
// For code that takes numbers too.
constexpr bool Always(std::same_as<bool> auto holds) { return holds; }
// True at typical sizes.
inline bool Usually(Claim claim) { return claim.value().typical() != 0; }

// False if `claim` never holds. Otherwise it may be relied on from now on: what
// is not proved becomes a condition, which fails a call with `what`.
[[nodiscard]] bool Assume(Claim claim, std::string_view what);
// The same as an error, whose parts are joined only if it is not proved.
template <typename... Parts>
absl::Status Require(Claim claim, const Parts&... parts) {
  if (Always(claim)) return absl::OkStatus();
  const std::string what = absl::StrCat(parts...);
  return Assume(claim, what) ? absl::OkStatus()
                             : absl::InvalidArgumentError(what);
}

// For front ends, whose SizeSpace may have a chooser that has them run again
// for the other outcome. If these give true, `claim` may be relied on.
//
// Presume is for a likely claim that makes a program simpler. False says
// nothing, and all the presumptions of a program stand or fall together.
bool Presume(Claim claim);
// Branch is for a claim that the graph's structure depends on. False says that
// it does not hold. Each one doubles the program, up to a limit.
bool Branch(Claim claim);

// The size that `a` and `b` have in common, where a 1 stretches. Nothing if
// there can be none; otherwise that there is one is assumed.
std::optional<Size> BroadcastSize(Size a, Size b);
// `size` is 1 or `target`.
Claim Stretches(Size size, Size target);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_SIZES_SIZE_H_
