#include "serialization/header.h"

#include <bit>
#include <cstring>

#include "base/status.h"
#include "base/text.h"
#include "serialization/checksum.h"

namespace thunkrt {
namespace {

constexpr int64_t kChecksumOffset = kThunkMagic.size() + sizeof(Header);

static_assert(std::endian::native == std::endian::little);
static_assert(kChecksumOffset + sizeof(uint64_t) == kHeaderBytes);

absl::Status NotOurs(std::string_view file) {
  if (file.substr(0, kThunkMagic.size() + 1).find("THUNK") != file.npos) {
    return absl::DataLossError(
        "the file's first bytes are damaged, as by a transfer in text mode");
  }
  return InvalidArgument("not a .thunk file: ", DescribeStart(file),
                         "; if it is a model, compile it first");
}

absl::Status WrongSize(int64_t size, int64_t expected) {
  return absl::DataLossError(absl::StrCat(
      "the file ", size < expected ? "is truncated" : "is too long",
      ": it has ", size, " bytes, not ", expected));
}

}  // namespace

std::string EncodeHeader(const Header& header) {
  std::string bytes(kThunkMagic);
  bytes.append(reinterpret_cast<const char*>(&header), sizeof(header));
  const uint64_t checksum = Hash(bytes);
  bytes.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
  return bytes;
}

absl::StatusOr<Header> DecodeHeader(std::string_view file) {
  if (file.empty() ||
      !kThunkMagic.starts_with(file.substr(0, kThunkMagic.size()))) {
    return NotOurs(file);
  }
  if (file.size() < kHeaderBytes) {
    return absl::DataLossError("the file is truncated within its header");
  }
  Header header;
  std::memcpy(&header, file.data() + kThunkMagic.size(), sizeof(header));
  if (!file.starts_with(EncodeHeader(header))) {
    return absl::DataLossError("the header is damaged: its checksum is wrong");
  }
  if (header.oldest_reader > kFormatVersion) {
    return Unimplemented("the file needs format version ", header.oldest_reader,
                         ", and this thunkrt reads up to version ",
                         kFormatVersion, "; upgrade thunkrt");
  }
  if (header.flatbuffer_bytes <= 0 ||
      header.flatbuffer_bytes > kMaxFlatBufferBytes ||
      header.flatbuffer_bytes % kAlignment != 0 || header.data_bytes < 0 ||
      header.data_bytes > kMaxBytes) {
    return absl::DataLossError("the header gives impossible sizes");
  }
  const int64_t expected = header.data_offset() + header.data_bytes;
  if (file.size() != expected) return WrongSize(file.size(), expected);
  return header;
}

}  // namespace thunkrt
