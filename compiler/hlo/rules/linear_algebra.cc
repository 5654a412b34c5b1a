#include <cmath>

#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

Values Fft(Site& site) {
  using enum op::Fft::Kind;
  const auto kind = site.attributes.Choice<op::Fft::Kind>(
      "fft_type", {{"FFT", kForward},
                   {"IFFT", kInverse},
                   {"RFFT", kRealForward},
                   {"IRFFT", kRealInverse}});
  return site.Add(op::Fft{kind, site.attributes.Integers("fft_length")});
}

Values TriangularSolve(Site& site) {
  Attributes& a = site.attributes;
  using enum op::TriangularSolve::Transpose;
  const auto transpose =
      a.Choice<op::TriangularSolve::Transpose>("transpose_a",
                                               {{"NO_TRANSPOSE", kNone},
                                                {"TRANSPOSE", kTranspose},
                                                {"ADJOINT", kAdjoint}},
                                               kNone);
  return site.Add(op::TriangularSolve{.left_side = a.Flag("left_side"),
                                      .lower = a.Flag("lower"),
                                      .unit_diagonal = a.Flag("unit_diagonal"),
                                      .transpose = transpose});
}

// A matrix that is not positive definite gives NaN throughout, as in XLA.
Values Cholesky(Site& site) {
  const Values results =
      site.Add(op::Decomposition{.kind = op::Decomposition::Kind::kCholesky,
                                 .lower = site.attributes.Flag("lower")});
  if (!site.ok()) return {};
  Builder& b = site.builder;
  const Value factor = results[0];
  const Value info = results[1];
  const Value definite = b.Broadcast(b.Binary(ScalarOp::kEqual, info, 0.0),
                                     factor->dims(), Sequence(info->rank()));
  const Value nan = b.Constant(Scalar::FromComplex(factor->type(), {NAN, NAN}));
  return {b.Select(definite, factor, nan)};
}

}  // namespace

Rules LinearAlgebraRules() {
  return {{"cholesky", 1, Cholesky},
          {"fft", 1, Fft},
          {"triangular-solve", 2, TriangularSolve}};
}

}  // namespace thunkrt::hlo
