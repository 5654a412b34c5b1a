#ifndef THUNKRT_COMPILER_STABLEHLO_SPELLING_H_
#define THUNKRT_COMPILER_STABLEHLO_SPELLING_H_

#include <string_view>
#include <vector>

#include "compiler/hlo/syntax.h"
#include "compiler/stablehlo/attribute_list.h"
#include "compiler/stablehlo/generic_form.h"

namespace thunkrt::stablehlo {

// Gives `instruction` the opcode of the rule for `op`, or else op's own name,
// and spells `attributes` as that rule reads them. The instruction already has
// its type and operands. Returns the symbols of the functions that it calls.
std::vector<std::string_view> Respell(const Op& op, AttributeList& attributes,
                                      hlo::Instruction& instruction);

// The parts of that for custom calls and for sliding windows.
void RespellCustomCall(const Op& op, AttributeList& attributes,
                       hlo::Instruction& instruction);
void RespellWindow(AttributeList& attributes);
void RespellConvolutionLabels(AttributeList& attributes);

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_SPELLING_H_
