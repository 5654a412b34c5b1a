#ifndef THUNKRT_BACKENDS_HIGHWAY_SORT_KEYS_H_
#define THUNKRT_BACKENDS_HIGHWAY_SORT_KEYS_H_

#include <cstdint>

namespace thunkrt {

// Keys of one or more words, which compare in turn. Equal keys keep their
// order.
struct SortKeys {
  static constexpr int kMaxWords = 64;
  static constexpr int64_t kMaxCount = INT32_MAX;

  const int32_t* words = nullptr;  // Word w of key i is at w * stride + i.
  int64_t stride = 0;
  int num_words = 1;
  int64_t count = 0;
};

// Sets the start of `order` to the positions of the `k` lowest keys, lowest
// first. `order` has room for every key.
void FindLowestKeys(const SortKeys& keys, int64_t k, int64_t* order);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_SORT_KEYS_H_
