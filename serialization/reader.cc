#include "serialization/reader.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "program/bind.h"
#include "program/for_each_size.h"
#include "program/verify.h"
#include "serialization/checksum.h"
#include "serialization/header.h"

namespace thunkrt {
namespace {

absl::StatusOr<FileBytes> CopyOf(std::string_view bytes) {
  ASSIGN_OR_RETURN(std::shared_ptr<std::byte> copy,
                   AllocateBytes(bytes.size()));
  std::ranges::copy(bytes, reinterpret_cast<char*>(copy.get()));
  return FileBytes{std::move(copy), static_cast<int64_t>(bytes.size())};
}

absl::StatusOr<Header> CheckFile(std::string_view file, const Limits& limits) {
  RETURN_IF_ERROR(
      CheckLimit("max_file_bytes", file.size(), limits.max_file_bytes));
  return DecodeHeader(file);
}

absl::Status ExpectShapes(absl::Span<const Tensor> tensors,
                          absl::Span<const SymbolicPort> ports) {
  if (tensors.size() != ports.size()) {
    return InvalidArgument("there are ", tensors.size(), ", not ",
                           ports.size());
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!MayFit(tensors[i].shape(), ports[i].shape)) {
      return InvalidArgument("'", ports[i].name, "' is ",
                             tensors[i].shape().ToString(), ", not ",
                             ports[i].shape.ToString());
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyRecordedCall(const RecordedCall& call,
                                const ProgramDef& program) {
  if (call.num_threads < 0) {
    return InvalidArgument("the recorded thread count is negative");
  }
  for (const EntryDef& entry : program.entries) {
    if (entry.signature.name != call.entry) continue;
    RETURN_IF_ERROR(
        Annotate(ExpectShapes(call.inputs, entry.signature.parameters),
                 "the recorded inputs"));
    std::vector<Argument> arguments;
    for (const Tensor& input : call.inputs)
      arguments.push_back({input.shape().dims, input.data()});
    const absl::StatusOr<SolvedSizes> sizes = SolveSizes(entry, arguments);
    RETURN_IF_ERROR(Annotate(sizes.status(), "the recorded inputs"));
    std::vector<SymbolicPort> results = sizes->entry->signature.results;
    SizeBinding value_of(sizes->values);
    ForEachSize(results,
                [&](Size& size) { size = value_of(size).value_or(INT64_MIN); });
    if (call.results.empty()) return absl::OkStatus();
    return Annotate(ExpectShapes(call.results, results),
                    "the recorded results");
  }
  return InvalidArgument("the recorded entry '", call.entry,
                         "' does not exist");
}

}  // namespace

absl::StatusOr<DecodedProgram> ReadProgram(const FileBytes& file,
                                           const ReadOptions& options) {
  ASSIGN_OR_RETURN(const Header header, CheckFile(file.view(), options.limits));
  // A copy, so that nothing can change between being checked and being used.
  ASSIGN_OR_RETURN(
      const FileBytes flatbuffer,
      CopyOf(file.view().substr(kHeaderBytes, header.flatbuffer_bytes)));
  if (Hash(flatbuffer.view()) != header.flatbuffer_checksum) {
    return absl::DataLossError("the program is damaged: its checksum is wrong");
  }
  const FileBytes data{file.At(header.data_offset()), header.data_bytes};
  if (options.check_weights &&
      ChunkedHash({data.view()}, options.num_threads) != header.data_checksum) {
    return absl::DataLossError(
        "the weights are damaged: their checksum is wrong");
  }
  ASSIGN_OR_RETURN(DecodedProgram decoded,
                   DecodeProgram(flatbuffer.view(), data, options.limits));
  RETURN_IF_ERROR(VerifyProgram(decoded.program, options.limits));
  if (decoded.call)
    RETURN_IF_ERROR(VerifyRecordedCall(*decoded.call, decoded.program));
  return decoded;
}

absl::StatusOr<FileBytes> CopyProgram(std::string_view file,
                                      const Limits& limits) {
  RETURN_IF_ERROR(CheckFile(file, limits).status());
  return CopyOf(file);
}

}  // namespace thunkrt
