// The implicitly shifted QR iteration: Francis's double shift for a real
// matrix, and Wilkinson's single one for a complex matrix.

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <utility>

#include "backends/highway/linalg/hessenberg.h"
#include "backends/highway/linalg/norms.h"

namespace thunkrt::linalg {
namespace {

using Complex = std::complex<double>;

// These four are LAPACK's. Every so often a sweep takes an arbitrary shift,
// which breaks the symmetry of such matrices as permutations.
constexpr int64_t kMaxSweepsPerRow = 30;
constexpr int64_t kSweepsPerOddShift = 10;
constexpr double kOddShift = 0.75;
constexpr double kOddShiftSpread = -0.4375;

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
// The matrix is normalised, so an element this small is as good as zero.
constexpr double kNegligible = 0x1p-960;

struct Turn {
  double cosine = 1;
  double sine = 0;

  void Apply(double& x, double& y) const {
    const double old_x = x;
    x = cosine * old_x + sine * y;
    y = cosine * y - sine * old_x;
  }
};

// [[a, b], [c, d]], and the rotations that bring it to standard form.
struct Block {
  double& a;
  double& b;
  double& c;
  double& d;

  // Leaves it triangular, or with a == d and b * c < 0, as LAPACK's lanv2.
  Turn Standardize() const {
    if (c == 0 || (b != 0 && a == d && (b < 0) != (c < 0))) return {};
    if (b == 0) return Exchange();
    const double half_gap = (a - d) / 2;
    const double scale =
        std::max({std::abs(half_gap), std::abs(b), std::abs(c)});
    const double discriminant =
        half_gap / scale * (half_gap / scale) + b / scale * (c / scale);
    if (discriminant >= 4 * kEpsilon) {
      return Split(half_gap +
                   std::copysign(scale * std::sqrt(discriminant), half_gap));
    }
    // The eigenvalues are complex, or too close to tell yet.
    const Turn first = EqualizeDiagonal();
    if (c == 0 || (b != 0 && (b < 0) != (c < 0))) return first;
    const Turn second =
        b == 0 ? Exchange()
               : Split(std::sqrt(std::abs(b)) * std::sqrt(std::abs(c)));
    return {first.cosine * second.cosine - first.sine * second.sine,
            first.cosine * second.sine + first.sine * second.cosine};
  }

  Turn Exchange() const {
    std::swap(a, d);
    b = -std::exchange(c, 0);
    return {0, 1};
  }

  // d + offset is an eigenvalue.
  Turn Split(double offset) const {
    const double length = std::hypot(c, offset);
    const Turn turn{offset / length, c / length};
    a = d + offset;
    d -= b / offset * c;
    b -= std::exchange(c, 0);
    return turn;
  }

  Turn EqualizeDiagonal() const {
    const double sum = b + c;
    const double length = std::hypot(sum, a - d);
    const double cosine = std::sqrt((1 + std::abs(sum) / length) / 2);
    const Turn turn{cosine,
                    (d - a) / (2 * length * cosine) * std::copysign(1.0, sum)};
    turn.Apply(a, b);
    turn.Apply(c, d);
    turn.Apply(a, c);
    turn.Apply(b, d);
    a = d = (a + d) / 2;
    return turn;
  }
};

// The eigenvalue of [[a, b], [c, d]] that is nearer to d.
Complex NearerEigenvalue(Complex a, Complex b, Complex c, Complex d) {
  const Complex coupling = std::sqrt(b) * std::sqrt(c);
  if (coupling == 0.0) return d;
  const Complex half_gap = (a - d) / 2.0;
  const double scale = std::max(Magnitude(coupling), Magnitude(half_gap));
  const auto square = [&](Complex x) { return x / scale * (x / scale); };
  Complex root = scale * std::sqrt(square(half_gap) + square(coupling));
  if (std::real(std::conj(half_gap / scale) * root) < 0) root = -root;
  return d - coupling * (coupling / (half_gap + root));
}

template <typename W>
class Iteration {
 public:
  Iteration(const Matrix<W>& h, const Matrix<W>& vectors, double epsilon)
      : h_(h), vectors_(vectors), epsilon_(epsilon) {}

  bool Run() {
    const int64_t most_sweeps =
        kMaxSweepsPerRow * std::max<int64_t>(h_.rows, 10);
    for (last_ = h_.rows - 1; last_ >= 0; last_ = first_ - 1) {
      first_ = 0;
      for (int64_t sweep = 1; Deflate() >= kBulge; ++sweep) {
        if (sweep > most_sweeps) return false;
        Sweep(FirstColumn(Shift(sweep)));
      }
      if constexpr (!kIsComplex<W>) {
        if (first_ < last_) StandardizePair();
      }
    }
    return true;
  }

 private:
  // The rows that one reflector mixes. A smaller block is finished.
  static constexpr int kBulge = kIsComplex<W> ? 2 : 3;
  using Bulge = std::array<W, kBulge>;

  double SizeAt(int64_t i, int64_t j) const { return Magnitude(h_[i][j]); }

  // Ahues and Tisseur's test of the element left of the diagonal in row k,
  // which keeps the small eigenvalues of a graded matrix accurate.
  bool IsNegligible(int64_t k) const {
    const double below = SizeAt(k, k - 1);
    if (below <= kNegligible) return true;
    double nearby = SizeAt(k - 1, k - 1) + SizeAt(k, k);
    if (nearby == 0) {
      if (k >= 2) nearby += SizeAt(k - 1, k - 2);
      if (k + 1 < h_.rows) nearby += SizeAt(k + 1, k);
    }
    if (below > epsilon_ * nearby) return false;
    const auto [off_small, off_large] = std::minmax({below, SizeAt(k - 1, k)});
    const auto [small, large] =
        std::minmax({SizeAt(k, k), Magnitude(h_[k - 1][k - 1] - h_[k][k])});
    const double scale = large + off_large;
    return off_small * (off_large / scale) <=
           std::max(kNegligible, epsilon_ * small * (large / scale));
  }

  // Narrows the active block to its last unreduced part, and returns its size.
  int64_t Deflate() {
    int64_t k = last_;
    while (k > first_ && !IsNegligible(k)) --k;
    first_ = k;
    if (k > 0) h_[k][k - 1] = 0;
    return last_ - first_ + 1;
  }

  // A real matrix takes the conjugate too.
  Complex Shift(int64_t sweep) const {
    if (sweep % kSweepsPerOddShift != 0) {
      const Matrix<W> end = h_.From(last_ - 1, last_ - 1);
      return NearerEigenvalue(end[0][0], end[0][1], end[1][0], end[1][1]);
    }
    const bool at_end = sweep % (2 * kSweepsPerOddShift) == 0;
    double size = 0;
    for (int i = 1; i < kBulge; ++i) {
      const int64_t k = at_end ? last_ + 1 - i : first_ + i;
      size += SizeAt(k, k - 1);
    }
    const int64_t k = at_end ? last_ : first_;
    const W centre = h_[k][k] + kOddShift * size;
    if constexpr (kIsComplex<W>) return centre;
    return NearerEigenvalue(centre, kOddShiftSpread * size, size, centre);
  }

  // A multiple of that of the shifted block, or of the product of the two.
  Bulge FirstColumn(Complex shift) const {
    const Matrix<W> a = h_.From(first_, first_);
    if constexpr (kIsComplex<W>) {
      return {a[0][0] - shift, a[1][0]};
    } else {
      const double gap = a[0][0] - shift.real();
      const double scale =
          std::abs(gap) + std::abs(shift.imag()) + std::abs(a[1][0]);
      const double below = a[1][0] / scale;
      return {below * a[0][1] + gap * (gap / scale) +
                  shift.imag() * (shift.imag() / scale),
              below * (gap + (a[1][1] - shift.real())), below * a[2][1]};
    }
  }

  // Makes a bulge at the top of the active block, and chases it out.
  void Sweep(Bulge v) const {
    for (int64_t k = first_; k < last_; ++k) {
      const int64_t length = std::min<int64_t>(kBulge, last_ - k + 1);
      for (int64_t i = 0; i < length && k > first_; ++i)
        v[i] = std::exchange(h_[k + i][k - 1], W{0});
      const W tau = Householder<W>::Make(v.data(), length);
      if (k > first_) h_[k][k - 1] = v[0];
      if (length == kBulge) {
        Reflect<kBulge>(k, v, tau);
      } else {
        Reflect<2>(k, v, tau);
      }
    }
  }

  // Applies the reflector to rows and to columns k, k + 1...
  template <int kLength>
  void Reflect(int64_t k, const Bulge& v, W tau) const {
    Bulge conjugate;
    std::ranges::transform(v, conjugate.begin(), Conjugate<W>);
    const bool whole = vectors_.rows > 0;
    const int64_t top = whole ? 0 : first_;
    const int64_t right = whole ? h_.columns : last_ + 1;
    const int64_t bottom = std::min(k + kBulge, last_) + 1;
    ReflectLines<kLength>(h_[k] + k, h_.stride, 1, right - k, v,
                          Conjugate(tau));
    ReflectLines<kLength>(h_[top] + k, 1, h_.stride, bottom - top, conjugate,
                          tau);
    if (whole) {
      ReflectLines<kLength>(vectors_[k], vectors_.stride, 1, vectors_.columns,
                            conjugate, tau);
    }
  }

  // x -= tau * v * adjoint(v) * x, for `count` short vectors that are `apart`.
  template <int kLength>
  static void ReflectLines(W* x, int64_t stride, int64_t apart, int64_t count,
                           Bulge v, W tau) {
    for (int64_t line = 0; line < count; ++line) {
      W* start = x + line * apart;
      W along = start[0];
      for (int i = 1; i < kLength; ++i)
        along += Conjugate(v[i]) * start[i * stride];
      along *= tau;
      start[0] -= along;
      for (int i = 1; i < kLength; ++i) start[i * stride] -= along * v[i];
    }
  }

  void StandardizePair() const {
    W* upper = h_[first_];
    W* lower = h_[last_];
    const Turn turn =
        Block{upper[first_], upper[last_], lower[first_], lower[last_]}
            .Standardize();
    if (vectors_.rows == 0) return;
    for (int64_t j = 0; j < h_.rows; ++j) {
      if (j < first_) turn.Apply(h_[j][first_], h_[j][last_]);
      if (j > last_) turn.Apply(upper[j], lower[j]);
      turn.Apply(vectors_[first_][j], vectors_[last_][j]);
    }
  }

  const Matrix<W> h_;
  const Matrix<W> vectors_;
  const double epsilon_;
  int64_t first_ = 0;  // The active block's rows.
  int64_t last_ = 0;
};

}  // namespace

template <typename W>
bool IterateToSchurForm(const Matrix<W>& h, const Matrix<W>& vectors,
                        double epsilon) {
  return Iteration<W>(h, vectors, epsilon).Run();
}

template bool IterateToSchurForm(const Matrix<double>&, const Matrix<double>&,
                                 double);
template bool IterateToSchurForm(const Matrix<Complex>&, const Matrix<Complex>&,
                                 double);

}  // namespace thunkrt::linalg
