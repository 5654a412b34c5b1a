#include "compiler/onnx/operators/table.h"

#include "absl/container/flat_hash_map.h"

namespace thunkrt::onnx_import {

const Operator* FindOperator(std::string_view name) {
  static const auto* const table = [] {
    auto* all = new absl::flat_hash_map<std::string_view, Operator>;
    for (const auto family :
         {ActivationOperators, AttentionOperators, ControlFlowOperators,
          ConvolutionOperators, EinsumOperators, ElementwiseOperators,
          GeneratorOperators, GridSampleOperators, IndexingOperators,
          MatmulOperators, NormalizationOperators, PoolingOperators,
          QuantizationOperators, RecurrentOperators, ReductionOperators,
          ResizeOperators, ShapeOperators, SignalOperators, SlicingOperators}) {
      for (const Operator& op : family()) all->emplace(op.name, op);
    }
    return all;
  }();
  const auto found = table->find(name);
  return found == table->end() ? nullptr : &found->second;
}

}  // namespace thunkrt::onnx_import
