// Transforms, solves and Cholesky by their textbook formulas, in complex f64.

#include <cmath>
#include <numbers>

#include "compiler/ir/evaluation/indexing.h"
#include "compiler/ir/evaluation/operations.h"
#include "compiler/ir/evaluation/wide.h"

namespace thunkrt::evaluation {
namespace {

struct ComplexArray {
  Dims dims;
  std::vector<Complex> values;
};

// The first `count` terms of each line's Fourier transform of `length` points.
// Points past the end of a line are the conjugates of their mirror images.
ComplexArray Transform(const ComplexArray& x, size_t dimension, int64_t length,
                       int64_t count, bool inverse) {
  ComplexArray y{x.dims};
  y.dims[dimension] = count;
  const Dims strides = RowMajorStrides(x.dims);
  const int64_t step = strides[dimension];
  std::vector<Complex> roots(length);
  for (int64_t i = 0; i < length; ++i) {
    roots[i] =
        std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * i / length);
  }
  ForEachIndex(y.dims, [&](const Dims& index, int64_t) {
    const int64_t frequency = index[dimension];
    const int64_t first = OffsetOf(index, strides) - frequency * step;
    Complex sum = 0;
    for (int64_t i = 0; i < length; ++i) {
      const Complex point =
          i < x.dims[dimension]
              ? x.values[first + i * step]
              : std::conj(x.values[first + (length - i) * step]);
      sum += point * roots[i * frequency % length];
    }
    y.values.push_back(inverse ? sum / static_cast<double>(length) : sum);
  });
  return y;
}

// Real operands keep real arithmetic, in which 1 / 0 is an infinity.
Complex Times(Complex a, Complex b) {
  return a.imag() == 0 && b.imag() == 0 ? a.real() * b.real() : a * b;
}
Complex Over(Complex a, Complex b) {
  return a.imag() == 0 && b.imag() == 0 ? a.real() / b.real() : a / b;
}

// Overwrites the lower triangle of `a`, n x n, with its Cholesky factor.
// Returns LAPACK's info.
int64_t FactorLower(absl::FunctionRef<Complex&(int64_t, int64_t)> a,
                    int64_t n) {
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = j; i < n; ++i) {
      for (int64_t k = 0; k < j; ++k) {
        a(i, j) -= Times(a(i, k), std::conj(a(j, k)));
      }
      if (i == j && !(a(j, j).real() > 0)) return j + 1;
      a(i, j) = i == j ? std::sqrt(a(j, j).real()) : Over(a(i, j), a(j, j));
    }
  }
  return 0;
}

}  // namespace

void Compute(const op::Fft& op, In in, Out out) {
  using Kind = op::Fft::Kind;
  ComplexArray x{in[0].shape().dims, Widen<Complex>(in[0])};
  if (x.values.empty()) return;
  const bool inverse =
      op.kind == Kind::kInverse || op.kind == Kind::kRealInverse;
  // The last dimension comes last, since only then are its lines Hermitian.
  const size_t first = x.dims.size() - op.lengths.size();
  for (size_t d = first; d < x.dims.size(); ++d) {
    x = Transform(x, d, op.lengths[d - first], out[0].shape().dims[d], inverse);
  }
  Narrow(x.values, out[0]);
}

void Compute(const op::TriangularSolve& op, In in, Out out) {
  using Transpose = op::TriangularSolve::Transpose;
  const std::vector<Complex> a = Widen<Complex>(in[0]);
  std::vector<Complex> x = Widen<Complex>(in[1]);
  const Dims& dims = in[1].shape().dims;
  const int64_t n = in[0].shape().dims.back();
  const int64_t systems = op.left_side ? dims.back() : dims[dims.size() - 2];
  // x op(a) = b is op(a)^T x^T = b^T.
  const bool transposed = (op.transpose != Transpose::kNone) == op.left_side;
  const bool forward = op.lower != transposed;
  for (int64_t system = 0; system < x.size() / n; ++system) {
    const int64_t batch = system / systems;
    const auto coefficient = [&](int64_t i, int64_t j) {
      const Complex c = a[batch * n * n + (transposed ? j * n + i : i * n + j)];
      return op.transpose == Transpose::kAdjoint ? std::conj(c) : c;
    };
    const auto unknown = [&](int64_t i) -> Complex& {
      return op.left_side ? x[(batch * n + i) * systems + system % systems]
                          : x[system * n + i];
    };
    for (int64_t step = 0; step < n; ++step) {
      const int64_t i = forward ? step : n - 1 - step;
      for (int64_t j = forward ? 0 : i + 1; j < (forward ? i : n); ++j) {
        unknown(i) -= Times(coefficient(i, j), unknown(j));
      }
      if (!op.unit_diagonal) unknown(i) = Over(unknown(i), coefficient(i, i));
    }
  }
  Narrow(x, out[0]);
}

void Compute(const op::Decomposition& op, In in, Out out) {
  std::vector<Complex> a = Widen<Complex>(in[0]);
  const int64_t n = in[0].shape().dims.back();
  for (int64_t batch = 0; batch * n * n < a.size(); ++batch) {
    // The upper factor is the transpose of the transpose's lower one.
    const auto at = [&](int64_t i, int64_t j) -> Complex& {
      return a[batch * n * n + (op.lower ? i * n + j : j * n + i)];
    };
    out[1].Set(batch, Scalar::FromInt(ElementType::kS32, FactorLower(at, n)));
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = i + 1; j < n; ++j) at(i, j) = 0;
    }
  }
  Narrow(a, out[0]);
}

}  // namespace thunkrt::evaluation
