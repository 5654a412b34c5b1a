#include "backends/highway/product/folding.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace thunkrt {
namespace {

using enum ElementType;
using Op = gemm::FinishStep::Op;

// No byte is further than this from a zero point that makes sense.
constexpr double kLargestZeroPoint = 256;

bool IsPlainBound(const Term& term) {
  if (term.op != ScalarOp::kConstant) return false;
  const double bound = term.constant.AsDouble();
  return !std::isnan(bound) && (bound != 0 || !std::signbit(bound));
}

// The step for a binary `term` of the sums and `other`.
std::optional<Op> BinaryOp(const Term& term, const Term& other,
                           bool sums_first) {
  if (term.type == kS32) {
    if (term.op == ScalarOp::kAdd) return Op::kAddInteger;
    if (term.op == ScalarOp::kSubtract && sums_first) {
      return Op::kSubtractInteger;
    }
  }
  if (term.type != kF32 && term.type != kF64) return std::nullopt;
  if (term.op == ScalarOp::kAdd) return Op::kAdd;
  if (term.op == ScalarOp::kMultiply) return Op::kMultiply;
  if (term.op == ScalarOp::kSubtract) {
    return sums_first ? Op::kSubtract : Op::kSubtractFrom;
  }
  if (term.op == ScalarOp::kDivide && sums_first) return Op::kDivide;
  if (term.op == ScalarOp::kMaximum && IsPlainBound(other)) return Op::kAtLeast;
  if (term.op == ScalarOp::kMinimum && IsPlainBound(other)) return Op::kAtMost;
  return std::nullopt;
}

class Folder {
 public:
  Folder(const Expression& expression, DimsView column_strides)
      : terms_(expression.terms),
        column_strides_(column_strides),
        users_(terms_.size(), kUnused) {
    for (int32_t i = 0; i < std::ssize(terms_); ++i) {
      for (int a = 0; a < Arity(terms_[i].op); ++a) {
        int32_t& user = users_[terms_[i].arguments[a]];
        user = user == kUnused ? i : kShared;
      }
    }
    for (const int32_t result : expression.results) users_[result] = kShared;
  }

  // The step that takes `value` further, if there is one.
  std::optional<FoldedStep> After(int32_t value) const {
    const int32_t user = users_[value];
    if (user < 0) return std::nullopt;
    const Term& term = terms_[user];
    const ElementType from = terms_[value].type;
    if (term.op == ScalarOp::kConvert && term.type == kF32 &&
        (from == kS32 || IsByte(from))) {
      return Dequantizing(user);
    }
    if (term.op == ScalarOp::kRoundToEven && from == kF32)
      return Quantizing(user, 1);
    const auto division = Match(user, ScalarOp::kDivide);
    if (division && from == kF32 && users_[user] >= 0 &&
        terms_[users_[user]].op == ScalarOp::kRoundToEven) {
      if (auto step = Quantizing(users_[user], division->constant)) return step;
    }
    if (Arity(term.op) != 2) return std::nullopt;
    const bool sums_first = term.arguments[0] == value;
    const int32_t argument = term.arguments[sums_first ? 1 : 0];
    const Term& other = terms_[argument];
    const std::optional<Op> op = BinaryOp(term, other, sums_first);
    if (!op) return std::nullopt;
    if (other.op == ScalarOp::kConstant)
      return FoldedStep{*op, user, -1, other.constant};
    if (other.op != ScalarOp::kInput) {
      if (op != Op::kAdd || term.type != kF32) return std::nullopt;
      return AddingBytes(user, argument);
    }
    const int64_t stride = column_strides_[other.index - 1];
    if (stride != 0 && stride != ByteWidth(other.type)) return std::nullopt;
    return FoldedStep{*op, user, other.index - 1};
  }

 private:
  static constexpr int32_t kUnused = -1;
  static constexpr int32_t kShared = -2;

  struct WithConstant {
    int32_t argument;
    float constant;
  };
  // If term `id` is `op` of something and a constant.
  std::optional<WithConstant> Match(int32_t id, ScalarOp op) const {
    if (id < 0 || terms_[id].op != op) return std::nullopt;
    for (const int side : {1, 0}) {
      const Term& other = terms_[terms_[id].arguments[side]];
      if (other.op == ScalarOp::kConstant) {
        return WithConstant{terms_[id].arguments[1 - side],
                            static_cast<float>(other.constant.AsDouble())};
      }
      if (op == ScalarOp::kSubtract || op == ScalarOp::kDivide) break;
    }
    return std::nullopt;
  }

  // (convert(x) - zero) * scale, where either may be missing, or else
  // convert(x) * input. `value` is the conversion.
  FoldedStep Dequantizing(int32_t value) const {
    const std::optional<FoldedStep> next = After(value);
    if (next && next->op == Op::kMultiply && next->array >= 0)
      return {Op::kConvertAndScale, next->term, next->array};
    const auto take = [&](ScalarOp op, float otherwise) {
      const auto match = Match(users_[value], op);
      if (!match) return otherwise;
      value = users_[value];
      return match->constant;
    };
    const float zero = take(ScalarOp::kSubtract, 0);
    const float scale = take(ScalarOp::kMultiply, 1);
    return {.op = Op::kDequantize,
            .term = value,
            .quantization = {.zero = zero, .scale = scale}};
  }

  // convert(min(max(round(x / scale) + zero, low), high)), where the constants
  // may be missing, and are small whole numbers but for the scale. `value` is
  // the rounding.
  std::optional<FoldedStep> Quantizing(int32_t value, float scale) const {
    const auto take = [&](ScalarOp op, float otherwise) {
      const auto match = Match(users_[value], op);
      if (!match || std::abs(match->constant) > kLargestZeroPoint ||
          match->constant != std::trunc(match->constant)) {
        return otherwise;
      }
      value = users_[value];
      return match->constant;
    };
    const float zero = take(ScalarOp::kAdd, 0);
    const float low = take(ScalarOp::kMaximum, -kLargestZeroPoint);
    const float high = take(ScalarOp::kMinimum, kLargestZeroPoint);
    const int32_t last = users_[value];
    if (last < 0 || terms_[last].op != ScalarOp::kConvert ||
        !IsByte(terms_[last].type) || low > high) {
      return std::nullopt;
    }
    const float least = terms_[last].type == kU8 ? 0 : INT8_MIN;
    const float most = least + UINT8_MAX;
    return FoldedStep{.op = Op::kQuantize,
                      .term = last,
                      .quantization = {.zero = zero,
                                       .scale = scale,
                                       .low = std::clamp(low, least, most),
                                       .high = std::clamp(high, least, most)}};
  }

  // `sum` adds (convert(input) - zero) * scale, where either may be missing.
  std::optional<FoldedStep> AddingBytes(int32_t sum, int32_t addend) const {
    const auto peel = [&](ScalarOp op, float otherwise) {
      const auto match = Match(addend, op);
      if (!match) return otherwise;
      addend = match->argument;
      return match->constant;
    };
    const float scale = peel(ScalarOp::kMultiply, 1);
    const float zero = peel(ScalarOp::kSubtract, 0);
    if (terms_[addend].op != ScalarOp::kConvert) return std::nullopt;
    const Term& bytes = terms_[terms_[addend].arguments[0]];
    if (bytes.op != ScalarOp::kInput || !IsByte(bytes.type) ||
        column_strides_[bytes.index - 1] != 1) {
      return std::nullopt;
    }
    return FoldedStep{.op = bytes.type == kU8 ? Op::kAddU8 : Op::kAddS8,
                      .term = sum,
                      .array = bytes.index - 1,
                      .quantization = {.zero = zero, .scale = scale}};
  }

  const std::vector<Term>& terms_;
  const DimsView column_strides_;
  std::vector<int32_t> users_;  // The only one of each term, if it has one.
};

}  // namespace

std::vector<FoldedStep> FoldSteps(const Expression& expression,
                                  DimsView column_strides) {
  const Folder folder(expression, column_strides);
  std::vector<FoldedStep> steps;
  while (steps.size() < gemm::kMaxFinishSteps) {
    const auto step = folder.After(steps.empty() ? 0 : steps.back().term);
    if (!step) break;
    steps.push_back(*step);
  }
  return steps;
}

}  // namespace thunkrt
