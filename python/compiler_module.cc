// thunkrt._compiler, which _compiler.pyi describes. It is apart from _runtime
// so that loading and running a program never loads the compiler or protobuf.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "api/errors.h"
#include "base/file.h"
#include "compiler/compile.h"
#include "compiler/onnx/description.h"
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
using Names = std::vector<std::string>;
// A ModelSource's fields, in order.
using Source =
    std::tuple<Path, std::optional<Bytes>, std::map<std::string, Bytes>, bool>;

// How often a compilation takes the GIL, which may cost it 5 ms if another
// thread is busy. Ctrl-C waits this long.
constexpr std::chrono::milliseconds kTickPeriod(50);

// Calls `function` without the GIL, and raises its failure. It may take the
// WithoutGil.
template <typename Function>
auto Call(Function function) {
  const auto call = [&](WithoutGil& released) {
    if constexpr (std::is_invocable_v<Function>) {
      return function();
    } else {
      return function(released);
    }
  };
  std::invoke_result_t<decltype(call), WithoutGil&> result;
  {
    WithoutGil released;
    // Constants fold alike, whatever mode another library has left.
    const ScopedFloatMode mode(Denormals::kKeep);
    result = CatchExceptions([&] { return call(released); });
  }
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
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

// Calls `compile`, and meanwhile `tick`, in which Python handles signals. What
// that raises ends the compilation.
template <typename Compile>
ProgramDef WithTicks(nb::handle tick, CompileOptions& options,
                     Compile compile) {
  using Clock = std::chrono::steady_clock;
  return *Call([&](WithoutGil& released) {
    Clock::time_point due = Clock::now() + kTickPeriod;
    options.should_stop = [&] {
      if (Clock::now() < due) return false;
      const bool has_raised = !released.Call(tick);
      due = Clock::now() + kTickPeriod;
      return has_raised;
    };
    return compile();
  });
}

ModelSource ToModelSource(const Source& source) {
  const auto view = [](const Bytes& bytes) {
    return std::string_view(reinterpret_cast<const char*>(bytes.data()),
                            bytes.size());
  };
  const auto& [path, bytes, files, is_onnx] = source;
  ModelSource model{.path = path, .is_onnx = is_onnx};
  if (bytes) model.bytes = view(*bytes);
  for (const auto& [location, contents] : files)
    model.files[location] = view(contents);
  return model;
}

nb::list ToPython(const std::vector<OnnxDescription::Port>& ports) {
  nb::list list;
  for (const auto& [name, type, dims] : ports) {
    nb::list spelt;
    for (size_t d = 0; dims && d < dims->size(); ++d) {
      const auto& [size, symbol, denotation] = (*dims)[d];
      spelt.append(nb::make_tuple(size, Decode(symbol), Decode(denotation)));
    }
    list.append(nb::make_tuple(Decode(name), type,
                               dims ? nb::object(spelt) : nb::none()));
  }
  return list;
}

nb::dict ToPython(const std::map<std::string, std::string>& texts) {
  nb::dict dict;
  for (const auto& [key, value] : texts) dict[Decode(key)] = Decode(value);
  return dict;
}

nb::dict Describe(const Source& source) {
  const OnnxDescription model =
      *Call([&] { return DescribeOnnx(ToModelSource(source)); });
  nb::list files, operators;
  // A path must keep its very bytes, or another file would be fingerprinted.
  for (const std::string& file : model.external_files)
    files.append(
        Own(PyUnicode_DecodeFSDefaultAndSize(file.data(), file.size())));
  for (const std::string& op : model.undefined_operators)
    operators.append(Decode(op));
  nb::dict description;
  description["inputs"] = ToPython(model.inputs);
  description["optional_inputs"] = ToPython(model.optional_inputs);
  description["outputs"] = ToPython(model.outputs);
  description["fields"] = ToPython(model.fields);
  description["properties"] = ToPython(model.properties);
  description["external_files"] = files;
  description["undefined_operators"] = operators;
  return description;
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

bool IsMlirToConvert(const Source& source) {
  const ModelSource model = ToModelSource(source);
  const FileBytes file = model.bytes
                             ? FileBytes()
                             : *Call([&] { return ReadFile(model.path, {}); });
  const MlirForm form = MlirFormOf(model.bytes.value_or(file.view()));
  return form == MlirForm::kPretty || form == MlirForm::kBytecode;
}

ProgramDef FromSources(const std::vector<Source>& sources,
                       const Weights& weights, const std::vector<Ranges>& dims,
                       const Shapes& shapes,
                       const std::map<std::string, std::string>& aliases,
                       bool optimize, const Names& inputs, const Names& outputs,
                       bool flush_denormals, bool state, nb::handle tick) {
  CompileOptions options{.optimize = optimize, .cut = {inputs, outputs}};
  if (flush_denormals) options.import.denormals = Denormals::kFlush;
  options.import.weights = weights;
  for (const Ranges& ranges : dims) {
    auto& set = options.import.dims.emplace_back();
    for (const auto& [name, ends] : ranges)
      set[name] = {ends.first, ends.second};
  }
  options.import.input_shapes = shapes;
  options.import.state = state;
  for (const auto& [result, parameter] : aliases) {
    options.import.aliases.push_back({result, parameter});
  }
  std::vector<ModelSource> models(sources.size());
  std::ranges::transform(sources, models.begin(), ToModelSource);
  return WithTicks(tick, options,
                   [&] { return CompileSources(models, options); });
}

ProgramDef FromHlo(const std::vector<std::string>& texts,
                   const std::vector<std::string>& entry_names,
                   const std::vector<Weights>& weights,
                   const std::vector<Shapes>& shapes, bool optimize,
                   nb::handle tick) {
  const std::vector<std::string_view> views(texts.begin(), texts.end());
  CompileOptions options{.model_weights = weights,
                         .model_shapes = shapes,
                         .entry_names = entry_names,
                         .optimize = optimize};
  return WithTicks(tick, options, [&] { return CompileHlo(views, options); });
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
  module.def("describe_onnx", Describe);
  using nb::literals::operator""_a;
  module.def(
      "compile_sources", FromSources, "sources"_a, "weights"_a = nb::tuple(),
      "dims"_a = nb::tuple(), "shapes"_a = nb::dict(), "aliases"_a = nb::dict(),
      "optimize"_a = true, "inputs"_a = nb::tuple(), "outputs"_a = nb::tuple(),
      "flush_denormals"_a = false, "state"_a = false, "tick"_a);
  module.def("compile_hlo", FromHlo);
}

}  // namespace thunkrt::python
