#ifndef THUNKRT_BASE_FILE_H_
#define THUNKRT_BASE_FILE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/limits.h"

// Reading and writing whole files. Every error names the path and the cause.

namespace thunkrt {

// A file's contents, aligned to kAlignment. Copies share them.
struct FileBytes {
  std::shared_ptr<const std::byte> data;
  int64_t size = 0;
  bool mapped = false;  // If so, pages that are released can be read again.

  std::string_view view() const {
    return {reinterpret_cast<const char*>(data.get()),
            static_cast<size_t>(size)};
  }
  // The bytes from `offset` on, which keep the whole alive: a Tensor's data.
  std::shared_ptr<const std::byte> At(int64_t offset) const {
    return {data, data.get() + offset};
  }
};

// Copies a file or pipe of at most `limits.max_file_bytes` into memory. A file
// that changes meanwhile is refused. `max_threads` is as for ForEachChunk.
absl::StatusOr<FileBytes> ReadFile(const std::string& path,
                                   const Limits& limits = {},
                                   int max_threads = 0);

// Maps a file, or reads what cannot be mapped. While the mapping lives the file
// may be replaced, as FileWriter does. A change in place corrupts the bytes or
// raises SIGBUS, so this is only for users who ask for it.
absl::StatusOr<FileBytes> MapFile(const std::string& path,
                                  const Limits& limits = {});

// Writes a file all or nothing: until Commit succeeds, whatever was at the path
// stays as it was, even if the disk fills or the process is killed. A symbolic
// link is followed. A device or pipe, such as /dev/stdout, is written directly.
class FileWriter {
 public:
  static absl::StatusOr<FileWriter> Create(const std::string& path);

  FileWriter(FileWriter&& other) noexcept;
  FileWriter& operator=(FileWriter&&) = delete;
  ~FileWriter();

  // Not buffered: each call reaches the kernel.
  absl::Status Append(std::string_view bytes);
  absl::Status Append(const std::byte* data, int64_t size) {
    return Append(
        {reinterpret_cast<const char*>(data), static_cast<size_t>(size)});
  }
  absl::Status Commit();

 private:
  FileWriter(std::string path, std::string target);

  std::string path_;       // As the user spelt it.
  std::string target_;     // What Commit replaces; empty for a device or pipe.
  std::string temporary_;  // The draft's name, once it has one.
  int descriptor_ = -1;
};

absl::Status WriteFile(const std::string& path, std::string_view contents);

}  // namespace thunkrt

#endif  // THUNKRT_BASE_FILE_H_
