#ifndef THUNKRT_PROGRAM_OPERATIONS_LINEAR_ALGEBRA_H_
#define THUNKRT_PROGRAM_OPERATIONS_LINEAR_ALGEBRA_H_

#include <cstdint>
#include <string_view>

#include "program/operation.h"

namespace thunkrt::op {

// (array) -> array, over the last `lengths.size()` dimensions.
struct Fft {
  static constexpr Traits kTraits = {.name = "fft", .tag = 17};
  enum class Kind : uint8_t { kForward, kInverse, kRealForward, kRealInverse };
  Kind kind = Kind::kForward;
  Sizes lengths;
  friend THUNKRT_FIELDS(Fft, kind, lengths);
  bool operator==(const Fft&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

// (a [..., N, N], b) -> x with op(a) x = b, or x op(a) = b.
struct TriangularSolve {
  static constexpr Traits kTraits = {.name = "triangular-solve", .tag = 18};
  enum class Transpose : uint8_t { kNone, kTranspose, kAdjoint };
  bool left_side = true;
  bool lower = true;
  bool unit_diagonal = false;
  Transpose transpose = Transpose::kNone;
  friend THUNKRT_FIELDS(TriangularSolve, left_side, lower, unit_diagonal,
                        transpose);
  bool operator==(const TriangularSolve&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

// LAPACK's factorisations of a [..., M, N] array, with K = min(M, N). Results
// are logical arrays in LAPACK's conventions, and `info` is s32 [...].
struct Decomposition {
  static constexpr Traits kTraits = {.name = "decomposition", .tag = 19};
  enum class Kind : uint8_t {
    kCholesky,            // potrf: (factor, info); the other triangle is zero.
    kLu,                  // getrf: (lu, s32 pivots [..., K] from 1, info).
    kQr,                  // geqrf: (r and reflectors, tau [..., K]).
    kHouseholderProduct,  // orgqr: (reflectors, tau) -> q.
    kEigh,                // syevd: (vectors, values [..., N], info).
    kSvd,                 // gesdd: (values [..., K], u, vt, info).
    kSingularValues,      // gesdd: (values [..., K], info).
    // Since version 2. Eigenvalues and eigenvectors are complex.
    kPivotedQr,         // geqp3: (a, s32 leading [..., N]) -> (qr, order, tau).
    kHessenberg,        // gehrd: (h and reflectors, tau [..., N - 1]).
    kTridiagonal,       // sytrd: (reflectors, diagonal, off-diagonal, tau).
    kSchur,             // gees: (form, vectors, values [..., N], info).
    kEigenvalues,       // geev: (values [..., N], info).
    kEigenvectors,      // geev: (values, right vectors, info).
    kBothEigenvectors,  // geev: (values, right vectors, left vectors, info).
  };
  Kind kind = Kind::kCholesky;
  bool lower = true;           // The triangle of a Hermitian matrix to read.
  bool full_matrices = false;  // For kSvd.
  friend THUNKRT_FIELDS(Decomposition, kind, lower, full_matrices);
  bool operator==(const Decomposition&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  absl::Status Evaluate(In in, Out out) const;
};

// LAPACK's ormqr: (reflectors [..., M, N], tau [..., K], c) -> op(Q) c or
// c op(Q), where Q, M by M, is the product of the first K reflectors.
struct MultiplyByQ {
  static constexpr Traits kTraits = {
      .name = "multiply-by-q", .tag = 29, .since = 2};
  bool left_side = true;
  bool adjoint = false;
  friend THUNKRT_FIELDS(MultiplyByQ, left_side, adjoint);
  bool operator==(const MultiplyByQ&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs inputs, Inputs results);
  void Evaluate(In in, Out out) const;
};

// LAPACK's gtsv: (b [..., N, K], below, diagonal, above) -> (x, info). The last
// three are [..., N], and hold each row's elements, so the first of `below` and
// the last of `above` are not read.
struct TridiagonalSolve {
  static constexpr Traits kTraits = {
      .name = "tridiagonal-solve", .tag = 34, .since = 2};
  // Moves a pivot that would give an overflow, so that `info` is always 0.
  bool perturb_singular = false;
  friend THUNKRT_FIELDS(TridiagonalSolve, perturb_singular);
  bool operator==(const TridiagonalSolve&) const = default;

  static Inferred InferShapes(Inputs inputs);
  static double Work(Inputs inputs, Inputs results);
  static absl::Status Evaluate(In in, Out out);
};

constexpr std::string_view EnumName(Fft::Kind value) {
  switch (value) {
    case Fft::Kind::kForward:
      return "forward";
    case Fft::Kind::kInverse:
      return "inverse";
    case Fft::Kind::kRealForward:
      return "real-forward";
    case Fft::Kind::kRealInverse:
      return "real-inverse";
  }
  return "";
}

constexpr std::string_view EnumName(TriangularSolve::Transpose value) {
  switch (value) {
    case TriangularSolve::Transpose::kNone:
      return "none";
    case TriangularSolve::Transpose::kTranspose:
      return "transpose";
    case TriangularSolve::Transpose::kAdjoint:
      return "adjoint";
  }
  return "";
}

constexpr std::string_view EnumName(Decomposition::Kind value) {
  switch (value) {
    case Decomposition::Kind::kCholesky:
      return "cholesky";
    case Decomposition::Kind::kLu:
      return "lu";
    case Decomposition::Kind::kQr:
      return "qr";
    case Decomposition::Kind::kHouseholderProduct:
      return "householder-product";
    case Decomposition::Kind::kEigh:
      return "eigh";
    case Decomposition::Kind::kSvd:
      return "svd";
    case Decomposition::Kind::kSingularValues:
      return "singular-values";
    case Decomposition::Kind::kPivotedQr:
      return "pivoted-qr";
    case Decomposition::Kind::kHessenberg:
      return "hessenberg";
    case Decomposition::Kind::kTridiagonal:
      return "tridiagonal";
    case Decomposition::Kind::kSchur:
      return "schur";
    case Decomposition::Kind::kEigenvalues:
      return "eigenvalues";
    case Decomposition::Kind::kEigenvectors:
      return "eigenvectors";
    case Decomposition::Kind::kBothEigenvectors:
      return "both-eigenvectors";
  }
  return "";
}

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_LINEAR_ALGEBRA_H_
