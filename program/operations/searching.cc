#include "program/operations/searching.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/status.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::op {
namespace {

using enum ElementType;

absl::Status ExpectOneArray(Inputs inputs, ElementType type, int rank) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  if (inputs[0].type == type && inputs[0].rank() == rank)
    return absl::OkStatus();
  return InvalidArgument("the input is ", inputs[0], ", but must be like ",
                         SymbolicShape(type, Sizes(rank, 1)));
}

void SetInteger(Tensor& tensor, int64_t offset, int64_t value) {
  tensor.Set(offset, Scalar::FromInt(kS64, value));
}

}  // namespace

Inferred FindTrue::InferShapes(Inputs inputs) {
  RETURN_IF_ERROR(ExpectOneArray(inputs, kPred, 1));
  return Validated({{kS64, inputs[0].dims}, {kS64, {1}}});
}

double FindTrue::Work(Inputs inputs, Inputs) { return Elements(inputs); }

void FindTrue::Evaluate(In in, Out out) {
  int64_t count = 0;
  for (int64_t i = 0; i < in[0].shape().dims[0]; ++i) {
    if (in[0].Get(i).AsInt() != 0) SetInteger(out[0], count++, i);
  }
  SetInteger(out[1], 0, count);
}

Inferred GroupRows::InferShapes(Inputs inputs) {
  RETURN_IF_ERROR(ExpectOneArray(inputs, kS64, 2));
  const SymbolicShape list(kS64, {inputs[0].dims[0]});
  return Validated({list, list, list, {kS64, {1}}});
}

double GroupRows::Work(Inputs inputs, Inputs results) {
  const double rows = Elements({results[0]});
  return (Elements(inputs) + rows) * std::log2(rows + 1);
}

void GroupRows::Evaluate(In in, Out out) const {
  const Dims& dims = in[0].shape().dims;
  std::map<Dims, Dims> members;
  for (int64_t i = 0; i < dims[0]; ++i) {
    Dims row(dims[1]);
    for (int64_t j = 0; j < dims[1]; ++j)
      row[j] = in[0].Get(i * dims[1] + j).AsInt();
    members[row].push_back(i);
  }
  std::vector<Dims> groups;
  groups.reserve(members.size());
  for (auto& [row, group] : members) groups.push_back(std::move(group));
  if (!sorted) std::ranges::sort(groups);
  for (int64_t g = 0; g < std::ssize(groups); ++g) {
    SetInteger(out[0], g, groups[g][0]);
    for (int64_t row : groups[g]) SetInteger(out[1], row, g);
    SetInteger(out[2], g, std::ssize(groups[g]));
  }
  SetInteger(out[3], 0, std::ssize(groups));
}

}  // namespace thunkrt::op
