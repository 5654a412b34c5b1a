// thunkrt._compiler, which _compiler.pyi describes. It is apart from _runtime
// so that loading and running a program never loads the compiler or protobuf.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "api/errors.h"
#include "base/file.h"
#include "compiler/compile.h"
#include "compiler/stablehlo/importer.h"
#include "machine/float_mode.h"
#include "program/verify.h"
#include "python/interpreter.h"
#include "serialization/writer.h"
#include "tensor_io/tensor_file.h"

namespace thunkrt::python {
namespace {

namespace nb = nanobind;
using Path = std::filesystem::path;
using Bytes = nb::ndarray<const uint8_t, nb::c_contig, nb::device::cpu>;
using Weights = std::vector<NamedTensor>;
using Ranges = std::map<std::string, std::pair<int64_t, int64_t>>;
using Shapes = std::map<std::string, std::vector<std::string>>;

// Calls `function` without the GIL, and raises its failure.
template <typename Function>
auto Call(Function function) {
  decltype(function()) result;
  {
    const WithoutGil released;
    // Constants fold alike, whatever mode another library has left.
    const ScopedFloatMode mode(Denormals::kKeep);
    result = CatchExceptions(function);
  }
  absl::Status status;
  if constexpr (std::is_same_v<decltype(result), absl::Status>) {
    status = result;
  } else {
    status = result.status();
  }
  if (status.ok()) return result;
  const std::unique_ptr<thunkrt_error, void (*)(thunkrt_error*)> error(
      api::ToError(status), thunkrt_error_destroy);
  Raise(thunkrt_error_code(error.get()), status.message());
}

// The tensor shares `bytes`.
void MakeWeight(NamedTensor* weight, const std::string& name,
                std::string_view type_name, const Dims& dims,
                const Bytes& bytes) {
  const std::optional<ElementType> type = ParseElementType(type_name);
  const Shape shape{type.value_or(ElementType::kU8), dims};
  if (!type || !ValidateShape(shape).ok() ||
      shape.num_bytes() != bytes.size()) {
    throw nb::value_error("a weight's bytes do not fit its shape");
  }
  const std::shared_ptr<const std::byte> data(
      std::make_shared<Bytes>(bytes),
      reinterpret_cast<const std::byte*>(bytes.data()));
  new (weight) NamedTensor{name, Tensor(shape, data)};
}

Weights ReadWeights(const Path& path) {
  return Call([&] { return ReadTensorFile(path); })->tensors;
}

bool IsMlirToConvert(const Path& path) {
  const MlirForm form =
      MlirFormOf(Call([&] { return ReadFile(path, {}); })->view());
  return form == MlirForm::kPretty || form == MlirForm::kBytecode;
}

ProgramDef FromFiles(const std::vector<Path>& paths, const Weights& weights,
                     const std::vector<Ranges>& dims, const Shapes& shapes,
                     const std::map<std::string, std::string>& aliases,
                     bool optimize) {
  CompileOptions options{.optimize = optimize};
  options.import.weights = weights;
  for (const Ranges& ranges : dims) {
    auto& set = options.import.dims.emplace_back();
    for (const auto& [name, ends] : ranges)
      set[name] = {ends.first, ends.second};
  }
  options.import.input_shapes = shapes;
  for (const auto& [result, parameter] : aliases) {
    options.import.aliases.push_back({result, parameter});
  }
  const std::vector<std::string> names(paths.begin(), paths.end());
  return *Call([&] { return CompileFiles(names, options); });
}

ProgramDef FromHlo(const std::vector<std::string>& texts,
                   const std::vector<std::string>& entry_names,
                   const std::vector<Weights>& weights,
                   const std::vector<Shapes>& shapes, bool optimize) {
  const std::vector<std::string_view> views(texts.begin(), texts.end());
  const CompileOptions options{.model_weights = weights,
                               .model_shapes = shapes,
                               .entry_names = entry_names,
                               .optimize = optimize};
  return *Call([&] { return CompileHlo(views, options); });
}

void Rename(std::vector<SymbolicPort>& ports,
            const std::vector<std::string>& names) {
  if (names.size() != ports.size()) {
    throw nb::value_error("the module's ports are not the function's");
  }
  for (size_t i = 0; i < ports.size(); ++i) ports[i].name = names[i];
}

void NamePorts(ProgramDef& program, size_t entry,
               const std::vector<std::string>& parameters,
               const std::vector<std::string>& results) {
  const auto rename = [&](EntryDef& one) {
    Rename(one.signature.parameters, parameters);
    Rename(one.signature.results, results);
  };
  rename(program.entries.at(entry));
  std::ranges::for_each(program.entries.at(entry).special_cases, rename);
}

void FindCustomCalls(const SequenceDef& thunks,
                     std::map<std::string, std::string>& calls) {
  for (const ThunkDef& thunk : thunks) {
    if (const auto* call = std::get_if<op::CustomCall>(&thunk.spec))
      calls.emplace(call->target, thunk.info.source);
    for (const SequenceDef* nested : thunk.sequences())
      FindCustomCalls(*nested, calls);
  }
}

// The target of each call that the host must register, and where it is made.
std::map<std::string, std::string> CustomCalls(const ProgramDef& program) {
  std::map<std::string, std::string> calls;
  for (const EntryDef& entry : program.entries)
    FindCustomCalls(entry.thunks, calls);
  return calls;
}

void Write(const ProgramDef& program, const Path& path) {
  Call([&]() -> absl::Status {
    // A file that would not load must not replace one that does.
    RETURN_IF_ERROR(VerifyProgram(program));
    return WriteProgram(program, path);
  }).IgnoreError();
}

nb::bytes Serialize(const ProgramDef& program) {
  const auto bytes = Call([&] { return SerializeProgram(program); });
  return nb::bytes(bytes->data(), bytes->size());
}

}  // namespace

NB_MODULE(_compiler, module) {
  AwaitThreadsAtExit();
  nb::class_<NamedTensor>(module, "Weight").def("__init__", MakeWeight);
  nb::class_<ProgramDef>(module, "ProgramDef")
      .def_rw("metadata", &ProgramDef::metadata)
      .def("name_ports", NamePorts)
      .def("custom_calls", CustomCalls)
      .def("write", Write)
      .def("serialize", Serialize);
  module.def("read_weights", ReadWeights);
  module.def("is_mlir_to_convert", IsMlirToConvert);
  module.def("compile_files", FromFiles);
  module.def("compile_hlo", FromHlo);
}

}  // namespace thunkrt::python
