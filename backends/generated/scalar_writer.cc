#include "backends/generated/scalar_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "backends/generated/speller.h"
#include "base/broadcast.h"
#include "runtime/nested_run.h"

namespace thunkrt::generated {
namespace {

using enum Op;
using tile::Node;
using tile::NodeId;

// The positions of a LoopFunction's arguments.
enum { kAllocations, kParams };

// The temporaries and one more. Calls preserve their registers.
constexpr int kBaseRegisters = 2;
// Larger constants are tables, which are seldom read at a known place.
constexpr int64_t kMostKnownBytes = 1024;

// A thunk takes as long to start as this many instructions do to run, and a
// step of the tile machine as long as on this many elements.
constexpr int64_t kInstructionsPerThunk = 200;
constexpr int64_t kElementsPerStep = 4;
// A kernel that takes so many cycles is spelt in about so many instructions.
constexpr float kElementaryCycles = 8;
constexpr int64_t kElementarySize = 24;
// Loops use the vectors of AVX2, or halves of them.
constexpr int kVectorBytes = 32;
constexpr int kFewestLanes = 4;
// A vector must wait for single elements to reach memory, and hides what is
// known of them. That pays from so many elements, or so many instructions on a
// few.
constexpr int64_t kLeastVectorElements = 8;
constexpr int64_t kLeastVectorSize = 24;
// A longer thunk takes too long to write.
constexpr int64_t kLargestThunk = 4096;

const ExecuteParams& ParamsIn(const std::byte* frame) {
  const ExecuteParams* params;
  std::memcpy(&params, frame + Builder::Argument(kParams).offset,
              sizeof(void*));
  return *params;
}

Bank BankFor(ElementType type) {
  return IsFloat(type) ? Bank::kVector : Bank::kGeneral;
}

// Calls `body` with each index of `dims`, in row-major order.
template <typename Body>
void ForEachIndex(DimsView dims, Body body) {
  absl::InlinedVector<int64_t, kMaxRank> index(dims.size(), 0);
  for (bool more = true; more;) {
    body(DimsView(index));
    more = false;
    for (size_t d = dims.size(); !more && d-- > 0;) {
      more = ++index[d] < dims[d];
      if (!more) index[d] = 0;
    }
  }
}

int64_t Dot(DimsView index, DimsView strides) {
  int64_t sum = 0;
  for (size_t d = 0; d < index.size(); ++d) sum += index[d] * strides[d];
  return sum;
}

// Neighbouring elements that are worked on at once.
struct Piece {
  int64_t first = 0;
  int lanes = 1;
};
using Pieces = absl::InlinedVector<Piece, 8>;

Pieces Cut(int64_t count, int most_lanes) {
  Pieces pieces;
  for (int64_t first = 0; first < count; first += pieces.back().lanes) {
    int lanes = most_lanes;
    while (lanes > count - first) lanes = lanes > kFewestLanes ? lanes / 2 : 1;
    pieces.push_back({first, lanes});
  }
  return pieces;
}

bool HasColumns(const Node& node) {
  return (node.level() & tile::kPerColumn) != 0;
}

// About how many instructions a piece takes.
int64_t SizeOf(const tile::Graph& graph) {
  int64_t size = 0;
  for (const Node& node : graph) {
    if (node.op == ScalarOp::kConstant || node.op == tile::MachineOp::kSplat)
      continue;
    const bool is_elementary =
        node.kernel.cycles >= kElementaryCycles && node.kernel.lanes > 0;
    size += is_elementary ? kElementarySize : 1;
  }
  return size;
}

int MostLanes(const tile::Recipe& recipe) {
  const tile::Loop& columns = recipe.nest.columns;
  if (recipe.nest.rows.reduces || columns.size < kFewestLanes ||
      (columns.size < kLeastVectorElements &&
       SizeOf(*recipe.graph) < kLeastVectorSize)) {
    return 1;
  }
  int64_t widest = sizeof(float);
  for (const Node& node : *recipe.graph) {
    if (!HasColumns(node)) continue;
    const int64_t step = node.op == ScalarOp::kIota ? 1 : node.width;
    if (node.operand >= 0 ? columns.strides[node.operand] != step
                          : !HasVectorForm(node, /*has_avx512=*/false)) {
      return 1;
    }
    widest = std::max(widest, node.width);
    if (node.kernel.lanes > 0)
      widest = std::max(widest, tile::VectorBytes() / node.kernel.lanes);
  }
  return static_cast<int>(kVectorBytes / widest);
}

// `strides` are the source's, as it is broadcast.
int MostLanesOfCopy(ElementType type, DimsView dims, DimsView strides,
                    DimsView target_strides) {
  const bool is_plain = !dims.empty() && dims.back() >= kLeastVectorElements &&
                        strides.back() == 1 && target_strides.back() == 1;
  return is_plain ? kVectorBytes / std::max<int>(ByteWidth(type), 4) : 1;
}

// Goes through a fusion a row at a time, or without reductions a piece.
class FusionUnroller {
 public:
  FusionUnroller(ScalarWriter& writer, const tile::Recipe& recipe,
                 absl::Span<const ScalarWriter::Array> operands)
      : writer_(writer),
        graph_(*recipe.graph),
        nest_(recipe.nest),
        operands_(operands),
        speller_(writer, graph_),
        along_(nest_.rows.reduces ? nest_.rows : nest_.columns),
        pieces_(Cut(along_.size, MostLanes(recipe))),
        span_(nest_.reduces() ? pieces_.size() : 1),
        values_(graph_.size() * span_) {
    for (const tile::Loop& loop : nest_.outer) kept_.push_back(&loop);
    kept_.push_back(nest_.rows.reduces ? &nest_.columns : &nest_.rows);
  }

  void Run() {
    Dims dims;
    for (const tile::Loop* loop : kept_) dims.push_back(loop->size);
    bool is_first = true;
    ForEachIndex(dims, [&](DimsView index) {
      for (size_t first = 0; first < pieces_.size(); first += span_) {
        for (NodeId id = 0; id < std::ssize(graph_); ++id) {
          if (is_first || graph_[id].variation.at_all)
            WriteNode(id, index, first);
        }
        is_first = false;
      }
    });
    writer_.set_lanes(1);
  }

 private:
  // `position` counts the pieces of a row.
  Value& ValueOf(NodeId id, size_t position) {
    return values_[id * span_ +
                   (graph_[id].variation.along_row ? position : 0)];
  }

  void WriteNode(NodeId id, DimsView index, size_t first_piece) {
    const Node& node = graph_[id];
    if (node.reduces) {
      ValueOf(id, 0) = Reduce(node);
      return;
    }
    for (size_t i = 0; i < (node.variation.along_row ? span_ : 1); ++i) {
      const Piece& piece = pieces_[first_piece + i];
      writer_.set_lanes(HasColumns(node) ? piece.lanes : 1);
      Arguments arguments{};
      for (size_t a = 0; a < node.arguments.size(); ++a)
        arguments[a] = ValueOf(node.arguments[a], i);
      if (node.operand < 0) {
        ValueOf(id, i) = speller_.Spell(node, arguments);
        continue;
      }
      int64_t offset = piece.first * along_.strides[node.operand];
      for (size_t d = 0; d < index.size(); ++d)
        offset += index[d] * kept_[d]->strides[node.operand];
      if (node.op == ScalarOp::kIota) {
        ValueOf(id, i) = Iota(static_cast<int>(node.width), offset);
      } else if (node.op == ScalarOp::kInput) {
        ValueOf(id, i) = writer_.Read(operands_[node.operand], offset);
      } else {
        writer_.Write(operands_[node.operand], offset, arguments[0]);
      }
    }
  }

  Value Iota(int width, int64_t first) {
    const Value start = writer_.Constant(width, first);
    if (writer_.lanes() == 1) return start;
    return writer_.Integer(kAdd, writer_.LaneNumbers(width), start);
  }

  Value Reduce(const Node& node) {
    elements_.resize(along_.size);
    for (size_t a = 0; a < node.arguments.size(); ++a) {
      const NodeId id = node.arguments[a];
      for (size_t i = 0; i < pieces_.size(); ++i) {
        const auto [first, lanes] = pieces_[i];
        const bool is_split = lanes > 1 && HasColumns(graph_[id]);
        // Its lanes are taken apart through memory.
        ScalarWriter::Array parts{.type = node.type};
        if (is_split) {
          parts.first = writer_.NewCell(kVectorBytes);
          writer_.set_lanes(lanes);
          writer_.Write(parts, 0, ValueOf(id, i));
        }
        writer_.set_lanes(1);
        for (int lane = 0; lane < lanes; ++lane) {
          elements_[first + lane][a] =
              is_split ? writer_.Read(parts, lane * node.width)
                       : ValueOf(id, i);
        }
      }
    }
    return nest_.rows.reduces ? Fold(node, 0, along_.size, 1)
                              : ReduceAsVectors(node);
  }

  // These two add in the order of tile/reduction_kernels.cc.
  Value Fold(const Node& node, int64_t first, int64_t count, int64_t step) {
    std::array<Value, 4> totals;
    totals.fill(speller_.Identity(node));
    const auto include = [&](Value& total, int64_t i) {
      total = speller_.Include(node, total, elements_[first + i * step]);
    };
    int64_t i = 0;
    for (; i < count / 4 * 4; ++i) include(totals[i % 4], i);
    const Value half = speller_.Combine(node, totals[0], totals[1]);
    Value total = speller_.Combine(
        node, half, speller_.Combine(node, totals[2], totals[3]));
    for (; i < count; ++i) include(total, i);
    return total;
  }

  Value ReduceAsVectors(const Node& node) {
    const int64_t lanes = node.kernel.lanes;
    const int64_t whole = along_.size / lanes;
    absl::InlinedVector<Value, kWidestVector / 4> totals(lanes);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      totals[lane] = Fold(node, lane, whole, lanes);
      if (const int64_t last = whole * lanes + lane; last < along_.size)
        totals[lane] = speller_.Include(node, totals[lane], elements_[last]);
    }
    for (int64_t span = lanes; span > 1; span /= 2) {
      for (int64_t lane = 0; lane < span / 2; ++lane)
        totals[lane] =
            speller_.Combine(node, totals[lane], totals[span - 1 - lane]);
    }
    return totals[0];
  }

  ScalarWriter& writer_;
  const tile::Graph& graph_;
  const tile::LoopNest& nest_;
  const absl::Span<const ScalarWriter::Array> operands_;
  Speller speller_;
  const tile::Loop& along_;
  const Pieces pieces_;  // Of that loop.
  const size_t span_;    // The pieces of a row.
  absl::InlinedVector<const tile::Loop*, 4> kept_;
  std::vector<Value> values_;
  std::vector<Arguments> elements_;  // Of the row that is being reduced.
};

}  // namespace

int64_t UnrolledSize(int64_t elements, int64_t size) {
  if (elements > kLargestThunk || size > kLargestThunk) return 0;
  const int64_t total = elements * size;
  const int64_t called = kInstructionsPerThunk + kElementsPerStep * size;
  return total <= std::min(called, kLargestThunk) ? total : 0;
}

int64_t UnrolledSize(const tile::Recipe& recipe) {
  const tile::LoopNest& nest = recipe.nest;
  int64_t rows = nest.rows.size;
  for (const tile::Loop& loop : nest.outer) rows *= loop.size;
  const int64_t pieces = std::ssize(Cut(nest.columns.size, MostLanes(recipe)));
  int64_t size = SizeOf(*recipe.graph);
  for (const Node& node : *recipe.graph) {
    if (node.width > 8 || (node.reduces && node.kernel.lanes == 0)) return 0;
    if (node.reduces) size += 2 * nest.columns.size / pieces;
  }
  return UnrolledSize(rows * pieces, size);
}

int64_t UnrolledSizeOfCopy(const Operand& from, DimsView dims,
                           DimsView target_strides) {
  const int64_t elements = thunkrt::Product(dims);
  if (elements > kLargestThunk) return 0;
  const int lanes = MostLanesOfCopy(
      from.shape.type, dims,
      *BroadcastStrides(from.shape.dims, from.strides, dims), target_strides);
  return UnrolledSize(CeilDiv(elements, lanes), 2);  // A load and a store.
}

ScalarWriter::ScalarWriter(const PrepareParams& params)
    : Builder(/*lanes=*/1, /*has_avx512=*/false),
      params_(params),
      start_(NewLabel()),
      find_allocations_(NewLabel()),
      poll_(AddHelper({[](const void*, std::byte* frame) {
        return MayContinue(ParamsIn(frame));
      }})) {
  // Which allocations it needs is known only at the end.
  Jump(find_allocations_);
  Bind(start_);
}

bool ScalarWriter::Takes(const ThunkInfo& info) {
  const auto takes = [](const Operand& operand) {
    return operand.shape.num_elements() > 0 &&
           ByteWidth(operand.shape.type) <= 8 &&
           std::ranges::all_of(operand.dynamic_offsets, [](const auto& index) {
             return ByteWidth(index.type) >= 4;
           });
  };
  return std::ranges::all_of(info.inputs, takes) &&
         std::ranges::all_of(info.outputs, takes);
}

Space ScalarWriter::SpaceOf(int32_t allocation) {
  const auto [known, is_new] = spaces_.try_emplace(allocation);
  if (is_new) known->second = NewSpace();
  return known->second;
}

const std::byte* ScalarWriter::KnownBytes(const Operand& operand,
                                          const Slice& slice) {
  if (slice.size > kMostKnownBytes ||
      !params_.IsConstant({.allocation = operand.allocation})) {
    return nullptr;
  }
  const auto [known, is_new] =
      constants_.try_emplace({slice.allocation, slice.offset, slice.size});
  if (is_new) {
    const absl::StatusOr<PackedConstant> copy = params_.PackConstant(
        Operand::Dense(slice.allocation, slice.offset,
                       {ElementType::kU8, {slice.size}}),
        "as it is", slice.size,
        [&](const std::byte* source, std::byte* packed) {
          std::memcpy(packed, source, slice.size);
          return absl::OkStatus();
        },
        nullptr);
    if (copy.ok()) known->second = copy->copies().front();
  }
  return known->second.get();
}

Value ScalarWriter::ClampedIndex(const DynamicOffset& dynamic) {
  const bool is_signed = IsSignedInteger(dynamic.type);
  Value index =
      Read(Locate({dynamic.allocation, dynamic.offset, {dynamic.type, {}}}));
  if (WidthOf(index) == 4 && dynamic.limit > INT32_MAX)
    index = Convert(is_signed ? kSignExtend : kZeroExtend, 8, index);
  const Value zero = Like(index, 0), limit = Like(index, dynamic.limit);
  if (dynamic.limit == 0) return Constant(8, 0);
  // The two tests do not wait for each other.
  Value clamped =
      Select(Compare(Condition::kBelow, limit, index), limit, index);
  if (is_signed)
    clamped = Select(Compare(Condition::kLess, index, zero), zero, clamped);
  return WidthOf(clamped) == 4 ? Convert(kZeroExtend, 8, clamped) : clamped;
}

ScalarWriter::Array ScalarWriter::Locate(const Operand& operand) {
  const Slice slice = operand.slice();
  Address first{SpaceOf(operand.allocation), operand.offset};
  for (const DynamicOffset& dynamic : operand.dynamic_offsets) {
    const Value index = ClampedIndex(dynamic);
    // With a limit of 0, nothing bounds the stride.
    const uint64_t stride =
        static_cast<uint64_t>(dynamic.stride) * ByteWidth(operand.shape.type);
    if (const std::optional<uint64_t> known = BitsOf(index)) {
      first.offset += static_cast<int64_t>(*known * stride);
    } else if (operand.dynamic_offsets.size() == 1 && stride <= 8 &&
               std::has_single_bit(stride)) {
      first.index = index;
      first.scale = static_cast<int>(stride);
    } else {
      const Value bytes = Integer(kMultiply, index, stride);
      first.index =
          first.index == kNone ? bytes : Integer(kAdd, first.index, bytes);
    }
  }
  first.begin = slice.offset;
  first.end = slice.end();
  const std::byte* known =
      first.index == kNone ? KnownBytes(operand, slice) : nullptr;
  return {first, operand.shape.type,
          known == nullptr ? nullptr : known + (first.offset - slice.offset)};
}

std::vector<ScalarWriter::Array> ScalarWriter::LocateAll(
    const ThunkInfo& info) {
  std::vector<Array> arrays;
  arrays.reserve(info.inputs.size() + info.outputs.size());
  for (const Operand& input : info.inputs) arrays.push_back(Locate(input));
  for (const Operand& output : info.outputs) arrays.push_back(Locate(output));
  return arrays;
}

Value ScalarWriter::Read(const Array& array, int64_t offset) {
  const int width = ByteWidth(array.type);
  if (array.known != nullptr && lanes() == 1) {
    uint64_t bits = 0;
    std::memcpy(&bits, array.known + offset, width);
    return Constant(std::max(width, 4), bits);
  }
  Address address = array.first;
  address.offset += offset;
  return Load(address, width,
              lanes() > 1 ? Bank::kVector : BankFor(array.type));
}

void ScalarWriter::Write(const Array& array, int64_t offset, Value value) {
  Address address = array.first;
  address.offset += offset;
  Store(address, ByteWidth(array.type),
        lanes() > 1 ? In(Bank::kVector, value) : value);
}

void ScalarWriter::Fusion(const tile::Recipe& recipe,
                          absl::Span<const Array> operands) {
  FusionUnroller(*this, recipe, operands).Run();
}

void ScalarWriter::Copy(const Operand& from, const Array& source,
                        const Array& target, DimsView dims,
                        DimsView target_strides) {
  const Dims strides = *BroadcastStrides(from.shape.dims, from.strides, dims);
  const int64_t width = ByteWidth(source.type);
  const int most_lanes =
      MostLanesOfCopy(source.type, dims, strides, target_strides);
  Dims outer(dims.begin(), dims.end());
  const Pieces pieces =
      Cut(most_lanes > 1 ? std::exchange(outer.back(), 1) : 1, most_lanes);
  ForEachIndex(outer, [&](DimsView index) {
    for (const auto [first, lanes] : pieces) {
      set_lanes(lanes);
      Write(target, width * (Dot(index, target_strides) + first),
            Read(source, width * (Dot(index, strides) + first)));
    }
  });
  set_lanes(1);
}

void ScalarWriter::Product(const ThunkInfo& info, const tile::Graph& epilogue) {
  const Dims& dims = info.outputs[0].shape.dims;
  const size_t rank = dims.size();
  const int64_t depth = info.inputs[0].shape.dims.back();
  const std::vector<Array> arrays = LocateAll(info);
  std::vector<Dims> strides;
  for (const auto* operands : {&info.inputs, &info.outputs}) {
    for (const Operand& operand : *operands) {
      Dims spanned = dims;
      if (strides.size() < 2) spanned[rank - 1 - strides.size()] = depth;
      strides.push_back(
          *BroadcastStrides(operand.shape.dims, operand.strides, spanned));
    }
  }
  const int64_t lhs_step = std::exchange(strides[0][rank - 1], 0);
  const int64_t rhs_step = std::exchange(strides[1][rank - 2], 0);
  Speller speller(*this, epilogue);
  std::vector<Value> values(epilogue.size());
  ForEachIndex(dims, [&](DimsView index) {
    const auto offset = [&](size_t array, int64_t further = 0) {
      return (Dot(index, strides[array]) + further) *
             ByteWidth(arrays[array].type);
    };
    Value sum = Constant(ByteWidth(arrays[0].type), 0);
    for (int64_t k = 0; k < depth; ++k) {
      const Value left = Read(arrays[0], offset(0, k * lhs_step));
      sum = Float(kMulAdd, left, Read(arrays[1], offset(1, k * rhs_step)), sum);
    }
    for (size_t id = 0; id < epilogue.size(); ++id) {
      const Node& node = epilogue[id];
      const size_t array = node.operand + 1;  // The sum stands for two.
      Arguments arguments{};
      for (size_t i = 0; i < node.arguments.size(); ++i)
        arguments[i] = values[node.arguments[i]];
      if (node.op == ScalarOp::kInput) {
        values[id] =
            node.operand == 0 ? sum : Read(arrays[array], offset(array));
      } else if (node.op == tile::MachineOp::kStore) {
        Write(arrays[array], offset(array), arguments[0]);
      } else {
        values[id] = speller.Spell(node, arguments);
      }
    }
  });
}

void ScalarWriter::CallThunk(const Thunk& thunk) {
  Call(AddHelper({[](const void* detail, std::byte* frame) {
                    return RunNestedThunk(ParamsIn(frame),
                                          *static_cast<const Thunk*>(detail));
                  },
                  &thunk}));
  ForgetWrites(thunk);
}

void ScalarWriter::ForgetWrites(const Thunk& thunk) {
  thunk.ForEachUse([&](const MemoryUse& use) {
    const auto space = spaces_.find(use.slice.allocation);
    if (use.kind != MemoryUse::Kind::kRead && space != spaces_.end())
      Forget({space->second, use.slice.offset, use.slice.end()});
  });
  for (const ThunkSequence& sequence : thunk.sequences()) {
    for (const ThunkPtr& nested : sequence) ForgetWrites(*nested);
  }
}

void ScalarWriter::PollSince(int64_t size) {
  Poll(poll_, this->size() - size + 1);
}

std::shared_ptr<const Code> ScalarWriter::Finish(std::string_view name) && {
  const Label end = NewLabel();
  Jump(end);
  Bind(find_allocations_);
  const Space table = NewSpace();
  SetBase(table, LoadCounter(Argument(kAllocations)));
  for (const auto& [allocation, space] : spaces_) {
    SetBase(space,
            LoadOne({table, int64_t{allocation} * 8}, 8, Bank::kGeneral));
  }
  Jump(start_);
  Bind(end);
  return Assemble(std::move(*this).Builder::Finish(kBaseRegisters), name);
}

}  // namespace thunkrt::generated
