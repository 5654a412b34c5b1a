#ifndef THUNKRT_COMPILER_IR_TERM_OF_H_
#define THUNKRT_COMPILER_IR_TERM_OF_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "compiler/ir/graph.h"
#include "program/expression.h"

namespace thunkrt {

// The term of an elementwise node. `number_of` gives its operands' terms.
inline Term TermOf(const Node& node,
                   absl::FunctionRef<int32_t(Value)> number_of) {
  Term term = node.As<op::Elementwise>()->AsTerm();
  for (size_t i = 0; i < node.operands.size(); ++i)
    term.arguments[i] = number_of(node.operands[i]);
  return term;
}

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_TERM_OF_H_
