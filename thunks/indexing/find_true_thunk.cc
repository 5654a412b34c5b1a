#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "runtime/create_thunk.h"

namespace thunkrt {
namespace {

class FindTrueThunk final : public Thunk {
 public:
  explicit FindTrueThunk(ThunkSetup info) : Thunk(std::move(info)) {
    set_implementation("runtime");
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const int64_t size = inputs()[0].shape.dims[0];
    const auto* flags = params.Data<uint8_t>(inputs()[0]);
    int64_t* positions = params.Data<int64_t>(outputs()[0]);
    int64_t* total = params.Data<int64_t>(outputs()[1]);
    int64_t count = 0;
    const auto list = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        positions[count] = i;
        count += flags[i] != 0;
      }
    };
    // Masks are often sparse, so whole words of false are skipped.
    constexpr int64_t kWord = sizeof(uint64_t);
    int64_t first = 0;
    for (; first + kWord <= size; first += kWord) {
      uint64_t word = 0;
      std::memcpy(&word, flags + first, kWord);
      if (word != 0) list(first, first + kWord);
    }
    list(first, size);
    std::fill(positions + count, positions + size, 0);
    *total = count;
    return absl::OkStatus();
  }
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::FindTrue&) {
  return std::make_unique<FindTrueThunk>(std::move(info));
}

}  // namespace thunkrt
