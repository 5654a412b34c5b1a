#include "serialization/program.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "serialization/checksum.h"
#include "serialization/decoder.h"
#include "serialization/header.h"
#include "serialization/verify.h"
#include "thunks/create_thunk.h"

namespace thunkrt {
namespace {

absl::StatusOr<FileBytes> CopyOf(std::string_view bytes) {
  ASSIGN_OR_RETURN(std::shared_ptr<std::byte> copy,
                   AllocateBytes(bytes.size()));
  std::ranges::copy(bytes, reinterpret_cast<char*>(copy.get()));
  return FileBytes{std::move(copy), static_cast<int64_t>(bytes.size())};
}

// Refuses what is too large or not ours before any time goes on copying it.
absl::StatusOr<Header> CheckFile(std::string_view file, const Limits& limits) {
  RETURN_IF_ERROR(
      CheckLimit("max_file_bytes", file.size(), limits.max_file_bytes));
  return DecodeHeader(file);
}

absl::StatusOr<DecodedProgram> DecodeFile(const FileBytes& file,
                                          const LoadOptions& options) {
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
  return DecodeProgram(flatbuffer.view(), data, options.limits);
}

}  // namespace

struct Program::State {
  DecodedProgram contents;
  std::shared_ptr<ConstantStore> constants;

  // Each entry's thunks as verification made them, until a Prepare takes them.
  std::mutex mutex;
  std::vector<ThunkSequence> spare_thunks;
};

Program::Program(std::shared_ptr<State> state) : state_(std::move(state)) {}

absl::StatusOr<Program> Program::FromFile(const FileBytes& file,
                                          const LoadOptions& options) {
  auto state = std::make_shared<State>();
  ASSIGN_OR_RETURN(state->contents, DecodeFile(file, options));
  const auto& [def, call] = state->contents;
  ASSIGN_OR_RETURN(state->spare_thunks,
                   VerifyAndCreateThunks(def, options.limits));
  if (call) RETURN_IF_ERROR(VerifyRecordedCall(*call, def));
  state->constants = std::make_shared<ConstantStore>(
      def.constants, file.mapped ? ConstantStore::Backing::kOwnFileMapping
                                 : ConstantStore::Backing::kMemory);
  return Program(std::move(state));
}

absl::StatusOr<Program> Program::Load(const std::string& path,
                                      const LoadOptions& options) {
  ASSIGN_OR_RETURN(const FileBytes file, options.map
                                             ? MapFile(path, options.limits)
                                             : ReadFile(path, options.limits));
  absl::StatusOr<Program> program = FromFile(file, options);
  RETURN_IF_ERROR(Annotate(program.status(), path));
  return program;
}

absl::StatusOr<Program> Program::FromBytes(std::string_view bytes,
                                           const LoadOptions& options) {
  RETURN_IF_ERROR(CheckFile(bytes, options.limits).status());
  ASSIGN_OR_RETURN(const FileBytes copy, CopyOf(bytes));
  return FromFile(copy, options);
}

absl::StatusOr<Program> Program::FromBytes(
    std::shared_ptr<const std::byte> bytes, int64_t size,
    const LoadOptions& options) {
  const FileBytes file{std::move(bytes), size};
  const bool aligned =
      reinterpret_cast<uintptr_t>(file.data.get()) % kAlignment == 0;
  return options.map && aligned ? FromFile(file, options)
                                : FromBytes(file.view(), options);
}

const ProgramDef& Program::def() const { return state_->contents.program; }

const RecordedCall* Program::recorded_call() const {
  const std::optional<RecordedCall>& call = state_->contents.call;
  return call ? &*call : nullptr;
}

absl::StatusOr<int> Program::FindEntry(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const EntryDef& entry : def().entries) {
    names.push_back(entry.signature.name);
  }
  if (name.empty() && names.size() == 1) return 0;
  const auto found = std::ranges::find(names, name.empty() ? "main" : name);
  if (found != names.end()) return found - names.begin();
  return absl::NotFoundError(absl::StrCat(
      name.empty() ? "name an entry"
                   : absl::StrCat("there is no entry '", name, "'"),
      "; the program has ", absl::StrJoin(names, ", ")));
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::Prepare(
    std::shared_ptr<const Runtime> runtime, int entry,
    const ExecutableOptions& options) const {
  if (entry < 0 || entry >= def().entries.size()) {
    return absl::NotFoundError(absl::StrCat(
        "entry ", entry, " does not exist; there are ", def().entries.size()));
  }
  const auto& [signature, allocations, sequence] = def().entries[entry];
  ThunkSequence thunks;
  {
    const std::scoped_lock lock(state_->mutex);
    thunks.swap(state_->spare_thunks[entry]);
  }
  if (thunks.empty()) {
    ASSIGN_OR_RETURN(thunks, CreateThunks(sequence, allocations));
  }
  return Executable::Create(std::move(runtime), signature, allocations,
                            std::move(thunks), state_->constants, options);
}

}  // namespace thunkrt
