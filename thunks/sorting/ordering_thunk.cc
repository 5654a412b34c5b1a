#include "thunks/sorting/ordering_thunk.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "backends/highway/sort_keys.h"
#include "base/status.h"

namespace thunkrt {
namespace {

// Short lines get their keys this many at a time, which stay in L1.
constexpr int64_t kKeysPerBlock = 2048;

constexpr double kCyclesPerComparatorTerm = 30;

}  // namespace

OrderingThunk::OrderingThunk(ThunkSetup info, int64_t dimension, int64_t k,
                             By by, Expression function)
    : Thunk(std::move(info)), by_(by), function_(std::move(function)), k_(k) {
  const DimsView dims = inputs()[0].shape.dims;
  length_ = dims[dimension];
  inner_ = Product(dims.subspan(dimension + 1));
  if (k > 0) num_lines_ = Product(dims) / length_;
  if (k > 0 && uses_keys()) block_ = CeilDiv(kKeysPerBlock, length_);
}

ThunkCost OrderingThunk::cost() const {
  const double comparison =
      uses_keys()
          ? costs().scalar_element
          : kCyclesPerComparatorTerm * costs().cycle * function_.terms.size();
  const double line = costs().call + length_ * costs().scalar_element +
                      k_ * std::log2(length_ + 1.0) * comparison;
  return WorkSplit::Cost(target().grain, {.bytes = Thunk::cost().bytes},
                         num_lines_, num_lines_ * line);
}

absl::Status OrderingThunk::Prepare(const PrepareParams& params) {
  set_implementation(
      absl::StrCat(kind(), uses_keys() ? ":keys" : ":comparator"));
  if (num_lines_ == 0) return absl::OkStatus();
  if (length_ > SortKeys::kMaxCount) {
    return Unimplemented("cannot sort ", length_, " elements: the most is ",
                         SortKeys::kMaxCount);
  }
  std::vector<BlockAccess> arguments;
  for (const Operand& array : inputs()) {
    arguments.insert(arguments.end(), uses_keys() ? 1 : 2,
                     {array.shape.type, 1, inner_});
  }
  std::vector<BlockAccess> results;
  for (ElementType type : function_.ResultTypes())
    results.push_back({type, length_, 1});
  const int64_t keys = uses_keys() ? block_ * length_ : 1;
  ASSIGN_OR_RETURN(program_, TileProgram::Compile(settings(), function_,
                                                  arguments, results, keys));
  arguments_ = AddScratch<const std::byte*>(arguments.size());
  words_ = AddScratch<int32_t>(keys * results.size());
  order_ = AddScratch<int64_t>(length_ * (uses_keys() ? 1 : 2));
  program_scratch_ = AddScratch(program_.scratch_bytes());
  split_ = WorkSplit(target().grain, num_lines_, cost().nanoseconds,
                     params.num_threads());
  return absl::OkStatus();
}

int64_t OrderingThunk::OffsetOf(int64_t line) const {
  return line / inner_ * length_ * inner_ + line % inner_;
}

void OrderingThunk::ComputeKeys(const std::byte* const* arrays, int64_t offset,
                                int64_t lines, std::byte* scratch) const {
  const std::byte** arguments = arguments_.In(scratch);
  for (size_t i = 0; i < inputs().size(); ++i) {
    arguments[i] = arrays[i] + offset * ByteWidth(inputs()[i].shape.type);
  }
  std::array<std::byte*, SortKeys::kMaxWords> words;
  for (int64_t w = 0; w < function_.results.size(); ++w) {
    words[w] =
        reinterpret_cast<std::byte*>(words_.In(scratch) + w * block_ * length_);
  }
  // Consecutive lines are one long row.
  const int64_t rows = inner_ == 1 ? 1 : lines;
  program_.Run(arguments, words.data(), rows, lines / rows * length_,
               program_scratch_.In(scratch));
}

// Unlike the standard library's sorts, this is safe when the comparator is not
// a strict order.
int64_t* OrderingThunk::MergeSort(const std::byte* const* arrays,
                                  int64_t offset, std::byte* scratch) const {
  const auto before = [&](int64_t a, int64_t b) {
    const std::byte** arguments = arguments_.In(scratch);
    for (size_t i = 0; i < inputs().size(); ++i) {
      const int64_t width = ByteWidth(inputs()[i].shape.type);
      arguments[2 * i] = arrays[i] + (offset + a * inner_) * width;
      arguments[2 * i + 1] = arrays[i] + (offset + b * inner_) * width;
    }
    std::byte holds{};
    std::byte* const result = &holds;
    program_.Run(arguments, &result, 1, 1, program_scratch_.In(scratch));
    return holds != std::byte{0};
  };
  int64_t* order = order_.In(scratch);
  int64_t* merged = order + length_;
  std::iota(order, merged, 0);
  for (int64_t run = 1; run < length_; run *= 2, std::swap(order, merged)) {
    for (int64_t first = 0; first < length_; first += 2 * run) {
      const int64_t* left = order + first;
      const int64_t* const middle = order + std::min(first + run, length_);
      const int64_t* const end = order + std::min(first + 2 * run, length_);
      const int64_t* right = middle;
      int64_t* out = merged + first;
      while (left < middle && right < end) {
        *out++ = before(*right, *left) ? *right++ : *left++;
      }
      std::copy(right, end, std::copy(left, middle, out));
    }
  }
  return order;
}

void OrderingThunk::Run(const ExecuteParams& params,
                        const std::byte* const* arrays, Visitor visit) const {
  split_.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
    RunLines(arrays, begin, end, scratch, visit);
  });
}

void OrderingThunk::RunLines(const std::byte* const* arrays, int64_t begin,
                             int64_t end, std::byte* scratch,
                             Visitor visit) const {
  for (int64_t line = begin; line < end;) {
    const int64_t offset = OffsetOf(line);
    if (!uses_keys()) {
      visit(line++, offset, MergeSort(arrays, offset, scratch), scratch);
      continue;
    }
    int64_t lines = std::min(block_, end - line);
    if (inner_ > 1) lines = std::min(lines, inner_ - line % inner_);
    ComputeKeys(arrays, offset, lines, scratch);
    for (int64_t i = 0; i < lines; ++i, ++line) {
      FindLowestKeys({words_.In(scratch) + i * length_, block_ * length_,
                      static_cast<int>(function_.results.size()), length_},
                     k_, order_.In(scratch));
      visit(line, offset + i * (inner_ == 1 ? length_ : 1), order_.In(scratch),
            scratch);
    }
  }
}

}  // namespace thunkrt
