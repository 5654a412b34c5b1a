#include <cstring>
#include <memory>
#include <utility>

#include "base/status.h"
#include "runtime/create_thunk.h"

namespace thunkrt {
namespace {

class SizeValuesThunk final : public Thunk {
 public:
  SizeValuesThunk(ThunkSetup info, Tensor values)
      : Thunk(std::move(info)), values_(std::move(values)) {
    set_implementation("runtime");
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    std::memcpy(params.Data(outputs()[0]), values_.data(),
                values_.shape().num_bytes());
    return absl::OkStatus();
  }

 private:
  const Tensor values_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::SizeValues& op) {
  ASSIGN_OR_RETURN(Tensor values, Tensor::Zeros(Fixed(op.shape)));
  op.Evaluate({}, {&values, 1});
  return std::make_unique<SizeValuesThunk>(std::move(info), std::move(values));
}

}  // namespace thunkrt
