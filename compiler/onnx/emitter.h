#ifndef THUNKRT_COMPILER_ONNX_EMITTER_H_
#define THUNKRT_COMPILER_ONNX_EMITTER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/limits.h"
#include "base/status.h"
#include "compiler/ir/builder.h"
#include "compiler/onnx/array.h"

namespace thunkrt::onnx_import {

// The real numbers (integers - zero_point) * scale. The scale and the zero
// point have the same dimensions, which broadcast to the integers' except that
// along `block_axis` each entry serves `block_size` elements.
struct Quantized {
  Array integers;
  Array scale;
  Array zero_point;
  int64_t block_axis = 0;
  int64_t block_size = 0;  // 0 without blocks.
};

Values ValuesOf(const Arrays& arrays);

// Builds one IR graph, and knows which of its values are constant and which are
// dequantized. As with Builder, the first failure sticks.
class Emitter {
 public:
  explicit Emitter(const Limits& limits) : limits_(limits) {}
  // For a loop's body or a branch. Its nodes count against the same limits.
  explicit Emitter(Emitter* outer);
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  ~Emitter();

  Builder& builder() { return builder_; }
  const Limits& limits() const { return limits_; }

  // Counts one instruction, beside the builder's nodes, against the limit.
  void CountInstruction() { ++instructions_; }
  // False after a failure, or once there are too many instructions. A loop that
  // runs as often as the model says must stop then.
  bool ok();
  const absl::Status& status() const { return builder_.status(); }
  Array Fail(const absl::Status& status) { return Wrap(builder_.Fail(status)); }
  template <typename... Parts>
  Array Invalid(const Parts&... parts) {
    return Fail(InvalidArgument(parts...));
  }
  // Fails unless `work` may be done when compiling.
  void CheckWork(int64_t work) {
    Fail(CheckLimit("max_folding_work", work, limits_.max_folding_work));
  }

  Array Parameter(const SymbolicShape& shape) {
    return Wrap(builder_.Parameter(shape));
  }
  Array Constant(const absl::StatusOr<Tensor>& value);
  Array Constant(const Scalar& value) { return Wrap(builder_.Constant(value)); }
  Array Integer(int64_t value, ElementType type = kS64);
  Array Vector(DimsView values);  // Of s64.
  Array Vector(ElementType type, const std::vector<double>& values);
  Array Iota(ElementType type, int64_t size);
  Array Add(Operation operation, const Arrays& operands);
  Arrays AddMulti(Operation operation, const Arrays& operands);
  Arrays Inline(const Graph& graph, const Arrays& arguments);

  // The expression that `formula` makes of scalars of `types`.
  Expression Trace(const std::vector<ElementType>& types,
                   absl::FunctionRef<Arrays(const Arrays&)> formula);

  // Fails, naming the node, unless `holds` is true throughout: now if that is
  // known, and otherwise when running. The first element of `shown` where it is
  // false replaces "{}" in the message.
  void Require(Array holds, const std::string& message,
               OptionalArray shown = {});

  // Evaluates `x`. The error names a parameter that it depends on, if any.
  absl::StatusOr<Tensor> Evaluate(Array x);
  bool IsConstant(Array x);
  // The one value that `x` holds throughout, if it is constant and does.
  std::optional<double> UniformValue(Array x);
  // `x` as one constant node, if it can be evaluated.
  Array Folded(Array x);

  void NoteDequantized(Array x, const Quantized& source);
  std::optional<Quantized> FindQuantized(Array x) const;

  // The graph, with only the nodes that `results` need.
  absl::StatusOr<GraphPtr> Finish(const Arrays& results);

 private:
  Array Wrap(Value value) { return {*this, value}; }
  Arrays Wrap(const Values& values);
  Value FindParameterBehind(Value value);

  const Limits limits_;
  Emitter* const outer_ = nullptr;
  int64_t instructions_ = 0;  // Apart from the builder's nodes.
  int64_t outer_instructions_ = 0;
  Builder builder_;
  absl::flat_hash_map<Value, Value> parameter_behind_;  // Null for a constant.
  absl::flat_hash_map<Value, std::vector<Tensor>> small_constants_;
  absl::flat_hash_map<Value, Quantized> dequantized_;
};

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_EMITTER_H_
