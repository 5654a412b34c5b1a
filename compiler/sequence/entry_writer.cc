#include "compiler/sequence/entry_writer.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "base/names.h"
#include "compiler/sequence/buffers.h"
#include "compiler/sequence/expression_text.h"
#include "compiler/sequence/inference.h"
#include "compiler/sequence/values.h"

namespace thunkrt::sequence {
namespace {

using Kind = Allocation::Kind;

constexpr std::string_view kConstantPrefix = "c";

// The layout that gives exactly the operand's strides, if one does.
std::optional<Layout> LayoutOf(const Operand& operand) {
  Layout layout = Layout::RowMajor(operand.shape.rank());
  std::ranges::stable_sort(layout.minor_to_major, {}, [&](int64_t dimension) {
    return std::pair(operand.strides[dimension],
                     operand.shape.dims[dimension] > 1);
  });
  if (layout.Strides(operand.shape.dims) == operand.strides) return layout;
  return std::nullopt;
}

void SetUnlessEmpty(Json& object, std::string_view key, Json list) {
  if (!list.items.empty()) object.Set(key, std::move(list));
}

class EntryWriter {
 public:
  EntryWriter(const EntryDef& entry, absl::Span<const Tensor> constants)
      : entry_(entry), constants_(constants) {}

  Json Write() && {
    const Signature& signature = entry_.signature;
    Json json = NewObject();
    json.Set("name", ToJson(signature.name));
    json.Set("denormals", ToJson(signature.denormals));
    if (signature.rounding != Rounding::kMayFuse)
      json.Set("rounding", ToJson(signature.rounding));
    json.Set("parameters", WritePorts(signature.parameters, parameter_names_));
    json.Set("results", WritePorts(signature.results, result_names_));
    SetUnlessEmpty(json, "aliases", WriteList(signature.aliases));
    json.Set("buffers", WriteList(entry_.allocations));
    json.Set("thunks", WriteList(entry_.thunks));
    return json;
  }

 private:
  struct Buffer {
    std::string name;
    std::optional<LaidOutShape> shape;
  };

  // `wish`, if it will do, or else `stem` and a number.
  std::string NewName(const std::string& wish, std::string_view stem) {
    if (IsBufferName(wish) && !NumberAfter(wish, kConstantPrefix) &&
        names_.insert(wish).second) {
      return wish;
    }
    while (true) {
      std::string name = absl::StrCat(stem, next_number_++);
      if (names_.insert(name).second) return name;
    }
  }

  Json WritePorts(const std::vector<Port>& ports,
                  std::vector<std::string>& names) {
    Json list = NewList();
    for (const Port& port : ports) {
      const bool has_own_number = port.number != std::ssize(names);
      const std::string& name = names.emplace_back(NewName(port.name, "port"));
      const std::string shape =
          LaidOutShape{port.shape, port.host_layout}.ToString();
      Json json = NewObject();
      json.Set("name", ToJson(port.name));
      json.Set("shape", ToJson(shape));
      if (name != port.name) json.Set("buffer", ToJson(name));
      if (has_own_number) json.Set("number", ToJson(port.number));
      if (port.device_layout != port.host_layout) {
        json.Set("device_layout", ToJson(port.device_layout.minor_to_major));
      }
      list.items.push_back(json.items.size() > 2
                               ? std::move(json)
                               : ToJson(absl::StrCat(name, ": ", shape)));
    }
    return list;
  }

  Json Write(const Alias& alias) {
    Json json = NewObject();
    json.Set("parameter", ToJson(parameter_names_[alias.parameter]));
    json.Set("result", ToJson(result_names_[alias.result]));
    return json;
  }

  Json AddPortBuffer(const std::string& name, const Port& port) {
    buffers_.push_back({name, LaidOutShape{port.shape, port.host_layout}});
    return ToJson(name);
  }

  Json Write(const Allocation& allocation) {
    const auto [kind, index, size] = allocation;
    if (kind == Kind::kParameter) {
      return AddPortBuffer(parameter_names_[index],
                           entry_.signature.parameters[index]);
    }
    if (kind == Kind::kResult) {
      return AddPortBuffer(result_names_[index],
                           entry_.signature.results[index]);
    }
    Buffer& buffer = buffers_.emplace_back();
    if (kind == Kind::kConstant) {
      buffer = {ConstantName(index),
                LaidOutShape::RowMajor(constants_[index].shape())};
      if (names_.insert(buffer.name).second) return ToJson(buffer.name);
    }
    buffer.name = NewName("", "t");
    Json json = NewObject();
    json.Set("name", ToJson(buffer.name));
    if (kind == Kind::kConstant) {
      json.Set("constant", ToJson(ConstantName(index)));
    } else {
      json.Set("bytes", ToJson(size));
    }
    return json;
  }

  Json Write(const Operand& operand) {
    const Buffer& buffer = buffers_[operand.allocation];
    const std::optional<Layout> layout = LayoutOf(operand);
    const std::string shape =
        layout ? LaidOutShape{operand.shape, *layout}.ToString()
               : operand.shape.ToString();
    if (layout && operand.dynamic_offsets.empty()) {
      std::string text = buffer.name;
      if (operand.offset != 0) absl::StrAppend(&text, "+", operand.offset);
      if (!buffer.shape || buffer.shape->ToString() != shape) {
        absl::StrAppend(&text, ": ", shape);
      }
      return ToJson(text);
    }
    Json json = NewObject();
    json.Set("buffer", ToJson(buffer.name));
    if (operand.offset != 0) json.Set("offset", ToJson(operand.offset));
    json.Set("shape", ToJson(shape));
    if (!layout) json.Set("strides", ToJson(operand.strides));
    SetUnlessEmpty(json, "dynamic_offsets", WriteList(operand.dynamic_offsets));
    return json;
  }

  Json Write(const DynamicOffset& dynamic) {
    Json json = NewObject();
    json.Set("index", Write(Operand::Dense(dynamic.allocation, dynamic.offset,
                                           {dynamic.type, {}})));
    json.Set("limit", ToJson(dynamic.limit));
    json.Set("stride", ToJson(dynamic.stride));
    return json;
  }

  Json Write(const NamedValue& value) {
    Json json = NewObject();
    json.Set("name", ToJson(value.name));
    json.Set("operand", Write(value.operand));
    return json;
  }

  Json Write(const ThunkDef& thunk) {
    const ThunkInfo& info = thunk.info;
    Json json = NewObject();
    json.Set("thunk", ToJson(thunk.kind()));
    json.Set("name", ToJson(info.name));
    if (!info.source.empty()) json.Set("source", ToJson(info.source));
    SetUnlessEmpty(json, "inputs", WriteList(info.inputs));
    SetUnlessEmpty(json, "outputs", WriteList(info.outputs));
    std::visit([&](const auto& spec) { WriteFields(spec, json); }, thunk.spec);
    SetUnlessEmpty(json, "values", WriteList(info.values));
    return json;
  }

  // The reader infers what a fusion leaves out, so defaults are written too.
  void WriteFields(const spec::Fusion& fusion, Json& json) {
    json.Set("dims", ToJson(fusion.dims));
    if (fusion.row_rank != DefaultRowRank(fusion.expression)) {
      json.Set("row_rank", ToJson(fusion.row_rank));
    }
    json.Set("expression", Write(fusion.expression));
  }

  template <typename Op>
  void WriteFields(const spec::WithEpilogue<Op>& spec, Json& json) {
    WriteFields(spec.op, json);
    if (!spec.epilogue.empty()) json.Set("epilogue", Write(spec.epilogue));
  }

  template <typename Spec>
  void WriteFields(const Spec& spec, Json& json) {
    ForEachField<Spec>([&](const char* name, auto member) {
      WriteField(name, spec.*member, DefaultOf<Spec>().*member, json);
    });
  }

  // An enum says what the thunk does, so it is shown even at its default.
  template <typename T>
  void WriteField(const char* name, const T& value, const T& default_value,
                  Json& json) {
    if (std::is_enum_v<T> || value != default_value) {
      json.Set(name, Write(value));
    }
  }

  Json Write(const Expression& expression) {
    constexpr size_t kMaxStatementsOnOneLine = 5;
    const std::vector<std::string> statements = PrintExpression(expression);
    return statements.size() > kMaxStatementsOnOneLine
               ? ToJson(statements)
               : ToJson(absl::StrJoin(statements, "; "));
  }

  Json Write(const std::optional<int64_t>& value) { return ToJson(*value); }
  Json Write(const SequenceDef& sequence) { return WriteList(sequence); }
  Json Write(const std::vector<SequenceDef>& branches) {
    return WriteList(branches);
  }
  template <typename T>
  Json Write(const T& value) {
    return ToJson(value);
  }

  template <typename T>
  Json WriteList(const std::vector<T>& values) {
    Json list = NewList();
    for (const T& value : values) list.items.push_back(Write(value));
    return list;
  }

  const EntryDef& entry_;
  absl::Span<const Tensor> constants_;
  absl::flat_hash_set<std::string> names_;
  int64_t next_number_ = 0;
  std::vector<std::string> parameter_names_;
  std::vector<std::string> result_names_;
  std::vector<Buffer> buffers_;  // By allocation.
};

}  // namespace

std::string ConstantName(int64_t index) {
  return absl::StrCat(kConstantPrefix, index);
}

Json EntryToJson(const EntryDef& entry, absl::Span<const Tensor> constants) {
  return EntryWriter(entry, constants).Write();
}

}  // namespace thunkrt::sequence
