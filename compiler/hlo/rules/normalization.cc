#include <cstdint>

#include "absl/strings/numbers.h"
#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

using enum ScalarOp;

// What the three batch norms share. The first input is the batch.
class BatchNorm {
 public:
  explicit BatchNorm(Site& site)
      : b_(site.builder),
        batch_(site.inputs[0]),
        feature_(site.attributes.Integer("feature_index")) {
    if (!absl::SimpleAtod(site.attributes.Text("epsilon"), &epsilon_)) {
      site.Fail("epsilon must be a number");
    }
    if (!IsFloat(batch_->type())) site.Fail("a batch norm takes floats");
    if (site.CheckDimension(feature_, batch_)) {
      others_ = OtherDimensions(batch_->rank(), {feature_});
    }
  }

  // Applies `op` to an array like the batch and a value for each feature.
  Value PerFeature(ScalarOp op, Value x, Value features) {
    return b_.Binary(op, x, b_.Broadcast(features, batch_->dims(), {feature_}));
  }
  Value Sum(Value x) { return b_.Reduce(kAdd, x, others_); }
  Value Average(Value sum) {
    return b_.Binary(
        kDivide, sum,
        b_.SizeValue(sum->type(), Product(Pick(batch_->dims(), others_))));
  }
  Value InverseDeviation(Value variance) {
    return b_.Unary(kRsqrt, b_.Binary(kAdd, variance, epsilon_));
  }
  Value Normalize(Value mean, Value variance) {
    return PerFeature(kMultiply, PerFeature(kSubtract, batch_, mean),
                      InverseDeviation(variance));
  }
  Value Rescale(Value x, Value scale, Value offset) {
    return PerFeature(kAdd, PerFeature(kMultiply, x, scale), offset);
  }

 private:
  Builder& b_;
  const Value batch_;
  const int64_t feature_;
  double epsilon_ = 0;
  Dims others_;
};

// (batch, scale, offset, mean, variance)
Values Inference(Site& site) {
  BatchNorm norm(site);
  const Values& in = site.inputs;
  return {norm.Rescale(norm.Normalize(in[3], in[4]), in[1], in[2])};
}

// (batch, scale, offset) -> (result, mean, variance)
Values Training(Site& site) {
  BatchNorm norm(site);
  const Values& in = site.inputs;
  const Value mean = norm.Average(norm.Sum(in[0]));
  const Value centered = norm.PerFeature(kSubtract, in[0], mean);
  const Value variance = norm.Average(
      norm.Sum(site.builder.Binary(kMultiply, centered, centered)));
  return {norm.Rescale(norm.Normalize(mean, variance), in[1], in[2]), mean,
          variance};
}

// (batch, scale, mean, variance, the result's gradient) -> the gradients of
// (batch, scale, offset)
Values Gradient(Site& site) {
  BatchNorm norm(site);
  Builder& b = site.builder;
  const Values& in = site.inputs;
  const Value normalized = norm.Normalize(in[2], in[3]);
  const Value by_offset = norm.Sum(in[4]);
  const Value by_scale = norm.Sum(b.Binary(kMultiply, in[4], normalized));
  const Value explained =
      norm.Rescale(normalized, norm.Average(by_scale), norm.Average(by_offset));
  const Value gain = b.Binary(kMultiply, in[1], norm.InverseDeviation(in[3]));
  return {
      norm.PerFeature(kMultiply, b.Binary(kSubtract, in[4], explained), gain),
      by_scale, by_offset};
}

}  // namespace

Rules NormalizationRules() {
  return {{"batch-norm-grad", 5, Gradient},
          {"batch-norm-inference", 5, Inference},
          {"batch-norm-training", 3, Training}};
}

}  // namespace thunkrt::hlo
