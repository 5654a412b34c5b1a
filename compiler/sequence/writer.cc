#include <algorithm>
#include <filesystem>
#include <limits>

#include "absl/functional/function_ref.h"
#include "base/file.h"
#include "compiler/sequence/constants.h"
#include "compiler/sequence/entry_writer.h"
#include "compiler/sequence/sequence.h"
#include "compiler/sequence/values.h"
#include "program/verify.h"
#include "serialization/header.h"

namespace thunkrt {
namespace {

using sequence::Json;
using sequence::NewList;
using sequence::NewObject;
using sequence::ToJson;

// More would bury the thunks, and nobody edits so many by hand.
constexpr int64_t kMaxInlineElements = 64;

// The limits are the loader's business: whatever it took can be written.
constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
constexpr Limits kNoLimits = {.max_nesting = kUnlimited,
                              .max_thunks = kUnlimited,
                              .max_context_bytes = kUnlimited};

absl::StatusOr<std::string> Print(
    const ProgramDef& program,
    absl::FunctionRef<Json(const Tensor&)> write_constant) {
  RETURN_IF_ERROR(VerifyProgram(program, kNoLimits));
  Json json = NewObject();
  json.Set("version", ToJson(int64_t{Header().oldest_reader}));
  if (program.timing_only) json.Set("timing_only", ToJson(true));
  Json metadata = NewObject();
  for (const auto& [key, value] : program.metadata) {
    if (!sequence::IsUtf8(key)) {
      return InvalidArgument("a metadata key is not UTF-8");
    }
    metadata.Set(key, ToJson(value));
  }
  if (!metadata.items.empty()) json.Set("metadata", std::move(metadata));
  Json constants = NewObject();
  for (const Tensor& tensor : program.constants) {
    constants.Set(sequence::ConstantName(constants.items.size()),
                  write_constant(tensor));
  }
  json.Set("constants", std::move(constants));
  Json entries = NewList();
  for (const EntryDef& entry : program.entries) {
    entries.items.push_back(sequence::EntryToJson(entry, program.constants));
  }
  json.Set("entries", std::move(entries));
  return sequence::PrintJson(json);
}

absl::Status WriteSideFile(absl::Span<const Tensor> tensors,
                           const std::string& path) {
  constexpr std::byte kPadding[kAlignment] = {};
  ASSIGN_OR_RETURN(FileWriter file, FileWriter::Create(path));
  for (const Tensor& tensor : tensors) {
    const int64_t size = tensor.shape().num_bytes();
    RETURN_IF_ERROR(file.Append(tensor.data(), size));
    RETURN_IF_ERROR(file.Append(kPadding, RoundUp(size, kAlignment) - size));
  }
  return file.Commit();
}

}  // namespace

absl::StatusOr<std::string> PrintSequence(const ProgramDef& program) {
  return Print(program, sequence::InlineConstant);
}

absl::Status WriteSequence(const ProgramDef& program, const std::string& path) {
  const std::filesystem::path side_path = path + ".bin";
  std::vector<Tensor> large;
  int64_t side_bytes = 0;
  const auto write_constant = [&](const Tensor& tensor) {
    if (tensor.shape().num_elements() <= kMaxInlineElements) {
      return sequence::InlineConstant(tensor);
    }
    large.push_back(tensor);
    const int64_t offset = side_bytes;
    side_bytes += RoundUp(tensor.shape().num_bytes(), kAlignment);
    return sequence::SideFileConstant(tensor, side_path.filename(), offset);
  };
  ASSIGN_OR_RETURN(const std::string text, Print(program, write_constant));
  // Neither old file is replaced until both new ones have found room.
  ASSIGN_OR_RETURN(FileWriter file, FileWriter::Create(path));
  RETURN_IF_ERROR(file.Append(text));
  if (!large.empty()) RETURN_IF_ERROR(WriteSideFile(large, side_path));
  return file.Commit();
}

}  // namespace thunkrt
