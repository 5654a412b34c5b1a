#ifndef THUNKRT_COMPILER_SEQUENCE_TERM_BUILDER_H_
#define THUNKRT_COMPILER_SEQUENCE_TERM_BUILDER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/sequence/expression_text.h"
#include "program/expression.h"

namespace thunkrt::sequence {

// What a piece of an expression's text stands for.
struct Value {
  int32_t term = -1;
  // Otherwise a literal that has no type yet, or a type's name.
  std::string word;

  bool is_term() const { return term >= 0; }
};

// Gives operators and functions their meaning, as terms of an expression.
class TermBuilder {
 public:
  TermBuilder(absl::Span<const ExpressionInput> inputs, Expression& expression)
      : inputs_(inputs), input_terms_(inputs.size()), expression_(expression) {}

  // The op that `function` names, by its full name or a short one.
  static std::optional<ScalarOp> FindOp(std::string_view function);

  // Each input has one term, however often it is named.
  absl::StatusOr<Value> Input(int64_t index);
  // Types `term`, whose other attributes are set, and appends it. A literal
  // takes the type of the term beside it.
  absl::StatusOr<Value> Apply(Term term, absl::Span<const Value> arguments);
  // `function` is an op or a type.
  absl::StatusOr<Value> Call(std::string_view function,
                             std::vector<Value> arguments);
  // With no `type`, a literal is a pred if it is true or false, else an f32.
  absl::StatusOr<int32_t> TermOf(const Value& value,
                                 std::optional<ElementType> type = {});

 private:
  absl::StatusOr<Value> NewInput(int64_t index);
  absl::StatusOr<Value> Cast(ElementType type, std::vector<Value> arguments);

  absl::Span<const ExpressionInput> inputs_;
  std::vector<Value> input_terms_;
  Expression& expression_;
};

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_TERM_BUILDER_H_
