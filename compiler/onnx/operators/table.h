#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_TABLE_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_TABLE_H_

#include <string_view>
#include <vector>

#include "compiler/onnx/call.h"

// The operators that have a lowering of their own. To add one, write its
// function in its family's file and list it there.

namespace thunkrt::onnx_import {

struct Operator {
  std::string_view name;  // As in NodeDef::op.
  Arrays (*lower)(const Call& call);
  // Its results only hold elements of its first input, so it may run on
  // quantized integers in place of the numbers that they stand for.
  bool only_selects = false;
};
using Operators = std::vector<Operator>;

inline constexpr bool kOnlySelects = true;

// In the order of their names.
const Operators& AllOperators();

// Null if there is none.
const Operator* FindOperator(std::string_view name);

Operators ActivationOperators();
Operators AttentionOperators();
Operators ControlFlowOperators();
Operators ConvolutionOperators();
Operators DecoderAttentionOperators();
Operators DetectionOperators();
Operators EinsumOperators();
Operators ElementwiseOperators();
Operators FeatureOperators();
Operators GeneratorOperators();
Operators GridSampleOperators();
Operators IndexingOperators();
Operators LinearAttentionOperators();
Operators LinearModelOperators();
Operators MatmulOperators();
Operators NormalizationOperators();
Operators PoolingOperators();
Operators QuantizationOperators();
Operators QuantizedLayerOperators();
Operators RandomOperators();
Operators RecurrentOperators();
Operators ReductionOperators();
Operators ResizeOperators();
Operators SearchingOperators();
Operators ShapeOperators();
Operators SignalOperators();
Operators SlicingOperators();
Operators StagingOperators();
Operators TreeOperators();

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_TABLE_H_
