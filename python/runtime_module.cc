// thunkrt._runtime: the C interface, on NumPy arrays. _runtime.pyi describes
// it.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "python/array_form.h"
#include "python/c_calls.h"
#include "python/fingerprint.h"
#include "python/interpreter.h"
#include "python/log.h"
#include "python/sized_context.h"
#include "python/state.h"
#include "python/stoppable_run.h"
#include "python/tree.h"
#include "thunkrt/thunkrt.h"

namespace thunkrt::python {
namespace {

// Each is a number, or else its formula.
nb::list DescribeDims(const thunkrt_port& port) {
  nb::list dims;
  for (int32_t d = 0; d < port.rank; ++d) {
    dims.append(port.dims[d] == THUNKRT_FREE ? Decode(port.formulas[d])
                                             : nb::int_(port.dims[d]));
  }
  return dims;
}

nb::list DescribePorts(const thunkrt_port* const* ports, size_t count) {
  nb::list list;
  for (size_t i = 0; i < count; ++i) {
    const thunkrt_port& port = *ports[i];
    nb::list labels;
    for (size_t j = 0; j < port.num_labels; ++j)
      labels.append(Decode(port.labels[j]));
    list.append(nb::make_tuple(
        Decode(port.name), thunkrt_type_name(port.type), DescribeDims(port),
        std::vector(port.host_layout, port.host_layout + port.rank), port.alias,
        labels));
  }
  return list;
}

// Null, which is the runtime that the process shares, unless there are limits.
Handle<thunkrt_runtime> RuntimeWith(std::map<std::string, int64_t> limits) {
  if (limits.empty()) return {nullptr, thunkrt_runtime_destroy};
  const thunkrt_runtime_options options = {
      .struct_size = sizeof options,
      .max_nesting = limits["max_nesting"],
      .max_thunks = limits["max_thunks"],
      .max_file_bytes = limits["max_file_bytes"],
      .max_context_bytes = limits["max_context_bytes"]};
  Handle<thunkrt_runtime> runtime =
      Create(thunkrt_runtime_destroy, thunkrt_runtime_create, &options);
  PythonLog::Attach(runtime.get());
  return runtime;
}

class Program {
 public:
  Program(nb::handle source, bool in_place, bool check_weights,
          const std::map<std::string, int64_t>& limits)
      : source_(in_place ? nb::borrow(source) : nb::none()) {
    const Handle<thunkrt_runtime> runtime = RuntimeWith(limits);
    const thunkrt_load_options options = {.struct_size = sizeof options,
                                          .borrow_memory = in_place,
                                          .skip_weight_check = !check_weights,
                                          .map_file = in_place};
    if (nb::isinstance<nb::bytes>(source)) {
      program_ = Create(thunkrt_program_destroy, thunkrt_program_load,
                        runtime.get(), nb::bytes(source).c_str(), &options);
    } else {
      const auto bytes =
          nb::cast<nb::ndarray<const uint8_t, nb::c_contig>>(source, false);
      program_ = Create(thunkrt_program_destroy, thunkrt_program_from_memory,
                        runtime.get(), bytes.data(), bytes.size(), &options);
    }
  }

  const thunkrt_program* get() const { return program_.get(); }

  nb::object ToBytes() const {
    const size_t size = thunkrt_program_size(get());
    nb::object bytes = Own(PyBytes_FromStringAndSize(nullptr, size));
    Call(thunkrt_program_to_memory, get(), PyBytes_AsString(bytes.ptr()), size);
    return bytes;
  }

  nb::list Entries() const {
    nb::list list;
    for (size_t i = 0; i < thunkrt_program_num_entries(get()); ++i) {
      const thunkrt_entry& entry = *thunkrt_program_entry(get(), i);
      list.append(
          nb::make_tuple(Decode(entry.name),
                         DescribePorts(entry.parameters, entry.num_parameters),
                         DescribePorts(entry.results, entry.num_results)));
    }
    return list;
  }

  nb::object Metadata(const nb::bytes& key) const {
    const char* value = thunkrt_program_metadata(get(), key.c_str());
    return value == nullptr ? nb::none() : Decode(value);
  }

  nb::list MetadataKeys() const {
    nb::list keys;
    while (const char* key = thunkrt_program_metadata_key(get(), keys.size()))
      keys.append(nb::bytes(key));
    return keys;
  }

  size_t FindParameter(size_t entry, const char* name) const {
    size_t index = 0;
    Check(thunkrt_entry_find_parameter(thunkrt_program_entry(get(), entry),
                                       name, &index));
    return index;
  }

 private:
  nb::object source_;  // Borrowed by the program, so declared before it.
  Handle<thunkrt_program> program_{nullptr, thunkrt_program_destroy};
};

class Executable {
 public:
  using Choices = std::tuple<int32_t, thunkrt_backend, thunkrt_schedule>;

  Executable(nb::handle program, size_t index, const Choices& choices,
             const nb::list& parameter_dtypes, const nb::list& result_dtypes,
             const nb::tuple& trees)
      : program_(nb::borrow(program)),
        argument_tree_(trees[0], parameter_dtypes.size()),
        result_tree_(trees[1], result_dtypes.size()) {
    const thunkrt_program* source = nb::cast<const Program&>(program).get();
    const thunkrt_entry* entry = thunkrt_program_entry(source, index);
    if (entry == nullptr || parameter_dtypes.size() != entry->num_parameters ||
        result_dtypes.size() != entry->num_results) {
      throw nb::value_error("the dtypes do not fit the entry");
    }
    for (size_t i = 0; i < entry->num_parameters; ++i) {
      ExpectDtypeOf(*entry->parameters[i],
                    parameter_dtypes_.emplace_back(parameter_dtypes[i]));
    }
    for (size_t i = 0; i < entry->num_results; ++i) {
      ExpectDtypeOf(*entry->results[i],
                    result_dtypes_.emplace_back(result_dtypes[i]));
    }
    entry_ = entry;
    const auto [num_threads, backend, schedule] = choices;
    const thunkrt_prepare_options options = {sizeof options, num_threads, 0,
                                             backend, schedule};
    executable_ = Create(thunkrt_executable_destroy, thunkrt_program_prepare,
                         source, entry->name, &options);
  }

  nb::object CallWith(nb::handle arguments, const nb::tuple& donated,
                      int64_t timeout_ns, std::optional<uint64_t> seed) {
    std::vector<nb::object> inputs(parameter_dtypes_.size());
    if (!argument_tree_.Flatten(arguments, inputs)) return Refusal();
    return Run(std::move(inputs), donated, timeout_ns, seed, nullptr);
  }

  // Holding `inputs` keeps other threads from dropping them during the run.
  nb::object Run(std::vector<nb::object> inputs, const nb::tuple& donated,
                 int64_t timeout_ns, std::optional<uint64_t> seed,
                 const Stopper* stopper) {
    if (!Accept(inputs)) return Refusal();
    if (entry_->sizes_depend_on_data &&
        std::any_of(donated.begin(), donated.end(),
                    [](nb::handle one) { return one.is(Py_True); })) {
      throw nb::value_error(
          "the sizes in this entry depend on data, so it makes its own results "
          "and no argument can be donated");
    }
    std::unique_ptr<SizedContext> context = TakeContext();
    const StoppableRun run(stopper);
    const thunkrt_run_options options = {.struct_size = sizeof options,
                                         .canceller = run.canceller(),
                                         .timeout_ns = timeout_ns,
                                         .seed = seed ? &*seed : nullptr};
    const std::vector<nb::object> outputs =
        entry_->sizes_depend_on_data
            ? context->Call(inputs, result_dtypes_, options)
            : BindAndRun(*context, inputs, donated, options);
    idle_contexts_.push_back(std::move(context));
    return result_tree_.Build(outputs);
  }

  void CheckSizes(std::vector<nb::object> inputs) {
    if (!Accept(inputs))
      throw nb::value_error("the inputs do not fit their ports");
    if (entry_->sizes_depend_on_data) return;  // Only a run can tell.
    std::unique_ptr<SizedContext> context = TakeContext();
    context->Bind(inputs);
    idle_contexts_.push_back(std::move(context));
  }

  const thunkrt_executable* get() const { return executable_.get(); }

 private:
  static nb::object Refusal() { return nb::borrow(Py_NotImplemented); }

  bool Accept(std::vector<nb::object>& inputs) const {
    if (inputs.size() != entry_->num_parameters) return false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!ArrayForm(*entry_->parameters[i], parameter_dtypes_[i])
               .Accept(inputs[i]))
        return false;
    }
    return true;
  }

  std::vector<nb::object> BindAndRun(SizedContext& context,
                                     const std::vector<nb::object>& inputs,
                                     const nb::tuple& donated,
                                     const thunkrt_run_options& options) const {
    const thunkrt_entry& entry = context.Bind(inputs);
    std::vector<thunkrt_buffer> buffers;
    buffers.reserve(entry.num_parameters + entry.num_results);
    for (size_t i = 0; i < entry.num_parameters; ++i) {
      buffers.push_back(ArrayForm(*entry.parameters[i], parameter_dtypes_[i])
                            .BufferOf(inputs[i]));
    }
    std::vector<nb::object> outputs;
    outputs.reserve(entry.num_results);
    for (size_t i = 0; i < entry.num_results; ++i) {
      const ArrayForm form(*entry.results[i], result_dtypes_[i]);
      outputs.push_back(MakeOutput(form, inputs, donated));
      buffers.push_back(form.BufferOf(outputs.back()));
    }

    Call(thunkrt_context_run, context.get(), buffers.data(),
         entry.num_parameters, buffers.data() + entry.num_parameters,
         entry.num_results, &options);
    return outputs;
  }

  static nb::object MakeOutput(const ArrayForm& form,
                               const std::vector<nb::object>& inputs,
                               const nb::tuple& donated) {
    const int32_t parameter = form.alias();
    if (parameter < 0 || parameter >= donated.size() ||
        !donated[parameter].is(Py_True) ||
        !PyArray_ISWRITEABLE(AsArray(inputs[parameter])) ||
        PyArray_NBYTES(AsArray(inputs[parameter])) != form.size()) {
      return form.Allocate();
    }
    const nb::object& input = inputs[parameter];
    return form.Fits(input) ? input
                            : form.Over(PyArray_DATA(AsArray(input)), input);
  }

  std::unique_ptr<SizedContext> TakeContext() {
    if (idle_contexts_.empty())
      return std::make_unique<SizedContext>(executable_.get());
    std::unique_ptr<SizedContext> context = std::move(idle_contexts_.back());
    idle_contexts_.pop_back();
    return context;
  }

  nb::object program_;
  Tree argument_tree_;
  Tree result_tree_;
  Handle<thunkrt_executable> executable_{nullptr, thunkrt_executable_destroy};
  const thunkrt_entry* entry_ = nullptr;
  std::vector<nb::object> parameter_dtypes_;
  std::vector<nb::object> result_dtypes_;
  std::vector<std::unique_ptr<SizedContext>>
      idle_contexts_;  // Guarded by the GIL.
};

nb::tuple PortsOf(const State& state) {
  const thunkrt_entry& entry = state.entry();
  return nb::make_tuple(DescribePorts(entry.parameters, entry.num_parameters),
                        DescribePorts(entry.results, entry.num_results));
}

std::vector<nb::object> CallWithState(
    State& state, const std::vector<nb::object>& arrays,
    const std::vector<nb::object>& result_dtypes, int64_t timeout_ns,
    std::optional<uint64_t> seed) {
  const StoppableRun run(nullptr);
  return state.Call(arrays, result_dtypes,
                    {.struct_size = sizeof(thunkrt_run_options),
                     .canceller = run.canceller(),
                     .timeout_ns = timeout_ns,
                     .seed = seed ? &*seed : nullptr});
}

nb::tuple ViewDlpack(const nb::ndarray<nb::ro, nb::device::cpu>& tensor) {
  using Tensor = std::remove_cvref_t<decltype(tensor)>;
  if (tensor.dtype().bits % 8 != 0 || tensor.dtype().lanes != 1) {
    throw nb::type_error("packed DLPack types are not supported");
  }
  std::vector<npy_intp> strides;
  for (size_t d = 0; d < tensor.ndim(); ++d) {
    strides.push_back(tensor.stride(d) * tensor.itemsize());
  }
  const nb::object dtype = nb::module_::import_("numpy").attr("dtype")(
      "V" + std::to_string(tensor.itemsize()));
  nb::capsule owner(new Tensor(tensor),
                    [](void* p) noexcept { delete static_cast<Tensor*>(p); });
  return nb::make_tuple(
      NewArray(reinterpret_cast<PyArray_Descr*>(dtype.ptr()), tensor.ndim(),
               tensor.shape_ptr(), strides.data(),
               const_cast<void*>(tensor.data()), 0, std::move(owner)),
      tensor.dtype().code);
}

}  // namespace

NB_MODULE(_runtime, module) {
  if (_import_array() < 0) throw nb::python_error();
  nb::set_leak_warnings(false);  // Executables may outlive the interpreter.
  AwaitThreadsAtExit();
  StoppableRun::Initialize();  // Later, so that it acts first at exit.
  module.def("version", thunkrt_version);
  module.def("open_log", PythonLog::Open);
  module.def("close_log", PythonLog::Close);
  module.def("view_dlpack", ViewDlpack);
  module.def("fingerprint", Fingerprint);
  nb::class_<Stopper>(module, "Stopper")
      .def(nb::init<>())
      .def_prop_rw("is_set", &Stopper::is_set, &Stopper::Set);
  nb::class_<Program>(module, "Program")
      .def(nb::init<nb::handle, bool, bool,
                    const std::map<std::string, int64_t>&>())
      .def("to_bytes", &Program::ToBytes)
      .def("entries", &Program::Entries)
      .def("metadata", &Program::Metadata)
      .def("metadata_keys", &Program::MetadataKeys)
      .def("find_parameter", &Program::FindParameter);
  nb::class_<Executable>(module, "Executable")
      .def(nb::init<nb::handle, size_t, const Executable::Choices&,
                    const nb::list&, const nb::list&, const nb::tuple&>())
      .def("call", &Executable::CallWith, nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("run", &Executable::Run, nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg().none() = nb::none())
      .def("check_sizes", &Executable::CheckSizes);
  nb::class_<State>(module, "State")
      .def(
          "__init__",
          [](State* self, const Executable& executable, int64_t capacity) {
            new (self) State(executable.get(), capacity);
          },
          nb::keep_alive<1, 2>())
      .def("ports", PortsOf)
      .def("call", CallWithState, nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("length", &State::Length)
      .def("cut", &State::Cut);
}

}  // namespace thunkrt::python
