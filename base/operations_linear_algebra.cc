// Shape inference for Fourier transforms, solves and decompositions.

#include <algorithm>
#include <limits>

#include "base/operation_checks.h"
#include "base/operations.h"
#include "base/status.h"

namespace thunkrt::op {
namespace {

constexpr size_t kMaxFftRank = 3;

template <typename Enum>
absl::Status ExpectKnown(std::string_view what, Enum value, Enum last) {
  if (value <= last) return absl::OkStatus();
  return InvalidArgument("unknown ", what, " ", static_cast<int>(value));
}

// A batch of matrices of floating-point or complex numbers.
struct Matrices {
  ElementType type = ElementType::kF32;
  Dims batch;
  int64_t rows = 0;
  int64_t columns = 0;

  Shape Batched(ElementType element, DimsView dims) const {
    Shape shape{element, batch};
    shape.dims.insert(shape.dims.end(), dims.begin(), dims.end());
    return shape;
  }
};

absl::StatusOr<Matrices> MatricesOf(const Shape& shape, bool square) {
  RETURN_IF_ERROR(ExpectMinRank("the matrix", shape, 2));
  if (!IsFloat(shape.type) && !IsComplex(shape.type)) {
    return InvalidArgument("the matrix is ", shape.ToString(),
                           ", but must be floating-point or complex");
  }
  Matrices matrices{shape.type, Dims(shape.dims.begin(), shape.dims.end() - 2),
                    shape.dims[shape.rank() - 2], shape.dims.back()};
  if (square && matrices.rows != matrices.columns) {
    return InvalidArgument("the matrix ", shape.ToString(), " is not square");
  }
  if (std::max(matrices.rows, matrices.columns) >=
      std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("the matrix ", shape.ToString(),
                           " is too large for s32 indices");
  }
  return matrices;
}

absl::Status CheckReflectors(const Matrices& a, const Shape& tau) {
  const int64_t count = tau.dims.empty() ? 0 : tau.dims.back();
  RETURN_IF_ERROR(ExpectShape("tau", tau, a.Batched(a.type, {count})));
  if (count <= a.columns && a.columns <= a.rows) return absl::OkStatus();
  return InvalidArgument(
      "a Householder product needs reflectors <= columns <= rows, but has ",
      count, ", ", a.columns, " and ", a.rows);
}

}  // namespace

Inferred InferShapes(const Fft& op, Inputs inputs) {
  using enum Fft::Kind;
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  RETURN_IF_ERROR(ExpectKnown("kind of transform", op.kind, kRealInverse));
  const Shape& input = inputs[0];
  const size_t rank = op.lengths.size();
  if (rank < 1 || rank > kMaxFftRank || std::ranges::min(op.lengths) < 0) {
    return InvalidArgument("a transform takes 1 to ", kMaxFftRank,
                           " lengths, none negative, not ",
                           DimsToString(op.lengths));
  }
  RETURN_IF_ERROR(ExpectMinRank("the input", input, static_cast<int>(rank)));
  const ElementType real = RealType(input.type);
  if (real != ElementType::kF32 && real != ElementType::kF64) {
    return InvalidArgument("cannot transform ", input.ToString(),
                           ": only f32, f64, c64 and c128");
  }
  Shape spectrum{
      real == ElementType::kF32 ? ElementType::kC64 : ElementType::kC128,
      input.dims};
  std::ranges::copy(op.lengths, spectrum.dims.end() - rank);
  Shape signal = spectrum;
  if (op.kind == kRealForward || op.kind == kRealInverse) {
    signal.type = real;
    const int64_t length = op.lengths.back();
    spectrum.dims.back() = length == 0 ? 0 : length / 2 + 1;
  }
  const bool forward = op.kind == kForward || op.kind == kRealForward;
  RETURN_IF_ERROR(ExpectShape("the input", input, forward ? signal : spectrum));
  return Validated({forward ? spectrum : signal});
}

Inferred InferShapes(const TriangularSolve& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 2));
  RETURN_IF_ERROR(ExpectKnown("kind of transpose", op.transpose,
                              TriangularSolve::Transpose::kAdjoint));
  ASSIGN_OR_RETURN(const Matrices a, MatricesOf(inputs[0], /*square=*/true));
  ASSIGN_OR_RETURN(const Matrices b, MatricesOf(inputs[1], /*square=*/false));
  RETURN_IF_ERROR(ExpectShape("the right-hand side", inputs[1],
                              op.left_side
                                  ? a.Batched(a.type, {a.rows, b.columns})
                                  : a.Batched(a.type, {b.rows, a.rows})));
  return std::vector<Shape>{inputs[1]};
}

Inferred InferShapes(const Decomposition& op, Inputs inputs) {
  using enum Decomposition::Kind;
  RETURN_IF_ERROR(
      ExpectInputCount(inputs, op.kind == kHouseholderProduct ? 2 : 1));
  const Shape& input = inputs[0];
  ASSIGN_OR_RETURN(const Matrices a,
                   MatricesOf(input, op.kind == kCholesky || op.kind == kEigh));
  const int64_t k = std::min(a.rows, a.columns);
  const Shape info = a.Batched(ElementType::kS32, {});
  const Shape values = a.Batched(RealType(a.type), {k});
  switch (op.kind) {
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
          {values, a.Batched(a.type, {a.rows, op.full_matrices ? a.rows : k}),
           a.Batched(a.type, {op.full_matrices ? a.columns : k, a.columns}),
           info});
    case kSingularValues:
      return Validated({values, info});
  }
  return InvalidArgument("unknown kind of decomposition ",
                         static_cast<int>(op.kind));
}

}  // namespace thunkrt::op
