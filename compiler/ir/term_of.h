#ifndef THUNKRT_COMPILER_IR_TERM_OF_H_
#define THUNKRT_COMPILER_IR_TERM_OF_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/expression.h"
#include "compiler/ir/graph.h"

namespace thunkrt {

// The term that computes `op`, without arguments.
inline Term TermOf(const op::Elementwise& op) {
  return {.op = op.op,
          .type = op.type,
          .exponent_bits = op.exponent_bits,
          .mantissa_bits = op.mantissa_bits};
}

// The term of an elementwise node. `number_of` gives its operands' terms.
inline Term TermOf(const Node& node,
                   absl::FunctionRef<int32_t(Value)> number_of) {
  Term term = TermOf(*node.As<op::Elementwise>());
  for (size_t i = 0; i < node.operands.size(); ++i)
    term.arguments[i] = number_of(node.operands[i]);
  return term;
}

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_TERM_OF_H_
