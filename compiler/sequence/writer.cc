
#include <algorithm>
#include <filesystem>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/names.h"
#include "compiler/sequence/buffers.h"
#include "compiler/sequence/constants.h"
#include "compiler/sequence/expression_text.h"
#include "compiler/sequence/sequence.h"
#include "compiler/sequence/spec_writer.h"
#include "compiler/sequence/values.h"
#include "program/verify.h"
#include "serialization/encoder.h"

namespace thunkrt {
namespace sequence {
namespace {

using Kind = Allocation::Kind;

constexpr std::string_view kConstantPrefix = "c";

std::string ConstantName(int64_t index) {
  return absl::StrCat(kConstantPrefix, index);
}

// The layout that gives exactly the operand's strides, if one does.
std::optional<Layout> LayoutOf(const SymbolicOperand& operand) {
  Layout layout = Layout::RowMajor(operand.shape.rank());
  std::ranges::stable_sort(layout.minor_to_major, {}, [&](int64_t dimension) {
    return std::pair(operand.strides[dimension].typical(),
                     !Always(operand.shape.dims[dimension] <= 1));
  });
  if (StridesOf(layout, operand.shape.dims) == operand.strides) return layout;
  return std::nullopt;
}

void SetUnlessEmpty(Json& object, std::string_view key, Json list) {
  if (!list.items.empty()) object.Set(key, std::move(list));
}

class EntryWriter {
 public:
  EntryWriter(const EntryDef& entry, absl::Span<const Tensor> constants)
      : entry_(entry), constants_(constants) {}

  // `owner` is the entry that this is a stage or a special case of, or null.
  Json WriteEntry(const EntryDef* owner = nullptr) && {
    const SymbolicSignature& signature = entry_.signature;
    Json json =
        Object("name", signature.name, "denormals", signature.denormals);
    if (signature.rounding !=
        (owner ? owner->signature.rounding : Rounding::kMayFuse))
      json.Set("rounding", ToJson(signature.rounding));
    WriteSizes(entry_, json);
    json.Set("parameters", WritePorts(signature.parameters, parameter_names_));
    json.Set("results", WritePorts(signature.results, result_names_));
    SetUnlessEmpty(json, "aliases", Write(signature.aliases));
    if (entry_.is_staged()) {
      json.Set("script", ToJson(entry_.script));
      json.Set("stages", Write(entry_.stages));
      return json;
    }
    json.Set("buffers", Write(entry_.allocations));
    json.Set("thunks", Write(entry_.thunks));
    SetUnlessEmpty(json, "special_cases", Write(entry_.special_cases));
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

  Json WritePorts(const std::vector<SymbolicPort>& ports,
                  std::vector<std::string>& names) {
    Json list{Json::Kind::kList};
    for (const SymbolicPort& port : ports) {
      const bool has_own_number = port.number != std::ssize(names);
      const std::string& name = names.emplace_back(NewName(port.name, "port"));
      const std::string shape =
          LaidOutShape{port.shape, port.host_layout}.ToString();
      Json json = Object("name", port.name, "shape", shape);
      if (name != port.name) json.Set("buffer", ToJson(name));
      if (has_own_number) json.Set("number", ToJson(port.number));
      if (port.device_layout != port.host_layout) {
        json.Set("device_layout", ToJson(port.device_layout.minor_to_major));
      }
      if (!port.labels.empty()) json.Set("labels", ToJson(port.labels));
      list.items.push_back(json.items.size() > 2 || !IsUtf8(shape)
                               ? std::move(json)
                               : ToJson(absl::StrCat(name, ": ", shape)));
    }
    return list;
  }

  Json Write(const EntryDef& part) {
    return EntryWriter(part, constants_).WriteEntry(&entry_);
  }

  Json Write(const Alias& alias) {
    return Object("parameter", parameter_names_[alias.parameter], "result",
                  result_names_[alias.result]);
  }

  Json AddPortBuffer(const std::string& name, const SymbolicPort& port) {
    buffers_.push_back({name, LaidOutShape{port.shape, port.host_layout}});
    return ToJson(name);
  }

  Json Write(const SymbolicAllocation& allocation) {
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
    return kind == Kind::kConstant
               ? Object("name", buffer.name, "constant", ConstantName(index))
               : Object("name", buffer.name, "bytes", size);
  }

  Json Write(const SymbolicOperand& operand) {
    const Buffer& buffer = buffers_[operand.allocation];
    const std::optional<Layout> layout = LayoutOf(operand);
    const std::string shape =
        layout ? LaidOutShape{operand.shape, *layout}.ToString()
               : operand.shape.ToString();
    // The name of a size may hold anything.
    const std::string offset = operand.offset.ToString();
    if (layout && operand.dynamic_offsets.empty() && IsUtf8(offset + shape) &&
        !absl::StrContains(offset, ':')) {
      std::string text = buffer.name;
      if (operand.offset != 0) absl::StrAppend(&text, "+", operand.offset);
      if (!buffer.shape || buffer.shape->ToString() != shape) {
        absl::StrAppend(&text, ": ", shape);
      }
      return ToJson(text);
    }
    Json json = Object("buffer", buffer.name);
    if (operand.offset != 0) json.Set("offset", ToJson(operand.offset));
    json.Set("shape", ToJson(shape));
    if (!layout) json.Set("strides", ToJson(operand.strides));
    SetUnlessEmpty(json, "dynamic_offsets", Write(operand.dynamic_offsets));
    return json;
  }

  Json Write(const SymbolicDynamicOffset& dynamic) {
    const SymbolicOperand index = SymbolicOperand::Dense(
        dynamic.allocation, dynamic.offset, {dynamic.type, {}});
    return Object("index", Write(index), "limit", dynamic.limit, "stride",
                  dynamic.stride);
  }

  Json Write(const SymbolicNamedValue& value) {
    return Object("name", value.name, "operand", Write(value.operand));
  }

  Json Write(const ThunkDef& thunk) {
    const SymbolicThunkInfo& info = thunk.info;
    Json json = Object("thunk", thunk.kind(), "name", info.name);
    if (!info.source.empty()) json.Set("source", ToJson(info.source));
    SetUnlessEmpty(json, "inputs", Write(info.inputs));
    SetUnlessEmpty(json, "outputs", Write(info.outputs));
    const auto write = [this](const auto& part) { return Write(part); };
    Json fields = WriteSpec(thunk.spec, write, write);
    std::ranges::move(fields.items, std::back_inserter(json.items));
    SetUnlessEmpty(json, "values", Write(info.values));
    return json;
  }

  Json Write(const Expression& expression) {
    constexpr size_t kMaxStatementsOnOneLine = 5;
    const std::vector<std::string> statements = PrintExpression(expression);
    return statements.size() > kMaxStatementsOnOneLine
               ? ToJson(statements)
               : ToJson(absl::StrJoin(statements, "; "));
  }

  template <typename T>
  Json Write(const std::vector<T>& values) {
    Json list{Json::Kind::kList};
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

// More would bury the thunks, and nobody edits so many by hand.
constexpr int64_t kMaxInlineElements = 64;

// The limits are the loader's business: whatever it took can be written.
constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
constexpr Limits kNoLimits = {.max_nesting = kUnlimited,
                              .max_thunks = kUnlimited,
                              .max_context_bytes = kUnlimited};

absl::StatusOr<std::string> Print(
    const ProgramDef& program,
    absl::FunctionRef<Json(const Tensor&)> write_constant) {
  RETURN_IF_ERROR(VerifyProgram(program, kNoLimits));
  ASSIGN_OR_RETURN(const EncodedProgram file, EncodeProgram(program, nullptr));
  Json json = Object("version", int64_t{file.oldest_reader});
  if (program.timing_only) json.Set("timing_only", ToJson(true));
  Json metadata = Object();
  for (const auto& [key, value] : program.metadata) {
    if (!IsUtf8(key)) {
      return InvalidArgument("a metadata key is not UTF-8");
    }
    metadata.Set(key, ToJson(value));
  }
  if (!metadata.items.empty()) json.Set("metadata", std::move(metadata));
  Json constants = Object();
  for (const Tensor& tensor : program.constants) {
    constants.Set(ConstantName(constants.items.size()), write_constant(tensor));
  }
  json.Set("constants", std::move(constants));
  Json entries{Json::Kind::kList};
  for (const EntryDef& entry : program.entries) {
    entries.items.push_back(EntryWriter(entry, program.constants).WriteEntry());
  }
  json.Set("entries", std::move(entries));
  return PrintJson(json);
}

absl::Status WriteSideFile(absl::Span<const Tensor> tensors,
                           const std::string& path) {
  constexpr std::byte kPadding[kAlignment] = {};
  ASSIGN_OR_RETURN(FileWriter file, FileWriter::Create(path));
  for (const Tensor& tensor : tensors) {
    const int64_t size = tensor.shape().num_bytes();
    RETURN_IF_ERROR(file.Append(tensor.data(), size));
    RETURN_IF_ERROR(file.Append(kPadding, RoundUp(size, kAlignment) - size));
  }
  return file.Commit();
}

}  // namespace
}  // namespace sequence

absl::StatusOr<std::string> PrintSequence(const ProgramDef& program) {
  return sequence::Print(program, sequence::InlineConstant);
}

absl::Status WriteSequence(const ProgramDef& program, const std::string& path) {
  const std::filesystem::path side_path = path + ".bin";
  std::vector<Tensor> large;
  int64_t side_bytes = 0;
  const auto write_constant = [&](const Tensor& tensor) {
    if (tensor.shape().num_elements() <= sequence::kMaxInlineElements) {
      return sequence::InlineConstant(tensor);
    }
    large.push_back(tensor);
    const int64_t offset = side_bytes;
    side_bytes += RoundUp(tensor.shape().num_bytes(), kAlignment);
    return sequence::SideFileConstant(tensor, side_path.filename(), offset);
  };
  ASSIGN_OR_RETURN(const std::string text,
                   sequence::Print(program, write_constant));
  // Neither old file is replaced until both new ones have found room.
  ASSIGN_OR_RETURN(FileWriter file, FileWriter::Create(path));
  RETURN_IF_ERROR(file.Append(text));
  if (!large.empty())
    RETURN_IF_ERROR(sequence::WriteSideFile(large, side_path));
  return file.Commit();
}

}  // namespace thunkrt
