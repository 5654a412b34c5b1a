#include "tests/fuzz/targets.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "base/status.h"
#include "compiler/compile.h"
#include "compiler/lowering/lower.h"
#include "compiler/onnx/importer.h"
#include "compiler/sequence/sequence.h"
#include "runtime/load/program.h"
#include "serialization/checksum.h"
#include "serialization/header.h"
#include "serialization/writer.h"
#include "tensor_io/tensor_file.h"
#include "tests/fuzz/guarded_buffer.h"
#include "tests/fuzz/run_entries.h"

namespace thunkrt::fuzz {
namespace {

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
      ImportOnnx({path}, {.limits = kLimits});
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
