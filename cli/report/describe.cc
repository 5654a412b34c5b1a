#include "cli/report/describe.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/run/outline.h"
#include "compiler/sequence/size_scope.h"
#include "compiler/sequence/spec_writer.h"
#include "program/for_each_size.h"

namespace thunkrt::cli {
namespace {

// A long list shows this many elements at each end, as NumPy does.
constexpr int64_t kEdgeItems = 3;
constexpr int64_t kMaxElementsShownWhole = 64;
constexpr size_t kMaxTensorText = 1000;

// A number, or else the formula's text.
Json DescribeSize(Size size) {
  return size.is_fixed() ? Json(size.fixed()) : Json(size.ToString());
}

// They are called "arg0", "out1", "const2" or "temp0".
Json DescribeAllocations(const EntryDef& entry) {
  using enum Allocation::Kind;
  const SymbolicSignature& ports = entry.signature;
  Json described = Json::array();
  int temporaries = 0;
  for (const auto& [kind, index, size] : entry.allocations) {
    const std::string name =
        kind == kParameter ? absl::StrCat("arg", ports.parameters[index].number)
        : kind == kResult  ? absl::StrCat("out", ports.results[index].number)
        : kind == kConstant ? absl::StrCat("const", index)
                            : absl::StrCat("temp", temporaries++);
    described.push_back({{"name", name},
                         {"kind", EnumName(kind)},
                         {"bytes", DescribeSize(size)}});
  }
  return described;
}

Json DescribePorts(const std::vector<SymbolicPort>& ports) {
  Json described = Json::array();
  for (const SymbolicPort& port : ports) {
    described.push_back(
        {{"number", port.number},
         {"name", port.name},
         {"shape", sequence::LaidOutShape::RowMajor(port.shape).ToString()},
         {"host_layout", port.host_layout.ToString()},
         {"device_layout", port.device_layout.ToString()}});
    if (port.labels.empty()) continue;
    described.back()["labels"] = port.labels;
    // A table takes its columns from its first row.
    described.front().emplace("labels", Json::array());
  }
  return described;
}

Json DescribeAliases(const SymbolicSignature& signature) {
  Json described = Json::array();
  for (const Alias& alias : signature.aliases) {
    described.push_back(
        {{"result", signature.results[alias.result].number},
         {"parameter", signature.parameters[alias.parameter].number}});
  }
  return described;
}

// Null if it depends on free sizes.
Json ExtentOf(const SymbolicOperand& operand) {
  bool is_fixed = true;
  ForEachSize(operand, [&](Size size) { is_fixed &= size.is_fixed(); });
  if (!is_fixed) return {};
  const Slice slice = Fixed(operand).slice();
  return {slice.offset, slice.end()};
}

Json DescribeOperands(const std::vector<SymbolicOperand>& operands,
                      const Json& buffers) {
  Json described = Json::array();
  for (const SymbolicOperand& operand : operands) {
    Json strides = Json::array();
    for (const Size stride : operand.strides)
      strides.push_back(DescribeSize(stride));
    described.push_back({{"shape", operand.shape.ToString()},
                         {"buffer", buffers[operand.allocation]["name"]},
                         {"offset", DescribeSize(operand.offset)},
                         {"strides", operand.IsDense() ? Json() : strides},
                         {"dynamic", !operand.dynamic_offsets.empty()},
                         {"extent", ExtentOf(operand)}});
  }
  return described;
}

Json FromSequence(const sequence::Json& json) {
  return Json::parse(sequence::PrintJson(json));
}

// What a thunk computes beyond its kind.
struct Details {
  std::vector<std::string> expressions;
  Json fields = Json::object();
};

Details DetailsOf(const ThunkSpec& spec) {
  if (const auto* fusion = std::get_if<spec::Fusion>(&spec)) {
    return {
        {absl::StrCat("over ", fusion->dims, ", row rank ", fusion->row_rank),
         fusion->expression.ToString()}};
  }
  if (const auto* eltwise = std::get_if<spec::Eltwise>(&spec))
    return {{std::string(ScalarOpName(eltwise->op))}};
  Details details;
  const sequence::Json fields = sequence::WriteSpec(
      spec,
      [&](const Expression& expression) {
        details.expressions.push_back(expression.ToString());
        return sequence::Json();
      },
      // Nested thunks have records of their own.
      [](const SequenceDef&) { return sequence::Json(); });
  details.fields = FromSequence(fields);
  return details;
}

Json DescribeDef(int32_t id, const OutlineItem& item, const Json& buffers) {
  const SymbolicThunkInfo& info = item.def->info;
  Json values = Json::array();
  for (const SymbolicNamedValue& value : info.values)
    values.emplace_back(value.name);
  const Details details = DetailsOf(item.def->spec);
  const bool nested = item.parent >= 0;
  return {{"id", id},
          {"kind", item.def->kind()},
          {"name", info.name},
          {"source", info.source},
          {"parent", nested ? Json(item.parent) : Json()},
          {"sequence", nested ? Json(item.sequence) : Json()},
          {"inputs", DescribeOperands(info.inputs, buffers)},
          {"outputs", DescribeOperands(info.outputs, buffers)},
          {"values", std::move(values)},
          {"expression", absl::StrJoin(details.expressions, "\n")},
          {"fields", details.fields}};
}

// Adds what preparing has decided to each thunk's record.
void AddPlan(const Executable& executable, const SequencePlan& plan,
             Json& thunks) {
  const ThunkSequence& sequence = *plan.thunks;
  for (int32_t i = 0; i < sequence.size(); ++i) {
    const Thunk& thunk = *sequence[i];
    Json after = Json::array();
    for (const int32_t earlier : executable.graph(plan).predecessors[i]) {
      after.emplace_back(sequence[earlier]->id());
    }
    Json& record = thunks[thunk.id()];
    record["implementation"] = thunk.implementation();
    record["backend"] = BackendOf(thunk);
    record["threads"] = executable.num_threads(thunk);
    record["flops"] = thunk.cost().flops;
    record["bytes"] = thunk.cost().bytes;
    record["after"] = std::move(after);
  }
}

Json DescribeStages(const SequencePlan& plan) {
  Json stages = Json::array();
  for (const Stretch& stretch : plan.schedule) {
    if (stretch.begin == stretch.end) continue;
    stages.push_back(
        {{"first", (*plan.thunks)[stretch.begin]->id()},
         {"last", (*plan.thunks)[stretch.end - 1]->id()},
         {"tasks", stretch.tasks.size()},
         {"threads", stretch.num_threads},
         {"schedule", stretch.overlaps() ? "task-graph" : "in-order"}});
  }
  return stages;
}

// "m == 1 or m == n", which as a formula is a maximum.
std::string DescribeClaim(Size holds) {
  const Formula* any = FormulaOf(holds, Formula::Kind::kMax);
  return any ? absl::StrJoin(any->arguments, " or ") : holds.ToString();
}

void AddFreeSizes(const EntryDef& entry, Json& record) {
  const StoredSizes stored = sequence::StoredSizesOf(entry);
  Json variables = Json::array(), definitions = Json::array();
  Json conditions = Json::array(), cases = Json::array();
  for (const SizeVariable& variable : stored.variables) {
    variables.push_back({{"name", variable.name},
                         {"least", variable.least},
                         {"most", variable.most},
                         {"from", OriginOf(entry, variables.size())},
                         {"reason", variable.reason}});
  }
  for (const auto& [name, formula] : stored.definitions)
    definitions.push_back({{"name", name}, {"formula", formula}});
  for (size_t i = 0; i < stored.conditions.size(); ++i) {
    const auto& [holds, what, selects_case] = entry.sizes->conditions()[i];
    conditions.push_back({{"holds", DescribeClaim(holds)},
                          {"what", what},
                          {"selects_case", selects_case}});
  }
  for (const EntryDef& special : entry.special_cases)
    cases.push_back(DescribeEntry(special, nullptr));
  record["variables"] = std::move(variables);
  record["definitions"] = std::move(definitions);
  record["conditions"] = std::move(conditions);
  record["special_cases"] = std::move(cases);
}

void AppendElements(const Tensor& tensor, int dimension, int64_t first,
                    std::string& text) {
  const Shape& shape = tensor.shape();
  if (dimension == shape.rank()) {
    text += tensor.Get(first).ToString();
    return;
  }
  const int64_t size = shape.dims[dimension];
  const bool whole = shape.num_elements() <= kMaxElementsShownWhole;
  text += '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) text += ", ";
    if (text.size() > kMaxTensorText) {
      text += "...";
      break;
    }
    if (!whole && i == kEdgeItems && size > 2 * kEdgeItems) {
      text += "..., ";
      i = size - kEdgeItems;
    }
    AppendElements(tensor, dimension + 1, first * size + i, text);
  }
  text += ']';
}

}  // namespace

Json DescribeProgram(const Model& model) {
  const ProgramDef& program = model.program.outline();
  int64_t constant_bytes = 0;
  for (const Tensor& constant : program.constants) {
    constant_bytes += constant.shape().num_bytes();
  }
  const RecordedCall* recorded = model.program.recorded_call();
  return {{"file", model.path},
          {"constants", program.constants.size()},
          {"constant_bytes", constant_bytes},
          {"timing_only", program.timing_only},
          {"recorded_entry", recorded ? Json(recorded->entry) : Json()},
          {"metadata", program.metadata}};
}

Json DescribeEntry(const EntryDef& entry, const Executable* executable) {
  const SymbolicSignature& signature = entry.signature;
  const Json buffers = DescribeAllocations(entry);
  Json thunks = Json::array();
  for (const OutlineItem& item : MakeOutline(entry.thunks)) {
    thunks.push_back(DescribeDef(thunks.size(), item, buffers));
  }

  Json record = {{"name", signature.name},
                 {"denormals", EnumName(signature.denormals)},
                 {"parameters", DescribePorts(signature.parameters)},
                 {"results", DescribePorts(signature.results)},
                 {"aliases", DescribeAliases(signature)},
                 {"buffers", buffers}};
  if (executable != nullptr) {
    for (const SequencePlan& plan : executable->plans()) {
      AddPlan(*executable, plan, thunks);
    }
    record["threads"] = executable->num_threads();
    record["temp_bytes"] = executable->temp_bytes();
    record["scratch_bytes"] = executable->scratch_bytes();
    record["stages"] = DescribeStages(executable->plan());
  }
  record["thunks"] = std::move(thunks);
  if (!entry.is_fixed()) AddFreeSizes(entry, record);
  if (!entry.is_staged()) return record;
  record["script"] = FromSequence(sequence::ToJson(entry.script));
  Json& stages = record["script_stages"] = Json::array();
  for (const EntryDef& stage : entry.stages)
    stages.push_back(DescribeEntry(stage, nullptr));
  return record;
}

Json DescribeCall(const Call& call, const Executable* executable) {
  Json record = DescribeEntry(call.def(), executable);
  const Request& request = call.request();
  record["name"] = request.whole().signature.name;
  if (request.stage) record["stage"] = *request.stage;
  if (request.def().is_fixed()) return record;
  const std::optional<int> special_case = call.special_case();
  record["sizes"] = call.sizes();
  record["special_case"] = special_case ? Json(*special_case) : Json();
  return record;
}

std::string_view BackendOf(const Thunk& thunk) {
  for (const std::string_view name :
       {"onednn", "generated", "host", "runtime"}) {
    if (thunk.implementation().starts_with(name)) return name;
  }
  return "highway";
}

std::string DescribeThunk(const Thunk& thunk) {
  const ThunkInfo& info = thunk.info();
  return absl::StrCat(
      "#", thunk.id(), " ", thunk.kind(), " '", info.name, "'",
      info.source.empty() ? "" : absl::StrCat(" (", info.source, ")"));
}

std::string DescribeTensor(const Tensor& tensor) {
  std::string text = tensor.shape().ToString() + " ";
  if (tensor.shape().num_elements() == 0) return text + "[]";
  AppendElements(tensor, 0, 0, text);
  return text;
}

}  // namespace thunkrt::cli
