#include "backends/highway/tile/graph_builder.h"

#include <algorithm>

#include "base/float_format.h"
#include "base/scalar_bits.h"

namespace thunkrt::tile {
namespace {

using enum ScalarOp;
using enum MachineOp;
using enum ElementType;

Variation Join(const Variation& a, const Variation& b) {
  return {static_cast<Level>(a.level | b.level), a.along_row || b.along_row,
          a.at_all || b.at_all};
}

}  // namespace

Kernel FindKernel(Opcode op, ElementType type) {
  if (const Kernel kernel = FindArithmeticKernel(op, type)) return kernel;
  if (const Kernel kernel = FindMathKernel(op, type)) return kernel;
  return FindScalarKernel(op, type);
}

Variation VariationOf(const LoopNest& nest, int32_t operand) {
  Variation variation;
  const auto include = [&](const Loop& loop, Level level) {
    if (loop.strides[operand] != 0)
      variation = Join(variation, {level, loop.reduces, true});
  };
  include(nest.rows, kPerRow);
  include(nest.columns, kPerColumn);
  for (const Loop& loop : nest.outer) include(loop, kUniform);
  return variation;
}

ElementType LaneType(ElementType type) {
  if (ByteWidth(type) >= 4) return type;
  if (type == kPred) return kU32;
  return IsFloat(type) ? kF32 : kS32;
}

NodeId GraphBuilder::Add(Node node) {
  for (const NodeId argument : node.arguments) {
    node.variation = Join(node.variation, graph_[argument].variation);
    node.pass = std::max(node.pass, graph_[argument].pass);
  }
  if (node.reduces || node.accumulates) {
    node.variation = {nest_.kept_level(), node.reduces && many_tiles_, true};
  }
  if (node.accumulates) ++node.pass;
  graph_.push_back(std::move(node));
  return static_cast<NodeId>(graph_.size()) - 1;
}

NodeId GraphBuilder::Constant(const Scalar& value) {
  return Add(
      {.width = ByteWidth(value.type()), .evaluation = {{.constant = value}}});
}

NodeId GraphBuilder::Read(const Term& term) {
  const int64_t width = ByteWidth(term.type);
  return Add({.op = term.op,
              .width = width,
              .kernel = term.op == kIota ? FindIotaKernel(width) : Kernel(),
              .operand = term.index,
              .variation = VariationOf(nest_, term.index)});
}

void GraphBuilder::Store(int32_t operand, NodeId value) {
  Variation variation = VariationOf(nest_, operand);
  variation.at_all = true;
  variation.along_row = !nest_.operands[operand].reduced;
  Add({.op = kStore,
       .width = graph_[value].width,
       .arguments = {value},
       .operand = operand,
       .variation = variation});
}

NodeId GraphBuilder::Apply(Opcode op, ElementType type,
                           absl::Span<const NodeId> arguments) {
  const int64_t width = op == kComplex
                            ? 2 * ByteWidth(type)
                            : ByteWidth(op == kDivide ? type : RealType(type));
  return Add({.op = op,
              .type = type,
              .width = width,
              .arguments = {arguments.begin(), arguments.end()},
              .kernel = FindKernel(op, type)});
}

NodeId GraphBuilder::Evaluate(const Evaluation& evaluation,
                              absl::Span<const NodeId> arguments) {
  const ElementType type = evaluation.term.type;
  return Add({.op = kEvaluate,
              .type = type,
              .width = ByteWidth(type),
              .arguments = {arguments.begin(), arguments.end()},
              .kernel = FindScalarKernel(kEvaluate, type),
              .evaluation = evaluation});
}

NodeId GraphBuilder::Convert(NodeId value, ElementType from, ElementType to) {
  if (from == to ||
      (IsInteger(from) && IsInteger(to) && ByteWidth(from) == ByteWidth(to))) {
    return value;
  }
  if (from == kF32 && to == kS64)
    return Convert(Convert(value, kF32, kF64), kF64, kS64);
  Kernel kernel = FindConversionKernel(from, to);
  if (!kernel) kernel = FindScalarConversionKernel(from, to);
  const Evaluation evaluation{{.op = kConvert, .type = to}, {from}};
  if (!kernel) return Evaluate(evaluation, {value});
  return Add({.op = kConvert,
              .type = from,
              .width = ByteWidth(to),
              .arguments = {value},
              .kernel = kernel,
              .evaluation = evaluation});
}

NodeId GraphBuilder::Reduce(ScalarOp op, ElementType type, NodeId value) {
  const ScalarOp combiner = CombinerOf(op);
  const Evaluation evaluation{{.op = combiner, .type = type}, {type, type}};
  const Level kept = nest_.kept_level();
  value = Add({.op = op,
               .type = type,
               .width = ByteWidth(type),
               .arguments = {value},
               .kernel = IsComplex(type) ? EvaluatingReductionKernel(kept)
                                         : FindReductionKernel(op, type, kept),
               .evaluation = evaluation,
               .reduces = true});
  if (!many_tiles_) return value;

  // Summing the tiles in f64 keeps the error from growing with their number.
  const ElementType wide = op == kRowSum && type == kF32 ? kF64 : type;
  const NodeId total =
      Add({.op = combiner,
           .type = wide,
           .width = ByteWidth(wide),
           .arguments = {Constant(IdentityOf(combiner, wide)),
                         Convert(value, type, wide)},
           .kernel =
               FindKernel(IsComplex(type) ? Opcode(kEvaluate) : combiner, wide),
           .evaluation = evaluation,
           .accumulates = true});
  return Convert(total, wide, type);
}

NodeId GraphBuilder::Compare(ScalarOp op, ElementType type, NodeId a,
                             NodeId b) {
  if (op == kGreater) return Compare(kLess, type, b, a);
  if (op == kGreaterEqual) return Compare(kLessEqual, type, b, a);
  return ResizeMask(Apply(op, type, {a, b}), 4);
}

NodeId GraphBuilder::Negate(ElementType type, NodeId x) {
  return Apply(kXor, BitsType(ByteWidth(type)),
               {x, Constant(Scalar::FromDouble(type, -0.0))});
}

NodeId GraphBuilder::Clamp(ElementType type, NodeId x, int64_t low,
                           int64_t high) {
  x = Apply(kMaximum, type, {x, Integer(type, low)});
  return Apply(kMinimum, type, {x, Integer(type, high)});
}

// As FloatFormat::ReducePrecision does it.
NodeId GraphBuilder::ReducePrecision(const Term& term, NodeId x) {
  constexpr FloatFormat kFormat = FloatFormat::Of(kF32);
  const auto number = [&](uint64_t bits) { return Integer(kS32, bits); };
  const auto apply = [&](Opcode op, auto... arguments) {
    return Apply(op, kS32, {arguments...});
  };
  const NodeId magnitude = apply(kAnd, x, number(kFormat.sign_mask() - 1));
  const NodeId infinity = number(kFormat.exponent_mask());
  NodeId kept = magnitude;
  if (const int dropped = kFormat.mantissa_bits - term.mantissa_bits;
      dropped > 0) {
    const NodeId odd =
        apply(kAnd, apply(kShiftRightLogicalInRange, kept, number(dropped)),
              number(1));
    kept = apply(kAnd, apply(kAddAdd, kept, odd, number(LowBits(dropped) / 2)),
                 number(~LowBits(dropped)));
  }
  if (term.exponent_bits < kFormat.exponent_bits) {
    const int bias = (1 << (term.exponent_bits - 1)) - 1;
    const auto is_below = [&](int exponent) {
      return apply(
          kLess, kept,
          number((kFormat.bias() + exponent) << kFormat.mantissa_bits));
    };
    kept = apply(kSelect, is_below(1 - bias), number(0),
                 apply(kSelect, is_below(bias + 1), kept, infinity));
  }
  return apply(kSelect, apply(kLess, infinity, magnitude), x,
               apply(kOr, kept, apply(kXor, x, magnitude)));
}

NodeId GraphBuilder::Widen(NodeId stored, ElementType type) {
  if (BitWidth(type) != 4) return Convert(stored, type, LaneType(type));
  return Wrap(Convert(stored, kU8, kS32), type, IsSignedInteger(type));
}

NodeId GraphBuilder::Narrow(NodeId lanes, ElementType type) {
  if (BitWidth(type) != 4) return Convert(lanes, LaneType(type), type);
  return Convert(Wrap(lanes, type, /*with_sign=*/false), kS32, kU8);
}

NodeId GraphBuilder::Wrap(NodeId lanes, ElementType type, bool with_sign) {
  if (!IsInteger(type) || BitWidth(type) >= 32) return lanes;
  if (!with_sign)
    return Apply(kAnd, kS32, {lanes, Integer(kS32, LowBits(BitWidth(type)))});
  const NodeId spare = Integer(kS32, 32 - BitWidth(type));
  return Apply(kShiftRightArithmeticInRange, kS32,
               {Apply(kShiftLeftInRange, kS32, {lanes, spare}), spare});
}

NodeId GraphBuilder::ResizeMask(NodeId mask, int64_t width) {
  const Node& node = graph_[mask];
  if (node.width == width) return mask;
  if (width == 4) return Convert(mask, kU64, kU32);
  if (node.op == kConvert && node.type == kU64) return node.arguments[0];
  return Convert(mask, kS32, kS64);
}

NodeId GraphBuilder::Part(ScalarOp part, ElementType type, NodeId value) {
  const Node& node = graph_[value];
  if (node.op == kComplex) return node.arguments[part == kReal ? 0 : 1];
  if (node.op == kConstant) {
    return Constant(EvaluateTerm(
        {.op = part, .type = RealType(type)},
        {Scalar::Load(type, node.evaluation.term.constant.data())}));
  }
  return Apply(part, type, {value});
}

}  // namespace thunkrt::tile
