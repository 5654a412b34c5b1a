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
#include "program/verify_script.h"
#include "serialization/header.h"

namespace thunkrt {
namespace sequence {
namespace {

constexpr std::string_view kEntryKeys[] = {
    "name",    "parameters", "results",          "aliases",
    "buffers", "denormals",  "rounding",         "thunks",
    "sizes",   "conditions", "infer_conditions", "special_cases",
    "stages",  "script"};

// A branch is a list in a list in an object, and at the bottom may be a thunk's
// operands, or else a constant's nested values.
int64_t MaxJsonDepth(const Limits& limits) {
  return 3 * std::min(limits.max_nesting, kMaxBytes) + kMaxRank + 12;
}

enum class Role : uint8_t { kEntry, kStage, kSpecialCase };

absl::StatusOr<EntryDef> ReadEntry(const Json& json,
                                   const ConstantNames& constants,
                                   Role role = Role::kEntry,
                                   const SymbolicSignature& usual = {"main"});

// Reads the stages or the special cases of `entry`.
absl::StatusOr<std::vector<EntryDef>> ReadParts(absl::Span<const Json> items,
                                                const ConstantNames& constants,
                                                Role role,
                                                const EntryDef& entry) {
  std::vector<EntryDef> parts;
  for (const Json& item : items) {
    RETURN_IF_ERROR(ExpectObject(item, kEntryKeys));
    ASSIGN_OR_RETURN(parts.emplace_back(),
                     ReadEntry(item, constants, role, entry.signature));
  }
  return parts;
}

absl::Status ReadScript(const Json& json, const ConstantNames& constants,
                        EntryDef& entry) {
  for (const char* key : {"thunks", "buffers", "aliases", "special_cases"}) {
    if (const Json* member = json.Find(key))
      return member->Error("with a script, only stages have \"", key, "\"");
  }
  entry.allocations.clear();
  ASSIGN_OR_RETURN(const auto stages, ItemsAt(json, "stages"));
  ASSIGN_OR_RETURN(entry.stages,
                   ReadParts(stages, constants, Role::kStage, entry));
  ASSIGN_OR_RETURN(const Json* script, Require(json, "script"));
  RETURN_IF_ERROR(FromJson(*script, entry.script));
  // The whole program is held to its limits afterwards.
  return script->Locate(VerifyScript(entry, {.max_nesting = kMaxBytes}));
}

// What is left out of the signature's settings is as in `usual`.
absl::StatusOr<EntryDef> ReadEntry(const Json& json,
                                   const ConstantNames& constants, Role role,
                                   const SymbolicSignature& usual) {
  EntryDef entry{{.name = usual.name,
                  .denormals = usual.denormals,
                  .rounding = usual.rounding}};
  SymbolicSignature& signature = entry.signature;
  RETURN_IF_ERROR(ReadKey(json, "name", signature.name));
  RETURN_IF_ERROR(ReadKey(json, "denormals", signature.denormals));
  RETURN_IF_ERROR(ReadKey(json, "rounding", signature.rounding));
  SizeScope sizes;
  BufferTable buffers(constants, sizes, entry);
  RETURN_IF_ERROR(buffers.Declare(json));
  if (HasStages(json)) {
    if (role != Role::kEntry)
      return json.Error("a stage or a special case has no stages of its own");
    RETURN_IF_ERROR(buffers.Finish(
        R"(a script's result needs a shape, as in "y: f32[?,4]")"));
    entry.sizes = sizes.Finish();
    RETURN_IF_ERROR(ReadScript(json, constants, entry));
    return entry;
  }
  ASSIGN_OR_RETURN(const Json* thunks, Require(json, "thunks"));
  ASSIGN_OR_RETURN(entry.thunks, ReadThunks(*thunks, buffers));
  RETURN_IF_ERROR(buffers.Finish("no thunk writes this result"));
  entry.sizes = sizes.Finish();
  ASSIGN_OR_RETURN(const auto cases, ItemsAt(json, "special_cases"));
  if (role == Role::kSpecialCase && !cases.empty())
    return cases[0].Error("a special case has no cases of its own");
  ASSIGN_OR_RETURN(entry.special_cases,
                   ReadParts(cases, constants, Role::kSpecialCase, entry));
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
