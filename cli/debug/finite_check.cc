#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/scalar.h"
#include "cli/debug/hooks.h"
#include "cli/report/describe.h"
#include "cli/run/outline.h"

namespace thunkrt::cli {
namespace {

// "nan at [0,3] of f32[2,4]" for the first bad element, else empty.
std::string FindBad(const Operand& operand, const std::byte* first,
                    bool allow_infinities) {
  const Shape& shape = operand.shape;
  if (!IsFloat(RealType(shape.type)) || shape.num_elements() == 0) return "";
  const auto is_bad = [&](double x) {
    return allow_infinities ? std::isnan(x) : !std::isfinite(x);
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

// What is noted before a thunk can overwrite its inputs and indices.
struct Before {
  std::string inputs;  // What they held.
  std::vector<const std::byte*> outputs;
};

Before Observe(const Thunk& thunk, const ExecuteParams& params,
               bool allow_infinities) {
  Before before{allow_infinities ? "inputs held no NaN" : "inputs were finite"};
  for (const Operand& output : thunk.outputs()) {
    before.outputs.push_back(params.Data(AsInSource(thunk.info(), output)));
  }
  for (size_t i = 0; i < thunk.inputs().size(); ++i) {
    const Operand& input = thunk.inputs()[i];
    const std::string bad =
        FindBad(input, params.Data(input), allow_infinities);
    if (bad.empty()) continue;
    before.inputs = absl::StrCat("input ", i, " held ", bad);
    break;
  }
  return before;
}

}  // namespace

void CheckFinite(bool allow_infinities, Hooks& hooks) {
  const auto before = std::make_shared<Before>();
  hooks.Add(
      [=](const Thunk& thunk, int, const ExecuteParams& params) {
        *before = Observe(thunk, params, allow_infinities);
        return absl::OkStatus();
      },
      [=](const Thunk& thunk, int, const ExecuteParams&) {
        if (!thunk.sequences().empty()) return absl::OkStatus();
        for (size_t i = 0; i < before->outputs.size(); ++i) {
          const std::string bad =
              FindBad(AsInSource(thunk.info(), thunk.outputs()[i]),
                      before->outputs[i], allow_infinities);
          if (bad.empty()) continue;
          return absl::AbortedError(absl::StrCat(
              DescribeThunk(thunk), " wrote ", bad, "; its ", before->inputs));
        }
        return absl::OkStatus();
      });
}

}  // namespace thunkrt::cli
