#include "cli/debug/finite_check.h"

#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/scalar.h"
#include "cli/report/describe.h"
#include "cli/run/outline.h"

namespace thunkrt::cli {

std::string FiniteCheck::FindBad(const Operand& operand,
                                 const std::byte* first) const {
  const Shape& shape = operand.shape;
  if (!IsFloat(RealType(shape.type)) || shape.num_elements() == 0) return "";
  const auto is_bad = [&](double x) {
    return allow_infinities_ ? std::isnan(x) : !std::isfinite(x);
  };
  Dims distinct = shape.dims;  // A broadcast is looked at once.
  for (int d = 0; d < shape.rank(); ++d) {
    if (operand.strides[d] == 0) distinct[d] = 1;
  }
  Dims index(shape.rank());
  do {
    const int64_t position = std::inner_product(
        index.begin(), index.end(), operand.strides.begin(), int64_t{0});
    const Scalar value =
        Scalar::Load(shape.type, first + position * ByteWidth(shape.type));
    if (const auto z = value.AsComplex();
        is_bad(z.real()) || is_bad(z.imag())) {
      return absl::StrCat(value.ToString(), " at ", DimsToString(index), " of ",
                          shape.ToString());
    }
  } while (NextIndex(distinct, absl::MakeSpan(index)));
  return "";
}

absl::Status FiniteCheck::BeforeThunk(const Thunk& thunk, int,
                                      const ExecuteParams& params) {
  outputs_.clear();
  for (const Operand& output : thunk.outputs()) {
    outputs_.push_back(params.Data(AsInSource(thunk.info(), output)));
  }
  bad_input_.clear();
  for (size_t i = 0; i < thunk.inputs().size() && bad_input_.empty(); ++i) {
    const Operand& input = thunk.inputs()[i];
    const std::string bad = FindBad(input, params.Data(input));
    if (!bad.empty()) bad_input_ = absl::StrCat("input ", i, " held ", bad);
  }
  return absl::OkStatus();
}

absl::Status FiniteCheck::AfterThunk(const Thunk& thunk, int,
                                     const ExecuteParams&) {
  if (!thunk.sequences().empty()) return absl::OkStatus();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const std::string bad =
        FindBad(AsInSource(thunk.info(), thunk.outputs()[i]), outputs_[i]);
    if (bad.empty()) continue;
    return absl::AbortedError(
        absl::StrCat(DescribeThunk(thunk), " wrote ", bad, "; its ",
                     !bad_input_.empty() ? bad_input_
                     : allow_infinities_ ? "inputs held no NaN"
                                         : "inputs were finite"));
  }
  return absl::OkStatus();
}

}  // namespace thunkrt::cli
