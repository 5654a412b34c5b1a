#include "runtime/load/program.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "runtime/create_thunk.h"
#include "serialization/reader.h"

namespace thunkrt {

struct Program::State {
  DecodedProgram contents;
  std::shared_ptr<ConstantStore> constants;
};

Program::Program(std::shared_ptr<State> state) : state_(std::move(state)) {}

absl::StatusOr<Program> Program::FromFile(const FileBytes& file,
                                          const LoadOptions& options) {
  auto state = std::make_shared<State>();
  ASSIGN_OR_RETURN(state->contents,
                   ReadProgram(file, {options.limits, options.check_weights,
                                      options.num_threads}));
  state->constants = std::make_shared<ConstantStore>(
      state->contents.program.constants,
      file.mapped ? ConstantStore::Backing::kOwnFileMapping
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
  ASSIGN_OR_RETURN(const FileBytes copy, CopyProgram(bytes, options.limits));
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
  ASSIGN_OR_RETURN(const ThunkSettings settings,
                   SettingsFor(options, signature.rounding));
  ASSIGN_OR_RETURN(ThunkSequence thunks, CreateThunks(sequence, settings));
  return Executable::Create(std::move(runtime), signature, allocations,
                            std::move(thunks), state_->constants, options);
}

}  // namespace thunkrt
