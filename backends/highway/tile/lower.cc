// Spells each term of an expression in the operations of the tile machine.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "backends/highway/tile/graph_builder.h"
#include "base/scalar_bits.h"
#include "program/widening.h"

namespace thunkrt::tile {
namespace {

using enum ScalarOp;
using enum MachineOp;
using enum ElementType;

// What a lowering gives if the term is best left to EvaluateTerm.
constexpr NodeId kNone = -1;

// On masks, arithmetic is logic.
ScalarOp OnMasks(ScalarOp op) {
  if (op == kAdd || op == kMaximum) return kOr;
  if (op == kMultiply || op == kMinimum) return kAnd;
  return op == kSubtract ? kXor : op;
}

class Lowering {
 public:
  Lowering(const Expression& expression, const LoopNest& nest, bool many_tiles)
      : expression_(expression), nest_(nest), graph_(nest, many_tiles) {}

  Graph Run() && {
    values_.reserve(expression_.terms.size());
    for (const Term& term : expression_.terms)
      values_.push_back(LowerTerm(term));
    std::vector<NodeId> results;
    results.reserve(expression_.results.size());
    for (const int32_t result : expression_.results)
      results.push_back(Result(result));
    for (int i = 0; i < nest_.num_outputs; ++i) {
      graph_.Store(nest_.num_inputs + i, results[i]);
    }
    return std::move(graph_).Finish();
  }

 private:
  // A term in whichever forms have been needed so far.
  struct Value {
    NodeId stored = kNone;
    NodeId lanes = kNone;
    bool unrounded = false;  // The lanes may be more precise than the type.
    std::optional<Scalar> constant;
  };

  ElementType TypeOf(int32_t term) const {
    return expression_.terms[term].type;
  }

  NodeId Stored(int32_t term) {
    Value& value = values_[term];
    if (value.stored == kNone) {
      value.stored = value.constant ? graph_.Constant(*value.constant)
                                    : graph_.Narrow(value.lanes, TypeOf(term));
    }
    return value.stored;
  }

  // An input may have any bits in the spare part of its byte; an output not.
  NodeId Result(int32_t term) {
    const ElementType type = TypeOf(term);
    return BitWidth(type) < 8 ? graph_.Narrow(Lanes(term), type) : Stored(term);
  }

  NodeId Lanes(int32_t term) {
    Value& value = values_[term];
    const ElementType type = TypeOf(term);
    if (value.lanes != kNone) return value.lanes;
    if (!value.constant) {
      value.lanes = graph_.Widen(value.stored, type);
    } else if (type == kPred) {
      value.lanes = graph_.Integer(kU32, -value.constant->AsInt());
    } else {
      value.lanes = graph_.Constant(value.constant->ConvertTo(LaneType(type)));
    }
    return value.lanes;
  }

  // For operations that would turn extra precision into a large difference.
  NodeId Rounded(int32_t term) {
    return values_[term].unrounded ? graph_.Widen(Stored(term), TypeOf(term))
                                   : Lanes(term);
  }

  Value LowerTerm(const Term& term) {
    if (term.op == kConstant) return {.constant = term.constant};
    if (Arity(term.op) == 0) return {.stored = graph_.Read(term)};
    if (std::optional<Scalar> folded = Fold(term)) return {.constant = folded};
    if (term.op == kBitcast) return {.stored = Stored(term.arguments[0])};

    const ElementType type = TypeOf(term.arguments[Arity(term.op) - 1]);
    if (term.op == kConvert && LaneType(type) == kF32 && IsByte(term.type)) {
      return {.stored =
                  graph_.Convert(Rounded(term.arguments[0]), kF32, term.type)};
    }
    NodeId lanes = kNone;
    if (term.op == kConvert) {
      lanes = LowerConvert(term.arguments[0], term.type);
    } else if (IsRowReduction(term.op)) {
      lanes = LowerReduction(term);
    } else if (IsComplex(type)) {
      lanes = LowerComplex(term, type);
    } else if (term.op == kSelect) {
      lanes = Select(term.arguments[0], Lanes(term.arguments[1]),
                     Lanes(term.arguments[2]));
    } else if (IsComparison(term.op)) {
      lanes =
          graph_.Compare(term.op, LaneType(type), Rounded(term.arguments[0]),
                         Rounded(term.arguments[1]));
    } else {
      lanes = IsFloat(type) ? LowerFloat(term, type) : LowerInteger(term);
    }
    if (lanes == kNone) return {.stored = Evaluate(term)};
    if (IsNarrowFloat(term.type) &&
        (term.op == kConvert || ByteWidth(term.type) == 1 ||
         nest_.settings.rounding == Rounding::kSeparate)) {
      return {.stored = graph_.Narrow(lanes, term.type)};
    }
    return {.lanes = lanes, .unrounded = IsNarrowFloat(term.type)};
  }

  std::optional<Scalar> Fold(const Term& term) const {
    if (IsRowReduction(term.op)) return std::nullopt;
    absl::InlinedVector<Scalar, 3> arguments;
    for (int i = 0; i < Arity(term.op); ++i) {
      const std::optional<Scalar>& constant =
          values_[term.arguments[i]].constant;
      if (!constant) return std::nullopt;
      arguments.push_back(*constant);
    }
    return EvaluateTerm(term, arguments);
  }

  NodeId Evaluate(const Term& term) {
    Evaluation evaluation{term};
    absl::InlinedVector<NodeId, 3> arguments;
    for (int i = 0; i < Arity(term.op); ++i) {
      evaluation.argument_types[i] = TypeOf(term.arguments[i]);
      arguments.push_back(Stored(term.arguments[i]));
    }
    return graph_.Evaluate(evaluation, arguments);
  }

  NodeId Select(int32_t condition, NodeId a, NodeId b) {
    const int64_t width = graph_[a].width;
    return graph_.Apply(kSelect, BitsType(width),
                        {graph_.ResizeMask(Lanes(condition), width), a, b});
  }

  NodeId LowerComplexConvert(int32_t argument, ElementType to) {
    const ElementType from = TypeOf(argument);
    const ElementType real = RealType(to);
    if (!IsComplex(from)) {
      return graph_.Apply(
          kComplex, real,
          {LowerConvert(argument, real), graph_.Integer(real, 0)});
    }
    const auto convert = [&](ScalarOp part) {
      return graph_.Convert(graph_.Part(part, from, Lanes(argument)),
                            RealType(from), real);
    };
    if (IsComplex(to)) return Partwise(to, convert);
    return to == kF32 || to == kF64 ? convert(kReal) : kNone;
  }

  NodeId LowerConvert(int32_t argument, ElementType to) {
    const ElementType from = TypeOf(argument);
    const ElementType source = LaneType(from);
    const ElementType target = LaneType(to);
    if (IsComplex(from) || IsComplex(to))
      return LowerComplexConvert(argument, to);
    if (to == kPred)
      return graph_.Compare(kNotEqual, source, Rounded(argument),
                            graph_.Integer(source, 0));
    if (from == kPred) {
      const int64_t width = ByteWidth(target);
      return graph_.Apply(kAnd, BitsType(width),
                          {graph_.ResizeMask(Lanes(argument), width),
                           graph_.Integer(target, 1)});
    }
    const bool fits_f32 = source == kF32 || BitWidth(from) <= 16;
    if (IsNarrowFloat(to) && !fits_f32) return kNone;  // It would round twice.
    if (IsInteger(from) && fits_f32 && BitWidth(from) > 4 && target == kF32 &&
        values_[argument].stored != kNone) {
      return graph_.Convert(Stored(argument), from, kF32);
    }
    const NodeId lanes = graph_.Convert(Rounded(argument), source, target);
    if (IsFloat(from) && IsInteger(to) && to != target) {
      return graph_.Clamp(target, lanes, Scalar::Lowest(to).AsInt(),
                          Scalar::Highest(to).AsInt());
    }
    const bool keeps_value = BitWidth(to) > BitWidth(from) &&
                             (IsSignedInteger(to) || IsUnsignedInteger(from));
    return keeps_value ? lanes : graph_.Wrap(lanes, to, IsSignedInteger(to));
  }

  NodeId LowerReduction(const Term& term) {
    const ElementType type = term.type;
    const NodeId x = Lanes(term.arguments[0]);
    if (type == kPred)
      return graph_.Reduce(*RowReductionOf(OnMasks(CombinerOf(term.op))), kU32,
                           x);
    if (IsComplex(type) && term.op == kRowSum) {
      return Partwise(type, [&](ScalarOp part) {
        return graph_.Reduce(kRowSum, RealType(type),
                             graph_.Part(part, type, x));
      });
    }
    return graph_.Wrap(graph_.Reduce(term.op, LaneType(type), x), type,
                       IsSignedInteger(type));
  }

  NodeId Partwise(ElementType type, absl::FunctionRef<NodeId(ScalarOp)> part) {
    return graph_.Apply(kComplex, RealType(type), {part(kReal), part(kImag)});
  }

  NodeId LowerComplex(const Term& term, ElementType type) {
    const ElementType real = RealType(type);
    const auto of = [&](ScalarOp part, int position) {
      return graph_.Part(part, type, Lanes(term.arguments[position]));
    };
    switch (term.op) {
      case kReal:
      case kImag:
        return of(term.op, 0);
      case kAbs:
      case kDivide:
        return ApplyToLanes(term.op, type, term);
      case kNegate:
        return Partwise(type, [&](ScalarOp part) {
          return graph_.Negate(real, of(part, 0));
        });
      case kAdd:
      case kSubtract:
        return Partwise(type, [&](ScalarOp part) {
          return graph_.Apply(term.op, real, {of(part, 0), of(part, 1)});
        });
      case kSelect:
        return Partwise(type, [&](ScalarOp part) {
          return Select(term.arguments[0], of(part, 1), of(part, 2));
        });
      case kMultiply: {
        const NodeId a = of(kReal, 0), b = of(kImag, 0), c = of(kReal, 1),
                     d = of(kImag, 1);
        const auto times = [&](NodeId x, NodeId y) {
          return graph_.Apply(kMultiply, real, {x, y});
        };
        return graph_.Apply(
            kComplex, real,
            {graph_.Apply(kSubtract, real, {times(a, c), times(b, d)}),
             graph_.Apply(kAdd, real, {times(a, d), times(b, c)})});
      }
      default:
        return kNone;
    }
  }

  // Takes the cheap form of a maximum or minimum where a constant allows it.
  NodeId LowerExtremum(const Term& term) {
    const ElementType type = LaneType(term.type);
    auto [x, bound, unused] = term.arguments;
    if (values_[x].constant) std::swap(x, bound);
    Opcode op = term.op;
    if (const std::optional<Scalar>& constant = values_[bound].constant) {
      const double value = constant->AsDouble();
      const bool loses_ties =
          value == 0 && std::signbit(value) == (term.op == kMaximum);
      if (!std::isnan(value) && !loses_ties)
        op = term.op == kMaximum ? kAtLeast : kAtMost;
    }
    return graph_.Apply(op, type, {Lanes(x), Lanes(bound)});
  }

  NodeId LowerFloat(const Term& term, ElementType stored_type) {
    const ElementType type = LaneType(stored_type);
    const ElementType bits = BitsType(ByteWidth(type));
    const int32_t a = term.arguments[0];
    const int32_t b = term.arguments[1];
    switch (term.op) {
      case kReal:
        return Lanes(a);
      case kNegate:
        return graph_.Negate(type, Lanes(a));
      case kAbs:
        return graph_.Apply(
            kAnd, bits,
            {Lanes(a), graph_.Integer(bits, LowBits(BitWidth(type) - 1))});
      case kIsFinite:
        return graph_.ResizeMask(graph_.Apply(kIsFinite, type, {Rounded(a)}),
                                 4);
      case kSign:
      case kFloor:
      case kCeil:
      case kRoundToEven:
      case kRoundAwayFromZero:
        return graph_.Apply(term.op, type, {Rounded(a)});
      case kRemainder:
        return graph_.Apply(term.op, type, {Rounded(a), Rounded(b)});
      case kMaximum:
      case kMinimum:
        return LowerExtremum(term);
      case kReducePrecision:
        return stored_type == kF32 ? graph_.ReducePrecision(term, Lanes(a))
                                   : kNone;
      case kTotalOrderKey: {
        if (stored_type != type) return kNone;
        const NodeId sign =
            graph_.Apply(kShiftRightArithmetic, bits,
                         {Lanes(a), graph_.Integer(bits, BitWidth(type))});
        return graph_.Apply(
            kXor, bits,
            {Lanes(a), graph_.Apply(kShiftRightLogical, bits,
                                    {sign, graph_.Integer(bits, 1)})});
      }
      default:
        break;
    }
    if (term.op == kPower && values_[b].constant) {
      const double exponent = values_[b].constant->AsDouble();
      if (exponent == 2 || exponent == 3) {
        const NodeId square =
            graph_.Apply(kMultiply, type, {Lanes(a), Lanes(a)});
        return exponent == 2
                   ? square
                   : graph_.Apply(kMultiply, type, {square, Lanes(a)});
      }
    }
    return ApplyToLanes(term.op, type, term);
  }

  NodeId ApplyToLanes(Opcode op, ElementType type, const Term& term) {
    if (!FindKernel(op, type)) return kNone;
    const NodeId a = Lanes(term.arguments[0]);
    if (Arity(term.op) == 1) return graph_.Apply(op, type, {a});
    return graph_.Apply(op, type, {a, Lanes(term.arguments[1])});
  }

  NodeId LowerShift(const Term& term) {
    const ElementType type = LaneType(term.type);
    NodeId x = Lanes(term.arguments[0]);
    if (term.op != kShiftLeft)
      x = graph_.Wrap(x, term.type, term.op == kShiftRightArithmetic);
    Opcode op = term.op;
    const std::optional<Scalar>& count = values_[term.arguments[1]].constant;
    if (ByteWidth(type) == 4 && count && count->AsInt() >= 0 &&
        count->AsInt() < 32) {
      op = term.op == kShiftLeft           ? kShiftLeftInRange
           : term.op == kShiftRightLogical ? kShiftRightLogicalInRange
                                           : kShiftRightArithmeticInRange;
    }
    return graph_.Apply(op, type, {x, Lanes(term.arguments[1])});
  }

  // For integers and pred.
  NodeId LowerInteger(const Term& term) {
    const ElementType type = LaneType(term.type);
    const bool is_signed = IsSignedInteger(term.type);
    const auto wrap = [&](NodeId x) {
      return x == kNone ? x : graph_.Wrap(x, term.type, is_signed);
    };
    const NodeId a = Lanes(term.arguments[0]);
    const auto negated = [&] {
      return graph_.Apply(kSubtract, type, {graph_.Integer(type, 0), a});
    };
    switch (term.op) {
      case kNot:
        return wrap(graph_.Apply(kXor, type, {a, graph_.Integer(type, -1)}));
      case kNegate:
        return wrap(negated());
      case kAbs:
        return is_signed ? wrap(graph_.Apply(kMaximum, type, {a, negated()}))
                         : a;
      case kSign:
        return graph_.Clamp(type, a, is_signed ? -1 : 0, 1);
      case kPopulationCount:
        return graph_.Apply(term.op, type,
                            {graph_.Wrap(a, term.type, /*with_sign=*/false)});
      case kShiftLeft:
      case kShiftRightLogical:
      case kShiftRightArithmetic:
        return wrap(LowerShift(term));
      case kAnd:
      case kOr:
      case kXor:
      case kMaximum:
      case kMinimum:
        return ApplyToLanes(term.op, type, term);
      default:
        return wrap(ApplyToLanes(
            term.type == kPred ? OnMasks(term.op) : term.op, type, term));
    }
  }

  const Expression& expression_;
  const LoopNest& nest_;
  GraphBuilder graph_;
  std::vector<Value> values_;
};

}  // namespace

Graph Lower(const Expression& expression, const LoopNest& nest,
            bool many_tiles) {
  return Lowering(expression, nest, many_tiles).Run();
}

}  // namespace thunkrt::tile
