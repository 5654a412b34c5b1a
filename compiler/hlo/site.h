#ifndef THUNKRT_COMPILER_HLO_SITE_H_
#define THUNKRT_COMPILER_HLO_SITE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "compiler/hlo/attributes.h"
#include "compiler/hlo/syntax.h"
#include "compiler/hlo/translator.h"
#include "compiler/ir/builder.h"

namespace thunkrt::hlo {

class Config;
class Site;

// How one operation, or one target of a custom call, is spelt in the IR.
struct Rule {
  // Any operands and any result, tuples and tokens included.
  static constexpr int kAny = -1;

  std::string_view name;
  // If not kAny, it takes exactly so many arrays and gives at least one.
  int arity = kAny;
  Values (*translate)(Site& site) = nullptr;
};

// One instruction being translated: all that a rule works with.
//
// Errors stick, as in the builder, so a rule checks ok() only before it relies
// on a shape or on a computation. Its results are checked against the declared
// type afterwards.
class Site {
 public:
  // `values` holds those of the computation's instructions.
  Site(Translator& translator, FoldingBuilder& builder,
       const Computation& computation, const Instruction& instruction,
       const std::vector<Values>& values);

  Values Follow(const Rule& rule);
  bool ok() const;
  const std::string& refusal() const { return refusal_; }

  // These two return nothing, for the rule to return.
  template <typename... Parts>
  Values Fail(const Parts&... parts) {
    builder.Fail(InvalidArgument(parts...));
    return {};
  }
  Values Refuse(std::string what);

  // The shapes of the results, as declared or as the shape operands give them.
  // A size that neither gives is kUndeclaredSize, which the builder refuses.
  const std::vector<SymbolicShape>& shapes() const { return shapes_; }
  const SymbolicShape& shape() const { return shapes_.front(); }
  size_t num_operands() const { return instruction.operands.size(); }
  const Values& operand(size_t i) const {
    return values_[instruction.operands[i]];
  }
  const Type& operand_type(size_t i) const {
    return computation.instructions[instruction.operands[i]].type;
  }

  // Adds `operation` on all the inputs.
  Values Add(Operation operation);
  // Zeros of the declared type.
  Values Zeros();
  // The computation that an attribute names, as a function of elements.
  Expression ScalarFunction(std::string_view attribute);
  // The `count` integers in `value`, as formulas. They are ones after an error.
  Sizes SizesIn(Value value, size_t count);
  // Fails unless `dimension` is one of `value`'s.
  bool CheckDimension(int64_t dimension, Value value);

  Translator& translator;
  FoldingBuilder& builder;
  const Computation& computation;
  const Instruction& instruction;
  Attributes attributes;
  const Config* config = nullptr;  // For the rule of a custom call's target.
  Values inputs;                   // The arrays of all the operands.

 private:
  void ReadShapeOperands();

  const std::vector<Values>& values_;
  std::vector<SymbolicShape> shapes_;
  std::string refusal_;
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_SITE_H_
