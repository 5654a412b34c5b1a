#include <algorithm>
#include <cstring>
#include <functional>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/status.h"
#include "tensor_io/convert.h"
#include "tensor_io/formats.h"
#include "tensor_io/storage.h"

namespace thunkrt {
namespace {

using Json = nlohmann::json;
using enum ElementType;

constexpr int64_t kLengthBytes = sizeof(uint64_t);
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr char kMetadataKey[] = "__metadata__";

using Dtype = std::pair<std::string_view, ElementType>;
constexpr Dtype kDtypes[] = {
    {"BOOL", kPred},        {"I8", kS8},          {"I16", kS16},
    {"I32", kS32},          {"I64", kS64},        {"U8", kU8},
    {"U16", kU16},          {"U32", kU32},        {"U64", kU64},
    {"F16", kF16},          {"F32", kF32},        {"F64", kF64},
    {"F8_E4M3", kF8E4M3FN}, {"F8_E5M2", kF8E5M2}, {"C64", kC64},
    {"BF16", kBF16},
};

// A tensor and its bytes, counted from the end of the header.
struct Item {
  NamedTensor named;
  int64_t begin = 0;
  int64_t end = 0;
};

absl::Status Damaged(std::string_view cause) {
  return absl::DataLossError(absl::StrCat("damaged .safetensors: ", cause));
}

absl::StatusOr<Dims> ReadSizes(const Json& entry, const char* key) {
  const auto is_size = [](const Json& value) {
    return value.is_number_unsigned() && value.get<uint64_t>() <= kMaxBytes;
  };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_size)) {
    return Damaged(absl::StrCat(key, " is not a list of sizes"));
  }
  return list->get<Dims>();
}

absl::StatusOr<Item> ReadItem(const std::string& name, const Json& entry,
                              const FileBytes& bytes, int64_t data_start) {
  const auto spelling = entry.find("dtype");
  if (spelling == entry.end() || !spelling->is_string()) {
    return Damaged("there is no dtype");
  }
  const auto& dtype_name = spelling->get_ref<const std::string&>();
  const Dtype* dtype = std::ranges::find(kDtypes, dtype_name, &Dtype::first);
  if (dtype == std::end(kDtypes)) {
    return Unimplemented("dtype ", dtype_name, " is not supported");
  }
  ASSIGN_OR_RETURN(const Dims dims, ReadSizes(entry, "shape"));
  ASSIGN_OR_RETURN(const Dims range, ReadSizes(entry, "data_offsets"));
  if (range.size() != 2) return Damaged("data_offsets is not a pair");
  ASSIGN_OR_RETURN(Tensor tensor,
                   TensorAt(bytes, data_start + range[0], data_start + range[1],
                            {dtype->second, dims}));
  return Item{{name, std::move(tensor)}, range[0], range[1]};
}

// The tensors must tile the data, which also reveals a name that is used twice.
absl::StatusOr<std::vector<NamedTensor>> InDataOrder(std::vector<Item> items,
                                                     int64_t data_bytes) {
  std::ranges::stable_sort(items, {}, [](const Item& item) {
    return std::pair(item.begin, item.end);
  });
  std::vector<NamedTensor> tensors;
  int64_t covered = 0;
  for (Item& item : items) {
    if (item.begin != covered) {
      return Damaged(absl::StrCat("tensor '", item.named.name, "' starts at ",
                                  item.begin, ", not at ", covered));
    }
    covered = item.end;
    tensors.push_back(std::move(item.named));
  }
  if (covered != data_bytes) {
    return Damaged(
        absl::StrCat(data_bytes - covered, " bytes follow the last tensor"));
  }
  return tensors;
}

// Widest first, so that every tensor is aligned.
absl::StatusOr<std::vector<NamedTensor>> InWritingOrder(
    std::vector<NamedTensor> tensors) {
  for (NamedTensor& item : tensors) {
    const ElementType type = item.tensor.shape().type;
    if (type == kC128) {
      return Unimplemented(".safetensors cannot hold '", item.name,
                           "', which is c128; write a .npz or a folder/");
    }
    if (BitWidth(type) == 4) {
      ASSIGN_OR_RETURN(item.tensor,
                       ConvertTensor(item.tensor, type == kS4 ? kS8 : kU8));
    }
  }
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const NamedTensor& item) {
                             return ByteWidth(item.tensor.shape().type);
                           });
  return tensors;
}

}  // namespace

bool IsSafetensors(std::string_view bytes) {
  // No header is so long that the last byte of its length is used.
  return bytes.size() > kLengthBytes && bytes[kLengthBytes - 1] == 0 &&
         bytes[kLengthBytes] == '{';
}

absl::StatusOr<TensorFile> ParseSafetensors(const FileBytes& bytes) {
  if (!IsSafetensors(bytes.view())) return Damaged("there is no header");
  uint64_t length = 0;
  std::memcpy(&length, bytes.data.get(), kLengthBytes);
  if (length > std::min<uint64_t>(kMaxHeaderBytes, bytes.size - kLengthBytes)) {
    return Damaged(absl::StrCat("a header of ", length,
                                " bytes is too long for a file of ",
                                bytes.size));
  }
  const Json header = Json::parse(bytes.view().substr(kLengthBytes, length),
                                  nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) return Damaged("the header is not valid JSON");

  const int64_t data_start = kLengthBytes + length;
  TensorFile file{.names_every_type = true};
  std::vector<Item> items;
  for (const auto& [name, entry] : header.items()) {
    if (name == kMetadataKey) {
      for (const auto& [key, value] : entry.items()) {
        if (value.is_string()) file.metadata[key] = value.get<std::string>();
      }
      continue;
    }
    ASSIGN_OR_RETURN(items.emplace_back(),
                     ReadItem(name, entry, bytes, data_start),
                     Annotate(_, absl::StrCat("tensor '", name, "'")));
  }
  ASSIGN_OR_RETURN(file.tensors,
                   InDataOrder(std::move(items), bytes.size - data_start));
  return file;
}

absl::Status WriteSafetensors(const std::string& path, const TensorFile& file) {
  ASSIGN_OR_RETURN(const std::vector<NamedTensor> tensors,
                   InWritingOrder(file.tensors));
  Json header = Json::object();
  if (!file.metadata.empty()) header[kMetadataKey] = file.metadata;
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    if (header.contains(name) || name == kMetadataKey) {
      return InvalidArgument(path, ": the name '", name, "' is taken");
    }
    const Shape& shape = tensor.shape();
    Json& entry = header[name];
    entry["dtype"] =
        std::ranges::find(kDtypes, shape.type, &Dtype::second)->first;
    entry["shape"] = shape.dims;
    entry["data_offsets"] = Dims{offset, offset + shape.num_bytes()};
    offset += shape.num_bytes();
  }
  std::string text =
      header.dump(-1, ' ', false, Json::error_handler_t::replace);
  const uint64_t length =
      RoundUp(kLengthBytes + text.size(), kAlignment) - kLengthBytes;
  text.resize(length, ' ');
  text.insert(0, reinterpret_cast<const char*>(&length), kLengthBytes);

  ASSIGN_OR_RETURN(FileWriter writer, FileWriter::Create(path));
  RETURN_IF_ERROR(writer.Append(text));
  for (const auto& [name, tensor] : tensors) {
    RETURN_IF_ERROR(writer.Append(tensor.data(), tensor.shape().num_bytes()));
  }
  return writer.Commit();
}

}  // namespace thunkrt
