#include "runtime/load/program.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "serialization/reader.h"

namespace thunkrt {
namespace {

// As our writer leaves them. The format lets tensors share bytes.
bool AreApart(const DecodedProgram& contents) {
  const std::vector<Tensor>& constants = contents.program.constants;
  const auto reaches = [](const Tensor& first, const Tensor& second) {
    return first.data() + first.shape().num_bytes() > second.data();
  };
  return !contents.call &&
         std::ranges::adjacent_find(constants, reaches) == constants.end();
}

}  // namespace

struct Program::State {
  FileBytes file;
  DecodedProgram contents;
  std::shared_ptr<ConstantStore> constants;
};

Program::Program(std::shared_ptr<State> state) : state_(std::move(state)) {}

absl::StatusOr<Program> Program::FromFile(const FileBytes& file,
                                          bool is_borrowed,
                                          const LoadOptions& options) {
  auto state = std::make_shared<State>();
  ASSIGN_OR_RETURN(state->contents,
                   ReadProgram(file, {options.limits, options.check_weights,
                                      options.num_threads}));
  state->file = file;
  auto backing = ConstantStore::Backing::kBorrowed;
  if (file.mapped) {
    backing = ConstantStore::Backing::kOwnFileMapping;
  } else if (!is_borrowed && AreApart(state->contents)) {
    backing = ConstantStore::Backing::kOwnMemory;
    // Or the kernel would in time fill the holes that the store makes.
    madvise(const_cast<std::byte*>(file.data.get()), file.size,
            MADV_NOHUGEPAGE);
  }
  state->constants = std::make_shared<ConstantStore>(
      state->contents.program.constants, backing);
  return Program(std::move(state));
}

absl::StatusOr<Program> Program::Load(const std::string& path,
                                      const LoadOptions& options) {
  ASSIGN_OR_RETURN(const FileBytes file,
                   options.map
                       ? MapFile(path, options.limits)
                       : ReadFile(path, options.limits, options.num_threads));
  absl::StatusOr<Program> program =
      FromFile(file, /*is_borrowed=*/false, options);
  RETURN_IF_ERROR(Annotate(program.status(), path));
  return program;
}

absl::StatusOr<Program> Program::FromBytes(std::string_view bytes,
                                           const LoadOptions& options) {
  ASSIGN_OR_RETURN(const FileBytes copy, CopyProgram(bytes, options.limits));
  return FromFile(copy, /*is_borrowed=*/false, options);
}

absl::StatusOr<Program> Program::FromBytes(
    std::shared_ptr<const std::byte> bytes, int64_t size,
    const LoadOptions& options) {
  const FileBytes file{std::move(bytes), size};
  const bool aligned =
      reinterpret_cast<uintptr_t>(file.data.get()) % kAlignment == 0;
  return options.map && aligned ? FromFile(file, /*is_borrowed=*/true, options)
                                : FromBytes(file.view(), options);
}

const ProgramDef& Program::outline() const { return state_->contents.program; }

const ProgramDef& Program::def() const {
  state_->constants->KeepAll();
  return outline();
}

absl::Status Program::WithConstants(
    absl::FunctionRef<absl::Status(const ProgramDef&, std::string_view)>
        function) const {
  state_->constants->HoldAll();
  const absl::Cleanup release = [this] { state_->constants->ReleaseAll(); };
  return function(outline(), state_->file.view());
}

int64_t Program::file_size() const { return state_->file.size; }

const RecordedCall* Program::recorded_call() const {
  const std::optional<RecordedCall>& call = state_->contents.call;
  return call ? &*call : nullptr;
}

absl::StatusOr<int> Program::FindEntry(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const EntryDef& entry : outline().entries) {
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

absl::StatusOr<std::shared_ptr<const PreparedEntry>> Program::PrepareEntry(
    std::shared_ptr<const Runtime> runtime, int entry,
    const ExecutableOptions& options) const {
  if (entry < 0 || entry >= outline().entries.size()) {
    return absl::NotFoundError(absl::StrCat("entry ", entry,
                                            " does not exist; there are ",
                                            outline().entries.size()));
  }
  return PreparedEntry::Create(
      {std::move(runtime), {state_, &outline()}, state_->constants, options},
      outline().entries[entry]);
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::Prepare(
    std::shared_ptr<const Runtime> runtime, int entry,
    const ExecutableOptions& options) const {
  ASSIGN_OR_RETURN(const auto prepared,
                   PrepareEntry(std::move(runtime), entry, options));
  if (prepared->fixed() != nullptr) return prepared->fixed();
  return InvalidArgument(
      "entry '", prepared->def().signature.name,
      "' has free sizes, so it has no executable until they are bound");
}

}  // namespace thunkrt
