#ifndef THUNKRT_COMPILER_STABLEHLO_SCOPE_H_
#define THUNKRT_COMPILER_STABLEHLO_SCOPE_H_

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "compiler/hlo/syntax.h"

namespace thunkrt::stablehlo {

// A region on its way to being a computation. Values are the positions of its
// instructions.
class Scope {
 public:
  // `outer` is null for a function, which sees nothing outside.
  Scope(std::string_view name, Scope* outer) : outer_(outer) {
    computation_.name = name;
  }

  hlo::Computation& computation() { return computation_; }
  const hlo::Instruction& operator[](size_t value) const {
    return computation_.instructions[value];
  }
  // The values of the outer scope that its last parameters stand for.
  const std::vector<size_t>& captured() const { return captured_; }

  size_t Add(hlo::Instruction instruction);
  size_t AddParameter(hlo::Instruction instruction);
  // False if the name is taken.
  bool Define(std::string_view name, std::vector<size_t> values);

  // An outer constant is repeated here, and any other outer value is captured.
  std::optional<size_t> Find(std::string_view name, int64_t index);
  // The parameter for a value of the outer scope.
  size_t Capture(size_t outer_value);

 private:
  Scope* outer_;
  hlo::Computation computation_;
  absl::flat_hash_map<std::string_view, std::vector<size_t>> names_;
  std::vector<size_t> captured_;
  absl::flat_hash_map<size_t, size_t> from_outer_;
};

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_SCOPE_H_
