#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>

#include "backends/highway/combine.h"
#include "backends/highway/tile_program.h"
#include "base/status.h"
#include "runtime/create_thunk.h"
#include "runtime/work_split.h"
#include "thunks/widened_thunk.h"

namespace thunkrt {
namespace {

// The scans that one step of the tile program advances. More fill its vectors
// better, and fewer leave more for other threads.
constexpr int64_t kLanes = 256;
// With fewer scans than kMinLanes, each longer than kMaxOrderedLength, the
// lanes are chunks of one scan, at the price of a second pass.
constexpr int64_t kMinLanes = 16;
constexpr int64_t kMaxOrderedLength = 128;

// The length of the chunks that are scanned side by side, or 0.
int64_t ChunkLength(const Shape& shape, int64_t length) {
  if (length <= kMaxOrderedLength || shape.num_elements() / length >= kMinLanes)
    return 0;
  return static_cast<int64_t>(std::sqrt(length)) | 1;  // Odd: no aliasing.
}

// The array is seen as [outer, length, inner].
class CumulativeThunk final : public Thunk {
 public:
  CumulativeThunk(ThunkSetup info, const op::Cumulative& op)
      : Thunk(std::move(info)),
        op_(op),
        type_(inputs()[0].shape.type),
        width_(ByteWidth(type_)) {
    const DimsView dims = inputs()[0].shape.dims;
    outer_ = Product(dims.first(op.dimension));
    length_ = dims[op.dimension];
    inner_ = Product(dims.subspan(op.dimension + 1));
    step_ = op.reverse ? -inner_ : inner_;
    if (inner_ == 1) kernel_ = FindCombineKernels(op.combiner).scan;
    chunk_ = ChunkLength(inputs()[0].shape, length_);
    columns_ = std::clamp<int64_t>(inner_, 1, kLanes);
    rows_ = kLanes / columns_;
  }

  ThunkCost cost() const override {
    const double elements = outer_ * length_ * inner_;
    return WorkSplit::Cost(
        target().grain, {.flops = elements, .bytes = Thunk::cost().bytes},
        Items(),
        elements * (kernel_ ? costs().serial_element
                            : costs().tile_term * op_.combiner.terms.size()));
  }

  absl::Status Prepare(const PrepareParams& params) override {
    split_ = WorkSplit(target().grain, Items(), cost().nanoseconds,
                       params.num_threads());
    set_implementation(kernel_ ? "cumulative:scan" : "cumulative:tile-program");
    if (kernel_) return absl::OkStatus();
    // Lanes are rows and columns of the array, or else just columns.
    BlockAccess lanes{type_, chunk_ > 0 ? chunk_ * step_ : length_ * inner_, 1};
    if (inner_ == 1) std::swap(lanes.row_stride, lanes.column_stride);
    const int64_t most = std::max(kLanes, length_);
    ASSIGN_OR_RETURN(
        advance_, TileProgram::Compile(settings(), op_.combiner, {lanes, lanes},
                                       {lanes}, most));
    set_task_scratch_bytes(advance_.scratch_bytes());
    if (chunk_ == 0) return absl::OkStatus();
    const BlockAccess chunk{type_, inner_, 1};
    const BlockAccess total{type_, 0, inner_ == 1 ? 0 : 1};
    ASSIGN_OR_RETURN(
        carry_, TileProgram::Compile(settings(), op_.combiner, {total, chunk},
                                     {chunk}, most));
    set_task_scratch_bytes(
        std::max(advance_.scratch_bytes(), carry_.scratch_bytes()));
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const std::byte* input = params.Data(inputs()[0]);
    std::byte* output = params.Data(outputs()[0]);
    split_.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
      if (kernel_) {
        const int64_t offset = begin * length_ * width_;
        return kernel_({input + offset, end - begin, length_, op_.reverse,
                        output + offset});
      }
      for (int64_t item = begin; item < end; ++item) {
        if (chunk_ > 0) {
          ScanInChunks({input, output, scratch}, item);
        } else {
          ScanBlock({input, output, scratch}, item);
        }
      }
    });
    return absl::OkStatus();
  }

 private:
  struct Buffers {
    const std::byte* input;
    std::byte* output;
    std::byte* scratch;
  };

  int64_t Items() const {
    if (length_ == 0 || inner_ == 0) return 0;
    if (kernel_ || chunk_ > 0) return outer_;
    return CeilDiv(outer_, rows_) * CeilDiv(inner_, columns_);
  }

  // The offset of the first element to be scanned in a row.
  int64_t StartOf(int64_t row) const {
    return (row * length_ + (op_.reverse ? length_ - 1 : 0)) * inner_;
  }

  void Copy(const Buffers& data, int64_t offset, int64_t count) const {
    std::memcpy(data.output + offset * width_, data.input + offset * width_,
                count * width_);
  }

  // output[offset] = combiner(output[total], elements[offset]), over a block.
  void Combine(const TileProgram& program, const Buffers& data, int64_t total,
               const std::byte* elements, int64_t offset, int64_t rows,
               int64_t columns) const {
    const std::byte* const arguments[] = {data.output + total * width_,
                                          elements + offset * width_};
    std::byte* const result = data.output + offset * width_;
    if (inner_ == 1) std::swap(rows, columns);
    program.Run(arguments, &result, rows, columns, data.scratch);
  }

  void ScanBlock(const Buffers& data, int64_t item) const {
    const int64_t across = CeilDiv(inner_, columns_);
    const int64_t row = item / across * rows_;
    const int64_t column = item % across * columns_;
    const int64_t rows = std::min(rows_, outer_ - row);
    const int64_t columns = std::min(columns_, inner_ - column);
    for (int64_t r = 0; r < rows; ++r)
      Copy(data, StartOf(row + r) + column, columns);
    for (int64_t i = 1; i < length_; ++i) {
      const int64_t offset = StartOf(row) + column + i * step_;
      Combine(advance_, data, offset - step_, data.input, offset, rows,
              columns);
    }
  }

  // Scans every chunk on its own, then carries each one's total into the next.
  void ScanInChunks(const Buffers& data, int64_t row) const {
    const int64_t start = StartOf(row);
    for (int64_t i = 0; i < length_; i += chunk_)
      Copy(data, start + i * step_, inner_);
    for (int64_t i = 1; i < chunk_; ++i) {
      const int64_t offset = start + i * step_;
      Combine(advance_, data, offset - step_, data.input, offset,
              CeilDiv(length_ - i, chunk_), inner_);
    }
    for (int64_t i = chunk_; i < length_; i += chunk_) {
      const int64_t count = std::min(chunk_, length_ - i);
      const int64_t lowest = op_.reverse ? i + count - 1 : i;
      Combine(carry_, data, start + (i - 1) * step_, data.output,
              start + lowest * step_, count, inner_);
    }
  }

  const op::Cumulative op_;
  const ElementType type_;
  const int64_t width_;
  int64_t outer_ = 0;
  int64_t length_ = 0;
  int64_t inner_ = 0;
  int64_t step_ = 0;  // From an element to the next one scanned.
  WorkSplit split_;
  decltype(CombineKernels::scan) kernel_ = nullptr;

  // Without a kernel.
  int64_t rows_ = 0;  // Of a block of lanes.
  int64_t columns_ = 0;
  int64_t chunk_ = 0;  // If not 0, the lanes are chunks of this length.
  TileProgram advance_;
  TileProgram carry_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::Cumulative& op) {
  const Shape& shape = info.inputs[0].shape;
  int64_t terms = shape.dims[op.dimension];
  if (op.combiner.AsBinaryOp() == ScalarOp::kAdd && IsFloat(shape.type) &&
      Product(DimsView(shape.dims).subspan(op.dimension + 1)) == 1) {
    terms = std::min(terms, kMaxSerialTerms);  // The kernel sums in blocks.
  } else if (const int64_t chunk = ChunkLength(shape, terms); chunk > 0) {
    terms = chunk;
  }
  return CreateAccumulating<CumulativeThunk>(std::move(info), op, terms);
}

}  // namespace thunkrt
