#ifndef THUNKRT_COMPILER_HLO_TRANSLATOR_H_
#define THUNKRT_COMPILER_HLO_TRANSLATOR_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"
#include "compiler/ir/builder.h"

namespace thunkrt::hlo {

// Turns computations into IR, with tuples flattened and tokens dropped.
//
// The first error sticks, and later calls return nothing. What is merely
// unsupported does not stop it, so that all of that is reported at once.
class Translator {
 public:
  // `one_device` is false for a module of several replicas or partitions.
  Translator(const Source& source, const Syntax& syntax, bool one_device);

  // Every refusal so far, or else the first error.
  absl::Status Finish() const;
  bool ok() const { return status_.ok(); }
  const Source& source() const { return source_; }
  Refusals& refusals() { return refusals_; }
  bool one_device() const { return one_device_; }
  // True while a computation is being made into an Expression.
  bool in_expression() const { return in_expression_; }

  // Adds the computation to `builder`, and returns its results.
  Values Inline(const Computation& computation, Builder& builder,
                ValuesView arguments, bool caller_names_result = false);
  GraphPtr ToGraph(const Computation& computation);
  // Nothing unless the computation is elementwise on scalars.
  std::optional<Expression> ToScalarFunction(const Computation& computation);

 private:
  const Rule* RuleFor(std::string_view opcode) const;
  GraphPtr BuildGraph(const Computation& computation);
  Values Translate(const Computation& computation,
                   const Instruction& instruction,
                   const std::vector<Values>& values, Builder& builder);
  void Check(const Instruction& instruction, ValuesView results);
  void Fail(std::string_view name, const absl::Status& status);

  const Source& source_;
  const std::vector<Rule>* own_rules_;
  const bool one_device_;
  Refusals refusals_;
  absl::Status status_;
  bool in_expression_ = false;
  absl::flat_hash_map<const Computation*, int64_t> copies_;
  absl::flat_hash_map<const Computation*, GraphPtr> graphs_;
  absl::flat_hash_map<const Computation*, std::optional<Expression>>
      expressions_;
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_TRANSLATOR_H_
