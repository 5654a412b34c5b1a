#include "thunks/control_flow/body.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "backends/highway/tile/graph.h"
#include "base/status.h"
#include "runtime/create_thunk.h"

namespace thunkrt {
namespace {

// Beyond this, the tiny kernel's vectors repay a call to it.
constexpr int64_t kMostMultiplyAdds = 100;

// Batches that share their right operand are rows to the planner, which may
// then choose another kernel.
bool SharesRhs(const SymbolicOperand& rhs, const SymbolicShape& result) {
  for (int d = 0; d < result.rank() - 2; ++d) {
    const int own = d - (result.rank() - rhs.shape.rank());
    if (result.dims[d] != 1 &&
        (own < 0 || rhs.shape.dims[own] == 1 || rhs.strides[own] == 0)) {
      return true;
    }
  }
  return false;
}

// A matmul that the tiny kernel would run.
bool IsSmallProduct(const ThunkDef& def, const ThunkSettings& settings) {
  const auto* matmul = std::get_if<spec::Matmul>(&def.spec);
  if (matmul == nullptr || matmul->op.block_size != 0 ||
      settings.backend == Backend::kOneDnn || settings.sizes_vary) {
    return false;
  }
  const ElementType type = matmul->op.type;
  const SymbolicShape& lhs = def.info.inputs[0].shape;
  const SymbolicShape& rhs = def.info.inputs[1].shape;
  const SymbolicShape& result = def.info.outputs[0].shape;
  return (type == ElementType::kF32 || type == ElementType::kF64) &&
         lhs.type == type && rhs.type == type &&
         !SharesRhs(def.info.inputs[1], result) &&
         1.0 * result.num_elements().fixed() * lhs.dims.back().fixed() <=
             kMostMultiplyAdds;
}

class SmallProduct final : public generated::Unrollable {
 public:
  SmallProduct(const Thunk& thunk, const spec::Matmul& matmul)
      : thunk_(thunk), epilogue_(matmul.epilogue) {
    if (epilogue_.empty())
      epilogue_.results = {epilogue_.AddInput(0, matmul.op.type)};
  }

  int64_t unrolled_size() const override {
    if (!generated::ScalarWriter::Takes(thunk_.info()) ||
        std::ranges::any_of(epilogue_.terms, IsComplex, &Term::type)) {
      return 0;
    }
    const int64_t elements = thunk_.outputs()[0].shape.num_elements();
    const int64_t after =
        generated::UnrolledSize(elements, std::ssize(epilogue_.terms));
    const int64_t depth = thunk_.inputs()[0].shape.dims.back();
    return after == 0 ? 0 : after + 2 * elements * depth;
  }

  // The epilogue is lowered as late as the product's own, so that its constants
  // fold with the same care for denormals.
  void Unroll(generated::ScalarWriter& writer) const override {
    // Its operands are the sum, the other inputs and the outputs.
    tile::LoopNest nest{
        .settings = thunk_.settings(),
        .num_inputs = static_cast<int>(thunk_.inputs().size()) - 1,
        .num_outputs = static_cast<int>(thunk_.outputs().size())};
    nest.operands.resize(nest.num_inputs + nest.num_outputs);
    nest.rows.strides = nest.columns.strides = Dims(nest.operands.size(), 0);
    writer.Product(
        thunk_.info(),
        tile::Optimize(tile::Lower(epilogue_, nest, /*many_tiles=*/false),
                       nest));
  }

 private:
  const Thunk& thunk_;
  Expression epilogue_;
};

}  // namespace

bool MayUnroll(const ThunkSettings& settings) {
  return !settings.sizes_vary && generated::IsEnabled(settings);
}

absl::StatusOr<Body> Body::Create(const SequenceDef& sequence,
                                  const ThunkSettings& settings) {
  // Which steps of an epilogue fuse depends on its product's plan. Where none
  // does, it has the same bits whether it is unrolled or not.
  ThunkSettings separate = settings;
  separate.rounding = Rounding::kSeparate;
  const bool may_unroll = MayUnroll(settings);
  Body body;
  body.thunks.reserve(sequence.size());
  body.parts.reserve(sequence.size());
  for (const ThunkDef& def : sequence) {
    const bool is_small = IsSmallProduct(def, settings);
    ASSIGN_OR_RETURN(body.thunks.emplace_back(),
                     CreateThunkOf(def, is_small ? separate : settings));
    const Thunk& thunk = *body.thunks.back();
    Part& part = body.parts.emplace_back();
    if (!may_unroll) continue;
    if (is_small) {
      part.owned = std::make_unique<SmallProduct>(
          thunk, std::get<spec::Matmul>(def.spec));
    }
    part.unrollable = is_small
                          ? part.owned.get()
                          : dynamic_cast<const generated::Unrollable*>(&thunk);
    if (part.unrollable != nullptr)
      part.size = part.unrollable->unrolled_size();
  }
  return body;
}

}  // namespace thunkrt
