#include "serialization/writer.h"

#include "base/file.h"
#include "base/status.h"
#include "serialization/checksum.h"
#include "serialization/encoder.h"
#include "serialization/header.h"
#include "serialization/recording.h"

namespace thunkrt {
namespace {

Header HeaderOf(const EncodedProgram& encoded) {
  Header header{.oldest_reader = encoded.oldest_reader};
  header.flatbuffer_bytes = encoded.flatbuffer.size();
  for (std::string_view piece : encoded.data) header.data_bytes += piece.size();
  header.flatbuffer_checksum = Hash(encoded.flatbuffer);
  header.data_checksum = ChunkedHash(encoded.data);
  return header;
}

absl::Status Write(const ProgramDef& program, const RecordedCall* call,
                   const std::string& path) {
  ASSIGN_OR_RETURN(FileWriter file, FileWriter::Create(path));
  ASSIGN_OR_RETURN(const EncodedProgram encoded, EncodeProgram(program, call));
  RETURN_IF_ERROR(file.Append(EncodeHeader(HeaderOf(encoded))));
  RETURN_IF_ERROR(file.Append(encoded.flatbuffer));
  for (std::string_view piece : encoded.data) {
    RETURN_IF_ERROR(file.Append(piece));
  }
  return file.Commit();
}

}  // namespace

absl::StatusOr<std::string> SerializeProgram(const ProgramDef& program) {
  ASSIGN_OR_RETURN(const EncodedProgram encoded,
                   EncodeProgram(program, nullptr));
  const Header header = HeaderOf(encoded);
  std::string bytes = EncodeHeader(header);
  bytes.reserve(header.data_offset() + header.data_bytes);
  bytes += encoded.flatbuffer;
  for (std::string_view piece : encoded.data) bytes += piece;
  return bytes;
}

absl::Status WriteProgram(const ProgramDef& program, const std::string& path) {
  return Write(program, nullptr, path);
}

absl::Status WriteRecording(const ProgramDef& program, const RecordedCall& call,
                            const std::string& path) {
  return Write(program, &call, path);
}

}  // namespace thunkrt
