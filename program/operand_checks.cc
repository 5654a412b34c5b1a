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

}  // namespace

std::vector<Shape> ShapesOf(absl::Span<const Operand> operands) {
  std::vector<Shape> shapes;
  shapes.reserve(operands.size());
  for (const Operand& operand : operands) shapes.push_back(operand.shape);
  return shapes;
}

absl::Status ExpectCounts(const ThunkInfo& info, size_t inputs,
                          size_t outputs) {
  if (info.inputs.size() == inputs && info.outputs.size() == outputs) {
    return absl::OkStatus();
  }
  return InvalidArgument("expected ", inputs, " inputs and ", outputs,
                         " outputs, but got ", info.inputs.size(), " and ",
                         info.outputs.size());
}

absl::Status ExpectOutputShapes(const ThunkInfo& info,
                                absl::Span<const Shape> shapes) {
  if (info.outputs.size() != shapes.size()) {
    return InvalidArgument("expected ", shapes.size(), " outputs, but got ",
                           info.outputs.size());
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (info.outputs[i].shape == shapes[i]) continue;
    return InvalidArgument("output ", i, " must be ", shapes[i].ToString(),
                           ", not ", info.outputs[i].shape.ToString());
  }
  return absl::OkStatus();
}

absl::Status ExpectNoOverlap(const ThunkInfo& info, size_t first_in_place) {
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

absl::Status ExpectOperands(const ThunkInfo& info, op::Operands operands,
                            const op::Inferred& results) {
  RETURN_IF_ERROR(results.status());
  RETURN_IF_ERROR(ExpectOutputShapes(info, *results));
  if (operands != op::Operands::kStrided) RETURN_IF_ERROR(ExpectDense(info));
  if (operands != op::Operands::kUpdated) return ExpectNoOverlap(info);
  for (size_t i = 0; i < results->size(); ++i) {
    if ((*results)[i].num_elements() > 0 &&
        !info.outputs[i].SameElementsAs(info.inputs[i])) {
      return InvalidArgument("it works in place, but output ", i,
                             " is not input ", i);
    }
  }
  return ExpectNoOverlap(
      {.inputs = {info.inputs.begin() + results->size(), info.inputs.end()},
       .outputs = info.outputs});
}

}  // namespace thunkrt
