#include "program/operand_checks.h"

#include <map>
#include <utility>

#include "program/overlap.h"

namespace thunkrt {
namespace {

absl::Status ExpectDense(const ThunkInfo& info) {
  for (const auto* operands : {&info.inputs, &info.outputs}) {
    for (const Operand& operand : *operands) {
      if (operand.IsDense()) continue;
      return InvalidArgument("operand ", operand.ToString(),
                             " must be dense and row-major");
    }
  }
  return absl::OkStatus();
}

// The usual case, which takes no search.
bool HasOneOutputApart(const ThunkInfo& info, size_t first_in_place) {
  if (info.outputs.size() != 1) return false;
  const Operand& output = info.outputs[0];
  for (size_t i = 0; i < info.inputs.size(); ++i) {
    const Operand& input = info.inputs[i];
    if (input.allocation == output.allocation &&
        (i < first_in_place || !output.SameElementsAs(input))) {
      return false;
    }
  }
  return true;
}

template <typename S>
std::vector<SymbolicShape> ShapesOfAny(
    absl::Span<const BasicOperand<S>> operands) {
  std::vector<SymbolicShape> shapes;
  shapes.reserve(operands.size());
  for (const auto& operand : operands) shapes.emplace_back(operand.shape);
  return shapes;
}

}  // namespace

std::vector<SymbolicShape> ShapesOf(absl::Span<const Operand> operands) {
  return ShapesOfAny(operands);
}

std::vector<SymbolicShape> ShapesOf(
    absl::Span<const SymbolicOperand> operands) {
  return ShapesOfAny(operands);
}

absl::Status ExpectCounts(op::Inputs inputs, op::Inputs outputs,
                          size_t num_inputs, size_t num_outputs) {
  if (inputs.size() == num_inputs && outputs.size() == num_outputs) {
    return absl::OkStatus();
  }
  return InvalidArgument("expected ", num_inputs, " inputs and ", num_outputs,
                         " outputs, but got ", inputs.size(), " and ",
                         outputs.size());
}

absl::Status ExpectOutputShapes(op::Inputs outputs, op::Inputs shapes) {
  if (outputs.size() != shapes.size()) {
    return InvalidArgument("expected ", shapes.size(), " outputs, but got ",
                           outputs.size());
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    RETURN_IF_ERROR(Require(Equal(outputs[i], shapes[i]), "output ", i,
                            " must be ", shapes[i], ", not ", outputs[i]));
  }
  return absl::OkStatus();
}

absl::Status ExpectNoOverlap(const ThunkInfo& info, size_t first_in_place) {
  if (HasOneOutputApart(info, first_in_place)) return absl::OkStatus();
  std::vector<const Operand*> written;
  std::map<std::pair<int32_t, int64_t>, const Operand*> by_address;
  for (const Operand& output : info.outputs) {
    written.push_back(&output);
    if (first_in_place < info.inputs.size() &&
        output.shape.num_elements() > 0) {
      by_address[{output.allocation, output.offset}] = &output;
    }
  }
  // An input that is updated in place is stood for by its output.
  std::vector<const Operand*> read;
  for (size_t i = 0; i < info.inputs.size(); ++i) {
    const Operand& input = info.inputs[i];
    const auto output = by_address.find({input.allocation, input.offset});
    if (i < first_in_place || output == by_address.end() ||
        !output->second->SameElementsAs(input)) {
      read.push_back(&input);
    }
  }
  if (const auto pair = FindOverlap(written, read)) {
    return InvalidArgument("output ", pair->first->ToString(),
                           " may overlap operand ", pair->second->ToString());
  }
  return absl::OkStatus();
}

absl::Status ExpectOperands(const ThunkInfo& info, op::Operands operands) {
  if (operands != op::Operands::kStrided) RETURN_IF_ERROR(ExpectDense(info));
  if (operands != op::Operands::kUpdated) return ExpectNoOverlap(info);
  for (size_t i = 0; i < info.outputs.size(); ++i) {
    if (info.outputs[i].shape.num_elements() > 0 &&
        !info.outputs[i].SameElementsAs(info.inputs[i])) {
      return InvalidArgument("it works in place, but output ", i,
                             " is not input ", i);
    }
  }
  return ExpectNoOverlap(
      {.inputs = {info.inputs.begin() + info.outputs.size(), info.inputs.end()},
       .outputs = info.outputs});
}

}  // namespace thunkrt
