#include "serialization/header.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "serialization/checksum.h"

namespace thunkrt {
namespace {

using std::string_view_literals::operator""sv;

// As in PNG, the first and last bytes show a transfer that treated it as text.
constexpr std::string_view kMagic = "\x89THUNK\r\n";
constexpr int64_t kChecksumOffset = kMagic.size() + sizeof(Header);

static_assert(std::endian::native == std::endian::little);
static_assert(kChecksumOffset + sizeof(uint64_t) == kHeaderBytes);

struct ForeignFormat {
  std::string_view start;
  std::string_view description;
};

constexpr ForeignFormat kForeignFormats[] = {
    {"HloModule", "HLO text; compile it first"},
    {"module ", "StableHLO text; lower it to HLO and compile that"},
    {"ML\xEFR", "MLIR bytecode; lower it to HLO and compile that"},
    {"{", "JSON; if it is a thunk sequence, compile it first"},
    {"\x08", "an ONNX model; compile it first"},
    {"\x93NUMPY", "a NumPy array"},
    {"PK\x03\x04", "a zip archive, such as .npz"},
    {"\x1F\x8B", "a gzip archive; unpack it first"},
    {"\x28\xB5\x2F\xFD", "a Zstandard archive; unpack it first"},
    {"\177ELF", "a program or shared library"},
    {"version https://git-lfs", "a Git LFS pointer; run git lfs pull"},
    {"<", "an HTML or XML page, as a failed download leaves"},
};

absl::Status NotOurs(std::string_view file) {
  constexpr std::string_view kPrefix = "not a .thunk file";
  if (file.empty()) return InvalidArgument(kPrefix, ": it is empty");
  const std::string_view start = file.substr(0, kHeaderBytes);
  if (start.substr(0, kMagic.size() + 1).find("THUNK") != start.npos) {
    return absl::DataLossError(
        "the file's first bytes are damaged, as by a transfer in text mode");
  }
  // A 64-bit length, then JSON.
  if (start.size() > 8 && start.substr(5).starts_with("\0\0\0{"sv)) {
    return InvalidArgument(kPrefix, ": it looks like a .safetensors file");
  }
  const std::string_view text = absl::StripLeadingAsciiWhitespace(start);
  for (const ForeignFormat& format : kForeignFormats) {
    if (text.starts_with(format.start)) {
      return InvalidArgument(kPrefix, ": it looks like ", format.description);
    }
  }
  return InvalidArgument(kPrefix);
}

absl::Status WrongSize(int64_t size, int64_t expected) {
  return absl::DataLossError(absl::StrCat(
      "the file ", size < expected ? "is truncated" : "is too long",
      ": it has ", size, " bytes, not ", expected));
}

}  // namespace

std::string EncodeHeader(const Header& header) {
  std::string bytes(kMagic);
  bytes.append(reinterpret_cast<const char*>(&header), sizeof(header));
  const uint64_t checksum = Hash(bytes);
  bytes.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
  return bytes;
}

absl::StatusOr<Header> DecodeHeader(std::string_view file) {
  if (file.empty() || !kMagic.starts_with(file.substr(0, kMagic.size()))) {
    return NotOurs(file);
  }
  if (file.size() < kHeaderBytes) {
    return absl::DataLossError("the file is truncated within its header");
  }
  Header header;
  std::memcpy(&header, file.data() + kMagic.size(), sizeof(header));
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
