#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/highway/linalg/blas.h"
#include "backends/highway/linalg/householder.h"
#include "backends/highway/linalg/rotations.h"
#include "backends/highway/linalg/routines.h"

namespace thunkrt::linalg {
namespace {

// LAPACK's values of info.
constexpr int32_t kNotFinite = -4;
constexpr int32_t kNotConverged = 1;

// Works on the matrix or its adjoint, whichever is tall. Its `k` columns, of
// `length`, are the rows of tall_.
template <typename T>
class Svd {
 public:
  using R = Real<T>;

  Svd(const Problem& problem, Workspace& workspace)
      : wide_(problem.rows < problem.columns),
        k_(std::min(problem.rows, problem.columns)),
        length_(std::max(problem.rows, problem.columns)),
        // LAPACK's threshold, which decides the vectors' signs too.
        shortens_(length_ > k_ && length_ >= k_ * 11 / 6),
        has_vectors_(problem.decomposition.kind ==
                     op::Decomposition::Kind::kSvd),
        num_short_(has_vectors_ ? k_ : 0),
        num_long_(has_vectors_ && problem.decomposition.full_matrices
                      ? length_
                      : num_short_),
        tall_(workspace.TakeMatrix<T>(k_, length_)),
        reduced_(shortens_ ? workspace.TakeMatrix<T>(k_, k_) : tall_),
        row_reflectors_(workspace.TakeMatrix<T>(k_, k_)),
        long_vectors_(workspace.TakeMatrix<T>(num_long_, length_)),
        short_vectors_(workspace.TakeMatrix<T>(num_short_, k_)),
        tall_tau_(workspace.Take<T>(k_)),
        column_tau_(workspace.Take<T>(k_)),
        row_tau_(workspace.Take<T>(k_)),
        product_(workspace.Take<T>(length_)),
        householder_(workspace, std::max(k_, num_long_), length_),
        band_(workspace, k_),
        left_(workspace, num_short_),
        right_(workspace, num_short_) {}

  void Run(const Arrays& arrays, const Sharer& sharer) {
    const View<T> a = arrays.Input<T>(0, wide_ ? length_ : k_);
    Blas<T>::Copy(wide_ ? a.Conjugated() : a.Transposed(), tall_);
    const double scale = Blas<T>::Normalize(tall_);
    int32_t& info = *arrays.Output<int32_t>(has_vectors_ ? 3 : 1);
    info = std::isnan(scale)     ? kNotFinite
           : Diagonalize(sharer) ? 0
                                 : kNotConverged;
    R* values = arrays.Output<R>(0);
    if (info == 0) {
      for (int64_t i = 0; i < k_; ++i)
        values[i] = band_.diagonal[band_.order[i]] / scale;
      if (has_vectors_) FormVectors(sharer);
    } else {
      constexpr R kNan = std::numeric_limits<R>::quiet_NaN();
      std::fill_n(values, k_, kNan);
      Fill(long_vectors_, kNan);
      Fill(short_vectors_, kNan);
    }
    if (!has_vectors_) return;
    const Matrix<T>& u = wide_ ? short_vectors_ : long_vectors_;
    const Matrix<T>& v = wide_ ? long_vectors_ : short_vectors_;
    Blas<T>::Copy(u.view().Transposed(),
                  arrays.Output<T>(1, u.columns, u.rows));
    Blas<T>::Copy(v.view().Conjugated(),
                  arrays.Output<T>(2, v.rows, v.columns));
  }

 private:
  // Whether reduced_ stands for the adjoint of the matrix.
  bool ReducesAdjoint() const { return wide_ && !shortens_; }

  // Sets reduced_ to the triangle of the matrix's QR, or LQ if it is wide.
  void Shorten(const Sharer& sharer) const {
    householder_.Factor(tall_, tall_tau_, sharer);
    Fill(reduced_, 0);
    for (int64_t j = 0; j < k_; ++j) {
      for (int64_t i = 0; i <= j; ++i) {
        (wide_ ? reduced_[i][j] : reduced_[j][i]) =
            wide_ ? Conjugate(tall_[j][i]) : tall_[j][i];
      }
    }
  }

  void Bidiagonalize(const Sharer& sharer) const {
    for (int64_t i = 0; i < k_; ++i) {
      T* column = reduced_[i] + i;
      column_tau_[i] = Householder<T>::Make(column, reduced_.columns - i);
      band_.diagonal[i] = std::real(column[0]);
      const Matrix<T> rest = reduced_.From(i + 1, i + 1);
      if (rest.rows == 0) break;
      householder_.Reflect(column, Conjugate(column_tau_[i]),
                           reduced_.From(i + 1, i), sharer);

      T* row = row_reflectors_[i] + i + 1;
      for (int64_t j = 0; j < rest.rows; ++j)
        row[j] = Conjugate(reduced_[i + 1 + j][i]);
      row_tau_[i] = Householder<T>::Make(row, rest.rows);
      band_.off_diagonal[i] = std::real(std::exchange(row[0], 1));
      const Matrix<T> product = Matrix<T>::Row(product_, rest.columns);
      Fill(product, 0);
      Blas<T>::AddProduct(product, {row}, rest, sharer);
      for (int64_t j = 0; j < rest.columns; ++j) product_[j] *= row_tau_[i];
      Blas<T>::SubtractProduct(rest, View<T>{row}.Adjoint(), product, sharer);
    }
  }

  // Leaves the values on the band, with their order.
  bool Diagonalize(const Sharer& sharer) {
    if (shortens_) Shorten(sharer);
    Bidiagonalize(sharer);
    left_.Start(sharer);
    right_.Start(sharer);
    double* d = band_.diagonal;
    // The matrix's own band is then a lower one, which rotations make upper.
    for (int64_t i = 0; ReducesAdjoint() && i + 1 < k_; ++i) {
      const Givens rotation = Givens::Of(d[i], band_.off_diagonal[i]);
      d[i] = rotation.length;
      band_.off_diagonal[i] = rotation.sine * d[i + 1];
      d[i + 1] *= rotation.cosine;
      left_.Rotate(i, i + 1, rotation);
    }
    if (!DiagonalizeBidiagonal(band_, left_, right_)) return false;
    const Matrix<R>& right = right_.Flush();
    for (int64_t i = 0; i < k_; ++i) {
      if (d[i] < 0 && has_vectors_) Blas<R>::Divide(right[i], k_, -1);
      d[i] = std::abs(d[i]);
    }
    band_.Sort(/*ascending=*/false);
    return true;
  }

  void FormVectors(const Sharer& sharer) {
    (wide_ ? right_ : left_).Extract(band_.order, long_vectors_);
    (wide_ ? left_ : right_).Extract(band_.order, short_vectors_);
    if (k_ == 0) return;
    Matrix<T> by_columns =
        shortens_ ? long_vectors_.Block(0, 0, k_, k_) : long_vectors_;
    Matrix<T> by_rows = short_vectors_;
    if (wide_ && shortens_) std::swap(by_columns, by_rows);
    householder_.MultiplyByQ(reduced_, column_tau_, by_columns, sharer);
    householder_.MultiplyByQ(row_reflectors_.Block(0, 1, k_ - 1, k_ - 1),
                             row_tau_, by_rows.From(0, 1), sharer);
    if (shortens_)
      householder_.MultiplyByQ(tall_, tall_tau_, long_vectors_, sharer);
  }

  const bool wide_;
  const int64_t k_;
  const int64_t length_;
  const bool shortens_;
  const bool has_vectors_;
  const int64_t num_short_;
  const int64_t num_long_;
  const Matrix<T> tall_;
  const Matrix<T> reduced_;  // What is bidiagonalised: tall_, or its triangle.
  const Matrix<T> row_reflectors_;
  const Matrix<T> long_vectors_;
  const Matrix<T> short_vectors_;
  T* const tall_tau_;
  T* const column_tau_;
  T* const row_tau_;
  T* const product_;
  const Householder<T> householder_;
  const Band band_;
  Basis<R> left_;
  Basis<R> right_;
};

template <typename T>
void RunSvd(const Problem& problem, const Arrays& arrays,
            Workspace& workspace) {
  Svd<T> svd(problem, workspace);
  if (!workspace.measuring()) svd.Run(arrays, workspace.sharer());
}

}  // namespace

Routine SvdRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return RunSvd<T>; });
}

}  // namespace thunkrt::linalg
