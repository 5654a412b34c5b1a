#ifndef THUNKRT_COMPILER_HLO_TRANSLATOR_H_
#define THUNKRT_COMPILER_HLO_TRANSLATOR_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/size_folding.h"

namespace thunkrt::hlo {

// A builder, and what is known of the sizes that its graph computes.
struct FoldingBuilder : Builder {
  SizeFolder sizes;
};

// What an inner graph knows of one of its arguments.
struct InnerArgument {
  SymbolicShape shape;
  std::optional<Sizes> elements;
  bool operator==(const InnerArgument&) const = default;

  // Adds the next parameter, and returns it or else its known elements.
  Value AddTo(Builder& builder) const;
};

// Turns computations into IR, with tuples flattened and tokens dropped.
//
// The first error sticks, and later calls return nothing. What is merely
// unsupported does not stop it, so that all of that is reported at once.
class Translator {
 public:
  // `one_device` is false for a module of several replicas or partitions.
  Translator(const Source& source, const Syntax& syntax, bool one_device,
             SizeSpace& space);

  // Every refusal so far, or else the first error.
  absl::Status Finish() const;
  bool ok() const { return status_.ok(); }
  const Source& source() const { return source_; }
  Refusals& refusals() { return refusals_; }
  bool one_device() const { return one_device_; }
  // Whether the module has sizes that it does not declare.
  bool computes_shapes() const { return computes_shapes_; }
  // True while a computation is being made into an Expression.
  bool in_expression() const { return in_expression_; }

  // Adds the computation to `builder`, and returns its results.
  Values Inline(const Computation& computation, FoldingBuilder& builder,
                ValuesView arguments, bool caller_names_result = false);
  // `value` as the argument of an inner graph, which can then compute shapes
  // from it as the outer one does.
  InnerArgument PassInwards(Value value, FoldingBuilder& outer) const;
  GraphPtr ToGraph(const Computation& computation,
                   const std::vector<InnerArgument>& arguments);
  // Nothing unless the computation is elementwise on scalars.
  std::optional<Expression> ToScalarFunction(const Computation& computation);

 private:
  const Rule* RuleFor(std::string_view opcode) const;
  GraphPtr BuildGraph(const Computation& computation,
                      const std::vector<InnerArgument>& arguments);
  Values Translate(const Computation& computation,
                   const Instruction& instruction,
                   const std::vector<Values>& values, FoldingBuilder& builder);
  void Check(const Instruction& instruction, ValuesView results);
  void Fail(std::string_view name, const absl::Status& status);

  const Source& source_;
  const std::vector<Rule>* own_rules_;
  const bool one_device_;
  SizeSpace& space_;
  const absl::flat_hash_set<const Instruction*> unused_checks_;
  bool computes_shapes_ = false;
  Refusals refusals_;
  absl::Status status_;
  bool in_expression_ = false;
  absl::flat_hash_map<const Computation*, int64_t> copies_;
  // The latest graph of each, and the arguments that it is for.
  absl::flat_hash_map<const Computation*,
                      std::pair<std::vector<InnerArgument>, GraphPtr>>
      graphs_;
  absl::flat_hash_map<const Computation*, std::optional<Expression>>
      expressions_;
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_TRANSLATOR_H_
