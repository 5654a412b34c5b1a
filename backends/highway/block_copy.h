#ifndef THUNKRT_BACKENDS_HIGHWAY_BLOCK_COPY_H_
#define THUNKRT_BACKENDS_HIGHWAY_BLOCK_COPY_H_

#include <cstddef>
#include <cstdint>

namespace thunkrt {

// The distances in bytes between the rows and the columns of two blocks.
struct BlockStrides {
  int64_t source_row = 0;
  int64_t source_column = 0;
  int64_t target_row = 0;
  int64_t target_column = 0;
};

// Copies a small two-dimensional block with the kernel that suits its strides.
// Bytes between the source's elements may be read, but none beyond them.
class BlockCopy {
 public:
  using Function = void (*)(const std::byte* source, std::byte* target,
                            int64_t rows, int64_t columns,
                            const BlockStrides& strides);

  BlockCopy() = default;
  // `element_bytes` is 1, 2, 4, 8 or 16. Elements need no alignment.
  BlockCopy(int64_t element_bytes, const BlockStrides& strides);

  void Run(const std::byte* source, std::byte* target, int64_t rows,
           int64_t columns) const {
    kernel_(source, target, rows, columns, strides_);
  }

 private:
  Function kernel_ = nullptr;
  BlockStrides strides_;
};

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_BLOCK_COPY_H_
