#include "compiler/sequence/thunk_reader.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "compiler/sequence/inference.h"
#include "compiler/sequence/values.h"

namespace thunkrt::sequence {
namespace {

using NamedOperand = BufferTable::NamedOperand;

template <typename Spec>
concept HasEpilogue = requires(Spec spec) { spec.epilogue; };

std::string_view KindName(int i) {
  return TraitsOf(EveryKindOfThunk()[i]).name;
}

template <typename Spec>
void AddKeys(const Spec& spec, std::vector<std::string_view>& keys) {
  if constexpr (HasEpilogue<Spec>) {
    AddKeys(spec.op, keys);
    keys.insert(keys.end(), {"epilogue", "bias", "activation"});
  } else {
    ForEachField<Spec>(
        [&](const char* name, auto) { keys.push_back(KeyOfField(name)); });
  }
}

class ThunkReader {
 public:
  ThunkReader(const Json& json, BufferTable& buffers)
      : json_(json), buffers_(buffers) {}

  absl::StatusOr<ThunkDef> Read() && {
    RETURN_IF_ERROR(ReadKind());
    SetPlace();
    if (IsControlFlow()) {
      // A loop's body uses its counter, and its condition writes its input.
      RETURN_IF_ERROR(ReadOutputs(std::vector<SymbolicShape>()));
      RETURN_IF_ERROR(ReadSpec());
      RETURN_IF_ERROR(ReadInputs());
    } else {
      RETURN_IF_ERROR(ReadInputs());
      RETURN_IF_ERROR(ReadSpec());
      RETURN_IF_ERROR(ReadOutputs(InferOutputs(thunk_.spec, InputShapes())));
    }
    RETURN_IF_ERROR(ReadKey(json_, "name", thunk_.info.name));
    RETURN_IF_ERROR(ReadKey(json_, "source", thunk_.info.source));
    RETURN_IF_ERROR(ReadValues());
    SetPlace();
    RETURN_IF_ERROR(json_.Locate(buffers_.Verify(thunk_)));
    return std::move(thunk_);
  }

 private:
  // For the conditions that it implies. Nested thunks set their own.
  void SetPlace() {
    buffers_.sizes().set_place(
        absl::StrCat("the ", thunk_.kind(), " thunk at line ", json_.line));
  }

  bool IsControlFlow() const {
    return !thunk_.sequences().empty() ||
           std::holds_alternative<spec::Conditional>(thunk_.spec);
  }

  absl::Status ReadKind() {
    ASSIGN_OR_RETURN(const Json* kind, Require(json_, "thunk"));
    ASSIGN_OR_RETURN(const int index,
                     ReadChoice(*kind, EveryKindOfThunk().size(), KindName));
    thunk_.spec = EveryKindOfThunk()[index];
    std::vector<std::string_view> keys = {"thunk",  "name",    "source",
                                          "inputs", "outputs", "values"};
    std::visit([&](const auto& spec) { AddKeys(spec, keys); }, thunk_.spec);
    return ExpectObject(json_, keys);
  }

  absl::Status AddInput(const Json& json) {
    ASSIGN_OR_RETURN(NamedOperand input, buffers_.ReadInput(json));
    input_names_.push_back(std::move(input.buffer));
    thunk_.info.inputs.push_back(std::move(input.operand));
    return absl::OkStatus();
  }

  absl::Status ReadInputs() {
    ASSIGN_OR_RETURN(const auto inputs, ItemsAt(json_, "inputs"));
    for (const Json& input : inputs) RETURN_IF_ERROR(AddInput(input));
    return absl::OkStatus();
  }

  std::vector<SymbolicShape> InputShapes() const {
    std::vector<SymbolicShape> shapes;
    for (const SymbolicOperand& input : thunk_.info.inputs) {
      shapes.push_back(input.shape);
    }
    return shapes;
  }

  absl::Status ReadOutputs(
      const absl::StatusOr<std::vector<SymbolicShape>>& inferred) {
    SymbolicThunkInfo& info = thunk_.info;
    ASSIGN_OR_RETURN(const auto outputs, ItemsAt(json_, "outputs"));
    for (size_t i = 0; i < outputs.size(); ++i) {
      absl::StatusOr<SymbolicShape> shape =
          InvalidArgument("the shape of this output cannot be inferred");
      if (!inferred.ok()) shape = inferred.status();
      if (inferred.ok() && i < inferred->size()) shape = (*inferred)[i];
      ASSIGN_OR_RETURN(const NamedOperand output,
                       buffers_.ReadOutput(outputs[i], shape));
      if (i == 0) info.name = output.buffer;
      if (output.is_first_use) {
        info.values.push_back({output.buffer, output.operand});
      }
      info.outputs.push_back(output.operand);
    }
    return absl::OkStatus();
  }

  absl::Status ReadValues() {
    ASSIGN_OR_RETURN(const auto values, ItemsAt(json_, "values"));
    for (const Json& json : values) {
      RETURN_IF_ERROR(ExpectObject(json, {"name", "operand"}));
      SymbolicNamedValue& value = thunk_.info.values.emplace_back();
      ASSIGN_OR_RETURN(value.name, ReadRequired<std::string>(json, "name"));
      ASSIGN_OR_RETURN(const Json* operand, Require(json, "operand"));
      ASSIGN_OR_RETURN(NamedOperand named, buffers_.ReadInput(*operand));
      value.operand = std::move(named.operand);
    }
    return absl::OkStatus();
  }

  absl::Status ReadSpec() {
    std::visit([this](auto& spec) { ReadFields(spec); }, thunk_.spec);
    RETURN_IF_ERROR(status_);
    auto* fusion = std::get_if<spec::Fusion>(&thunk_.spec);
    if (fusion == nullptr) return absl::OkStatus();
    if (!json_.Find("row_rank")) {
      fusion->row_rank = DefaultRowRank(fusion->expression);
    }
    if (!json_.Find("dims")) {
      ASSIGN_OR_RETURN(fusion->dims,
                       json_.Locate(DefaultFusionDims(InputShapes())));
    }
    return absl::OkStatus();
  }

  template <typename Spec>
  void ReadFields(Spec& spec) {
    if constexpr (HasEpilogue<Spec>) {
      ReadFields(spec.op);
      if (status_.ok()) status_ = ReadEpilogue(spec.epilogue);
    } else {
      ForEachField<Spec>([&](const char* name, auto member) {
        const Json* json = json_.Find(KeyOfField(name));
        if (json != nullptr && status_.ok())
          status_ = ReadValue(*json, spec.*member);
      });
    }
  }

  template <typename T>
  absl::Status ReadValue(const Json& json, T& value) {
    return buffers_.sizes().Read(json, value);
  }

  absl::Status ReadValue(const Json& json, SequenceDef& sequence) {
    ASSIGN_OR_RETURN(sequence, ReadThunks(json, buffers_));
    return absl::OkStatus();
  }

  absl::Status ReadValue(const Json& json, std::vector<SequenceDef>& branches) {
    ASSIGN_OR_RETURN(const auto items, ItemsOf(json));
    for (const Json& item : items) {
      RETURN_IF_ERROR(ReadValue(item, branches.emplace_back()));
    }
    return absl::OkStatus();
  }

  absl::Status ReadValue(const Json& json, Expression& expression) {
    std::vector<std::string> statements(1);
    RETURN_IF_ERROR(json.is_list() ? FromJson(json, statements)
                                   : FromJson(json, statements[0]));
    ASSIGN_OR_RETURN(
        expression, json.Locate(ParseExpression(absl::StrJoin(statements, "; "),
                                                ExpressionInputs())));
    return absl::OkStatus();
  }

  // A buffer's name stands for an input unless two views of it differ.
  std::vector<ExpressionInput> ExpressionInputs() const {
    const std::vector<SymbolicOperand>& operands = thunk_.info.inputs;
    absl::flat_hash_map<std::string_view, const SymbolicOperand*> meanings;
    for (size_t i = 0; i < operands.size(); ++i) {
      const SymbolicOperand*& meaning =
          meanings.try_emplace(input_names_[i], &operands[i]).first->second;
      if (meaning != nullptr && *meaning != operands[i]) meaning = nullptr;
    }
    std::vector<ExpressionInput> inputs;
    for (size_t i = 0; i < operands.size(); ++i) {
      inputs.push_back({meanings[input_names_[i]] ? input_names_[i] : "",
                        operands[i].shape.type});
    }
    return ExpressionInputsOf(thunk_.spec, std::move(inputs));
  }

  absl::Status ReadEpilogue(Expression& epilogue) {
    const Json* bias = json_.Find("bias");
    const Json* activation = json_.Find("activation");
    if (const Json* json = json_.Find("epilogue")) {
      if (!bias && !activation) return ReadValue(*json, epilogue);
      return json->Error(R"(give "epilogue", or "bias" and "activation")");
    }
    if (!bias && !activation) return absl::OkStatus();
    std::string text = "product";
    if (bias != nullptr) {
      RETURN_IF_ERROR(AddInput(*bias));
      absl::StrAppend(&text, " + $", ExpressionInputs().size() - 1);
    }
    std::string function;
    RETURN_IF_ERROR(ReadKey(json_, "activation", function));
    ASSIGN_OR_RETURN(epilogue, json_.Locate(ParseExpression(
                                   absl::StrCat(function, "(", text, ")"),
                                   ExpressionInputs())));
    return absl::OkStatus();
  }

  const Json& json_;
  BufferTable& buffers_;
  ThunkDef thunk_;
  std::vector<std::string> input_names_;
  absl::Status status_;  // Of ReadFields.
};

}  // namespace

absl::StatusOr<SequenceDef> ReadThunks(const Json& list, BufferTable& buffers) {
  ASSIGN_OR_RETURN(const auto items, ItemsOf(list));
  SequenceDef sequence;
  for (const Json& item : items) {
    ASSIGN_OR_RETURN(sequence.emplace_back(),
                     ThunkReader(item, buffers).Read());
  }
  return sequence;
}

}  // namespace thunkrt::sequence
