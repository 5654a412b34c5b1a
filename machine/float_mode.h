#ifndef THUNKRT_MACHINE_FLOAT_MODE_H_
#define THUNKRT_MACHINE_FLOAT_MODE_H_

#include <cstdint>

#include "base/denormals.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#error "thunkrt runs on x86-64 and AArch64"
#endif

namespace thunkrt {

// While one lives, this thread rounds to nearest, traps on nothing, and treats
// denormals as asked, whatever the host had set.
class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(Denormals denormals) : saved_(Read()) {
    const uint64_t wanted =
        kDefault | (denormals == Denormals::kFlush ? kFlush : 0);
    if ((saved_ & ~kStickyFlags) != wanted) Write(wanted);
  }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;
  ~ScopedFloatMode() {
    if (Read() != saved_) Write(saved_);
  }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kDefault = 0x1F80;
  static constexpr uint64_t kFlush = 0x8040;  // Results and operands.
  static constexpr uint64_t kStickyFlags = 0x3F;
  static uint64_t Read() { return _mm_getcsr(); }
  static void Write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#else
  static constexpr uint64_t kDefault = 0;
  static constexpr uint64_t kFlush = uint64_t{1} << 24;
  static constexpr uint64_t kStickyFlags = 0;
  static uint64_t Read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void Write(uint64_t mode) {
    asm volatile("msr fpcr, %0" : : "r"(mode) : "memory");
  }
#endif

  const uint64_t saved_;
};

}  // namespace thunkrt

#endif  // THUNKRT_MACHINE_FLOAT_MODE_H_
