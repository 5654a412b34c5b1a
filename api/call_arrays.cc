#include "api/call_arrays.h"

#include <algorithm>
#include <cstdint>

#include "api/entry.h"
#include "api/errors.h"

namespace thunkrt::api {
namespace {

absl::Status ReadShape(const thunkrt_port& port, const thunkrt_array& array,
                       Shape& shape) {
  if (array.rank < 0 || array.rank > kMaxRank)
    return InvalidArgument("an argument cannot have rank ", array.rank);
  if (array.rank > 0) RETURN_IF_ERROR(NotNull(array.dims, "dims"));
  shape.type = static_cast<ElementType>(port.type);
  shape.dims.assign(array.dims, array.dims + array.rank);
  return ValidateShape(shape);
}

bool PointsInto(const void* address, const Tensor& tensor) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) -
                           reinterpret_cast<uintptr_t>(tensor.data());
  return offset < static_cast<uintptr_t>(tensor.shape().num_bytes());
}

}  // namespace

thunkrt_array ArrayOf(const Shape& shape, const void* data) {
  return {const_cast<void*>(data), static_cast<size_t>(shape.num_bytes()),
          shape.dims.data(), shape.rank(),
          static_cast<thunkrt_type>(shape.type)};
}

absl::Status CallArrays::Start(const Entry& entry,
                               absl::Span<const thunkrt_array> given) {
  if (given.size() != entry.num_parameters) {
    return InvalidArgument("expected ", entry.num_parameters,
                           " arguments, but got ", given.size());
  }
  if (!given.empty()) RETURN_IF_ERROR(NotNull(given.data(), "arguments"));
  shapes_.resize(given.size());
  arguments_.resize(given.size() + (state_ ? state_->pairs().size() : 0));
  for (size_t i = 0; i < given.size(); ++i) {
    const thunkrt_port& port = *entry.parameters[i];
    const thunkrt_array& array = given[i];
    if (auto status = ReadShape(port, array, shapes_[i]); !status.ok())
      return Annotate(status, absl::StrCat("parameter '", port.name, "'"));
    const thunkrt_port sized = {
        .name = port.name,
        .size = static_cast<size_t>(shapes_[i].num_bytes()),
        .dims = array.dims,
        .rank = array.rank,
        .type = port.type};
    RETURN_IF_ERROR(
        CheckBuffer("parameter", sized, {array.data, array.size, array.type}));
    arguments_[entry.parameter_positions()[i]] = {shapes_[i].dims, array.data};
  }
  if (state_) RETURN_IF_ERROR(state_->Complete(absl::MakeSpan(arguments_)));
  std::erase_if(results_, [&](const Tensor& result) {
    return std::ranges::none_of(arguments_, [&](const Argument& argument) {
      return PointsInto(argument.data, result);
    });
  });
  return absl::OkStatus();
}

absl::Status CallArrays::Run(ScriptRunner& runner, const RunOptions& options) {
  ASSIGN_OR_RETURN(results_, state_ ? state_->Call(runner, arguments_, options)
                                    : runner.Call(arguments_, options));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> CallArrays::CopyArguments(
    const SymbolicSignature& signature) const {
  std::vector<Tensor> copies;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const auto& [dims, data] = arguments_[i];
    ASSIGN_OR_RETURN(copies.emplace_back(),
                     Tensor::CopyOf({signature.parameters[i].shape.type,
                                     Dims(dims.begin(), dims.end())},
                                    data));
  }
  return copies;
}

}  // namespace thunkrt::api
