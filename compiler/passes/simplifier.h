#ifndef THUNKRT_COMPILER_PASSES_SIMPLIFIER_H_
#define THUNKRT_COMPILER_PASSES_SIMPLIFIER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/limits.h"
#include "compiler/ir/builder.h"

namespace thunkrt {

// Builds a graph out of simplified operations, so each rule may assume that its
// operands are in simplest form. In that form elementwise operations,
// broadcasts, transposes, reductions and matmul batches have no dimension of
// size 1, so the reshapes that add and remove those cancel out.
class Simplifier {
 public:
  explicit Simplifier(const Limits& limits) : limits_(limits) {}

  // Simplifies `graph`. Where `known` has a static value, that parameter
  // is taken to be it. A counted loop's body is given its `trip_count`.
  absl::StatusOr<GraphPtr> Run(
      const Graph& graph, ValuesView known = {},
      std::optional<Size> trip_count = std::nullopt) &&;

 private:
  struct Range {
    int64_t low = 0;
    int64_t high = 0;
  };
  // A value that can be computed now, though that may not be worth its size.
  struct Static {
    int64_t stored_bytes = 0;  // Of the constants that it is made from.
    int operations = 0;        // That are not folded yet.
  };

  // simplifier.cc: the frame, common subexpressions and folding.
  Values Inline(const Graph& graph, ValuesView arguments);
  Values AddMulti(const Operation& operation, const Values& operands);
  Value Add(const Operation& operation, const Values& operands) {
    return AddMulti(operation, operands)[0];
  }
  Values AddOnce(const Operation& operation, const Values& operands);
  std::optional<Static> StaticOf(const Node& node) const;
  bool IsWorthFolding(const Node& node, const Static& known) const;
  std::optional<std::vector<Tensor>> Evaluated(const Node& node) const;
  // The value as a view of a constant, whatever its size, if it is static.
  Value Folded(Value value);
  Value Import(Value outer);
  std::optional<Values> SimplifyControlFlow(const Operation& operation,
                                            const Values& operands);

  Value Constant(const Tensor& value);
  Value Full(const Scalar& value, const Sizes& dims);
  Value Reshape(Value x, const Sizes& dims) {
    return Add(op::Reshape{dims}, {x});
  }
  Value Squeeze(Value x);

  // Each returns the simpler value, or null if there is none.
  template <typename Op>
  Value Simplify(const Op&, const Values&) {
    return nullptr;
  }

  // simplify_views.cc
  Value Simplify(const op::Constant& op, const Values& operands);
  Value Simplify(const op::SizeValues& op, const Values& operands);
  Value Simplify(const op::Iota& op, const Values& operands);
  Value Simplify(const op::Broadcast& op, const Values& operands);
  Value Simplify(const op::Reshape& op, const Values& operands);
  Value Simplify(const op::Transpose& op, const Values& operands);
  Value Simplify(const op::Slice& op, const Values& operands);
  Value Simplify(const op::DynamicSlice& op, const Values& operands);
  Value Simplify(const op::DynamicUpdateSlice& op, const Values& operands);
  Value Simplify(const op::Concatenate& op, const Values& operands);
  Value Simplify(const op::Pad& op, const Values& operands);
  Value Simplify(const op::Gather& op, const Values& operands);
  Value SliceOfSlice(const op::Slice& op, Value sliced);
  Value SliceOfConcatenation(const op::Slice& op, Value whole);

  // simplify_elementwise.cc
  Value Simplify(const op::Elementwise& op, const Values& operands);
  Value BeforeBroadcast(const op::Elementwise& op, const Values& operands);
  Value ApplyIdentities(const op::Elementwise& op, const Values& operands);
  Value CompareRanges(ScalarOp op, const Values& operands);
  std::optional<Range> RangeOf(Value value) const;
  void RecordRange(Value value);

  // simplify_products.cc
  Value Simplify(const op::Reduce& op, const Values& operands);
  Value Simplify(const op::Matmul& op, const Values& operands);
  Value Simplify(const op::Convolution& op, const Values& operands);
  Value WithSmallWeights(const op::Matmul& op, Value lhs, Value rhs);
  Value WithoutPadding(const op::Convolution& op, const Values& operands);
  Value ReplaceUnderViews(Value view, Value replacement);

  const Limits& limits_;
  Builder builder_;
  int depth_ = 0;  // Of rules calling rules.
  absl::flat_hash_map<size_t, std::vector<Value>> by_hash_;
  absl::flat_hash_map<Value, Values> results_;
  absl::flat_hash_map<Value, Static> statics_;
  absl::flat_hash_map<Value, Range> ranges_;
  absl::flat_hash_set<Value> asserted_;
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_PASSES_SIMPLIFIER_H_
