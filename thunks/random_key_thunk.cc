#include <memory>
#include <utility>

#include "runtime/create_thunk.h"
#include "runtime/random_draws.h"

namespace thunkrt {
namespace {

class RandomKeyThunk final : public Thunk {
 public:
  RandomKeyThunk(ThunkSetup info, op::RandomKey op)
      : Thunk(std::move(info)), op_(op) {
    set_implementation("runtime");
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    RandomDraws& draws = params.random_draws();
    if (op_.seed < 0 && !draws.seed) draws.seed = FreshSeed();
    *params.Data<uint64_t>(outputs()[0]) = op::RandomKey::KeyOf(
        op_.seed < 0 ? *draws.seed : op_.seed, draws.count++);
    return absl::OkStatus();
  }

 private:
  const op::RandomKey op_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::RandomKey& op) {
  return std::make_unique<RandomKeyThunk>(std::move(info), op);
}

}  // namespace thunkrt
