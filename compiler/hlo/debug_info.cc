#include "compiler/hlo/debug_info.h"

#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace thunkrt::hlo {
namespace {

// No file system has longer names, and every instruction keeps a copy.
constexpr size_t kMaxFileName = 255;

// Without folders, which say more about the author's machine than the model.
std::string FileName(std::string_view path) {
  return std::string(path.substr(path.find_last_of("/\\") + 1, kMaxFileName));
}

std::string Find(const absl::flat_hash_map<int64_t, std::string>& table,
                 int64_t row) {
  const auto found = table.find(row);
  return found == table.end() ? "" : found->second;
}

}  // namespace

std::string SourceLine(std::string_view path, int64_t line) {
  return absl::StrCat(FileName(path), ":", line);
}

bool DebugInfo::AcceptTable(Scanner& scanner) {
  const std::string_view table = scanner.PeekWord();
  if (table != "FileNames" && table != "FunctionNames" &&
      table != "FileLocations" && table != "StackFrames") {
    return false;
  }
  scanner.Word();
  while (absl::ascii_isdigit(scanner.Peek())) {
    const int64_t row = scanner.Integer();
    if (table == "FileNames") {
      files_[row] = FileName(scanner.String());
    } else if (table == "FunctionNames") {
      scanner.String();
    } else {
      absl::flat_hash_map<std::string_view, int64_t> fields;
      scanner.Fields(
          [&](std::string_view key) { fields[key] = scanner.Integer(); });
      if (table == "StackFrames") {
        frames_[row] = Find(locations_, fields["file_location_id"]);
      } else {
        locations_[row] =
            SourceLine(Find(files_, fields["file_name_id"]), fields["line"]);
      }
    }
  }
  return true;
}

void DebugInfo::ReadMetadata(Scanner& scanner, Instruction& instruction) const {
  std::string file;
  int64_t line = 0;
  scanner.Fields([&](std::string_view key) {
    if (key == "op_name") {
      instruction.op_name = scanner.String();
    } else if (key == "source_file") {
      file = FileName(scanner.String());
    } else if (key == "source_line") {
      line = scanner.Integer();
    } else if (key == "stack_frame_id") {
      instruction.source_line = Find(frames_, scanner.Integer());
    } else {
      scanner.Balanced();
    }
  });
  if (!file.empty()) instruction.source_line = SourceLine(file, line);
}

}  // namespace thunkrt::hlo
