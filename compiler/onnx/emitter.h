#ifndef THUNKRT_COMPILER_ONNX_EMITTER_H_
#define THUNKRT_COMPILER_ONNX_EMITTER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/limits.h"
#include "base/status.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/size_folding.h"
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

// The failure that only says that a value or a shape depends on data.
template <typename... Parts>
absl::Status UnknownUntilRun(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

// Presume, for a claim that holds at typical sizes and is about dimensions
// alone. Nothing is likely of the elements of an argument.
bool PresumeIfUsual(Claim claim);

// Builds one IR graph, and knows which of its values are constant, which follow
// from sizes and which are dequantized. As with Builder, the first failure
// sticks.
class Emitter {
 public:
  Emitter(const Limits& limits, SizeSpace& space)
      : limits_(limits), space_(space) {}
  // For a loop's body or a branch. Its nodes count against the same limits.
  explicit Emitter(Emitter* outer);
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  ~Emitter();

  Builder& builder() { return builder_; }
  const Limits& limits() const { return limits_; }
  const SizeSpace& space() const { return space_; }
  // For the nodes, and the conditions on sizes, from now on.
  void set_origin(Origin origin);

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
  // Fails if `claim` never holds, and otherwise the calls for which it does
  // not. Returns ok().
  template <typename... Parts>
  bool Expect(Claim claim, const Parts&... parts) {
    if (ok()) Fail(thunkrt::Require(claim, parts...));
    return ok();
  }
  // For `what` cannot be compiled without its value. If `size` is free, this
  // fails, saying how to fix it, and gives 1.
  int64_t Number(Size size, std::string_view what);
  // Fails unless `work` may be done when compiling.
  void CheckWork(int64_t work) {
    Fail(CheckLimit("max_folding_work", work, limits_.max_folding_work));
  }

  Array Parameter(const SymbolicShape& shape) {
    return Wrap(builder_.Parameter(shape));
  }
  // The parameter that is the entry's port number `port`.
  Array Argument(const SymbolicShape& shape, int32_t port);
  // What stands for `outer`, a value of the enclosing graph. It is a new
  // parameter unless it is known.
  Array Capture(Array outer);
  Array Constant(const absl::StatusOr<Tensor>& value);
  Array Constant(const Scalar& value) { return Wrap(builder_.Constant(value)); }
  Array Integer(Size value, ElementType type = kS64);
  Array Flag(Claim claim) { return Integer(claim.value(), kPred); }
  Array Vector(const Sizes& values);  // Of s64.
  Array Vector(ElementType type, const std::vector<double>& values);
  Array Iota(ElementType type, Size size);
  Array Add(Operation operation, const Arrays& operands);
  Arrays AddMulti(Operation operation, const Arrays& operands);
  Arrays Inline(const Graph& graph, const Arrays& arguments);

  // The expression that `formula` makes of scalars of `types`.
  Expression Trace(const std::vector<ElementType>& types,
                   absl::FunctionRef<Arrays(const Arrays&)> formula);

  // Fails, naming the node, unless `holds` is true throughout: now, or when
  // sizes are bound, if it is known by then, and otherwise when running. The
  // first element of `shown` where it is false replaces "{}" in the message.
  void Require(Array holds, const std::string& message,
               OptionalArray shown = {});

  // Evaluates `x`. The error names a parameter that it depends on, if any.
  absl::StatusOr<Tensor> Evaluate(Array x);
  bool IsConstant(Array x);
  // The one value that `x` holds throughout, if it is constant and does.
  std::optional<double> UniformValue(Array x);
  // `x` as one constant node, if it can be evaluated.
  Array Folded(Array x);
  // `x` as one node of formulas, if it is small and follows from free sizes.
  Array WithSizesFolded(Array x);
  // The elements of `x` as integers, if they follow from constants and sizes.
  std::optional<Sizes> Known(Array x);
  // The same, where they may also follow from the elements of small arguments.
  // If they depend on other data, the error is an UnknownUntilRun.
  absl::StatusOr<Sizes> Demand(Array x);
  // For one element. Failing that, the emitter fails and gives 0.
  Size DemandOne(Array x, std::string_view what);

  // Whether this is, or is in, the body of a loop that cannot be unrolled.
  bool is_in_rolled_loop() const { return is_in_rolled_loop_; }
  void set_in_rolled_loop(bool value) { is_in_rolled_loop_ = value; }

  void NoteDequantized(Array x, const Quantized& source);
  std::optional<Quantized> FindQuantized(Array x) const;

  // The graph, with only the nodes that `results` need.
  absl::StatusOr<GraphPtr> Finish(const Arrays& results);

 private:
  Array Wrap(Value value) { return {*this, value}; }
  Arrays Wrap(const Values& values);
  // A parameter that `value` depends on, or else a random key or a node with a
  // free size.
  Value FindUnknownBehind(Value value);

  const Limits limits_;
  SizeSpace& space_;
  Emitter* const outer_ = nullptr;
  bool is_in_rolled_loop_ = false;
  int64_t instructions_ = 0;  // Apart from the builder's nodes.
  int64_t outer_instructions_ = 0;
  Builder builder_;
  SizeFolder folder_;
  absl::flat_hash_map<Value, Value> unknown_behind_;  // Null for a constant.
  absl::flat_hash_map<Value, std::vector<Tensor>> small_constants_;
  absl::flat_hash_map<Value, Quantized> dequantized_;
};

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_EMITTER_H_
