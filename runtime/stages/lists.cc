#include "runtime/stages/lists.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace thunkrt {
namespace {

using Kind = Statement::Kind;

// The place that `position` names, which is at most `last`.
absl::StatusOr<int64_t> PlaceIn(const Arrays& list, const Tensor& position,
                                int64_t last) {
  const Shape& shape = position.shape();
  if (!IsSignedInteger(shape.type) || shape.num_elements() != 1) {
    return InvalidArgument("a position must be one signed integer, not ",
                           shape.ToString());
  }
  const int64_t given = position.Get(0).AsInt();
  const int64_t place = given < 0 ? given + std::ssize(list) : given;
  if (place >= 0 && place <= last) return place;
  return InvalidArgument("position ", given,
                         " is out of range for a sequence of ", list.size());
}

absl::StatusOr<Tensor> Joined(const Arrays& list, int64_t axis, bool stacks,
                              ArrayPool& pool) {
  const Shape& first = list.front().shape();
  const int rank = first.rank() + stacks;
  if (axis < -rank || axis >= rank)
    return InvalidArgument("there is no axis ", axis, " in rank ", rank);
  if (axis < 0) axis += rank;
  Shape whole = first;
  int64_t length = 0;
  for (const Tensor& piece : list) {
    const bool adds = !stacks && piece.shape().rank() == rank;
    if (adds) whole.dims[axis] = piece.shape().dims[axis];
    if (piece.shape() != whole) {
      return InvalidArgument("cannot join ", first.ToString(), " and ",
                             piece.shape().ToString(), " along axis ", axis);
    }
    length = std::min(length + (adds ? whole.dims[axis] : 1), 2 * kMaxBytes);
  }
  if (stacks) whole.dims.insert(whole.dims.begin() + axis, 0);
  whole.dims[axis] = length;
  ASSIGN_OR_RETURN(Tensor result, pool.New(whole));
  const int64_t rows =
      whole.num_elements() == 0 ? 0 : Product(DimsView(whole.dims).first(axis));
  std::byte* next = result.mutable_data();
  for (int64_t row = 0; row < rows; ++row) {
    for (const Tensor& piece : list) {
      const int64_t bytes = piece.shape().num_bytes() / rows;
      next = std::copy_n(piece.data() + row * bytes, bytes, next);
    }
  }
  return result;
}

}  // namespace

absl::StatusOr<Arrays> RunListStatement(const Statement& statement,
                                        absl::Span<Arrays> inputs,
                                        ArrayPool& pool) {
  if (statement.kind == Kind::kList) {
    Arrays list;
    for (const Arrays& input : inputs) list.push_back(input.front());
    return list;
  }
  Arrays& list = inputs[0];
  const int64_t length = std::ssize(list);
  const auto place = [&](size_t input,
                         int64_t last) -> absl::StatusOr<int64_t> {
    if (input < inputs.size()) return PlaceIn(list, inputs[input][0], last);
    if (last < 0) return InvalidArgument("the sequence is empty");
    return last;
  };
  switch (statement.kind) {
    case Kind::kInsert: {
      ASSIGN_OR_RETURN(const int64_t at, place(2, length));
      list.insert(list.begin() + at, inputs[1][0]);
      return std::move(list);
    }
    case Kind::kErase: {
      ASSIGN_OR_RETURN(const int64_t at, place(1, length - 1));
      list.erase(list.begin() + at);
      return std::move(list);
    }
    case Kind::kAt: {
      ASSIGN_OR_RETURN(const int64_t at, place(1, length - 1));
      return Arrays{list[at]};
    }
    case Kind::kLength: {
      ASSIGN_OR_RETURN(Tensor count, pool.New({ElementType::kS64, {}}));
      count.Set(0, Scalar::FromInt(ElementType::kS64, length));
      return Arrays{count};
    }
    default: {
      if (list.empty() && inputs.size() > 1) return std::move(inputs[1]);
      if (list.empty()) return InvalidArgument("the sequence is empty");
      ASSIGN_OR_RETURN(
          Tensor whole,
          Joined(list, statement.axis, statement.kind == Kind::kStack, pool));
      return Arrays{std::move(whole)};
    }
  }
}

}  // namespace thunkrt
