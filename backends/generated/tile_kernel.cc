#include "backends/generated/tile_kernel.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/generated/builder.h"
#include "backends/generated/speller.h"

namespace thunkrt::generated {
namespace {

using enum Op;
using tile::MachineOp;
using tile::Node;
using tile::NodeId;

// As many as the reduction kernels have totals, on which the bits depend.
constexpr int kMostVectors = 4;
// With more instructions for one vector, copies would crowd the decoded cache.
constexpr int64_t kLongestRepeatedBody = 320;
// Operands whose addresses are in registers.
constexpr int kBaseRegisters = 7;
// What a constant or an elementary function needs beside the graph's values.
constexpr int kSpareRegisters = 4;

// The positions of a tile::KernelFunction's arguments.
enum { kStep, kSlots, kRows, kColumns };

bool HasColumns(const Node& node) {
  return (node.level() & tile::kPerColumn) != 0;
}

int MostLiveValues(const tile::Graph& graph) {
  std::vector<bool> live(graph.size());
  int now = 0, most = 1;
  for (size_t id = graph.size(); id-- > 0;) {
    if (live[id]) --now;
    for (const NodeId argument : graph[id].arguments) {
      if (live[argument] || !HasColumns(graph[argument])) continue;
      live[argument] = true;
      most = std::max(most, ++now);
    }
  }
  return most;
}

int LanesOf(const tile::Graph& graph) {
  int lanes = static_cast<int>(tile::VectorBytes() / sizeof(float));
  for (const Node& node : graph) {
    if (node.kernel.lanes > 0) lanes = std::min(lanes, node.kernel.lanes);
  }
  return lanes;
}

// Each row is walked in groups of vectors, whose steps are interleaved to hide
// their latency, and then a vector at a time.
class KernelWriter {
 public:
  explicit KernelWriter(const tile::Graph& graph)
      : graph_(graph),
        code_(LanesOf(graph), tile::VectorBytes() == kWidestVector),
        speller_(code_, graph),
        column_(code_.NewCell(8)),
        values_(graph.size()),
        totals_(graph.size()) {
    double cycles = 0;
    for (NodeId id = 0; id < std::ssize(graph); ++id) {
      const Node& node = graph[id];
      cycles += node.kernel.lanes > 0 ? 2 * node.kernel.cycles : 0;
      if (node.operand >= 0)
        operands_.push_back({code_.NewSpace(), code_.NewCell(8)});
      if (!node.reduces) continue;
      reductions_.push_back(id);
      for (Address& total : totals_[id]) total = code_.NewCell(kWidestVector);
    }
    const int room = (tile::VectorBytes() == kWidestVector ? 31 : 15) -
                     kSpareRegisters -
                     kMostVectors * static_cast<int>(reductions_.size());
    const int live = MostLiveValues(graph);
    while (ways_ > 1 &&
           (ways_ * live > room + kSpareRegisters / 2 ||
            ways_ * cycles > kMostVectors * kLongestRepeatedBody)) {
      ways_ /= 2;
    }
    group_ = reductions_.empty() ? ways_ : kMostVectors;
  }

  Function Run() && {
    FindOperands();
    const Builder::Label rows = BeginLoop();
    WriteRow();
    for (const auto& [space, stride] : operands_) {
      code_.SetBase(space, code_.Integer(kAdd, code_.Base(space),
                                         code_.LoadCounter(stride)));
    }
    const Address left = Builder::Argument(kRows);
    const Value next = Plus(code_.LoadCounter(left), -1);
    code_.StoreCounter(left, next);
    code_.RepeatIf(code_.Compare(Condition::kLess, Number(0), next), rows);
    return std::move(code_).Finish(kBaseRegisters);
  }

 private:
  struct Operand {
    Space space;
    Address row_stride;
  };

  Value Number(int64_t number) { return code_.Constant(8, number); }
  Value Plus(Value a, int64_t b) { return code_.Integer(kAdd, a, Number(b)); }
  Value Columns() { return code_.LoadCounter(Builder::Argument(kColumns)); }

  Builder::Label BeginLoop() {
    ForgetFrame();
    return code_.BeginLoop();
  }
  void ForgetFrame() { code_.Forget({kFrame, 0, INT32_MAX}); }

  void FindOperands() {
    const Space table = code_.NewSpace();
    const auto field = [&](size_t offset) {
      return code_.LoadOne({table, static_cast<int64_t>(offset)}, 8,
                           Bank::kGeneral);
    };
    code_.SetBase(table, code_.LoadCounter(Builder::Argument(kStep)));
    code_.SetBase(table, field(offsetof(tile::Step, detail)));
    const Space slots = code_.NewSpace();
    code_.SetBase(slots, code_.LoadCounter(Builder::Argument(kSlots)));
    size_t at = 0;
    for (const auto& [space, stride] : operands_) {
      const Value slot = code_.LoadOne(
          {slots, 0, field(at + offsetof(KernelOperand, slot)), 8}, 8,
          Bank::kGeneral);
      code_.SetBase(space,
                    code_.Integer(kAdd, slot,
                                  field(at + offsetof(KernelOperand, offset))));
      code_.StoreCounter(stride,
                         field(at + offsetof(KernelOperand, row_stride)));
      at += sizeof(KernelOperand);
    }
  }

  // Repeats `body` on `vectors` at a time, while more than `spare` columns lie
  // ahead.
  template <typename Body>
  void WhileAhead(int64_t spare, int vectors, Body body) {
    const auto goes_on = [&] {
      return code_.Compare(Condition::kLess,
                           Plus(code_.LoadCounter(column_), spare), Columns());
    };
    const Builder::Label done = code_.NewLabel();
    code_.JumpIf(code_.Not(goes_on()), done);
    const Builder::Label loop = BeginLoop();
    body();
    code_.StoreCounter(
        column_, Plus(code_.LoadCounter(column_), vectors * code_.lanes()));
    code_.RepeatIf(goes_on(), loop);
    ForgetFrame();
    code_.Bind(done);
  }

  Value Total(NodeId id, int number) {
    return code_.Load(totals_[id][number], graph_[id].width, Bank::kVector);
  }
  void SetTotal(NodeId id, int number, Value value) {
    code_.Store(totals_[id][number], graph_[id].width, value);
  }

  void WriteRow() {
    code_.StoreCounter(column_, Number(0));
    for (const NodeId id : reductions_) {
      for (int i = 0; i < kMostVectors; ++i)
        SetTotal(id, i, speller_.Identity(graph_[id]));
    }
    if (group_ > 1) {
      // Rows are padded, but a reduction must leave the padding out.
      const int64_t last = reductions_.empty() ? 0 : code_.lanes() - 1;
      WhileAhead((group_ - 1) * code_.lanes() + last, group_, [&] {
        for (int first = 0; first < group_; first += ways_)
          WriteVectors(first, ways_, /*may_be_last=*/false);
      });
    }
    for (const NodeId id : reductions_) {
      const auto pair = [&](int i) {
        return speller_.Combine(graph_[id], Total(id, i), Total(id, i + 1));
      };
      SetTotal(id, 0, speller_.Combine(graph_[id], pair(0), pair(2)));
    }
    WhileAhead(0, 1, [&] { WriteVectors(0, 1, /*may_be_last=*/true); });
    for (const Node& store : graph_) {
      if (store.op != MachineOp::kStore || HasColumns(store)) continue;
      const NodeId id = store.arguments[0];
      Value total = Total(id, 0);
      for (int span = code_.lanes(); span > 1; span /= 2)
        total = speller_.Combine(graph_[id], total,
                                 code_.Exchange(total, span - 1));
      code_.StoreOne({operands_[store.operand].space}, total);
    }
  }

  Address AddressOf(const Node& node, int vector) {
    return {operands_[node.operand].space, vector * code_.lanes() * node.width,
            code_.LoadCounter(column_), static_cast<int>(node.width)};
  }

  void Accumulate(NodeId id, int vector, const Arguments& arguments,
                  bool may_be_last) {
    const Node& node = graph_[id];
    const Value before = Total(id, vector);
    Value after = speller_.Include(node, before, arguments);
    if (may_be_last) {
      // No row of a tile has as many as 2^31 columns.
      Value ahead =
          code_.Integer(kSubtract, Columns(), code_.LoadCounter(column_));
      if (node.width == 4) ahead = code_.Convert(kTruncate, 4, ahead);
      const Value lanes = code_.LaneNumbers(static_cast<int>(node.width));
      after = code_.Select(code_.Compare(Condition::kLess, lanes, ahead), after,
                           before);
    }
    SetTotal(id, vector, after);
  }

  void WriteVectors(int first, int count, bool may_be_last) {
    for (NodeId id = 0; id < std::ssize(graph_); ++id) {
      const Node& node = graph_[id];
      const int width = static_cast<int>(node.width);
      for (int i = first; i < first + count; ++i) {
        Arguments arguments{};
        for (size_t a = 0; a < node.arguments.size(); ++a)
          arguments[a] = values_[node.arguments[a]][i];
        Value& value = values_[id][i];
        if (node.reduces) {
          Accumulate(id, i, arguments, may_be_last);
        } else if (node.op == MachineOp::kStore) {
          if (HasColumns(node))
            code_.Store(AddressOf(node, i), width, arguments[0]);
        } else if (node.op != ScalarOp::kInput) {
          value = speller_.Spell(node, arguments);
        } else if (HasColumns(node)) {
          value = code_.Load(AddressOf(node, i), width, Bank::kVector);
        } else {
          value = i > first ? values_[id][first]
                            : code_.LoadOne({operands_[node.operand].space},
                                            width, Bank::kVector);
        }
      }
    }
  }

  const tile::Graph& graph_;
  Builder code_;
  Speller speller_;
  const Address column_;
  std::vector<Operand> operands_;
  std::vector<NodeId> reductions_;
  // These two are by node.
  std::vector<std::array<Value, kMostVectors>> values_;
  std::vector<std::array<Address, kMostVectors>> totals_;
  int ways_ = kMostVectors;  // Vectors whose steps are interleaved.
  int group_ = kMostVectors;
};

// All that the code depends on.
std::string KeyOf(const tile::Graph& graph) {
  std::string key(1, static_cast<char>(tile::VectorBytes()));
  const auto append = [&](const void* data, size_t bytes) {
    key.append(static_cast<const char*>(data), bytes);
  };
  for (const Node& node : graph) {
    const std::array<uint8_t, 7> traits = {
        std::bit_cast<uint8_t>(node.op),
        static_cast<uint8_t>(node.type),
        static_cast<uint8_t>(node.evaluation.term.type),
        static_cast<uint8_t>(node.width),
        static_cast<uint8_t>(HasColumns(node)),
        static_cast<uint8_t>(node.kernel.lanes),
        static_cast<uint8_t>(node.arguments.size())};
    append(traits.data(), traits.size());
    append(node.arguments.data(), node.arguments.size() * sizeof(NodeId));
    if (node.op == ScalarOp::kConstant)
      append(node.evaluation.term.constant.data(), node.width);
  }
  return key;
}

// Such as "tiles:5-nodes,exponential,row-sum". Merged steps are left out.
std::string NameOf(const tile::Graph& graph) {
  constexpr size_t kLongestName = 120;
  std::string name = absl::StrCat("tiles:", graph.size(), "-nodes");
  for (const Node& node : graph) {
    const auto op = std::bit_cast<uint8_t>(node.op);
    if (op < kNumScalarOps && !node.arguments.empty() &&
        name.size() < kLongestName) {
      absl::StrAppend(&name, ",", ScalarOpName(static_cast<ScalarOp>(op)));
    }
  }
  return name;
}

// The kernels that something still uses.
class KernelCache {
 public:
  std::shared_ptr<const Code> Find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto known = kernels_.find(key);
    return known == kernels_.end() ? nullptr : known->second.lock();
  }

  void Keep(std::string key, const std::shared_ptr<const Code>& code) {
    const std::lock_guard lock(mutex_);
    if (kernels_.size() >= 2 * swept_size_) {
      std::erase_if(kernels_,
                    [](const auto& entry) { return entry.second.expired(); });
      swept_size_ = kernels_.size() + 1;
    }
    kernels_[std::move(key)] = code;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Code>> kernels_;
  size_t swept_size_ = 1;
};

}  // namespace

bool CanReduce(const Node& node) {
  // The kernels for extremes are quicker than an exact spelling.
  const ScalarOp combiner = node.evaluation.term.op;
  return node.level() == tile::kPerRow && node.kernel.lanes > 0 &&
         (combiner == ScalarOp::kAdd ||
          (IsInteger(node.type) && combiner != ScalarOp::kMultiply));
}

std::shared_ptr<const Code> TileKernel(const tile::Graph& graph) {
  static auto* const kCache = new KernelCache;
  std::string key = KeyOf(graph);
  std::shared_ptr<const Code> code = kCache->Find(key);
  if (code != nullptr) return code;
  code = Assemble(KernelWriter(graph).Run(), NameOf(graph));
  if (code != nullptr) kCache->Keep(std::move(key), code);
  return code;
}

}  // namespace thunkrt::generated
