#include "program/operations/effects.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "program/operations/message_format.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::op {

Inferred CustomCall::InferShapes(Inputs inputs) const {
  if (target.empty()) return InvalidArgument("the custom call has no target");
  if (!starts_as.empty() && starts_as.size() != results.size()) {
    return InvalidArgument("starts_as must have an entry for each result");
  }
  for (size_t i = 0; i < starts_as.size(); ++i) {
    const int64_t input = starts_as[i];
    if (input == -1) continue;
    if (input < 0 || input >= std::ssize(inputs) ||
        !Assume(
            Equal(inputs[input], results[i]),
            "a result must have the shape of the input that it starts as")) {
      return InvalidArgument("result ", i, " cannot start as input ", input,
                             ": there is none of its shape");
    }
  }
  return Validated(results);
}

absl::Status CustomCall::Evaluate(In, Out) const {
  return Unimplemented("the custom-call ", target, " cannot be evaluated");
}

Inferred Assert::InferShapes(Inputs inputs) const {
  const size_t most = formatted ? std::max<size_t>(inputs.size(), 1) : 2;
  RETURN_IF_ERROR(ExpectInputCount(inputs, inputs.size() > 1 ? most : 1));
  RETURN_IF_ERROR(ExpectShape("the condition", inputs[0],
                              {ElementType::kPred, inputs[0].dims}));
  RETURN_IF_ERROR(
      formatted ? MessageFormat::Parse(message, inputs.size() - 1).status()
                : ExpectSameDims("the condition and the values", inputs));
  if (message.empty()) return InvalidArgument("the assertion has no message");
  return std::vector<SymbolicShape>();
}

double Assert::Work(Inputs inputs, Inputs) { return Elements(inputs.first(1)); }

absl::Status Assert::Evaluate(In in, Out) const {
  for (int64_t i = 0; i < in[0].shape().num_elements(); ++i) {
    if (in[0].Get(i).AsInt() != 0) continue;
    if (formatted) {
      ASSIGN_OR_RETURN(const MessageFormat format,
                       MessageFormat::Parse(message, in.size() - 1));
      return absl::InvalidArgumentError(format.Fill([&](size_t field) {
        return MessageFormat::Array{in[field + 1].shape(),
                                    in[field + 1].data()};
      }));
    }
    return Failure(in.size() > 1 ? std::optional(in[1].Get(i)) : std::nullopt);
  }
  return absl::OkStatus();
}

absl::Status Assert::Failure(const std::optional<Scalar>& value) const {
  return absl::InvalidArgumentError(
      value ? absl::StrReplaceAll(message, {{"{}", value->ToString()}})
            : message);
}

Inferred Log::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(MessageFormat::Parse(format, inputs.size()).status());
  return std::vector<SymbolicShape>();
}

}  // namespace thunkrt::op
