#ifndef THUNKRT_SERIALIZATION_HEADER_H_
#define THUNKRT_SERIALIZATION_HEADER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/tensor.h"

// A .thunk file is a header, a FlatBuffer and data: see docs/file-format.md.

namespace thunkrt {

// Raised whenever the format gains something.
inline constexpr uint32_t kFormatVersion = 2;

// As in PNG, the first and last bytes show a transfer that treated it as text.
inline constexpr std::string_view kThunkMagic = "\x89THUNK\r\n";

inline constexpr int64_t kHeaderBytes = 64;

// Below FlatBuffers' own limit of 2 GiB, which it only asserts.
inline constexpr int64_t kMaxFlatBufferBytes = (int64_t{2} << 30) - (1 << 20);

struct Header {
  uint32_t version = kFormatVersion;
  uint32_t oldest_reader = 1;  // That understands all that this file uses.
  int64_t flatbuffer_bytes = 0;
  int64_t data_bytes = 0;
  uint64_t flatbuffer_checksum = 0;
  uint64_t data_checksum = 0;
  uint64_t reserved = 0;

  int64_t data_offset() const { return kHeaderBytes + flatbuffer_bytes; }
};

std::string EncodeHeader(const Header& header);

// Reads the header of `file` and checks it against the file's size. If this is
// some other kind of file, the error says which.
absl::StatusOr<Header> DecodeHeader(std::string_view file);

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_HEADER_H_
