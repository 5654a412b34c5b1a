#ifndef THUNKRT_RUNTIME_SCRATCH_LAYOUT_H_
#define THUNKRT_RUNTIME_SCRATCH_LAYOUT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/tensor.h"
#include "runtime/thunk.h"

namespace thunkrt {

// An aligned array in a block of scratch memory.
template <typename T>
struct ScratchArray {
  int64_t offset = 0;
  T* In(std::byte* scratch) const {
    return reinterpret_cast<T*>(scratch + offset);
  }
};

// Lays arrays out in scratch memory, one after another.
class ScratchLayout {
 public:
  // Past kMaxBytes, which can never be allocated, the size stops growing.
  template <typename T = std::byte>
  ScratchArray<T> Add(int64_t count) {
    const ScratchArray<T> array{bytes_};
    const int64_t size = sizeof(T);
    bytes_ += RoundUp(std::min(count, kMaxBytes / size) * size, kAlignment);
    bytes_ = std::min(bytes_, kMaxBytes);
    return array;
  }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

// The addresses of any number of operands, found before anything is written.
// They take the start of the thunk's shared scratch.
struct OperandAddresses {
  static void Reserve(const Thunk& thunk, ScratchLayout& empty_layout) {
    empty_layout.Add<std::byte*>(thunk.inputs().size() +
                                 thunk.outputs().size());
  }

  OperandAddresses(const Thunk& thunk, const ExecuteParams& params) {
    auto** next = reinterpret_cast<std::byte**>(params.scratch);
    inputs = next;
    for (const Operand& input : thunk.inputs()) *next++ = params.Data(input);
    outputs = next;
    for (const Operand& output : thunk.outputs()) *next++ = params.Data(output);
  }

  const std::byte* const* inputs;
  std::byte* const* outputs;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_SCRATCH_LAYOUT_H_
