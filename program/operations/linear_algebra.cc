#include "program/operations/linear_algebra.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "base/status.h"
#include "program/operations/elements.h"
#include "program/operations/shape_checks.h"
#include "program/operations/wide.h"

namespace thunkrt::op {
namespace {

constexpr size_t kMaxFftRank = 3;

template <typename Enum>
absl::Status ExpectKnown(std::string_view what, Enum value) {
  if (!EnumName(value).empty()) return absl::OkStatus();
  return InvalidArgument("unknown ", what, " ", static_cast<int>(value));
}

// A batch of matrices of floating-point or complex numbers.
struct Matrices {
  ElementType type = ElementType::kF32;
  Sizes batch;
  Size rows;
  Size columns;

  SymbolicShape Batched(ElementType element, SizesView dims) const {
    SymbolicShape shape{element, batch};
    shape.dims.insert(shape.dims.end(), dims.begin(), dims.end());
    return shape;
  }
};

absl::StatusOr<Matrices> MatricesOf(const SymbolicShape& shape, bool square) {
  RETURN_IF_ERROR(ExpectMinRank("the matrix", shape, 2));
  if (!IsFloat(shape.type) && !IsComplex(shape.type)) {
    return InvalidArgument("the matrix is ", shape.ToString(),
                           ", but must be floating-point or complex");
  }
  Matrices matrices{shape.type, Sizes(shape.dims.begin(), shape.dims.end() - 2),
                    shape.dims[shape.rank() - 2], shape.dims.back()};
  if (square) {
    RETURN_IF_ERROR(Require(Equal(matrices.rows, matrices.columns),
                            "the matrix ", shape, " is not square"));
  }
  RETURN_IF_ERROR(Require(Max(matrices.rows, matrices.columns) <
                              std::numeric_limits<int32_t>::max(),
                          "the matrix ", shape,
                          " is too large for s32 indices"));
  return matrices;
}

absl::Status CheckReflectors(const Matrices& a, const SymbolicShape& tau) {
  const Size count = tau.dims.empty() ? 0 : tau.dims.back();
  RETURN_IF_ERROR(ExpectShape("tau", tau, a.Batched(a.type, {count})));
  return Require(
      (count <= a.columns) & (a.columns <= a.rows),
      "a Householder product needs reflectors <= columns <= rows, but has ",
      count, ", ", a.columns, " and ", a.rows);
}

// The results of the kinds that find the eigenvalues of any square matrix.
Inferred Eigensystem(Decomposition::Kind kind, const Matrices& a) {
  using enum Decomposition::Kind;
  const ElementType real = RealType(a.type);
  if (real != ElementType::kF32 && real != ElementType::kF64) {
    return InvalidArgument(EnumName(kind),
                           " takes only f32, f64, c64 and c128");
  }
  const ElementType complex =
      real == ElementType::kF32 ? ElementType::kC64 : ElementType::kC128;
  const SymbolicShape values = a.Batched(complex, {a.rows});
  const SymbolicShape square =
      a.Batched(kind == kSchur ? a.type : complex, {a.rows, a.rows});
  const SymbolicShape info = a.Batched(ElementType::kS32, {});
  if (kind == kSchur) return Validated({square, square, values, info});
  if (kind == kEigenvalues) return Validated({values, info});
  if (kind == kEigenvectors) return Validated({values, square, info});
  return Validated({values, square, square, info});
}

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
    const Complex root =
        std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * i / length);
    // Quarter turns are exact, although pi is not.
    roots[i] = 4 * i % length == 0
                   ? Complex(std::round(root.real()), std::round(root.imag()))
                   : root;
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

Inferred Fft::InferShapes(Inputs inputs) const {
  using enum Fft::Kind;
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  RETURN_IF_ERROR(ExpectKnown("kind of transform", kind));
  const SymbolicShape& input = inputs[0];
  const size_t rank = lengths.size();
  if (rank < 1 || rank > kMaxFftRank ||
      std::ranges::any_of(lengths, [](Size n) { return Always(n < 0); })) {
    return InvalidArgument("a transform takes 1 to ", kMaxFftRank,
                           " lengths, none negative, not ",
                           DimsToString(lengths));
  }
  RETURN_IF_ERROR(ExpectMinRank("the input", input, static_cast<int>(rank)));
  const ElementType real = RealType(input.type);
  if (real != ElementType::kF32 && real != ElementType::kF64) {
    return InvalidArgument("cannot transform ", input.ToString(),
                           ": only f32, f64, c64 and c128");
  }
  SymbolicShape spectrum{
      real == ElementType::kF32 ? ElementType::kC64 : ElementType::kC128,
      input.dims};
  std::ranges::copy(lengths, spectrum.dims.end() - rank);
  SymbolicShape signal = spectrum;
  if (kind == kRealForward || kind == kRealInverse) {
    signal.type = real;
    const Size length = lengths.back();
    spectrum.dims.back() = Min(length, FloorDiv(length, 2) + 1);
  }
  const bool forward = kind == kForward || kind == kRealForward;
  RETURN_IF_ERROR(ExpectShape("the input", input, forward ? signal : spectrum));
  return Validated({forward ? spectrum : signal});
}

double Fft::Work(Inputs inputs, Inputs results) const {
  return std::max(Elements(results), Elements(inputs)) *
         std::accumulate(lengths.begin(), lengths.end(), Size()).typical();
}

void Fft::Evaluate(In in, Out out) const {
  ComplexArray x{in[0].shape().dims, Widen<Complex>(in[0])};
  if (x.values.empty()) return;
  const bool inverse = kind == Kind::kInverse || kind == Kind::kRealInverse;
  // The last dimension comes last, since only then are its lines Hermitian.
  const size_t first = x.dims.size() - lengths.size();
  for (size_t d = first; d < x.dims.size(); ++d) {
    x = Transform(x, d, lengths[d - first].fixed(), out[0].shape().dims[d],
                  inverse);
  }
  Narrow(x.values, out[0]);
}

Inferred TriangularSolve::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 2));
  RETURN_IF_ERROR(ExpectKnown("kind of transpose", transpose));
  ASSIGN_OR_RETURN(const Matrices a, MatricesOf(inputs[0], /*square=*/true));
  ASSIGN_OR_RETURN(const Matrices b, MatricesOf(inputs[1], /*square=*/false));
  RETURN_IF_ERROR(ExpectShape("the right-hand side", inputs[1],
                              left_side ? a.Batched(a.type, {a.rows, b.columns})
                                        : a.Batched(a.type, {b.rows, a.rows})));
  return std::vector<SymbolicShape>{inputs[1]};
}

double TriangularSolve::Work(Inputs inputs, Inputs results) const {
  return Elements(results) * inputs[0].dims.back().typical();
}

void TriangularSolve::Evaluate(In in, Out out) const {
  const std::vector<Complex> a = Widen<Complex>(in[0]);
  std::vector<Complex> x = Widen<Complex>(in[1]);
  const Dims& dims = in[1].shape().dims;
  const int64_t n = in[0].shape().dims.back();
  const int64_t systems = left_side ? dims.back() : dims[dims.size() - 2];
  // x op(a) = b is op(a)^T x^T = b^T.
  const bool transposed = (transpose != Transpose::kNone) == left_side;
  const bool forward = lower != transposed;
  for (int64_t system = 0; system < x.size() / n; ++system) {
    const int64_t batch = system / systems;
    const auto coefficient = [&](int64_t i, int64_t j) {
      const Complex c = a[batch * n * n + (transposed ? j * n + i : i * n + j)];
      return transpose == Transpose::kAdjoint ? std::conj(c) : c;
    };
    const auto unknown = [&](int64_t i) -> Complex& {
      return left_side ? x[(batch * n + i) * systems + system % systems]
                       : x[system * n + i];
    };
    for (int64_t step = 0; step < n; ++step) {
      const int64_t i = forward ? step : n - 1 - step;
      for (int64_t j = forward ? 0 : i + 1; j < (forward ? i : n); ++j) {
        unknown(i) -= Times(coefficient(i, j), unknown(j));
      }
      if (!unit_diagonal) unknown(i) = Over(unknown(i), coefficient(i, i));
    }
  }
  Narrow(x, out[0]);
}

Inferred Decomposition::InferShapes(Inputs inputs) const {
  using enum Decomposition::Kind;
  const bool takes_two = kind == kHouseholderProduct || kind == kPivotedQr;
  RETURN_IF_ERROR(ExpectInputCount(inputs, takes_two ? 2 : 1));
  const bool any_shape = takes_two || kind == kLu || kind == kQr ||
                         kind == kSvd || kind == kSingularValues;
  const SymbolicShape& input = inputs[0];
  ASSIGN_OR_RETURN(const Matrices a, MatricesOf(input, /*square=*/!any_shape));
  const Size k = Min(a.rows, a.columns);
  const SymbolicShape info = a.Batched(ElementType::kS32, {});
  const SymbolicShape values = a.Batched(RealType(a.type), {k});
  switch (kind) {
    case kCholesky:
      return Validated({input, info});
    case kLu:
      return Validated({input, a.Batched(ElementType::kS32, {k}), info});
    case kQr:
      return Validated({input, a.Batched(a.type, {k})});
    case kHouseholderProduct:
      RETURN_IF_ERROR(CheckReflectors(a, inputs[1]));
      return Validated({input});
    case kEigh:
      return Validated({input, values, info});
    case kSvd:
      return Validated(
          {values, a.Batched(a.type, {a.rows, full_matrices ? a.rows : k}),
           a.Batched(a.type, {full_matrices ? a.columns : k, a.columns}),
           info});
    case kSingularValues:
      return Validated({values, info});
    case kPivotedQr:
      RETURN_IF_ERROR(ExpectShape("the marks of leading columns", inputs[1],
                                  a.Batched(ElementType::kS32, {a.columns})));
      return Validated({input, inputs[1], a.Batched(a.type, {k})});
    case kHessenberg:
      return Validated({input, a.Batched(a.type, {Max(k - 1, 0)})});
    case kTridiagonal:
      return Validated({input, values, a.Batched(values.type, {Max(k - 1, 0)}),
                        a.Batched(a.type, {Max(k - 1, 0)})});
    case kSchur:
    case kEigenvalues:
    case kEigenvectors:
    case kBothEigenvectors:
      return Eigensystem(kind, a);
  }
  return InvalidArgument("unknown kind of decomposition ",
                         static_cast<int>(kind));
}

double Decomposition::Work(Inputs inputs, Inputs results) const {
  return Elements(results) * inputs[0].dims.back().typical();
}

absl::Status Decomposition::Evaluate(In in, Out out) const {
  // The others are not unique, so no value could be called the right one.
  if (kind != Kind::kCholesky)
    return Unimplemented("this decomposition cannot be evaluated");
  std::vector<Complex> a = Widen<Complex>(in[0]);
  const int64_t n = in[0].shape().dims.back();
  for (int64_t batch = 0; batch * n * n < a.size(); ++batch) {
    // The upper factor is the transpose of the transpose's lower one.
    const auto at = [&](int64_t i, int64_t j) -> Complex& {
      return a[batch * n * n + (lower ? i * n + j : j * n + i)];
    };
    out[1].Set(batch, Scalar::FromInt(ElementType::kS32, FactorLower(at, n)));
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = i + 1; j < n; ++j) at(i, j) = 0;
    }
  }
  Narrow(a, out[0]);
  return absl::OkStatus();
}

Inferred MultiplyByQ::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 3));
  ASSIGN_OR_RETURN(const Matrices a, MatricesOf(inputs[0], /*square=*/false));
  ASSIGN_OR_RETURN(const Matrices c, MatricesOf(inputs[2], /*square=*/false));
  const Size count = inputs[1].dims.empty() ? 0 : inputs[1].dims.back();
  RETURN_IF_ERROR(ExpectShape("tau", inputs[1], a.Batched(a.type, {count})));
  RETURN_IF_ERROR(Require(count <= Min(a.rows, a.columns), inputs[0],
                          " cannot hold ", count, " reflectors"));
  RETURN_IF_ERROR(ExpectShape("the matrix to multiply", inputs[2],
                              left_side ? a.Batched(a.type, {a.rows, c.columns})
                                        : a.Batched(a.type, {c.rows, a.rows})));
  return std::vector<SymbolicShape>{inputs[2]};
}

double MultiplyByQ::Work(Inputs inputs, Inputs results) {
  return Elements(results) * inputs[1].dims.back().typical();
}

void MultiplyByQ::Evaluate(In in, Out out) const {
  const std::vector<Complex> a = Widen<Complex>(in[0]);
  const std::vector<Complex> taus = Widen<Complex>(in[1]);
  std::vector<Complex> c = Widen<Complex>(in[2]);
  const Dims& dims = in[2].shape().dims;
  const int64_t m = in[0].shape().dims[dims.size() - 2];
  const int64_t n = in[0].shape().dims.back();
  const int64_t count = in[1].shape().dims.back();
  const int64_t lines = left_side ? dims.back() : dims[dims.size() - 2];
  for (int64_t line = 0; line < c.size() / m; ++line) {
    const int64_t batch = line / lines;
    const auto x = [&](int64_t i) -> Complex& {
      return c[left_side ? (batch * m + i) * lines + line % lines
                         : line * m + i];
    };
    for (int64_t step = 0; step < count; ++step) {
      const int64_t k = left_side == adjoint ? step : count - 1 - step;
      const auto v = [&](int64_t i) {
        const Complex element = i == k ? 1 : a[(batch * m + i) * n + k];
        return left_side ? element : std::conj(element);
      };
      const Complex tau = taus[batch * count + k];
      Complex along = 0;
      for (int64_t i = k; i < m; ++i) along += Times(std::conj(v(i)), x(i));
      along = Times(along, adjoint ? std::conj(tau) : tau);
      for (int64_t i = k; i < m; ++i) x(i) -= Times(along, v(i));
    }
  }
  Narrow(c, out[0]);
}

Inferred TridiagonalSolve::InferShapes(Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 4));
  ASSIGN_OR_RETURN(const Matrices b, MatricesOf(inputs[0], /*square=*/false));
  for (const SymbolicShape& diagonal : inputs.subspan(1)) {
    RETURN_IF_ERROR(
        ExpectShape("a diagonal", diagonal, b.Batched(b.type, {b.rows})));
  }
  return Validated({inputs[0], b.Batched(ElementType::kS32, {})});
}

double TridiagonalSolve::Work(Inputs inputs, Inputs) {
  return Elements(inputs);
}

absl::Status TridiagonalSolve::Evaluate(In, Out) {
  // Whether a pivot is exactly zero depends on the precision.
  return Unimplemented("a tridiagonal solve cannot be evaluated");
}

}  // namespace thunkrt::op
