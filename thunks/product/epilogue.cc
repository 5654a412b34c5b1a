#include "thunks/product/epilogue.h"

#include <algorithm>
#include <cmath>

#include "base/status.h"
#include "base/tensor.h"

namespace thunkrt {
namespace {

using Op = gemm::FinishStep::Op;

// A smaller result, and what is added to it, is likely to be in L2.
constexpr int64_t kMinPrefetchedElements = 32 << 10;

// Appends the terms of `from` that its results need, and takes those results.
// `mapped` says which of its terms `to` has already, and is -1 for the rest.
void AppendNeeded(const Expression& from, std::vector<int32_t> mapped,
                  Expression& to) {
  std::vector<bool> needed(from.terms.size());
  for (const int32_t result : from.results) needed[result] = true;
  for (size_t i = from.terms.size(); i-- > 0;) {
    if (!needed[i] || mapped[i] >= 0) continue;
    const Term& term = from.terms[i];
    for (int a = 0; a < Arity(term.op); ++a) needed[term.arguments[a]] = true;
  }
  for (size_t i = 0; i < from.terms.size(); ++i) {
    if (!needed[i] || mapped[i] >= 0) continue;
    Term term = from.terms[i];
    for (int a = 0; a < Arity(term.op); ++a) {
      term.arguments[a] = mapped[term.arguments[a]];
    }
    mapped[i] = to.Add(term);
  }
  for (const int32_t result : from.results)
    to.results.push_back(mapped[result]);
}

// The epilogue as a function of the sums, which only its term 0 reads.
Expression FromSums(const ProductSpec& product, ElementType sum_type) {
  Expression whole;
  int32_t value = whole.AddInput(0, sum_type);
  if (product.shape.type != sum_type) {
    value = whole.AddOp(ScalarOp::kConvert, product.shape.type, {value});
  }
  if (product.epilogue.empty()) {
    whole.results = {value};
    return whole;
  }
  std::vector<int32_t> mapped;
  for (const Term& term : product.epilogue.terms) {
    const bool is_product = term.op == ScalarOp::kInput && term.index == 0;
    mapped.push_back(is_product ? value : -1);
  }
  AppendNeeded(product.epilogue, std::move(mapped), whole);
  return whole;
}

// The one term that uses `used`, if it does so once and `used` is no result.
std::optional<int32_t> OnlyUser(const Expression& expression, int32_t used) {
  int64_t uses = std::ranges::count(expression.results, used);
  std::optional<int32_t> user;
  for (size_t i = used + 1; i < expression.terms.size(); ++i) {
    const Term& term = expression.terms[i];
    for (int a = 0; a < Arity(term.op); ++a) {
      if (term.arguments[a] != used) continue;
      ++uses;
      user = static_cast<int32_t>(i);
    }
  }
  return uses == 1 ? user : std::nullopt;
}

bool IsPlainBound(const Term& term) {
  if (term.op != ScalarOp::kConstant) return false;
  const double bound = term.constant.AsDouble();
  return !std::isnan(bound) && (bound != 0 || !std::signbit(bound));
}

// The step for a binary `term` of the sums and `other`.
std::optional<Op> BinaryOp(const Term& term, const Term& other,
                           bool sums_first) {
  if (term.type == ElementType::kS32) {
    if (term.op == ScalarOp::kAdd) return Op::kAddInteger;
    if (term.op == ScalarOp::kSubtract && sums_first) {
      return Op::kSubtractInteger;
    }
  }
  if (term.type != ElementType::kF32 && term.type != ElementType::kF64) {
    return std::nullopt;
  }
  if (term.op == ScalarOp::kAdd) return Op::kAdd;
  if (term.op == ScalarOp::kMultiply) return Op::kMultiply;
  if (term.op == ScalarOp::kSubtract) {
    return sums_first ? Op::kSubtract : Op::kSubtractFrom;
  }
  if (term.op == ScalarOp::kMaximum && IsPlainBound(other)) return Op::kAtLeast;
  if (term.op == ScalarOp::kMinimum && IsPlainBound(other)) return Op::kAtMost;
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Epilogue> Epilogue::Create(const ProductSpec& product,
                                          const Contraction& contraction,
                                          const Blocks& blocks) {
  Epilogue epilogue;
  epilogue.first_operand_ = product.first_extra();
  epilogue.num_inputs_ = product.num_inputs() - product.first_extra();
  Dims operands = Sequence(product.num_operands());
  operands.erase(operands.begin(), operands.begin() + product.first_extra());
  gemm::Axes rows = contraction.batch;
  rows.insert(rows.end(), contraction.rows.begin(), contraction.rows.end());
  epilogue.rows_ = gemm::Collapse(rows, operands);
  epilogue.column_strides_ = Pick(contraction.columns.strides, operands);
  epilogue.origin_ = Pick(contraction.origin, operands);
  epilogue.sums_stride_ = blocks.sums_stride;

  epilogue.ChooseUpcoming(product);

  const Expression expression = FromSums(product, blocks.sum_type);
  const bool fold =
      blocks.fold && epilogue.rows_.back().size % blocks.row_span == 0;
  const int32_t folded = fold ? epilogue.Fold(expression, 0) : 0;
  const bool contiguous =
      contraction.columns.size == 1 ||
      epilogue.column_strides_.back() == ByteWidth(blocks.sum_type);
  if (!fold || !contiguous || expression.results != std::vector{folded}) {
    RETURN_IF_ERROR(epilogue.CompileRemainder(product, expression, folded,
                                              blocks.max_columns));
  }
  return epilogue;
}

void Epilogue::ChooseUpcoming(const ProductSpec& product) {
  if (product.shape.num_elements() < kMinPrefetchedElements) return;
  for (int i = 0; i < std::ssize(origin_); ++i) {
    const Operand& operand = product.operand(first_operand_ + i);
    const bool repeated = std::ranges::any_of(upcoming_, [&](int earlier) {
      return operand.SameElementsAs(product.operand(first_operand_ + earlier));
    });
    if (!repeated && upcoming_.size() < gemm::kMaxUpcoming &&
        rows_.back().strides[i] != 0 &&
        column_strides_[i] == ByteWidth(operand.shape.type)) {
      upcoming_.push_back(i);
    }
  }
}

int32_t Epilogue::Fold(const Expression& expression, int32_t term) {
  while (steps_.size() < gemm::kMaxFinishSteps) {
    const std::optional<int32_t> user = OnlyUser(expression, term);
    if (!user) break;
    const std::optional<Step> step =
        AsStep(expression, term, expression.terms[*user]);
    if (!step) break;
    steps_.push_back(*step);
    term = *user;
  }
  return term;
}

std::optional<Epilogue::Step> Epilogue::AsStep(const Expression& expression,
                                               int32_t argument,
                                               const Term& term) const {
  if (term.op == ScalarOp::kConvert && term.type == ElementType::kF32 &&
      expression.terms[argument].type == ElementType::kS32) {
    return Step{Op::kToFloat, -1, {}};
  }
  if (Arity(term.op) != 2) return std::nullopt;
  const bool sums_first = term.arguments[0] == argument;
  const Term& other = expression.terms[term.arguments[sums_first ? 1 : 0]];
  const std::optional<Op> op = BinaryOp(term, other, sums_first);
  if (!op) return std::nullopt;
  if (other.op == ScalarOp::kConstant) return Step{*op, -1, other.constant};
  if (other.op != ScalarOp::kInput) return std::nullopt;
  const int64_t stride = column_strides_[other.index - 1];
  if (stride != 0 && stride != ByteWidth(other.type)) return std::nullopt;
  return Step{*op, other.index - 1, {}};
}

absl::Status Epilogue::CompileRemainder(const ProductSpec& product,
                                        const Expression& expression,
                                        int32_t start, int64_t max_columns) {
  const ElementType type = expression.terms[start].type;
  Expression remainder;
  std::vector<int32_t> mapped(expression.terms.size(), -1);
  mapped[start] = remainder.AddInput(0, type);
  AppendNeeded(expression, std::move(mapped), remainder);

  std::vector<BlockAccess> inputs = {{type, sums_stride_ / ByteWidth(type), 1}};
  std::vector<BlockAccess> outputs;
  for (size_t i = 0; i < origin_.size(); ++i) {
    const ElementType array_type = product.type(first_operand_ + i);
    (i < num_inputs_ ? inputs : outputs)
        .push_back({array_type, rows_.back().strides[i] / ByteWidth(array_type),
                    column_strides_[i] / ByteWidth(array_type)});
  }
  for (BlockAccess& output : outputs) {
    if (output.column_stride == 0) output.column_stride = 1;  // One column.
  }
  ASSIGN_OR_RETURN(remainder_, TileProgram::Compile(remainder, inputs, outputs,
                                                    max_columns));
  table_bytes_ = RoundUp((1 + origin_.size()) * sizeof(std::byte*), kAlignment);
  scratch_bytes_ = table_bytes_ + remainder_->scratch_bytes();
  return absl::OkStatus();
}

std::byte* Epilogue::Locate(std::byte* const* data, int array, int64_t row,
                            int64_t column) const {
  return data[first_operand_ + array] + origin_[array] +
         gemm::OffsetOf(rows_, row, array) + column * column_strides_[array];
}

void Epilogue::Begin(std::byte* const* data, int64_t row, int64_t column,
                     std::byte* sums, gemm::Finish& finish) const {
  const Dims& row_strides = rows_.back().strides;
  finish.out = remainder_ ? sums : Locate(data, num_inputs_, row, column);
  finish.out_stride = remainder_ ? sums_stride_ : row_strides[num_inputs_];
  for (const int array : upcoming_) {
    finish.upcoming[finish.num_upcoming++] = {Locate(data, array, row, column),
                                              row_strides[array],
                                              column_strides_[array]};
  }
  for (const Step& step : steps_) {
    gemm::FinishStep& next = finish.steps[finish.num_steps++];
    if (step.array < 0) {
      next = {step.op, step.constant.data(), 0, 0};
    } else {
      next = {step.op, Locate(data, step.array, row, column),
              row_strides[step.array], column_strides_[step.array]};
    }
  }
}

void Epilogue::RunRemainder(std::byte* const* data, const BlockPlace& place,
                            const std::byte* sums, std::byte* scratch) const {
  auto** const table = reinterpret_cast<std::byte**>(scratch);
  const int64_t run = rows_.back().size;
  for (int64_t done = 0; done < place.rows;) {
    const int64_t row = place.row + done;
    const int64_t rows = rows_.size() == 1
                             ? place.rows
                             : std::min(place.rows - done, run - row % run);
    table[0] = const_cast<std::byte*>(sums) + done * sums_stride_;
    for (size_t i = 0; i < origin_.size(); ++i) {
      table[1 + i] = Locate(data, i, row, place.column);
    }
    remainder_->Run(table, table + 1 + num_inputs_, rows, place.columns,
                    scratch + table_bytes_);
    done += rows;
  }
}

}  // namespace thunkrt
