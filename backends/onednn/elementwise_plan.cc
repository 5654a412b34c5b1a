
#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "backends/onednn/plans.h"
#include "backends/onednn/primitive.h"
#include "base/status.h"

namespace thunkrt {
namespace {

using enum ElementType;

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

struct ElementwisePlan final : ThunkPlan {
  ElementwisePlan(OneDnnPrimitive made, bool splits)
      : primitive(std::move(made)), splits(splits) {
    implementation = primitive.implementation();
    scratch_bytes = primitive.scratch_bytes();
  }

  absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const override {
    return primitive.CreateCall();
  }

  absl::Status Run(const Thunk& thunk,
                   const ExecuteParams& params) const override {
    const std::vector<Operand>& inputs = thunk.inputs();
    const void* const data[] = {params.Data(thunk.outputs()[0]),
                                params.Data(inputs.front()),
                                params.Data(inputs.back())};
    const absl::Span<const void* const> arguments(data, 1 + inputs.size());
    auto* call = static_cast<OneDnnCall*>(params.StateOf(thunk));
    return splits ? call->Run(params, arguments)
                  : call->RunOnThisThread(params.scratch, arguments);
  }

  OneDnnPrimitive primitive;
  bool splits;
};

}  // namespace

PlanOrError PlanOnOneDnn(ScalarOp op, const ThunkSetup& thunk,
                         int num_threads) {
  if (!IsExactOnOneDnn(op, thunk)) return Unimplemented("not exact");
  ASSIGN_OR_RETURN(OneDnnPrimitive primitive,
                   CreatePrimitive(op, thunk, num_threads));
  // Its reference code for abs gives -0 for 0.
  if (primitive.is_reference() &&
      (thunk.settings.backend != Backend::kOneDnn || op == ScalarOp::kAbs)) {
    return Unimplemented("only reference code");
  }
  return std::make_unique<ElementwisePlan>(std::move(primitive),
                                           num_threads > 1);
}

}  // namespace thunkrt
