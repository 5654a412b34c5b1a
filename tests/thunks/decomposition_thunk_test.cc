#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

using enum op::Decomposition::Kind;
using Number = std::complex<double>;

// Plain arithmetic to multiply factors back together.
struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<Number> values = std::vector<Number>(rows * columns);

  static Matrix Of(const Tensor& tensor) {
    Matrix m{tensor.shape().dims[0], tensor.shape().dims[1]};
    for (int64_t i = 0; i < m.values.size(); ++i)
      m.values[i] = tensor.Get(i).AsComplex();
    return m;
  }
  static Matrix Build(int64_t rows, int64_t columns,
                      absl::FunctionRef<Number(int64_t, int64_t)> value) {
    Matrix m{rows, columns};
    for (int64_t i = 0; i < m.values.size(); ++i)
      m.values[i] = value(i / columns, i % columns);
    return m;
  }
  static Matrix Diagonal(int64_t rows, int64_t columns,
                         const Tensor* values = nullptr) {
    return Build(rows, columns, [&](int64_t i, int64_t j) {
      return i != j ? 0 : values != nullptr ? values->Get(i).AsDouble() : 1;
    });
  }

  Number operator()(int64_t i, int64_t j) const {
    return values[i * columns + j];
  }
  Matrix Adjoint() const {
    return Build(columns, rows, [&](int64_t i, int64_t j) {
      return std::conj((*this)(j, i));
    });
  }
  Matrix Upper(int64_t height) const {
    return Build(height, columns, [&](int64_t i, int64_t j) {
      return i <= j ? (*this)(i, j) : 0;
    });
  }
  Matrix operator*(const Matrix& b) const {
    Matrix c{rows, b.columns};
    const auto* x = reinterpret_cast<const double*>(values.data());
    const auto* y = reinterpret_cast<const double*>(b.values.data());
    auto* z = reinterpret_cast<double*>(c.values.data());
    for (int64_t i = 0; i < rows; ++i, z += 2 * b.columns) {
      for (int64_t p = 0; p < columns; ++p, x += 2) {
        const double* row = y + 2 * p * b.columns;
        for (int64_t j = 0; j < 2 * b.columns; j += 2) {
          z[j] += x[0] * row[j] - x[1] * row[j + 1];
          z[j + 1] += x[0] * row[j + 1] + x[1] * row[j];
        }
      }
    }
    return c;
  }
  Tensor As(ElementType type) const {
    Tensor tensor = Tensor::Zeros({type, {rows, columns}}).value();
    for (int64_t i = 0; i < values.size(); ++i)
      tensor.Set(i, Scalar::FromComplex(type, values[i]));
    return tensor;
  }
};

// Equal but for the rounding errors of a stable algorithm in `type`.
::testing::AssertionResult Close(const Matrix& got, const Matrix& want,
                                 ElementType type) {
  double largest = 0;
  for (Number value : want.values) largest = std::max(largest, std::abs(value));
  const double epsilon = RealType(type) == kF32 ? 0x1p-23 : 0x1p-52;
  return TensorsNear(got.As(kC128), want.As(kC128), 0,
                     4 * (got.rows + got.columns) * epsilon * largest);
}

::testing::AssertionResult HasOrthonormalColumns(const Matrix& q,
                                                 ElementType type) {
  return Close(q.Adjoint() * q, Matrix::Diagonal(q.columns, q.columns), type);
}

Tensors Decompose(const op::Decomposition& op, const Tensors& inputs) {
  return RunOperation(op, inputs).value();
}

// The triangle that should not be read is NaN.
Tensor OneTriangle(const Matrix& a, bool lower, ElementType type) {
  return Matrix::Build(a.rows, a.rows,
                       [&](int64_t i, int64_t j) {
                         return i == j || (i > j) == lower ? a(i, j)
                                                           : Number(NAN);
                       })
      .As(type);
}

void CheckCholesky(const Tensor& input, bool lower) {
  const ElementType type = input.shape().type;
  const Matrix x = Matrix::Of(input);
  Matrix a = x * x.Adjoint();
  for (int64_t i = 0; i < a.rows; ++i) a.values[i * (a.rows + 1)] += 1;
  const Tensors got =
      Decompose({kCholesky, lower}, {OneTriangle(a, lower, type)});
  const Matrix u = lower ? Matrix::Of(got[0]).Adjoint() : Matrix::Of(got[0]);
  EXPECT_EQ(u.values, u.Upper(u.rows).values);
  EXPECT_TRUE(Close(u.Adjoint() * u, a, type));
  EXPECT_EQ(got[1].Get(0).AsInt(), 0);
}

void CheckLu(const Tensor& input) {
  const Tensors got = Decompose({kLu}, {input});
  const Matrix lu = Matrix::Of(got[0]);
  const int64_t k = std::min(lu.rows, lu.columns);
  Matrix a = Matrix::Of(input);
  for (int64_t i = 0; i < k * a.columns; ++i) {
    const int64_t pivot = got[1].Get(i / a.columns).AsInt() - 1;
    std::swap(a.values[i], a.values.at(pivot * a.columns + i % a.columns));
  }
  const Matrix l = Matrix::Build(a.rows, k, [&](int64_t i, int64_t j) {
    return i > j ? lu(i, j) : Number(i == j);
  });
  EXPECT_TRUE(std::ranges::all_of(l.values,
                                  [](Number x) { return std::norm(x) <= 2; }));
  EXPECT_TRUE(Close(l * lu.Upper(k), a, input.shape().type));
}

void CheckQr(const Tensor& input) {
  const ElementType type = input.shape().type;
  const Tensors got = Decompose({kQr}, {input});
  const Matrix packed = Matrix::Of(got[0]);
  const Matrix square =
      Matrix::Build(packed.rows, packed.rows, [&](int64_t i, int64_t j) {
        return j < packed.columns ? packed(i, j) : 0;
      });
  const Matrix q = Matrix::Of(
      Decompose({kHouseholderProduct}, {square.As(type), got[1]})[0]);
  EXPECT_TRUE(HasOrthonormalColumns(q, type));
  EXPECT_TRUE(Close(q * packed.Upper(packed.rows), Matrix::Of(input), type));
}

void CheckEigh(const Tensor& input, bool lower) {
  const ElementType type = input.shape().type;
  const Matrix x = Matrix::Of(input);
  const int64_t n = std::min(x.rows, x.columns);
  const Matrix a = Matrix::Build(
      n, n, [&](int64_t i, int64_t j) { return x(i, j) + std::conj(x(j, i)); });
  const Tensors got = Decompose({kEigh, lower}, {OneTriangle(a, lower, type)});
  const Matrix v = Matrix::Of(got[0]);
  EXPECT_TRUE(HasOrthonormalColumns(v, type));
  EXPECT_TRUE(
      Close(v * Matrix::Diagonal(n, n, &got[1]) * v.Adjoint(), a, type));
  for (int64_t i = 1; i < n; ++i)
    EXPECT_LE(got[1].Get(i - 1).AsDouble(), got[1].Get(i).AsDouble());
}

void CheckSvd(const Tensor& input, bool full) {
  const ElementType type = input.shape().type;
  const Tensors got = Decompose({.kind = kSvd, .full_matrices = full}, {input});
  const Matrix u = Matrix::Of(got[1]);
  const Matrix vt = Matrix::Of(got[2]);
  EXPECT_TRUE(HasOrthonormalColumns(u, type));
  EXPECT_TRUE(HasOrthonormalColumns(vt.Adjoint(), type));
  EXPECT_TRUE(Close(u * Matrix::Diagonal(u.columns, vt.rows, &got[0]) * vt,
                    Matrix::Of(input), type));
  double below = 0;
  for (int64_t i = got[0].shape().dims[0]; i-- > 0;) {
    EXPECT_LE(below, got[0].Get(i).AsDouble());
    below = got[0].Get(i).AsDouble();
  }
  EXPECT_EQ(Decompose({kSingularValues}, {input})[0], got[0]);
}

void CheckAllButCholesky(const Tensor& input, bool flag) {
  SCOPED_TRACE(input.shape().ToString());
  CheckLu(input);
  CheckQr(input);
  CheckEigh(input, flag);
  CheckSvd(input, flag);
}

TEST(DecompositionThunk, FactorsMultiplyBack) {
  ForEachHighwayTarget([] {
    Chooser chooser(1);
    for (const Dims& dims : std::vector<Dims>{{0, 0},
                                              {3, 0},
                                              {0, 3},
                                              {1, 1},
                                              {2, 2},
                                              {1, 4},
                                              {4, 1},
                                              {5, 4},
                                              {4, 5},
                                              {9, 3},
                                              {3, 9},
                                              {17, 17},
                                              {52, 27},
                                              {25, 31}}) {
      for (ElementType type : {kF32, kF64, kC64, kC128}) {
        const Tensor input =
            RandomTensor({type, dims}, chooser.Between(0, 1000));
        CheckCholesky(input, chooser.OneIn(2));
        CheckAllButCholesky(input, chooser.OneIn(2));
      }
    }
  });
}

TEST(DecompositionThunk, SharesALargeMatrixAmongThreads) {
  CheckCholesky(RandomTensor({kF64, {210, 30}}, 1), true);
  CheckAllButCholesky(RandomTensor({kF64, {150, 131}}, 2), true);
}

TEST(DecompositionThunk, HandlesLowRankAndExtremeScales) {
  constexpr int64_t kSize = 30;
  const Matrix x = Matrix::Of(RandomTensor({kF64, {kSize, kSize}}, 1));
  const std::function<Number(int64_t, int64_t)> patterns[] = {
      [](int64_t, int64_t) { return 0; },
      [](int64_t, int64_t) { return 1; },
      [](int64_t i, int64_t j) { return i == j; },
      [](int64_t i, int64_t j) { return i + 1 == j; },
      [](int64_t i, int64_t j) { return 1.0 / (i + j + 1); },
      [&](int64_t i, int64_t j) { return x(i, j) * std::pow(0.3, i + j); },
      [&](int64_t i, int64_t j) { return x(i, j) * 1e30; },
      [&](int64_t i, int64_t j) { return x(i, j) * 1e-30; }};
  for (const auto& pattern : patterns) {
    for (ElementType type : {kF32, kC128}) {
      CheckAllButCholesky(Matrix::Build(kSize, kSize, pattern).As(type), true);
    }
  }
}

// These deflate in every way, or have roots that crowd their poles.
TEST(DecompositionThunk, EighDividesAndConquersHardSpectra) {
  constexpr int64_t kSize = 107;
  const Matrix x = Matrix::Of(RandomTensor({kF64, {kSize, kSize}}, 1));
  const std::function<Number(int64_t, int64_t)> patterns[] = {
      [&](int64_t i, int64_t j) { return x(i, j); },
      [](int64_t i, int64_t j) { return i == j       ? 1
                                        : i + 1 == j ? -1
                                                     : 0; },
      // Wilkinson's matrices, glued together.
      [](int64_t i, int64_t j) {
        if (i == j) return std::abs(i % 21 - 10) / 2.0;
        return i + 1 != j ? 0 : j % 21 == 0 ? 1e-6 : 1;
      },
      [&](int64_t i, int64_t j) { return 1.0 * (i == j) + 1e-5 * x(i, j); },
      [&](int64_t i, int64_t j) { return 1.0 * (i == j) + 1e-13 * x(i, j); },
      [&](int64_t i, int64_t j) { return x(0, i) * x(0, j); },
      [&](int64_t i, int64_t j) { return x(i, j) * std::pow(0.04, i + j); },
      [&](int64_t i, int64_t j) { return i % 2 == j % 2 ? x(i, j) : 0; }};
  size_t next = 0;
  for (const auto& pattern : patterns) {
    for (ElementType type : {kF32, kF64}) {
      SCOPED_TRACE(next);
      CheckEigh(Matrix::Build(kSize, kSize, pattern).As(type), ++next % 3 == 0);
    }
  }
  CheckEigh(RandomTensor({kF32, {263, 263}}, 3), true);
}

void CheckEigensystem(const Tensor& input) {
  const ElementType type = input.shape().type;
  const Matrix a = Matrix::Of(input);
  const Tensors schur = Decompose({kSchur}, {input});
  const Matrix q = Matrix::Of(schur[1]);
  EXPECT_TRUE(HasOrthonormalColumns(q, type));
  EXPECT_TRUE(Close(q * Matrix::Of(schur[0]), a * q, type));

  const Tensors eig = Decompose({kBothEigenvectors}, {input});
  const Matrix values =
      Matrix::Build(a.rows, a.rows, [&](int64_t i, int64_t j) {
        return i == j ? eig[0].Get(i).AsComplex() : 0;
      });
  const Matrix right = Matrix::Of(eig[1]);
  const Matrix left = Matrix::Of(eig[2]).Adjoint();
  EXPECT_TRUE(Close(right * values, a * right, type));
  EXPECT_TRUE(Close(values * left, left * a, type));
  EXPECT_EQ(Decompose({kEigenvalues}, {input})[0], eig[0]);
}

void CheckPivotedQr(const Tensor& input) {
  const ElementType type = input.shape().type;
  const Matrix a = Matrix::Of(input);
  Tensor leading = Tensor::Zeros({kS32, {a.columns}}).value();
  leading.Set(a.columns - 1, Scalar::FromInt(kS32, 1));
  const Tensors qr = Decompose({kPivotedQr}, {input, leading});
  EXPECT_EQ(qr[1].Get(0).AsInt(), a.columns);
  const Matrix ordered = Matrix::Build(
      a.rows, a.columns,
      [&](int64_t i, int64_t j) { return a(i, qr[1].Get(j).AsInt() - 1); });
  const Matrix r = Matrix::Of(qr[0]).Upper(a.rows);
  const auto check = [&](op::MultiplyByQ op, const Matrix& c,
                         const Matrix& want) {
    const Tensors inputs = {qr[0], qr[2], c.As(type)};
    EXPECT_TRUE(Close(Matrix::Of(RunOperation(op, inputs)->at(0)), want, type));
    EXPECT_TRUE(
        Close(Matrix::Of(EvaluateOperation(op, inputs)->at(0)), want, type));
  };
  check({true, false}, r, ordered);
  check({true, true}, ordered, r);
  check({false, false}, ordered.Adjoint(), r.Adjoint());
  check({false, true}, r.Adjoint(), ordered.Adjoint());
}

TEST(DecompositionThunk, EigenvectorsAndPivotedFactorsMultiplyBack) {
  for (ElementType type : {kF32, kF64, kC64, kC128}) {
    for (int64_t n : {1, 2, 5, 26}) {
      CheckEigensystem(RandomTensor({type, {n, n}}, n));
      CheckPivotedQr(RandomTensor({type, {n, 4}}, n));
      CheckPivotedQr(RandomTensor({type, {n, n}}, n));
    }
  }
}

TEST(DecompositionThunk, TakesMatricesWithNoRows) {
  const Tensor empty = Tensor::Zeros({kF32, {2, 0, 0}}).value();
  const Tensor infos = Tensor::Zeros({kS32, {2}}).value();
  for (const auto kind : {kSchur, kEigenvalues, kBothEigenvectors})
    EXPECT_EQ(Decompose({kind}, {empty}).back(), infos);
  for (const auto kind : {kHessenberg, kTridiagonal})
    EXPECT_EQ(Decompose({kind}, {empty})[0], empty);
  const Tensor diagonal = Tensor::Zeros({kF32, {2, 0}}).value();
  EXPECT_EQ(RunOperation(op::TridiagonalSolve{},
                         {empty, diagonal, diagonal, diagonal})
                ->back(),
            infos);
}

TEST(DecompositionThunk, ReportsFailureForEachMatrixOfABatch) {
  for (ElementType type : {kF64, kBF16}) {
    const Tensor a =
        MakeTensor({type, {3, 2, 2}}, {4, 2, 2, 2, 1, 1, 1, 1, NAN, 0, 0, 1});
    const auto info = [&](op::Decomposition::Kind kind) {
      return Decompose({kind}, {a}).back();
    };
    EXPECT_EQ(info(kCholesky), MakeTensor({kS32, {3}}, {0, 2, 1}));
    EXPECT_EQ(info(kLu), MakeTensor({kS32, {3}}, {0, 2, 0}));
    EXPECT_EQ(info(kEigh), MakeTensor({kS32, {3}}, {0, 0, 1}));
    EXPECT_EQ(info(kSvd), MakeTensor({kS32, {3}}, {0, 0, -4}));
    EXPECT_EQ(Decompose({kCholesky}, {a})[0].Get(0).AsDouble(), 2);
    EXPECT_TRUE(std::isnan(Decompose({kQr}, {a})[0].Get(8).AsDouble()));
  }
}

}  // namespace
}  // namespace thunkrt::testing
