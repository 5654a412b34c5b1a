// jaxlib's lapack_*_ffi calls. Their layouts make LAPACK's column-major
// matrices the logical ones, so nothing is transposed.

#include <string_view>

#include "absl/strings/numbers.h"
#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

using Kind = op::Decomposition::Kind;

// One of LAPACK's letters, which the config gives as {uplo = 76 : ui8}.
char Letter(Site& site, std::string_view key, std::string_view allowed) {
  int code = 0;
  if (absl::SimpleAtoi(site.attributes.Field("backend_config", key), &code)) {
    for (const char letter : allowed) {
      if (letter == code) return letter;
    }
  }
  site.Fail("backend_config must give ", key, " as the code of a letter of ",
            allowed);
  return allowed.front();
}

bool Lower(Site& site) { return Letter(site, "uplo", "LU") == 'L'; }

Values Cholesky(Site& site) {
  return site.Add(op::Decomposition{Kind::kCholesky, Lower(site)});
}
Values Lu(Site& site) { return site.Add(op::Decomposition{Kind::kLu}); }
Values Qr(Site& site) { return site.Add(op::Decomposition{Kind::kQr}); }
Values Reflect(Site& site) {
  return site.Add(op::Decomposition{Kind::kHouseholderProduct});
}
Values Eigh(Site& site) {
  return site.Add(op::Decomposition{Kind::kEigh, Lower(site)});
}

// (the overwritten input, values, u, vt, info). JAX ignores the first, and the
// vectors that it did not ask for.
Values Svd(Site& site) {
  const char mode = Letter(site, "mode", "ASN");
  const Values found = site.Add(op::Decomposition{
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
  constexpr std::string_view kTransposes = "NTC";
  return site.Add(op::TriangularSolve{
      .left_side = Letter(site, "side", "LR") == 'L',
      .lower = Lower(site),
      .unit_diagonal = Letter(site, "diag", "UN") == 'U',
      .transpose = static_cast<op::TriangularSolve::Transpose>(
          kTransposes.find(Letter(site, "trans_x", kTransposes)))});
}

}  // namespace

Rules LapackTargets() {
  constexpr int kAny = Rule::kAny;
  return {
      {"lapack_spotrf_ffi", 1, Cholesky}, {"lapack_dpotrf_ffi", 1, Cholesky},
      {"lapack_cpotrf_ffi", 1, Cholesky}, {"lapack_zpotrf_ffi", 1, Cholesky},
      {"lapack_sgetrf_ffi", 1, Lu},       {"lapack_dgetrf_ffi", 1, Lu},
      {"lapack_cgetrf_ffi", 1, Lu},       {"lapack_zgetrf_ffi", 1, Lu},
      {"lapack_sgeqrf_ffi", 1, Qr},       {"lapack_dgeqrf_ffi", 1, Qr},
      {"lapack_cgeqrf_ffi", 1, Qr},       {"lapack_zgeqrf_ffi", 1, Qr},
      {"lapack_sorgqr_ffi", 2, Reflect},  {"lapack_dorgqr_ffi", 2, Reflect},
      {"lapack_cungqr_ffi", 2, Reflect},  {"lapack_zungqr_ffi", 2, Reflect},
      {"lapack_ssyevd_ffi", 1, Eigh},     {"lapack_dsyevd_ffi", 1, Eigh},
      {"lapack_cheevd_ffi", 1, Eigh},     {"lapack_zheevd_ffi", 1, Eigh},
      {"lapack_sgesdd_ffi", 1, Svd},      {"lapack_dgesdd_ffi", 1, Svd},
      {"lapack_cgesdd_ffi", 1, Svd},      {"lapack_zgesdd_ffi", 1, Svd},
      {"lapack_sgesvd_ffi", 1, Svd},      {"lapack_dgesvd_ffi", 1, Svd},
      {"lapack_cgesvd_ffi", 1, Svd},      {"lapack_zgesvd_ffi", 1, Svd},
      {"lapack_strsm_ffi", kAny, Solve},  {"lapack_dtrsm_ffi", kAny, Solve},
      {"lapack_ctrsm_ffi", kAny, Solve},  {"lapack_ztrsm_ffi", kAny, Solve},
  };
}

}  // namespace thunkrt::hlo
