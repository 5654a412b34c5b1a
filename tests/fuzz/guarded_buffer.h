#ifndef THUNKRT_TESTS_FUZZ_GUARDED_BUFFER_H_
#define THUNKRT_TESTS_FUZZ_GUARDED_BUFFER_H_

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "base/tensor.h"

namespace thunkrt::fuzz {

// A host buffer that ends at an unmapped page, so that an overrun is a crash
// even without a sanitizer. The bytes before it are checked instead.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(int64_t size)
      : size_(size), usable_(RoundUp(size + kAlignment, getpagesize())) {
    pages_ =
        static_cast<char*>(mmap(nullptr, usable_ + getpagesize(), PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(pages_, usable_, PROT_READ | PROT_WRITE);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(pages_, usable_ + getpagesize()); }

  char* data() const { return pages_ + usable_ - size_; }
  bool underrun() const {
    return std::any_of(data() - kAlignment, data(),
                       [](char byte) { return byte != 0; });
  }

  void MakeReadOnly() { mprotect(pages_, usable_, PROT_READ); }

 private:
  int64_t size_;
  int64_t usable_;
  char* pages_;
};

}  // namespace thunkrt::fuzz

#endif  // THUNKRT_TESTS_FUZZ_GUARDED_BUFFER_H_
