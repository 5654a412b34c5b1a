#include "tests/fuzz/targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <memory>

#include "base/status.h"
#include "compiler/compile.h"
#include "compiler/lowering/lower.h"
#include "compiler/onnx/importer.h"
#include "compiler/sequence/sequence.h"
#include "runtime/execute/context.h"
#include "runtime/load/program.h"
#include "serialization/checksum.h"
#include "serialization/header.h"
#include "serialization/writer.h"
#include "tensor_io/tensor_file.h"
#include "tests/testing/arena_guard.h"

namespace thunkrt::fuzz {
namespace {

constexpr int64_t kMaxPortBytes = 1 << 20;
constexpr std::chrono::milliseconds kDeadline(20);
// The deadline cannot stop a thunk, so those expected to be slow are not run.
constexpr double kMaxThunkNanoseconds = 2e7;

// A host buffer that ends at an unmapped page, so that an overrun is a crash
// even without a sanitizer. The bytes before it are checked instead.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(int64_t size)
      : size_(size), usable_(RoundUp(size + kAlignment, getpagesize())) {
    pages_ =
        static_cast<char*>(mmap(nullptr, usable_ + getpagesize(), PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(pages_, usable_, PROT_READ | PROT_WRITE);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(pages_, usable_ + getpagesize()); }

  char* data() const { return pages_ + usable_ - size_; }
  bool underrun() const {
    return std::any_of(data() - kAlignment, data(),
                       [](char byte) { return byte != 0; });
  }

  // Mostly zero bytes, which make both valid and wild indices, then read-only.
  void FillAsInput(Random& random) {
    for (int64_t i = 0; i < size_; i += 1 + random() % 8) {
      data()[i] = random() % 2 == 0 ? random() % 4 : random();
    }
    mprotect(pages_, usable_, PROT_READ);
  }

 private:
  int64_t size_;
  int64_t usable_;
  char* pages_;
};

// Runs in a new context, and returns the bytes of all results.
absl::StatusOr<std::string> RunOnce(
    const std::shared_ptr<const Executable>& executable, bool guard_arena) {
  Random random(0);
  std::deque<GuardedBuffer> buffers;
  std::vector<const void*> parameters;
  std::vector<void*> results;
  const Signature& signature = executable->signature();
  for (const Port& port : signature.parameters) {
    buffers.emplace_back(port.shape.num_bytes()).FillAsInput(random);
    parameters.push_back(buffers.back().data());
  }
  for (const Port& port : signature.results) {
    results.push_back(buffers.emplace_back(port.shape.num_bytes()).data());
    std::memset(results.back(), guard_arena, port.shape.num_bytes());
  }
  ASSIGN_OR_RETURN(const auto context, Context::Create(executable));
  const RunOptions options = {.deadline =
                                  std::chrono::steady_clock::now() + kDeadline};
  const absl::Status status =
      guard_arena
          ? testing::RunWithArenaGuard(*context, parameters, results, options)
          : context->Run(parameters, results, options);
  if (std::ranges::any_of(buffers, &GuardedBuffer::underrun)) {
    return absl::InternalError("the run wrote before a buffer");
  }
  RETURN_IF_ERROR(status);
  std::string bytes;
  for (size_t i = 0; i < results.size(); ++i) {
    bytes.append(static_cast<const char*>(results[i]),
                 signature.results[i].shape.num_bytes());
  }
  return bytes;
}

absl::Status RunEntry(const Program& program, int entry) {
  static const auto* const kRuntime =
      new std::shared_ptr<Runtime>(Runtime::Create({2, kLimits}).value());
  const Signature& signature = program.def().entries[entry].signature;
  for (const auto* ports : {&signature.parameters, &signature.results}) {
    for (const Port& port : *ports) {
      RETURN_IF_ERROR(
          CheckLimit("port bytes", port.shape.num_bytes(), kMaxPortBytes));
    }
  }
  ASSIGN_OR_RETURN(const auto executable, program.Prepare(*kRuntime, entry));
  for (const Thunk* thunk : executable->thunks()) {
    if (thunk->sequences().empty() &&
        thunk->cost().nanoseconds > kMaxThunkNanoseconds) {
      return absl::ResourceExhaustedError("too slow to run");
    }
  }
  ASSIGN_OR_RETURN(const std::string first, RunOnce(executable, true));
  ASSIGN_OR_RETURN(const std::string second, RunOnce(executable, false));
  // They differ if a thunk shows what its results or scratch space held before,
  // or if the order of thunks matters.
  return first == second ? absl::OkStatus()
                         : absl::InternalError("two runs gave different bits");
}

absl::Status RunEntries(const Program& program) {
  for (int entry = 0; entry < program.def().entries.size(); ++entry) {
    RETURN_IF_ERROR(RunEntry(program, entry));
  }
  return absl::OkStatus();
}

// A front end that accepts a model must emit a program that loads.
absl::Status RunCompiled(const absl::StatusOr<ProgramDef>& compiled) {
  RETURN_IF_ERROR(compiled.status());
  ASSIGN_OR_RETURN(const std::string file, SerializeProgram(*compiled));
  const absl::StatusOr<Program> program =
      Program::FromBytes(file, {.limits = kLimits});
  if (program.ok()) return RunEntries(*program);
  if (absl::IsResourceExhausted(program.status()) ||
      absl::IsUnimplemented(program.status())) {
    return program.status();
  }
  return absl::InternalError(
      absl::StrCat("compiled, but ", program.status().message()));
}

// Makes the header fit what follows it, so that damage reaches the verifier.
void RepairHeader(std::string& file) {
  // The header's fields after its magic number and versions.
  constexpr size_t kFlatBufferBytesOffset = 16;
  if (file.size() < kHeaderBytes) return;
  const std::string_view body = std::string_view(file).substr(kHeaderBytes);
  uint64_t split = 0;
  std::memcpy(&split, file.data() + kFlatBufferBytesOffset, sizeof(split));
  split = std::min<uint64_t>(split, body.size() / kAlignment * kAlignment);
  file.replace(
      0, kHeaderBytes,
      EncodeHeader({.flatbuffer_bytes = static_cast<int64_t>(split),
                    .data_bytes = static_cast<int64_t>(body.size() - split),
                    .flatbuffer_checksum = Hash(body.substr(0, split)),
                    .data_checksum = ChunkedHash({body.substr(split)}, 1)}));
}

absl::Status RunThunkFile(std::string_view bytes) {
  std::string file(bytes);
  absl::StatusOr<Program> program =
      Program::FromBytes(file, {.limits = kLimits});
  if (absl::IsDataLoss(program.status())) {
    RepairHeader(file);
    program = Program::FromBytes(file, {.limits = kLimits});
  }
  return program.ok() ? RunEntries(*program) : program.status();
}

// HLO or StableHLO.
absl::Status RunHlo(std::string_view bytes) {
  return RunCompiled(CompileHlo({bytes}, {.import = {.limits = kLimits}}));
}

absl::Status RunOnnx(std::string_view bytes) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() /
      absl::StrCat("thunkrt-fuzz-", getpid(), ".onnx");
  std::ofstream(path, std::ios::binary) << bytes;
  absl::StatusOr<std::vector<Module>> modules =
      ImportOnnx(path, {.limits = kLimits});
  std::filesystem::remove(path);
  RETURN_IF_ERROR(modules.status());
  return RunCompiled(Lower(*std::move(modules), {.limits = kLimits}));
}

absl::Status RunSequence(std::string_view bytes) {
  return RunCompiled(
      ParseSequence(bytes, "tests/fuzz/inputs/sequence/input.json", kLimits));
}

absl::Status RunTensors(std::string_view bytes) {
  const auto buffer = std::make_shared<GuardedBuffer>(bytes.size());
  std::ranges::copy(bytes, buffer->data());
  const FileBytes input{
      {buffer, reinterpret_cast<const std::byte*>(buffer->data())},
      std::ssize(bytes)};
  ASSIGN_OR_RETURN(const TensorFile file, ParseTensorFile(input, kLimits));
  for (const auto& [name, tensor] : file.tensors) {  // Reads every element.
    RETURN_IF_ERROR(Tensor::CopyOf(tensor.shape(), tensor.data()).status());
  }
  return absl::OkStatus();
}

// The headers of tensor files are text.
std::string MutateEitherWay(std::string bytes, std::string_view other,
                            Random& random) {
  return (random() % 2 == 0 ? MutateBytes : MutateText)(std::move(bytes), other,
                                                        random);
}

constexpr Target kTargets[] = {{"thunk", ".thunk", RunThunkFile, MutateProgram},
                               {"hlo", ".hlo", RunHlo, MutateText},
                               {"stablehlo", ".mlir", RunHlo, MutateText},
                               {"onnx", ".onnx", RunOnnx, MutateOnnx},
                               {"sequence", ".json", RunSequence, MutateText},
                               {"tensors", "", RunTensors, MutateEitherWay}};

}  // namespace

absl::Span<const Target> Targets() { return kTargets; }

const Target* FindTarget(std::string_view name) {
  const Target* found = std::ranges::find(kTargets, name, &Target::name);
  return found == std::end(kTargets) ? nullptr : found;
}

}  // namespace thunkrt::fuzz
