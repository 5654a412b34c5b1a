#ifndef THUNKRT_RUNTIME_LOAD_PROGRAM_H_
#define THUNKRT_RUNTIME_LOAD_PROGRAM_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/limits.h"
#include "program/program_def.h"
#include "runtime/bind/prepared_entry.h"
#include "runtime/load/executable.h"
#include "serialization/recording.h"

namespace thunkrt {

struct LoadOptions {
  Limits limits;
  // Whether constants stay where they are, in the mapped file or the caller's
  // bytes, which must then not change. Otherwise they are copied.
  bool map = false;
  // As in ReadOptions.
  bool check_weights = true;
  int num_threads = 0;
};

// A verified .thunk file. It is immutable, and copies share it.
class Program {
 public:
  static absl::StatusOr<Program> Load(const std::string& path,
                                      const LoadOptions& options = {});

  // Copies `bytes`.
  static absl::StatusOr<Program> FromBytes(std::string_view bytes,
                                           const LoadOptions& options = {});

  // With `options.map`, uses `bytes` in place if they are aligned to
  // kAlignment, and holds them for as long as it or an executable needs them.
  static absl::StatusOr<Program> FromBytes(
      std::shared_ptr<const std::byte> bytes, int64_t size,
      const LoadOptions& options = {});

  // The elements of its constants must not be read: see ConstantStore.
  const ProgramDef& outline() const;
  // With them. Packed weights are then in memory twice: for good, or while
  // `function` runs.
  const ProgramDef& def() const;
  absl::Status WithConstants(absl::FunctionRef<absl::Status(
                                 const ProgramDef& def, std::string_view file)>
                                 function) const;

  int64_t file_size() const;
  // Null unless the file is a recording.
  const RecordedCall* recorded_call() const;

  // The position in outline().entries of the entry `name`. An empty name means
  // the only entry, or else the one called "main". Errors list the entries.
  absl::StatusOr<int> FindEntry(std::string_view name) const;

  // Entries of one program share its constants and their packed copies. They
  // may outlive the program.
  absl::StatusOr<std::shared_ptr<const PreparedEntry>> PrepareEntry(
      std::shared_ptr<const Runtime> runtime, int entry,
      const ExecutableOptions& options = {}) const;
  // The only executable of an entry whose sizes are fixed.
  absl::StatusOr<std::shared_ptr<const Executable>> Prepare(
      std::shared_ptr<const Runtime> runtime, int entry,
      const ExecutableOptions& options = {}) const;

 private:
  struct State;
  explicit Program(std::shared_ptr<State> state);
  static absl::StatusOr<Program> FromFile(const FileBytes& file,
                                          bool is_borrowed,
                                          const LoadOptions& options);

  std::shared_ptr<State> state_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_LOAD_PROGRAM_H_
