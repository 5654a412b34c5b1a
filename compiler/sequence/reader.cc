#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "compiler/sequence/buffers.h"
#include "compiler/sequence/constants.h"
#include "compiler/sequence/sequence.h"
#include "compiler/sequence/thunk_reader.h"
#include "compiler/sequence/values.h"
#include "program/verify.h"
#include "serialization/header.h"

namespace thunkrt {
namespace sequence {
namespace {

constexpr std::string_view kEntryKeys[] = {
    "name",    "parameters", "results",          "aliases",
    "buffers", "denormals",  "rounding",         "thunks",
    "sizes",   "conditions", "infer_conditions", "special_cases"};

// A branch is a list in a list in an object, and at the bottom may be a thunk's
// operands, or else a constant's nested values.
int64_t MaxJsonDepth(const Limits& limits) {
  return 3 * std::min(limits.max_nesting, kMaxBytes) + kMaxRank + 10;
}

// `general` is the entry that this is a special case of, or null.
absl::StatusOr<EntryDef> ReadEntry(const Json& json,
                                   const ConstantNames& constants,
                                   const EntryDef* general = nullptr) {
  EntryDef entry;
  SymbolicSignature& signature = entry.signature;
  signature.name = "main";
  if (general != nullptr) {
    signature = {.name = general->signature.name,
                 .denormals = general->signature.denormals,
                 .rounding = general->signature.rounding};
  }
  RETURN_IF_ERROR(ReadKey(json, "name", signature.name));
  RETURN_IF_ERROR(ReadKey(json, "denormals", signature.denormals));
  RETURN_IF_ERROR(ReadKey(json, "rounding", signature.rounding));
  SizeScope sizes;
  BufferTable buffers(constants, sizes, entry);
  RETURN_IF_ERROR(buffers.Declare(json));
  ASSIGN_OR_RETURN(const Json* thunks, Require(json, "thunks"));
  ASSIGN_OR_RETURN(entry.thunks, ReadThunks(*thunks, buffers));
  RETURN_IF_ERROR(buffers.Finish());
  entry.sizes = sizes.Finish();
  ASSIGN_OR_RETURN(const auto cases, ItemsAt(json, "special_cases"));
  for (const Json& item : cases) {
    if (general != nullptr)
      return item.Error("a special case has no cases of its own");
    RETURN_IF_ERROR(ExpectObject(item, kEntryKeys));
    ASSIGN_OR_RETURN(EntryDef special, ReadEntry(item, constants, &entry));
    entry.special_cases.push_back(std::move(special));
  }
  return entry;
}

absl::Status CheckVersionAndKeys(const Json& json) {
  int64_t version = kFormatVersion;
  RETURN_IF_ERROR(ReadKey(json, "version", version));
  if (version > kFormatVersion) {
    return json.Locate(Unimplemented(
        "the sequence needs format version ", version,
        ", and this thunkrt reads up to version ", kFormatVersion));
  }
  std::vector<std::string_view> keys = {"version", "constants", "timing_only",
                                        "metadata", "entries"};
  if (!json.Find("entries")) {
    keys.insert(keys.end(), std::begin(kEntryKeys), std::end(kEntryKeys));
  }
  return ExpectObject(json, keys);
}

absl::StatusOr<ConstantNames> ReadConstants(const Json& json,
                                            ConstantReader reader,
                                            std::vector<Tensor>& constants) {
  ConstantNames names;
  ASSIGN_OR_RETURN(const auto members,
                   ItemsAt(json, "constants", Json::Kind::kObject));
  for (const Json& member : members) {
    if (!IsBufferName(member.key)) {
      return member.Error("'", member.key, "' cannot name a constant");
    }
    ASSIGN_OR_RETURN(Tensor tensor, reader.Read(member));
    names[member.key] = {static_cast<int32_t>(constants.size()),
                         tensor.shape()};
    constants.push_back(std::move(tensor));
  }
  return names;
}

absl::StatusOr<ProgramDef> ReadProgram(std::string_view text,
                                       const std::filesystem::path& folder,
                                       const Limits& limits) {
  ASSIGN_OR_RETURN(const Json json, ParseJson(text, MaxJsonDepth(limits)));
  RETURN_IF_ERROR(CheckVersionAndKeys(json));
  ProgramDef program;
  RETURN_IF_ERROR(ReadKey(json, "timing_only", program.timing_only));
  ASSIGN_OR_RETURN(const auto metadata,
                   ItemsAt(json, "metadata", Json::Kind::kObject));
  for (const Json& member : metadata) {
    RETURN_IF_ERROR(FromJson(member, program.metadata[member.key]));
  }
  ASSIGN_OR_RETURN(const ConstantNames constants,
                   ReadConstants(json, {folder, limits}, program.constants));
  ASSIGN_OR_RETURN(const auto entries, ItemsAt(json, "entries"));
  for (const Json& entry : entries) {
    RETURN_IF_ERROR(ExpectObject(entry, kEntryKeys));
    ASSIGN_OR_RETURN(program.entries.emplace_back(),
                     ReadEntry(entry, constants));
  }
  if (!json.Find("entries")) {
    ASSIGN_OR_RETURN(program.entries.emplace_back(),
                     ReadEntry(json, constants));
  }
  return program;
}

}  // namespace
}  // namespace sequence

absl::StatusOr<ProgramDef> ParseSequence(std::string_view text,
                                         const std::string& path,
                                         const Limits& limits) {
  std::string storage;
  ASSIGN_OR_RETURN(text, DecodeText(text, storage), Annotate(_, path));
  absl::StatusOr<ProgramDef> program = sequence::ReadProgram(
      text, std::filesystem::path(path).parent_path(), limits);
  if (!program.ok()) {
    return absl::Status(program.status().code(),
                        absl::StrCat(path, ":", program.status().message()));
  }
  RETURN_IF_ERROR(Annotate(VerifyProgram(*program, limits), path));
  return program;
}

absl::StatusOr<ProgramDef> ReadSequence(const std::string& path,
                                        const Limits& limits) {
  ASSIGN_OR_RETURN(const FileBytes file, ReadFile(path, limits));
  return ParseSequence(file.view(), path, limits);
}

}  // namespace thunkrt
