#include "compiler/sequence/buffers.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "compiler/sequence/values.h"
#include "program/verify.h"

namespace thunkrt::sequence {
namespace {

using Kind = Allocation::Kind;

struct Declaration {
  std::string name;
  std::optional<LaidOutShape> shape;
};

// "name" or "name: shape".
absl::StatusOr<Declaration> ReadShortForm(const Json& json, SizeScope& sizes) {
  std::string text;
  RETURN_IF_ERROR(FromJson(json, text));
  const size_t colon = text.find(':');
  Declaration declaration{
      std::string(absl::StripAsciiWhitespace(text.substr(0, colon)))};
  if (colon != text.npos) {
    ASSIGN_OR_RETURN(declaration.shape,
                     sizes.ParseShape(json, text.substr(colon + 1)));
  }
  return declaration;
}

// The short form, or an object with `keys`, "shape" among them.
absl::StatusOr<Declaration> ReadDeclaration(
    const Json& json, SizeScope& sizes,
    absl::Span<const std::string_view> keys) {
  if (!json.is_object()) return ReadShortForm(json, sizes);
  RETURN_IF_ERROR(ExpectObject(json, keys));
  Declaration declaration;
  ASSIGN_OR_RETURN(declaration.name, ReadRequired<std::string>(json, keys[0]));
  RETURN_IF_ERROR(sizes.ReadKey(json, "shape", declaration.shape));
  return declaration;
}

}  // namespace

bool IsBufferName(std::string_view name) {
  return !name.empty() && name.find_first_of(":+") == name.npos &&
         absl::StripAsciiWhitespace(name) == name && IsUtf8(name);
}

struct BufferTable::Reference {
  Declaration buffer;
  Size offset;
  std::optional<Sizes> strides;
};

absl::StatusOr<BufferTable::Buffer*> BufferTable::Add(const Json& json,
                                                      const std::string& name,
                                                      Buffer buffer) {
  if (!IsBufferName(name)) {
    return json.Error("'", name,
                      "' cannot name a buffer: it is empty or has ':' or '+'");
  }
  if (buffers_.contains(name) || constants_.contains(name)) {
    return json.Error("the name '", name, "' is already taken");
  }
  buffer.declaration = &json;
  return &buffers_.emplace(name, std::move(buffer)).first->second;
}

BufferTable::Buffer* BufferTable::Find(std::string_view name) {
  if (const auto found = buffers_.find(name); found != buffers_.end()) {
    return &found->second;
  }
  const auto constant = constants_.find(name);
  if (constant == constants_.end()) return nullptr;
  const auto& [index, shape] = constant->second;
  return &(
      buffers_[constant->first] = {{Kind::kConstant, index, shape.num_bytes()},
                                   LaidOutShape::RowMajor(shape)});
}

absl::StatusOr<BufferTable::Buffer*> BufferTable::Require(
    const Json& json, std::string_view name) {
  if (Buffer* buffer = Find(name)) return buffer;
  std::vector<std::string> names;
  for (const auto& [known, buffer] : buffers_) names.push_back(known);
  for (const auto& [known, constant] : constants_) {
    if (!buffers_.contains(known)) names.push_back(known);
  }
  return json.Error("there is no buffer '", name, "'", Suggest(name, names));
}

int32_t BufferTable::NumberOf(Buffer& buffer) {
  Buffer& owner = buffer.alias != nullptr ? *buffer.alias : buffer;
  if (owner.number < 0) {
    owner.number = entry_.allocations.size();
    entry_.allocations.emplace_back();
    fixed_allocations_.emplace_back();
    Store(owner);
  }
  return owner.number;
}

void BufferTable::Store(const Buffer& buffer) {
  const auto& [kind, index, size] = buffer.allocation;
  entry_.allocations[buffer.number] = buffer.allocation;
  fixed_allocations_[buffer.number] = {kind, index, size.known().value_or(0)};
}

void BufferTable::SetShape(Buffer& buffer, const LaidOutShape& shape) {
  buffer.shape = shape;
  SymbolicAllocation& allocation = buffer.allocation;
  allocation.size = shape.shape.num_bytes();
  if (buffer.number >= 0) Store(buffer);
  if (allocation.kind == Kind::kTemporary) return;
  SymbolicPort& port = allocation.kind == Kind::kParameter
                           ? entry_.signature.parameters[allocation.index]
                           : entry_.signature.results[allocation.index];
  port.shape = shape.shape;
  port.host_layout = shape.layout;
  if (port.device_layout.minor_to_major.empty()) {
    port.device_layout = shape.layout;
  }
}

absl::Status BufferTable::DeclarePort(const Json& json, Kind kind,
                                      bool is_variable) {
  std::vector<SymbolicPort>& ports = kind == Kind::kParameter
                                         ? entry_.signature.parameters
                                         : entry_.signature.results;
  const int32_t index = ports.size();
  ASSIGN_OR_RETURN(Declaration declaration,
                   ReadDeclaration(json, sizes_,
                                   {"name", "shape", "buffer", "number",
                                    "device_layout", "labels"}));
  SymbolicPort& port =
      ports.emplace_back(SymbolicPort{declaration.name, index});
  RETURN_IF_ERROR(ReadKey(json, "buffer", declaration.name));
  // No operand names it, and a script may give back a parameter's variable.
  if (is_variable) declaration.name = absl::StrCat("the result ", index);
  RETURN_IF_ERROR(ReadKey(json, "number", port.number));
  RETURN_IF_ERROR(ReadKey(json, "labels", port.labels));
  RETURN_IF_ERROR(
      ReadKey(json, "device_layout", port.device_layout.minor_to_major));
  ASSIGN_OR_RETURN(Buffer * buffer,
                   Add(json, declaration.name, {{kind, index}}));
  ports_.push_back(buffer);
  if (declaration.shape) {
    SetShape(*buffer, *declaration.shape);
  } else if (kind == Kind::kParameter) {
    return json.Error("a parameter needs a shape, as in \"x: f32[64,512]\"");
  }
  return absl::OkStatus();
}

absl::Status BufferTable::DeclareAlias(const Json& json) {
  RETURN_IF_ERROR(ExpectObject(json, {"parameter", "result"}));
  const auto find_port = [&](Kind kind) -> absl::StatusOr<Buffer*> {
    const std::string_view role = EnumName(kind);
    ASSIGN_OR_RETURN(const auto name, ReadRequired<std::string>(json, role));
    ASSIGN_OR_RETURN(Buffer * buffer, Require(json, name));
    if (buffer->allocation.kind == kind) return buffer;
    return json.Error("'", name, "' is not a ", role);
  };
  ASSIGN_OR_RETURN(Buffer * parameter, find_port(Kind::kParameter));
  ASSIGN_OR_RETURN(Buffer * result, find_port(Kind::kResult));
  parameter->alias = result;
  if (!result->shape) SetShape(*result, *parameter->shape);
  entry_.signature.aliases.push_back(
      {parameter->allocation.index, result->allocation.index});
  return absl::OkStatus();
}

absl::Status BufferTable::DeclareBuffer(const Json& json) {
  ASSIGN_OR_RETURN(
      const Declaration declaration,
      ReadDeclaration(json, sizes_, {"name", "shape", "bytes", "constant"}));
  if (json.is_object() && json.items.size() != 2) {
    return json.Error(R"(a buffer has a "name" and one of "shape", "bytes" )"
                      R"(and "constant")");
  }
  if (!json.is_object() && !declaration.shape) {
    ASSIGN_OR_RETURN(Buffer * known, Require(json, declaration.name));
    NumberOf(*known);
    return absl::OkStatus();
  }
  Buffer buffer;
  if (declaration.shape) SetShape(buffer, *declaration.shape);
  RETURN_IF_ERROR(sizes_.ReadKey(json, "bytes", buffer.allocation.size));
  if (Always(buffer.allocation.size < 0) ||
      Always(buffer.allocation.size > kMaxBytes)) {
    return json.Error("a buffer cannot have ", buffer.allocation.size,
                      " bytes");
  }
  if (const Json* constant = json.Find("constant")) {
    if (!constants_.contains(constant->text)) {
      return constant->Error("there is no constant '", constant->text, "'");
    }
    buffer = *Find(constant->text);
    buffer.number = -1;
  }
  ASSIGN_OR_RETURN(Buffer * added, Add(json, declaration.name, buffer));
  NumberOf(*added);
  return absl::OkStatus();
}

absl::Status BufferTable::Declare(const Json& entry) {
  ASSIGN_OR_RETURN(const auto parameters, ItemsAt(entry, "parameters"));
  ASSIGN_OR_RETURN(const auto results, ItemsAt(entry, "results"));
  ASSIGN_OR_RETURN(const auto aliases, ItemsAt(entry, "aliases"));
  ASSIGN_OR_RETURN(const auto buffers, ItemsAt(entry, "buffers"));
  RETURN_IF_ERROR(sizes_.Open(entry));
  for (const Json& port : parameters) {
    RETURN_IF_ERROR(DeclarePort(port, Kind::kParameter));
  }
  RETURN_IF_ERROR(sizes_.Close(entry, entry_.signature.parameters));
  for (const Json& port : results) {
    RETURN_IF_ERROR(DeclarePort(port, Kind::kResult, HasStages(entry)));
  }
  for (const Json& alias : aliases) RETURN_IF_ERROR(DeclareAlias(alias));
  for (const Json& buffer : buffers) RETURN_IF_ERROR(DeclareBuffer(buffer));
  for (Buffer* port : ports_) NumberOf(*port);
  return absl::OkStatus();
}

absl::StatusOr<BufferTable::Reference> BufferTable::ReadReference(
    const Json& json) {
  Reference reference;
  ASSIGN_OR_RETURN(reference.buffer,
                   ReadDeclaration(json, sizes_,
                                   {"buffer", "offset", "shape", "strides",
                                    "dynamic_offsets"}));
  RETURN_IF_ERROR(sizes_.ReadKey(json, "offset", reference.offset));
  RETURN_IF_ERROR(sizes_.ReadKey(json, "strides", reference.strides));
  std::string& name = reference.buffer.name;
  if (const size_t plus = name.find('+');
      !json.is_object() && plus != name.npos) {
    const absl::StatusOr<Size> offset =
        sizes_.Parse(json, name.substr(plus + 1));
    if (!offset.ok()) {
      return json.Error("an offset in bytes must follow the '+' in '", name,
                        "': ", offset.status().message());
    }
    reference.offset = *offset;
    name = absl::StripAsciiWhitespace(name.substr(0, plus));
  }
  return reference;
}

absl::StatusOr<SymbolicDynamicOffset> BufferTable::ReadDynamicOffset(
    const Json& json) {
  RETURN_IF_ERROR(ExpectObject(json, {"index", "limit", "stride"}));
  ASSIGN_OR_RETURN(const Json* index_json, sequence::Require(json, "index"));
  ASSIGN_OR_RETURN(const NamedOperand named, ReadInput(*index_json));
  const SymbolicOperand& index = named.operand;
  if (index.shape.num_elements() != 1 || !index.dynamic_offsets.empty()) {
    return index_json->Error("an index is one element at a fixed place");
  }
  SymbolicDynamicOffset dynamic{index.allocation, index.offset,
                                index.shape.type};
  for (const auto& [key, size] : {std::pair("limit", &dynamic.limit),
                                  std::pair("stride", &dynamic.stride)}) {
    ASSIGN_OR_RETURN(const Json* member, sequence::Require(json, key));
    RETURN_IF_ERROR(sizes_.Read(*member, *size));
  }
  return dynamic;
}

absl::Status BufferTable::Validate(const SymbolicOperand& operand) const {
  if (!sizes_.is_free())
    return ValidateOperand(Fixed(operand), fixed_allocations_);
  if (operand.strides.size() != operand.shape.dims.size()) {
    return InvalidArgument("operand ", operand.shape, " cannot have strides ",
                           operand.strides);
  }
  // Each binding checks addresses. This is to point at what cannot be right.
  if (!sizes_.infers_conditions()) return absl::OkStatus();
  const SymbolicSlice slice = operand.slice();
  const Size size = entry_.allocations[operand.allocation].size;
  if (!Always(slice.offset < 0) && !Always(slice.end() > size))
    return absl::OkStatus();
  return InvalidArgument("operand ", operand.shape, " takes bytes ",
                         slice.offset, " to ", slice.end(), " of only ", size);
}

absl::Status BufferTable::Verify(const ThunkDef& thunk) const {
  return sizes_.is_free() ? VerifyShapes(thunk, entry_.allocations)
                          : VerifyThunk(thunk, fixed_allocations_);
}

absl::StatusOr<SymbolicOperand> BufferTable::Resolve(const Json& json,
                                                     const Reference& reference,
                                                     Buffer& buffer) {
  const auto& [name, own_shape] = reference.buffer;
  const std::optional<LaidOutShape>& form =
      own_shape ? own_shape : buffer.shape;
  if (!form) {
    return json.Error("'", name, "' has no shape yet; give one, as in \"", name,
                      ": f32[64,512]\"");
  }
  SymbolicOperand operand{
      NumberOf(buffer), reference.offset, form->shape,
      reference.strides.value_or(StridesOf(form->layout, form->shape.dims))};
  ASSIGN_OR_RETURN(const auto moves, ItemsAt(json, "dynamic_offsets"));
  for (const Json& move : moves) {
    ASSIGN_OR_RETURN(operand.dynamic_offsets.emplace_back(),
                     ReadDynamicOffset(move));
  }
  RETURN_IF_ERROR(
      json.Locate(Annotate(Validate(operand), absl::StrCat("'", name, "'"))));
  return operand;
}

absl::StatusOr<BufferTable::NamedOperand> BufferTable::ReadInput(
    const Json& json) {
  ASSIGN_OR_RETURN(const Reference reference, ReadReference(json));
  ASSIGN_OR_RETURN(Buffer * buffer, Require(json, reference.buffer.name));
  ASSIGN_OR_RETURN(SymbolicOperand operand, Resolve(json, reference, *buffer));
  return NamedOperand{reference.buffer.name, std::move(operand)};
}

absl::StatusOr<BufferTable::NamedOperand> BufferTable::ReadOutput(
    const Json& json, const absl::StatusOr<SymbolicShape>& inferred) {
  ASSIGN_OR_RETURN(const Reference reference, ReadReference(json));
  const auto& [name, shape] = reference.buffer;
  Buffer* buffer = Find(name);
  const bool is_first_use =
      buffer == nullptr ||
      (!buffer->shape && buffer->allocation.kind == Kind::kResult);
  if (buffer == nullptr) {
    ASSIGN_OR_RETURN(buffer, Add(json, name, {}));
  }
  if (is_first_use) {
    if (!shape) RETURN_IF_ERROR(json.Locate(inferred.status()));
    SetShape(*buffer, shape ? *shape : LaidOutShape::RowMajor(*inferred));
  }
  ASSIGN_OR_RETURN(SymbolicOperand operand, Resolve(json, reference, *buffer));
  return NamedOperand{name, std::move(operand), is_first_use};
}

absl::Status BufferTable::Finish(std::string_view otherwise) const {
  for (const Buffer* port : ports_) {
    if (!port->shape) {
      return port->declaration->Error(otherwise);
    }
  }
  return absl::OkStatus();
}

}  // namespace thunkrt::sequence
