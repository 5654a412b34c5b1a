#include "compiler/onnx/operators/table.h"

#include <algorithm>

namespace thunkrt::onnx_import {

const Operators& AllOperators() {
  static const Operators* const table = [] {
    auto* all = new Operators;
    for (const auto family : {ActivationOperators,
                              AttentionOperators,
                              ControlFlowOperators,
                              ConvolutionOperators,
                              DecoderAttentionOperators,
                              DetectionOperators,
                              EinsumOperators,
                              ElementwiseOperators,
                              FeatureOperators,
                              GeneratorOperators,
                              GridSampleOperators,
                              IndexingOperators,
                              LinearAttentionOperators,
                              LinearModelOperators,
                              MatmulOperators,
                              NormalizationOperators,
                              PoolingOperators,
                              QuantizationOperators,
                              QuantizedLayerOperators,
                              RandomOperators,
                              RecurrentOperators,
                              ReductionOperators,
                              ResizeOperators,
                              SearchingOperators,
                              ShapeOperators,
                              SignalOperators,
                              SlicingOperators,
                              StagingOperators,
                              TreeOperators}) {
      for (const Operator& op : family()) all->push_back(op);
    }
    std::ranges::sort(*all, {}, &Operator::name);
    return all;
  }();
  return *table;
}

const Operator* FindOperator(std::string_view name) {
  const Operators& all = AllOperators();
  const auto found = std::ranges::lower_bound(all, name, {}, &Operator::name);
  return found != all.end() && found->name == name ? &*found : nullptr;
}

}  // namespace thunkrt::onnx_import
