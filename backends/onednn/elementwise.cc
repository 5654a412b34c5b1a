#include "backends/onednn/elementwise.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "backends/choice.h"
#include "backends/onednn/primitive.h"
#include "base/status.h"

namespace thunkrt {
namespace {

using enum ElementType;

// Both come from bench/fusion_benchmark.cc. Below the first, oneDNN's fixed
// cost of a microsecond or two shows. Above the second, its transposes miss the
// cache.
constexpr int64_t kLeastElements = 1 << 16;
constexpr int64_t kMostStridedElements = 1 << 18;
// It transposes with vectors only in whole squares of this side.
constexpr int64_t kTransposedBlock = 8;

// The operations in which oneDNN keeps NaN, infinities and signed zeros, and is
// correctly rounded.
std::optional<dnnl::algorithm> ExactAlgorithm(ScalarOp op) {
  switch (op) {
    case ScalarOp::kAbs:
      return dnnl::algorithm::eltwise_abs;
    case ScalarOp::kSqrt:
      return dnnl::algorithm::eltwise_sqrt;
    case ScalarOp::kAdd:
      return dnnl::algorithm::binary_add;
    case ScalarOp::kSubtract:
      return dnnl::algorithm::binary_sub;
    case ScalarOp::kMultiply:
      return dnnl::algorithm::binary_mul;
    case ScalarOp::kDivide:
      return dnnl::algorithm::binary_div;
    default:
      return std::nullopt;
  }
}

// Its other reorders round, saturate or flush in ways of their own.
bool ReordersExactly(ElementType from, ElementType to) {
  return IsByte(from) ? to == from || to == kF32 : from == kF32 && to == kF32;
}

bool IsDense(const ThunkInfo& info) {
  return info.outputs[0].IsDense() &&
         std::ranges::all_of(info.inputs, &Operand::IsDense);
}

// oneDNN neither broadcasts its first input nor overwrites any other, and only
// its reorder takes every stride.
bool IsExactOnOneDnn(ScalarOp op, const ThunkInfo& info) {
  const Operand& first = info.inputs[0];
  const Operand& output = info.outputs[0];
  if (first.shape.dims != output.shape.dims || output.shape.num_elements() == 0)
    return false;
  if (op == ScalarOp::kConvert) {
    return ReordersExactly(first.shape.type, output.shape.type) &&
           !first.SameElementsAs(output);
  }
  return ExactAlgorithm(op) && first.shape.type == kF32 && IsDense(info) &&
         (info.inputs.size() == 1 || !info.inputs[1].SameElementsAs(output));
}

// The rule. oneDNN must also have an implementation that is not a reference.
bool SuitsOneDnn(ScalarOp op, const ThunkSetup& info) {
  const int64_t elements = info.outputs[0].shape.num_elements();
  const bool has_whole_blocks = std::ranges::all_of(
      info.outputs[0].shape.dims,
      [](int64_t size) { return size == 1 || size % kTransposedBlock == 0; });
  const bool is_fast =
      elements >= kLeastElements &&
      (IsDense(info) || (elements <= kMostStridedElements && has_whole_blocks));
  return WantsOneDnn(info.settings, is_fast) && IsExactOnOneDnn(op, info);
}

absl::StatusOr<OneDnnPrimitive> CreatePrimitive(ScalarOp op,
                                                const ThunkInfo& info,
                                                int num_threads) {
  const int rank = info.outputs[0].shape.rank();
  ASSIGN_OR_RETURN(const dnnl::memory::desc first,
                   OneDnnDesc(info.inputs.front(), rank));
  ASSIGN_OR_RETURN(const dnnl::memory::desc last,
                   OneDnnDesc(info.inputs.back(), rank));
  ASSIGN_OR_RETURN(const dnnl::memory::desc output,
                   OneDnnDesc(info.outputs[0], rank));
  std::vector<int> arguments = {DNNL_ARG_DST, DNNL_ARG_SRC_0, DNNL_ARG_SRC_1};
  arguments.resize(1 + info.inputs.size());
  return OneDnnPrimitive::Create(
      num_threads, std::move(arguments),
      [&](dnnl::primitive_attr& attributes) -> dnnl::primitive_desc_base {
        const dnnl::engine& engine = OneDnnEngine();
        if (op == ScalarOp::kConvert) {
          return dnnl::reorder::primitive_desc(engine, first, engine, output,
                                               attributes);
        }
        if (Arity(op) == 2) {
          return dnnl::binary::primitive_desc(engine, *ExactAlgorithm(op),
                                              first, last, output, attributes);
        }
        return dnnl::eltwise_forward::primitive_desc(
            engine, dnnl::prop_kind::forward_inference, *ExactAlgorithm(op),
            first, output, 0.0f, 0.0f, attributes);
      });
}

class OneDnnElementwiseThunk final : public Thunk {
 public:
  OneDnnElementwiseThunk(ScalarOp op, ThunkPtr own)
      : Thunk(own->info()), op_(op), own_(std::move(own)) {}

  ThunkCost cost() const override { return own_->cost(); }

  absl::Status Prepare(const PrepareParams& params) override {
    if (SuitsOneDnn(op_, info())) {
      absl::StatusOr<OneDnnPrimitive> primitive =
          CreatePrimitive(op_, info(), splits_ ? params.num_threads() : 1);
      if (primitive.ok() && !primitive->is_reference()) {
        primitive_ = *std::move(primitive);
        set_implementation(primitive_->implementation());
        set_scratch_bytes(primitive_->scratch_bytes());
        return absl::OkStatus();
      }
    }
    RETURN_IF_ERROR(own_->Prepare(params));
    set_implementation(own_->implementation());
    set_scratch_bytes(own_->scratch_bytes());
    set_task_scratch_bytes(own_->task_scratch_bytes());
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const override {
    if (!primitive_) return nullptr;
    return primitive_->CreateCall();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    if (!primitive_) return own_->Execute(params);
    const void* const data[] = {params.Data(outputs()[0]),
                                params.Data(inputs().front()),
                                params.Data(inputs().back())};
    const absl::Span<const void* const> arguments(data, 1 + inputs().size());
    auto* call = static_cast<OneDnnCall*>(params.StateOf(*this));
    return splits_ ? call->Run(params, arguments)
                   : call->RunOnThisThread(params.scratch, arguments);
  }

 private:
  ScalarOp op_;
  ThunkPtr own_;
  bool splits_ = own_->cost().splits;
  std::optional<OneDnnPrimitive> primitive_;
};

}  // namespace

ThunkPtr PreferOneDnn(ScalarOp op, ThunkPtr own) {
  return std::make_unique<OneDnnElementwiseThunk>(op, std::move(own));
}

}  // namespace thunkrt
