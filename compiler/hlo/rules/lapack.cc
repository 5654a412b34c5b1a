// jaxlib's lapack_*_ffi calls.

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
Values Add(Site& site, Operation operation) {
  site.attributes.Read("operand_layout_constraints", [&](Scanner& scanner) {
    std::vector<Array> arrays;
    std::vector<std::string> refused;  // The operands have the same types.
    scanner.List("{", "}", [&] {
      for (const Array& array : ReadType(scanner, 0, refused).arrays) {
        arrays.push_back(array);
      }
    });
    if (arrays.empty()) return;
    const int rank = arrays[0].shape.rank();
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
