#ifndef THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_PIECES_H_
#define THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_PIECES_H_

#include <algorithm>
#include <cstdint>

#include "base/shape.h"

namespace thunkrt::quantized {

// Kernels take so many terms at a time: a lane of 32 bits holds that many u4.
inline constexpr int64_t kGroup = 8;
// The sums of a piece of bytes are exact in f32, and a longer piece of floats
// would lose accuracy. A shorter one repeats its block's scale more often.
inline constexpr int64_t kMaxPiece = 256;

// The depth of a product, cut so that no piece has two scales. All are stored
// in the same number of groups, completed with zeros.
class Pieces {
 public:
  Pieces() = default;
  Pieces(int64_t depth, int64_t block_size)
      : depth_(depth),
        block_size_(std::min(block_size, std::max<int64_t>(depth, 1))),
        per_block_(CeilDiv(block_size_, kMaxPiece)),
        size_(RoundUp(CeilDiv(block_size_, per_block_), kGroup)),
        count_(depth / block_size_ * per_block_ +
               CeilDiv(depth % block_size_, size_)) {}

  int64_t depth() const { return depth_; }
  int64_t block_size() const { return block_size_; }
  int64_t count() const { return count_; }
  int64_t size() const { return size_; }
  int64_t groups() const { return size_ / kGroup; }
  // Whether no piece needed completing.
  bool are_full() const { return count_ * size_ == depth_; }

  int64_t Block(int64_t piece) const { return piece / per_block_; }
  int64_t Begin(int64_t piece) const {
    return Block(piece) * block_size_ + piece % per_block_ * size_;
  }
  int64_t End(int64_t piece) const {
    return std::min(
        {Begin(piece) + size_, (Block(piece) + 1) * block_size_, depth_});
  }

 private:
  int64_t depth_ = 0;
  int64_t block_size_ = 1;
  int64_t per_block_ = 1;
  int64_t size_ = kGroup;
  int64_t count_ = 0;
};

}  // namespace thunkrt::quantized

#endif  // THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_PIECES_H_
