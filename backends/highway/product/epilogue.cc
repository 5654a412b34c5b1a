#include "backends/highway/product/epilogue.h"

#include <algorithm>

#include "base/status.h"
#include "base/tensor.h"

namespace thunkrt {
namespace {

// Appends the terms of `from` that its results need, and takes those results.
// `mapped` says which of its terms `to` has already, and is -1 for the rest.
void AppendNeeded(const Expression& from, std::vector<int32_t> mapped,
                  Expression& to) {
  std::vector<bool> needed(from.terms.size());
  to.terms.reserve(to.terms.size() + from.terms.size());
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
  mapped.reserve(product.epilogue.terms.size());
  for (const Term& term : product.epilogue.terms) {
    const bool is_product = term.op == ScalarOp::kInput && term.index == 0;
    mapped.push_back(is_product ? value : -1);
  }
  AppendNeeded(product.epilogue, std::move(mapped), whole);
  return whole;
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
  Axes rows = contraction.batch;
  rows.insert(rows.end(), contraction.rows.begin(), contraction.rows.end());
  epilogue.rows_ = Collapse(rows, operands);
  epilogue.column_strides_ = Pick(contraction.columns.strides, operands);
  epilogue.origin_ = Pick(contraction.origin, operands);
  epilogue.sums_stride_ = blocks.sums_stride;

  epilogue.ChooseUpcoming(product);

  const Expression expression = FromSums(product, blocks.sum_type);
  const bool fold =
      blocks.fold && epilogue.rows_.back().size % blocks.row_span == 0;
  std::vector<FoldedStep>& steps = epilogue.steps_;
  if (fold) steps = FoldSteps(expression, epilogue.column_strides_);
  const auto folded = [&] { return steps.empty() ? 0 : steps.back().term; };
  const int64_t width = ByteWidth(expression.terms[folded()].type);
  const bool contiguous =
      contraction.columns.size == 1 || epilogue.column_strides_.back() == width;
  if (fold && contiguous && expression.results == std::vector{folded()}) {
    epilogue.narrows_ = width == 1;
    return epilogue;
  }
  if (width == 1) steps.pop_back();  // Sums pass to the remainder in place.
  RETURN_IF_ERROR(epilogue.CompileRemainder(product, expression, folded(),
                                            blocks.max_columns));
  return epilogue;
}

void Epilogue::ChooseUpcoming(const ProductSpec& product) {
  // A small result, and what is added to it, is likely to be in L2.
  const int64_t bytes = product.shape.num_elements() * sizeof(float);
  if (bytes < product.target().l2_bytes / 4) return;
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
  ASSIGN_OR_RETURN(remainder_,
                   TileProgram::Compile(product.settings(), remainder, inputs,
                                        outputs, max_columns));
  table_bytes_ = RoundUp((1 + origin_.size()) * sizeof(std::byte*), kAlignment);
  scratch_bytes_ = table_bytes_ + remainder_->scratch_bytes();
  return absl::OkStatus();
}

std::byte* Epilogue::Locate(std::byte* const* data, int array, int64_t row,
                            int64_t column) const {
  return data[first_operand_ + array] + origin_[array] +
         OffsetOf(rows_, row, array) + column * column_strides_[array];
}

void Epilogue::Begin(std::byte* const* data, int64_t row, int64_t column,
                     std::byte* sums, gemm::Finish& finish) const {
  const Dims& row_strides = rows_.back().strides;
  finish.out = remainder_ ? sums : Locate(data, num_inputs_, row, column);
  finish.out_stride = remainder_ ? sums_stride_ : row_strides[num_inputs_];
  finish.narrows = narrows_;
  for (const int array : upcoming_) {
    finish.upcoming[finish.num_upcoming++] = {Locate(data, array, row, column),
                                              row_strides[array],
                                              column_strides_[array]};
  }
  for (const FoldedStep& step : steps_) {
    gemm::FinishStep& next = finish.steps[finish.num_steps++];
    if (step.array < 0) {
      next = {step.op, step.constant.data(), 0, 0, &step.quantization};
    } else {
      next = {step.op, Locate(data, step.array, row, column),
              row_strides[step.array], column_strides_[step.array],
              &step.quantization};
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
