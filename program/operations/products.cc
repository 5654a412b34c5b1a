#include "program/operations/products.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/broadcast.h"
#include "base/status.h"
#include "program/operations/elements.h"
#include "program/operations/shape_checks.h"
#include "program/operations/wide.h"

namespace thunkrt::op {
namespace {

absl::Status CheckProductType(ElementType type, const SymbolicShape& lhs,
                              const SymbolicShape& rhs) {
  if (static_cast<int>(type) >= kNumElementTypes) {
    return InvalidArgument("unknown element type ", static_cast<int>(type));
  }
  if ((IsComplex(lhs.type) || IsComplex(rhs.type)) && !IsComplex(type)) {
    return InvalidArgument("the product of ", lhs.ToString(), " and ",
                           rhs.ToString(), " is complex, not ",
                           ElementTypeName(type));
  }
  return absl::OkStatus();
}

absl::Status CheckBlockQuantization(const Matmul& op, Inputs inputs) {
  const SymbolicShape& weights = inputs[1];
  if (op.block_size < 0 || op.block_size > kMaxBytes) {
    return InvalidArgument("the block size ", op.block_size,
                           " is out of range");
  }
  if (weights.rank() != 2 || !IsInteger(weights.type)) {
    return InvalidArgument("quantized weights must be a matrix of integers, ",
                           "not ", weights.ToString());
  }
  if (IsComplex(inputs[0].type))
    return InvalidArgument("quantized weights cannot multiply complex numbers");
  if (op.paired && weights.type != ElementType::kU8)
    return InvalidArgument("paired weights must be u8, not ",
                           weights.ToString());
  if (op.rounds_lhs && (BitWidth(weights.type) > 8 || !IsFloat(op.type)))
    return InvalidArgument(
        "rounds_lhs is for a product of floats and weights of 4 or 8 bits");
  using enum ElementType;
  const ElementType scales = inputs[2].type;
  const ElementType zeros = inputs[3].type;
  const Sizes blocks = {CeilDiv(inputs[0].dims.back(), op.block_size),
                        weights.dims[1]};
  RETURN_IF_ERROR(
      ExpectShape("the array of scales", inputs[2],
                  {scales == kF16 || scales == kBF16 ? scales : kF32, blocks}));
  return ExpectShape("the array of zero points", inputs[3],
                     {IsByte(zeros) ? zeros : kF32, blocks});
}

absl::Status CheckGroups(int64_t groups, const SymbolicShape& input,
                         const SymbolicShape& kernel) {
  if (groups < 1) {
    return InvalidArgument("groups is ", groups, ", but must be positive");
  }
  const Size channels = input.dims.back();
  return Require(Equal(Mod(kernel.dims.back(), groups), 0) &
                     Equal(kernel.dims[kernel.rank() - 2] * groups, channels),
                 "the channels of the input ", input, " and the kernel ",
                 kernel, " do not match in ", groups, " groups");
}

// `batch`, then a matrix's two dimensions.
Sizes MatrixDims(SizesView batch, Size rows, Size columns) {
  Sizes dims(batch);
  dims.insert(dims.end(), {rows, columns});
  return dims;
}

template <typename AnyShape>
auto BatchOf(const AnyShape& shape) {
  return absl::MakeConstSpan(shape.dims).first(shape.rank() - 2);
}
Size RowsOf(const SymbolicShape& shape) { return shape.dims[shape.rank() - 2]; }
Size ColumnsOf(const SymbolicShape& shape) { return shape.dims.back(); }

// sums[0:n] += row[0:k] @ matrix[0:k, 0:n], whose rows are `stride` apart.
template <typename Wide>
void AddRowProduct(const Wide* row, const Wide* matrix, int64_t k, int64_t n,
                   int64_t stride, Wide* sums) {
  for (int64_t i = 0; i < k; ++i) {
    const Wide factor = row[i];
    for (int64_t j = 0; j < n; ++j) sums[j] += factor * matrix[i * stride + j];
  }
}

// The strides that step through `matrices` as `batch` is stepped through.
Dims BatchStrides(const Tensor& matrices, DimsView batch) {
  return *BroadcastStrides(BatchOf(matrices.shape()),
                           DenseView(matrices).strides, batch);
}

template <typename Wide>
std::vector<Wide> Weights(const Matmul& op, In in) {
  std::vector<Wide> weights = Widen<Wide>(in[1]);
  if (op.block_size == 0) return weights;
  const int64_t n = in[1].shape().dims[1];
  if (op.paired) {
    weights.resize(in[0].shape().dims.back() * n);
    for (int64_t i = 0; i < weights.size(); ++i) {
      const std::byte pair = in[1].data()[i / n / 2 * n + i % n];
      weights[i] = (static_cast<int>(pair) >> (i / n % 2 * 4)) & 15;
    }
  }
  const std::vector<Wide> scales = Widen<Wide>(in[2]);
  const std::vector<Wide> zero_points = Widen<Wide>(in[3]);
  for (int64_t i = 0; i < weights.size(); ++i) {
    const int64_t block = i / n / op.block_size * n + i % n;
    weights[i] = (weights[i] - zero_points[block]) * scales[block];
  }
  return weights;
}

// Rounds each block of each row to whole multiples of its largest magnitude
// over 127.
template <typename Wide>
std::vector<Wide> RoundedRows(const Tensor& rows, int64_t block_size) {
  constexpr float kLargestByte = 127;
  const std::vector<double> exact = Widen<double>(rows);
  const std::vector<float> x(exact.begin(), exact.end());
  const int64_t depth = rows.shape().dims.back();
  std::vector<Wide> rounded;
  while (rounded.size() < x.size()) {
    const int64_t begin = std::ssize(rounded);
    const auto block = absl::MakeSpan(x).subspan(
        begin, std::min(block_size, depth - begin % depth));
    float largest = 0;
    for (const float element : block) {
      if (std::isnan(element) || std::abs(element) > largest)
        largest = std::abs(element);
    }
    const float inverse = kLargestByte / largest;
    for (const float element : block) {
      const double whole =
          std::isfinite(inverse) ? std::nearbyint(element * inverse) : 0;
      rounded.push_back(static_cast<Wide>(whole * (largest / kLargestByte)));
    }
  }
  return rounded;
}

template <typename Wide>
void Multiply(const Matmul& op, In in, Tensor& result) {
  const std::vector<Wide> lhs = op.rounds_lhs
                                    ? RoundedRows<Wide>(in[0], op.block_size)
                                    : Widen<Wide>(in[0]);
  const std::vector<Wide> rhs = Weights<Wide>(op, in);
  if (lhs.empty()) return;
  const DimsView batch = BatchOf(result.shape());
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
void Convolve(const Convolution& op, In in, Tensor& result) {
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

Inferred Matmul::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, num_inputs()));
  const SymbolicShape& lhs = inputs[0];
  const SymbolicShape& rhs = inputs[1];
  RETURN_IF_ERROR(ExpectMinRank("the left operand", lhs, 2));
  RETURN_IF_ERROR(ExpectMinRank("the right operand", rhs, 2));
  RETURN_IF_ERROR(CheckProductType(type, lhs, rhs));
  RETURN_IF_ERROR(Require(
      Equal(paired ? CeilDiv(ColumnsOf(lhs), 2) : ColumnsOf(lhs), RowsOf(rhs)),
      "cannot multiply ", lhs, " by ", rhs, ": the contracted sizes ",
      ColumnsOf(lhs), " and ", RowsOf(rhs), " differ"));
  if (block_size != 0) {
    RETURN_IF_ERROR(CheckBlockQuantization(*this, inputs));
  } else if (paired || rounds_lhs) {
    return InvalidArgument("paired and rounds_lhs need a block_size");
  }
  const absl::StatusOr<Sizes> batch = BroadcastDims(BatchOf(lhs), BatchOf(rhs));
  if (!batch.ok())
    return Annotate(batch.status(),
                    absl::StrCat("the batches of ", lhs, " and ", rhs));
  return Validated({{type, MatrixDims(*batch, RowsOf(lhs), ColumnsOf(rhs))}});
}

double Matmul::Work(Inputs inputs, Inputs results) const {
  return Elements(results) * inputs[0].dims.back().typical();
}

void Matmul::Evaluate(In in, Out out) const {
  WithWideType(type,
               [&]<typename Wide>(Wide) { Multiply<Wide>(*this, in, out[0]); });
}

Inferred Convolution::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 2));
  const SymbolicShape& input = inputs[0];
  const SymbolicShape& kernel = inputs[1];
  const size_t spatial = window.size();
  if (input.rank() != spatial + 2 || kernel.rank() != spatial + 2) {
    return InvalidArgument("a window of ", spatial, " dimensions needs rank ",
                           spatial + 2, ", but the input is ", input.ToString(),
                           " and the kernel ", kernel.ToString());
  }
  RETURN_IF_ERROR(CheckProductType(type, input, kernel));
  RETURN_IF_ERROR(CheckGroups(groups, input, kernel));
  for (size_t d = 0; d < spatial; ++d) {
    RETURN_IF_ERROR(Require(
        Equal(window[d].size, kernel.dims[d]), "the window has size ",
        window[d].size, " in dimension ", d, ", but the kernel is ", kernel));
  }
  ASSIGN_OR_RETURN(
      Sizes dims,
      WindowedDims(window, SizesView(input.dims).subspan(1, spatial)));
  dims.insert(dims.begin(), input.dims[0]);
  dims.push_back(kernel.dims.back());
  return Validated({{type, dims}});
}

double Convolution::Work(Inputs inputs, Inputs results) const {
  return Elements(results) * Taps(window) * inputs[0].dims.back().typical() /
         groups;
}

void Convolution::Evaluate(In in, Out out) const {
  WithWideType(type,
               [&]<typename Wide>(Wide) { Convolve<Wide>(*this, in, out[0]); });
}

Inferred Attention::InferShapes(Inputs inputs) const {
  constexpr ElementType kF32 = ElementType::kF32;
  if (inputs.size() < 3) {
    return InvalidArgument("expected q, k and v, but got ", inputs.size(),
                           " inputs");
  }
  const SymbolicShape& q = inputs[0];
  const SymbolicShape& k = inputs[1];
  const SymbolicShape& v = inputs[2];
  RETURN_IF_ERROR(ExpectMinRank("q", q, 2));
  RETURN_IF_ERROR(ExpectMinRank("k", k, 2));
  RETURN_IF_ERROR(ExpectMinRank("v", v, 2));
  const SizesView batch = BatchOf(q);
  RETURN_IF_ERROR(ExpectShape("q", q, {kF32, q.dims}));
  RETURN_IF_ERROR(
      ExpectShape("k", k, {kF32, MatrixDims(batch, RowsOf(k), ColumnsOf(q))}));
  RETURN_IF_ERROR(
      ExpectShape("v", v, {kF32, MatrixDims(batch, RowsOf(k), ColumnsOf(v))}));
  const SymbolicShape score_shape{kF32,
                                  MatrixDims(batch, RowsOf(q), RowsOf(k))};
  RETURN_IF_ERROR(Annotate(ValidateShape(score_shape), "the scores"));
  std::vector<ElementType> arguments = {kF32};
  for (const SymbolicShape& extra : inputs.subspan(3)) {
    RETURN_IF_ERROR(RequireBroadcasts(extra.dims, score_shape.dims));
    arguments.push_back(extra.type);
  }
  if (!scores.empty()) {
    RETURN_IF_ERROR(
        ExpectFunction("the scores function", scores, arguments, {kF32}));
  }
  return Validated({{kF32, MatrixDims(batch, RowsOf(q), ColumnsOf(v))}});
}

double Attention::Work(Inputs inputs, Inputs results) const {
  return (Elements(inputs.first(1)) + Elements(results)) *
         RowsOf(inputs[1]).typical();
}

void Attention::Evaluate(In in, Out out) const {
  const std::vector<double> q = Widen<double>(in[0]);
  const std::vector<double> k = Widen<double>(in[1]);
  const std::vector<double> v = Widen<double>(in[2]);
  const In extras = in.subspan(3);
  const size_t batch_rank = BatchOf(in[0].shape()).size();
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
  std::vector<double> weights(n);
  ForEachIndex(dims, [&](const Dims& index, int64_t number) {
    const int64_t row = number / n;
    const int64_t first_key = row / m * n;
    double& score = weights[index.back()] = 0;
    for (int64_t i = 0; i < d; ++i) {
      score += q[row * d + i] * k[(first_key + index.back()) * d + i];
    }
    if (!scores.empty()) {
      std::vector<Scalar> inputs{Scalar::FromDouble(ElementType::kF32, score)};
      for (size_t i = 0; i < extras.size(); ++i) {
        inputs.push_back(extras[i].Get(OffsetOf(index, extra_strides[i])));
      }
      score = scores.Evaluate(inputs)[0].AsDouble();
    }
    if (index.back() + 1 < n) return;
    int64_t used = n;
    while (used > 1 && weights[used - 1] == -INFINITY) --used;
    Softmax(weights);
    if (clears_nan && std::isnan(weights[0])) std::ranges::fill(weights, 0);
    AddRowProduct(weights.data(), &v[first_key * e], used, e, e,
                  &sums[row * e]);
  });
  Narrow(sums, out[0]);
}

}  // namespace thunkrt::op
