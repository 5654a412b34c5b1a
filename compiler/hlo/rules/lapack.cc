// jaxlib's lapack_*_ffi calls.

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/hlo/arrays.h"
#include "compiler/hlo/config.h"
#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

using Kind = op::Decomposition::Kind;

// JAX asks for layouts that make LAPACK's column-major matrices the logical
// ones, so nothing is transposed. Other layouts would mean other matrices.
void CheckLayouts(Site& site) {
  site.attributes.Read("operand_layout_constraints", [&](Scanner& scanner) {
    std::vector<Array> arrays;
    std::vector<std::string> refused;  // The operands have the same types.
    scanner.List("{", "}", [&] {
      for (const Array& array : ReadType(scanner, 0, refused).arrays) {
        arrays.push_back(array);
      }
    });
    if (arrays.empty()) return;
    int rank = 0;
    for (const Array& array : arrays) rank = std::max(rank, array.shape.rank());
    const std::vector<Array>& results = site.instruction.type.arrays;
    arrays.insert(arrays.end(), results.begin(), results.end());
    for (const Array& array : arrays) {
      Dims order = Layout::RowMajor(array.shape.rank()).minor_to_major;
      if (rank >= 2 && array.shape.rank() == rank)
        std::swap(order[0], order[1]);
      if (array.layout.minor_to_major != order) {
        site.Refuse("a LAPACK call whose layouts are not column-major");
      }
    }
  });
}

Values Add(Site& site, Operation operation) {
  CheckLayouts(site);
  return site.Add(std::move(operation));
}

// One of LAPACK's letters, which the config gives as {uplo = 76 : ui8}.
char Letter(Site& site, std::string_view key, std::string_view allowed) {
  const int code = (*site.config)[key].Integer();
  for (const char letter : allowed) {
    if (letter == code) return letter;
  }
  site.Fail("backend_config must give ", key, " as the code of a letter of ",
            allowed);
  return allowed.front();
}

bool Lower(Site& site) { return Letter(site, "uplo", "LU") == 'L'; }

Values Cholesky(Site& site) {
  return Add(site, op::Decomposition{Kind::kCholesky, Lower(site)});
}
Values Lu(Site& site) { return Add(site, op::Decomposition{Kind::kLu}); }
Values Qr(Site& site) { return Add(site, op::Decomposition{Kind::kQr}); }
Values Reflect(Site& site) {
  return Add(site, op::Decomposition{Kind::kHouseholderProduct});
}
Values Eigh(Site& site) {
  (*site.config)["mode"].Ignore();  // Whether the vectors are wanted.
  return Add(site, op::Decomposition{Kind::kEigh, Lower(site)});
}

// (the overwritten input, values, u, vt, info). JAX ignores the first, and the
// vectors that it did not ask for.
Values Svd(Site& site) {
  const char mode = Letter(site, "mode", "ASN");
  const Values found =
      Add(site, op::Decomposition{
                    .kind = mode == 'N' ? Kind::kSingularValues : Kind::kSvd,
                    .full_matrices = mode == 'A'});
  if (!site.ok()) return {};
  Values results = site.Zeros();
  if (results.size() != 5)
    return site.Fail("an SVD gives 5 arrays, not ", results.size());
  if (mode == 'N')
    return {results[0], found[0], results[2], results[3], found[1]};
  return {results[0], found[0], found[1], found[2], found[3]};
}

// (a, b), and in older versions a factor for b.
Values Solve(Site& site) {
  if (site.inputs.size() == 3) {
    site.inputs = {site.inputs[0],
                   site.builder.Binary(ScalarOp::kMultiply, site.inputs[1],
                                       site.inputs[2])};
  }
  using enum op::TriangularSolve::Transpose;
  const char transpose = Letter(site, "trans_x", "NTC");
  return Add(site, op::TriangularSolve{
                       .left_side = Letter(site, "side", "LR") == 'L',
                       .lower = Lower(site),
                       .unit_diagonal = Letter(site, "diag", "UN") == 'U',
                       .transpose = transpose == 'N'   ? kNone
                                    : transpose == 'T' ? kTranspose
                                                       : kAdjoint});
}

Values PivotedQr(Site& site) {
  return Add(site, op::Decomposition{Kind::kPivotedQr});
}

Values MultiplyByQ(Site& site) {
  return Add(site, op::MultiplyByQ{(*site.config)["left"].Flag(),
                                   (*site.config)["transpose"].Flag()});
}

// `results`, and the `info` of a routine that cannot fail.
Values WithInfo(Site& site, Values results) {
  const Values zeros = site.Zeros();
  if (site.ok() && !zeros.empty()) results.push_back(zeros.back());
  return results;
}

Values Hessenberg(Site& site) {
  const Values found = Add(site, op::Decomposition{Kind::kHessenberg});
  if (!site.ok()) return {};
  const Size high = (*site.config)["high"].Integer();
  if ((*site.config)["low"].Integer() != 1 ||
      high != found[0]->shape().dims.back()) {
    return site.Refuse("gehrd of a part of a matrix");
  }
  return WithInfo(site, found);
}

Values Tridiagonal(Site& site) {
  return WithInfo(
      site, Add(site, op::Decomposition{Kind::kTridiagonal, Lower(site)}));
}

// A real routine gives eigenvalues in two parts.
void AppendEigenvalues(Site& site, Value values, Values& results) {
  if (IsComplex(site.inputs[0]->type())) return results.push_back(values);
  results.push_back(site.builder.Unary(ScalarOp::kReal, values));
  results.push_back(site.builder.Unary(ScalarOp::kImag, values));
}

// (values, left vectors, right vectors, info). JAX ignores the vectors that it
// did not ask for.
Values Eig(Site& site) {
  const bool left = Letter(site, "compute_left", "NV") == 'V';
  const bool right = Letter(site, "compute_right", "NV") == 'V';
  const Values found =
      Add(site, op::Decomposition{left    ? Kind::kBothEigenvectors
                                  : right ? Kind::kEigenvectors
                                          : Kind::kEigenvalues});
  const Values zeros = site.Zeros();
  if (!site.ok()) return {};
  if (zeros.size() < 4) return site.Fail("geev gives at least 4 arrays");
  const Value unwanted = zeros[zeros.size() - 2];
  Values results;
  AppendEigenvalues(site, found[0], results);
  results.insert(results.end(), {left ? found[2] : unwanted,
                                 right ? found[1] : unwanted, found.back()});
  return results;
}

// (form, vectors, values, the count of those sorted first, info).
Values Schur(Site& site) {
  (*site.config)["mode"].Ignore();  // Whether the vectors are wanted.
  if (Letter(site, "sort", "NS") == 'S')
    return site.Refuse("a sorted Schur form");
  const Values found = Add(site, op::Decomposition{Kind::kSchur});
  if (!site.ok()) return {};
  Values results = {found[0], found[1]};
  AppendEigenvalues(site, found[2], results);
  results = WithInfo(site, std::move(results));
  results.push_back(found[3]);
  return results;
}

// Takes (below, diagonal, above, b), and gives (x, info).
Values SolveTridiagonal(Site& site, op::TridiagonalSolve solve) {
  std::ranges::rotate(site.inputs, site.inputs.end() - 1);
  return Add(site, solve);
}

// (the three overwritten diagonals, x, info). JAX ignores the first three.
Values Gtsv(Site& site) {
  const Values found = SolveTridiagonal(site, {});
  const Values zeros = site.Zeros();
  if (!site.ok()) return {};
  if (zeros.size() != 5) return site.Fail("gtsv gives 5 arrays");
  return {zeros[0], zeros[1], zeros[2], found[0], found[1]};
}

Values PerturbedSolve(Site& site) {
  const Values found = SolveTridiagonal(site, {.perturb_singular = true});
  return site.ok() ? Values{found[0]} : Values();
}

}  // namespace

Rules LapackTargets() {
  constexpr int kAny = Rule::kAny;
  return {
      {"lapack_spotrf_ffi", 1, Cholesky},
      {"lapack_dpotrf_ffi", 1, Cholesky},
      {"lapack_cpotrf_ffi", 1, Cholesky},
      {"lapack_zpotrf_ffi", 1, Cholesky},
      {"lapack_sgetrf_ffi", 1, Lu},
      {"lapack_dgetrf_ffi", 1, Lu},
      {"lapack_cgetrf_ffi", 1, Lu},
      {"lapack_zgetrf_ffi", 1, Lu},
      {"lapack_sgeqrf_ffi", 1, Qr},
      {"lapack_dgeqrf_ffi", 1, Qr},
      {"lapack_cgeqrf_ffi", 1, Qr},
      {"lapack_zgeqrf_ffi", 1, Qr},
      {"lapack_sorgqr_ffi", 2, Reflect},
      {"lapack_dorgqr_ffi", 2, Reflect},
      {"lapack_cungqr_ffi", 2, Reflect},
      {"lapack_zungqr_ffi", 2, Reflect},
      {"lapack_ssyevd_ffi", 1, Eigh},
      {"lapack_dsyevd_ffi", 1, Eigh},
      {"lapack_cheevd_ffi", 1, Eigh},
      {"lapack_zheevd_ffi", 1, Eigh},
      {"lapack_sgesdd_ffi", 1, Svd},
      {"lapack_dgesdd_ffi", 1, Svd},
      {"lapack_cgesdd_ffi", 1, Svd},
      {"lapack_zgesdd_ffi", 1, Svd},
      {"lapack_sgesvd_ffi", 1, Svd},
      {"lapack_dgesvd_ffi", 1, Svd},
      {"lapack_cgesvd_ffi", 1, Svd},
      {"lapack_zgesvd_ffi", 1, Svd},
      {"lapack_strsm_ffi", kAny, Solve},
      {"lapack_dtrsm_ffi", kAny, Solve},
      {"lapack_ctrsm_ffi", kAny, Solve},
      {"lapack_ztrsm_ffi", kAny, Solve},
      {"lapack_sgeqp3_ffi", 2, PivotedQr},
      {"lapack_dgeqp3_ffi", 2, PivotedQr},
      {"lapack_cgeqp3_ffi", 2, PivotedQr},
      {"lapack_zgeqp3_ffi", 2, PivotedQr},
      {"lapack_sormqr_ffi", 3, MultiplyByQ},
      {"lapack_dormqr_ffi", 3, MultiplyByQ},
      {"lapack_cunmqr_ffi", 3, MultiplyByQ},
      {"lapack_zunmqr_ffi", 3, MultiplyByQ},
      {"lapack_sgehrd_ffi", 1, Hessenberg},
      {"lapack_dgehrd_ffi", 1, Hessenberg},
      {"lapack_cgehrd_ffi", 1, Hessenberg},
      {"lapack_zgehrd_ffi", 1, Hessenberg},
      {"lapack_ssytrd_ffi", 1, Tridiagonal},
      {"lapack_dsytrd_ffi", 1, Tridiagonal},
      {"lapack_chetrd_ffi", 1, Tridiagonal},
      {"lapack_zhetrd_ffi", 1, Tridiagonal},
      {"lapack_sgeev_ffi", 1, Eig},
      {"lapack_dgeev_ffi", 1, Eig},
      {"lapack_cgeev_ffi", 1, Eig},
      {"lapack_zgeev_ffi", 1, Eig},
      {"lapack_sgees_ffi", 1, Schur},
      {"lapack_dgees_ffi", 1, Schur},
      {"lapack_cgees_ffi", 1, Schur},
      {"lapack_zgees_ffi", 1, Schur},
      {"lapack_sgtsv_ffi", 4, Gtsv},
      {"lapack_dgtsv_ffi", 4, Gtsv},
      {"lapack_cgtsv_ffi", 4, Gtsv},
      {"lapack_zgtsv_ffi", 4, Gtsv},
      {"tridiagonal_solve_perturbed_ffi", 4, PerturbedSolve},
  };
}

}  // namespace thunkrt::hlo
