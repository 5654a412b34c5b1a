#include "program/widening.h"

namespace thunkrt {

using enum ElementType;
using enum ScalarOp;

Widening Widening::ForFunctions(absl::Span<const Expression* const> functions,
                                double terms) {
  if (terms <= 2) return {};  // They are rounded only once as it is.
  Widening widening;
  for (const Expression* function : functions) {
    for (const Term& term : function->terms) {
      if (term.op == kConvert || term.op == kBitcast ||
          term.op == kReducePrecision || term.op == kTotalOrderKey) {
        const ElementType from = function->terms[term.arguments[0]].type;
        if (IsFloat(RealType(from)) || IsFloat(RealType(term.type))) return {};
      }
      const bool adds = term.op == kAdd || term.op == kSubtract;
      const Widening wanted(adds && terms > kMaxSerialTerms ? kF64 : kF32);
      if ((adds || term.op == kMultiply) && wanted(term.type) != term.type &&
          wanted.least_bytes_ > widening.least_bytes_) {
        widening = wanted;
      }
    }
  }
  return widening;
}

ElementType Widening::operator()(ElementType type) const {
  const ElementType real = RealType(type);
  if (!IsFloat(real) || ByteWidth(real) >= least_bytes_) return type;
  if (IsComplex(type)) return kC128;
  return least_bytes_ == ByteWidth(kF64) ? kF64 : kF32;
}

void Widening::Retype(Expression& function) const {
  for (Term& term : function.terms) {
    term.type = (*this)(term.type);
    if (term.op == kConstant)
      term.constant = term.constant.ConvertTo(term.type);
  }
}

}  // namespace thunkrt
