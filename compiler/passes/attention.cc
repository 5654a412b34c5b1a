#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/ir/term_of.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

using enum ScalarOp;

// Scaling, capping, masking and biasing scores take a handful of operations.
constexpr int kMaxScoreDepth = 12;

// A matrix, or its transpose.
struct Oriented {
  Value matrix;
  bool transposed;
};

Oriented Orient(Value value) {
  const auto* transpose = value->As<op::Transpose>();
  const bool transposed =
      transpose != nullptr &&
      transpose->permutation == MatrixTransposition(value->rank());
  return {transposed ? value->operands[0] : value, transposed};
}

Sizes Transposed(SizesView dims) {
  return Pick(dims, MatrixTransposition(static_cast<int>(dims.size())));
}

SizesView BatchOf(SizesView dims) { return dims.first(dims.size() - 2); }

bool IsF32Matmul(Value value) {
  return value->Is<op::Matmul>() && value->operands.size() == 2 &&
         value->type() == ElementType::kF32 &&
         value->operands[0]->type() == ElementType::kF32 &&
         value->operands[1]->type() == ElementType::kF32;
}

class AttentionMatcher {
 public:
  // `dims` are the scores': [batch..., queries, keys].
  AttentionMatcher(const Site& site, Sizes dims)
      : copy_(site.copy), uses_(site.copy.uses()), dims_(std::move(dims)) {}

  // `weights` times `values`, if `weights` is a softmax of scores.
  Value Match(Value weights, Oriented values) {
    weights = UnderReshapes(weights);
    if (weights->rank() == 0 || weights->dims().back() != dims_.back())
      return nullptr;
    const Value guarded = UnderNanGuard(weights);
    const Value scores = guarded != nullptr ? SoftmaxArgument(guarded, 2)
                                            : SoftmaxArgument(weights, 1);
    if (scores == nullptr || !FindProduct(scores, 0)) return nullptr;
    // Softmax uses the scores twice; nothing else may use them or their parts.
    expression_.results = {AddTerm(scores)};
    for (const auto& [value, term] : terms_) {
      const auto inside = std::ranges::count_if(
          uses_.UsersOf(value),
          [&](Value user) { return from_product_.contains(user); });
      if (from_product_.contains(value) &&
          uses_.NumUsers(value) != inside + (value == scores ? 2 : 0))
        return nullptr;
    }

    Builder& builder = copy_.builder();
    auto operand = [&](Value matrix, bool transposed, SizesView batch) {
      Value x = copy_[matrix];
      if (transposed) x = builder.Transpose(x, MatrixTransposition(x->rank()));
      const auto in_batch = [&](SizesView outer) {
        Sizes dims(outer);
        dims.insert(dims.end(), x->dims().end() - 2, x->dims().end());
        return dims;
      };
      return builder.Reshape(builder.BroadcastTo(x, in_batch(batch)),
                             in_batch(BatchOf(dims_)));
    };
    const auto [matmul, transposed] = matmul_;
    const SizesView batch = BatchOf(matmul->dims());
    Values operands = {
        operand(matmul->operands[transposed ? 1 : 0], transposed, batch),
        operand(matmul->operands[transposed ? 0 : 1], !transposed, batch),
        operand(values.matrix, values.transposed, BatchOf(dims_))};
    for (Value extra : extras_)
      operands.push_back(builder.Reshape(copy_[extra], dims_));
    return builder.Add(
        op::Attention{scores == product_ ? Expression{} : expression_,
                      guarded != nullptr},
        operands);
  }

 private:
  // Elementwise work has no dimension of size 1, such as that of a lone query,
  // so reshapes lie on either side of it.
  Value UnderReshapes(Value value) const {
    while (value->Is<op::Reshape>() && uses_.HasOneUser(value->operands[0]))
      value = value->operands[0];
    return value;
  }

  // The matmul of queries and keys whose elements `value` has, in order.
  std::optional<Oriented> ProductUnder(Value value) const {
    const Value inner = UnderReshapes(value);
    Oriented product = Orient(inner);
    if (!IsF32Matmul(product.matrix) ||
        (product.matrix != inner && !uses_.HasOneUser(product.matrix)))
      return std::nullopt;
    Sizes dims = inner->dims();
    if (dims.back() == 1 && dims_.back() != 1) {
      product.transposed = !product.transposed;
      dims = Transposed(dims);
    }
    if (SizesView(dims).last(2) != SizesView(dims_).last(2) ||
        Squeezed(BatchOf(dims)) != Squeezed(BatchOf(dims_)))
      return std::nullopt;
    return product;
  }

  // x, if `value` is a broadcast of `combiner` over x's last dimension.
  Value ReducedOverRows(Value value, ScalarOp combiner) const {
    const auto* broadcast = value->As<op::Broadcast>();
    if (broadcast == nullptr ||
        broadcast->dimensions != Sequence(value->rank() - 1))
      return nullptr;
    const Value reduced = value->operands[0];
    const auto* reduce = reduced->As<op::Reduce>();
    if (reduce == nullptr || reduce->dimensions != Dims{value->rank() - 1} ||
        reduce->combiner.AsBinaryOp() != combiner ||
        !uses_.HasOneUser(reduced) || !uses_.HasOneUser(value)) {
      return nullptr;
    }
    const double identity = IdentityOf(combiner, ElementType::kF32).AsDouble();
    const std::optional<Scalar> initial = SplatOf(reduced->operands[1]);
    return initial && initial->AsDouble() == identity ? reduced->operands[0]
                                                      : nullptr;
  }

  // x, if `value` is x with zeros in place of NaN, as PyTorch's weights are.
  Value UnderNanGuard(Value value) const {
    if (!value->Is(kSelect) || !uses_.HasOneUser(value) ||
        !IsSplatOf(value->operands[1], 0))
      return nullptr;
    const Value test = value->operands[0];
    const Value x = value->operands[2];
    return test->Is(kNotEqual) && uses_.HasOneUser(test) &&
                   test->operands == Values{x, x}
               ? x
               : nullptr;
  }

  Value SoftmaxArgument(Value softmax, int num_users) const {
    if (!softmax->Is(kDivide) || uses_.NumUsers(softmax) != num_users)
      return nullptr;
    const Value exponentials = softmax->operands[0];
    if (!exponentials->Is(kExp) || uses_.NumUsers(exponentials) != 2 ||
        ReducedOverRows(softmax->operands[1], kAdd) != exponentials) {
      return nullptr;
    }
    const Value shifted = exponentials->operands[0];
    if (!shifted->Is(kSubtract) || !uses_.HasOneUser(shifted)) return nullptr;
    return ReducedOverRows(shifted->operands[1], kMaximum) ==
                   shifted->operands[0]
               ? shifted->operands[0]
               : nullptr;
  }

  // Finds the first matmul under `value`, and the operations that lead from it.
  bool FindProduct(Value value, int depth) {
    if (!visited_.insert(value).second) return from_product_.contains(value);
    bool found = false;
    if (const std::optional<Oriented> matmul = ProductUnder(value)) {
      found = product_ == nullptr;
      if (found) {
        product_ = value;
        matmul_ = *matmul;
      }
    } else if (value->Is<op::Elementwise>() && depth < kMaxScoreDepth) {
      for (Value operand : value->operands)
        found |= FindProduct(operand, depth + 1);
    }
    if (found) from_product_.insert(value);
    return found;
  }

  int32_t AddTerm(Value value) {
    if (const auto known = terms_.find(value); known != terms_.end())
      return known->second;
    int32_t number = 0;
    if (value == product_) {
      number = expression_.AddInput(0, value->type());
    } else if (from_product_.contains(value)) {
      number = expression_.Add(
          TermOf(*value, [&](Value operand) { return AddTerm(operand); }));
    } else if (const std::optional<Scalar> splat = SplatOf(value)) {
      number = expression_.AddConstant(*splat);
    } else {
      extras_.push_back(value);
      number = expression_.AddInput(static_cast<int32_t>(extras_.size()),
                                    value->type());
    }
    terms_[value] = number;
    return number;
  }

  GraphCopy& copy_;
  const Uses& uses_;
  const Sizes dims_;
  Value product_ = nullptr;
  Oriented matmul_ = {};  // Under it.
  absl::flat_hash_set<Value> visited_;
  absl::flat_hash_set<Value> from_product_;
  absl::flat_hash_map<Value, int32_t> terms_;
  Expression expression_;
  Values extras_;
};

}  // namespace

std::optional<Values> RecognizeAttention(const Site& site) {
  const Node& node = site.node;
  if (!IsF32Matmul(&node) || node.shape().num_elements() == 0 ||
      node.operands[0]->dims().back() == 0)
    return std::nullopt;
  auto has_batch_of_result = [&](Value weights) {
    return weights->rank() == node.rank() &&
           std::equal(node.dims().begin(), node.dims().end() - 2,
                      weights->dims().begin());
  };
  const Value lhs = node.operands[0];
  const Value rhs = node.operands[1];
  if (has_batch_of_result(lhs) &&
      (!lhs->Is<op::Reshape>() || site.copy.uses().HasOneUser(lhs))) {
    if (const Value attention =
            AttentionMatcher(site, lhs->dims()).Match(lhs, {rhs, false}))
      return Values{attention};
  }
  // An einsum may multiply the transposes, in the other order.
  const auto [weights, transposed] = Orient(rhs);
  if ((transposed || rhs->dims().back() == 1) && has_batch_of_result(weights) &&
      site.copy.uses().HasOneUser(rhs) &&
      site.copy.uses().HasOneUser(weights)) {
    if (const Value attention = AttentionMatcher(site, Transposed(rhs->dims()))
                                    .Match(weights, {lhs, true})) {
      return Values{site.copy.builder().Transpose(
          attention, MatrixTransposition(node.rank()))};
    }
  }
  return std::nullopt;
}

}  // namespace thunkrt
