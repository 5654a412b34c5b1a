#include <algorithm>
#include <cmath>
#include <limits>

#include "base/broadcast.h"
#include "compiler/ir/evaluation/indexing.h"
#include "compiler/ir/evaluation/operations.h"
#include "compiler/ir/evaluation/wide.h"

namespace thunkrt::evaluation {
namespace {

// sums[0:n] += row[0:k] @ matrix[0:k, 0:n], whose rows are `stride` apart.
template <typename Wide>
void AddRowProduct(const Wide* row, const Wide* matrix, int64_t k, int64_t n,
                   int64_t stride, Wide* sums) {
  for (int64_t i = 0; i < k; ++i) {
    const Wide factor = row[i];
    for (int64_t j = 0; j < n; ++j) sums[j] += factor * matrix[i * stride + j];
  }
}

DimsView BatchOf(const Tensor& matrices) {
  return DimsView(matrices.shape().dims).first(matrices.shape().rank() - 2);
}

// The strides that step through `matrices` as `batch` is stepped through.
Dims BatchStrides(const Tensor& matrices, DimsView batch) {
  return *BroadcastStrides(BatchOf(matrices), DenseView(matrices).strides,
                           batch);
}

template <typename Wide>
std::vector<Wide> Weights(const op::Matmul& op, In in) {
  std::vector<Wide> weights = Widen<Wide>(in[1]);
  if (op.block_size == 0) return weights;
  const std::vector<Wide> scales = Widen<Wide>(in[2]);
  const std::vector<Wide> zero_points = Widen<Wide>(in[3]);
  const int64_t n = in[1].shape().dims[1];
  for (int64_t i = 0; i < weights.size(); ++i) {
    const int64_t block = i / n / op.block_size * n + i % n;
    weights[i] = (weights[i] - zero_points[block]) * scales[block];
  }
  return weights;
}

template <typename Wide>
void Multiply(const op::Matmul& op, In in, Tensor& result) {
  const std::vector<Wide> lhs = Widen<Wide>(in[0]);
  const std::vector<Wide> rhs = Weights<Wide>(op, in);
  if (lhs.empty()) return;
  const DimsView batch = BatchOf(result);
  const int64_t m = result.shape().dims[batch.size()];
  const int64_t n = result.shape().dims.back();
  const int64_t k = in[0].shape().dims.back();
  const Dims lhs_strides = BatchStrides(in[0], batch);
  const Dims rhs_strides = BatchStrides(in[1], batch);
  std::vector<Wide> sums(result.shape().num_elements());
  ForEachIndex(batch, [&](const Dims& index, int64_t number) {
    for (int64_t row = 0; row < m; ++row) {
      AddRowProduct(&lhs[OffsetOf(index, lhs_strides) + row * k],
                    &rhs[OffsetOf(index, rhs_strides)], k, n, n,
                    &sums[(number * m + row) * n]);
    }
  });
  Narrow(sums, result);
}

template <typename Wide>
void Convolve(const op::Convolution& op, In in, Tensor& result) {
  const std::vector<Wide> input = Widen<Wide>(in[0]);
  const std::vector<Wide> kernel = Widen<Wide>(in[1]);
  if (input.empty() || kernel.empty()) return;
  // The batch is one more dimension for a window of size 1 to slide along.
  Window window = op.window;
  window.insert(window.begin(), WindowDimension());
  const Dims taps = WindowSizes(window);
  const Dims strides = DenseView(in[0]).strides;
  const int64_t outputs = result.shape().dims.back();
  const int64_t group_inputs = in[0].shape().dims.back() / op.groups;
  const int64_t group_outputs = outputs / op.groups;
  std::vector<Wide> sums(result.shape().num_elements());
  const DimsView pixels = DimsView(result.shape().dims).first(window.size());
  ForEachIndex(pixels, [&](const Dims& index, int64_t pixel) {
    ForEachIndex(taps, [&](const Dims& tap, int64_t tap_number) {
      const std::optional<int64_t> offset =
          OffsetUnderWindow(window, index, tap, in[0].shape().dims, strides);
      for (int64_t g = 0; offset && g < op.groups; ++g) {
        AddRowProduct(
            &input[*offset + g * group_inputs],
            &kernel[tap_number * group_inputs * outputs + g * group_outputs],
            group_inputs, group_outputs, outputs,
            &sums[pixel * outputs + g * group_outputs]);
      }
    });
  });
  Narrow(sums, result);
}

void Softmax(std::vector<double>& row) {
  double largest = -std::numeric_limits<double>::infinity();
  for (double x : row) largest = std::max(largest, x);
  double sum = 0;
  for (double& x : row) sum += x = std::exp(x - largest);
  for (double& x : row) x /= sum;
}

}  // namespace

void Compute(const op::Matmul& op, In in, Out out) {
  WithWideType(op.type,
               [&]<typename Wide>(Wide) { Multiply<Wide>(op, in, out[0]); });
}

void Compute(const op::Convolution& op, In in, Out out) {
  WithWideType(op.type,
               [&]<typename Wide>(Wide) { Convolve<Wide>(op, in, out[0]); });
}

void Compute(const op::Attention& op, In in, Out out) {
  const std::vector<double> q = Widen<double>(in[0]);
  const std::vector<double> k = Widen<double>(in[1]);
  const std::vector<double> v = Widen<double>(in[2]);
  const In extras = in.subspan(3);
  const size_t batch_rank = BatchOf(in[0]).size();
  const int64_t m = in[0].shape().dims[batch_rank];
  const int64_t n = in[1].shape().dims[batch_rank];
  const int64_t d = in[0].shape().dims.back();
  const int64_t e = in[2].shape().dims.back();
  Dims dims = in[0].shape().dims;
  dims.back() = n;
  std::vector<Dims> extra_strides;
  for (const Tensor& extra : extras) {
    extra_strides.push_back(
        *BroadcastStrides(extra.shape().dims, DenseView(extra).strides, dims));
  }
  std::vector<double> sums(out[0].shape().num_elements());
  std::vector<double> scores(n);
  ForEachIndex(dims, [&](const Dims& index, int64_t number) {
    const int64_t row = number / n;
    const int64_t first_key = row / m * n;
    double& score = scores[index.back()] = 0;
    for (int64_t i = 0; i < d; ++i) {
      score += q[row * d + i] * k[(first_key + index.back()) * d + i];
    }
    if (!op.scores.empty()) {
      std::vector<Scalar> inputs{Scalar::FromDouble(ElementType::kF32, score)};
      for (size_t i = 0; i < extras.size(); ++i) {
        inputs.push_back(extras[i].Get(OffsetOf(index, extra_strides[i])));
      }
      score = op.scores.Evaluate(inputs)[0].AsDouble();
    }
    if (index.back() + 1 < n) return;
    Softmax(scores);
    AddRowProduct(scores.data(), &v[first_key * e], n, e, e, &sums[row * e]);
  });
  Narrow(sums, out[0]);
}

}  // namespace thunkrt::evaluation
