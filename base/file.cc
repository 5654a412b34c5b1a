#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/chunks.h"
#include "base/draft.h"
#include "base/status.h"
#include "base/tensor.h"

namespace thunkrt {
namespace {

// The first buffer for a pipe, whose size is unknown. It doubles as it fills.
constexpr int64_t kFirstPipeBytes = int64_t{64} << 10;

// One huge page, so that no two threads fault on the same.
constexpr int64_t kChunkBytes = int64_t{2} << 20;

// As many links in a row as Linux follows.
constexpr int kMaxSymbolicLinks = 40;

// Leaves room for a draft's suffix on any file system.
constexpr size_t kMaxDraftStemBytes = 100;

absl::Status FileError(std::string_view verb, const std::string& path,
                       int error = errno) {
  absl::StatusCode code = absl::StatusCode::kInvalidArgument;
  if (error == ENOENT) code = absl::StatusCode::kNotFound;
  if (error == ENOSPC || error == EDQUOT || error == EFBIG || error == ENOMEM ||
      error == EMFILE || error == ENFILE) {
    code = absl::StatusCode::kResourceExhausted;
  }
  return {code, absl::StrCat("cannot ", verb, " ", path, ": ",
                             std::generic_category().message(error))};
}

absl::Status CheckFileSize(const std::string& path, int64_t size,
                           const Limits& limits) {
  return Annotate(CheckLimit("max_file_bytes", size, limits.max_file_bytes),
                  path);
}

absl::StatusOr<FileBytes> ReadToEnd(int descriptor, const std::string& path,
                                    const Limits& limits) {
  int64_t capacity = kFirstPipeBytes;
  ASSIGN_OR_RETURN(std::shared_ptr<std::byte> buffer, AllocateBytes(capacity));
  int64_t size = 0;
  while (true) {
    const ssize_t count =
        read(descriptor, buffer.get() + size, capacity - size);
    if (count == 0) return FileBytes{std::move(buffer), size};
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FileError("read", path);
    size += count;
    RETURN_IF_ERROR(CheckFileSize(path, size, limits));
    if (size == capacity) {
      capacity *= 2;
      ASSIGN_OR_RETURN(auto larger, AllocateBytes(capacity));
      std::copy_n(buffer.get(), size, larger.get());
      buffer = std::move(larger);
    }
  }
}

absl::StatusOr<FileBytes> ReadInChunks(int descriptor,
                                       const struct stat& before,
                                       const std::string& path,
                                       int max_threads) {
  const int64_t size = before.st_size;
  ASSIGN_OR_RETURN(std::shared_ptr<std::byte> buffer, AllocateBytes(size),
                   Annotate(_, path));
  std::atomic<int> error = 0;
  std::atomic<bool> ended_early = false;
  ForEachChunk(CeilDiv(size, kChunkBytes), max_threads, [&](int64_t chunk) {
    int64_t at = chunk * kChunkBytes;
    const int64_t end = std::min(at + kChunkBytes, size);
    while (at < end && error == 0 && !ended_early) {
      const ssize_t count = pread(descriptor, buffer.get() + at, end - at, at);
      if (count > 0) at += count;
      if (count == 0) ended_early = true;
      if (count < 0 && errno != EINTR) error = errno;
    }
  });
  if (error != 0) return FileError("read", path, error);
  struct stat after;
  if (fstat(descriptor, &after) != 0) return FileError("read", path);
  if (ended_early || after.st_size != size ||
      after.st_mtim.tv_sec != before.st_mtim.tv_sec ||
      after.st_mtim.tv_nsec != before.st_mtim.tv_nsec) {
    return absl::DataLossError(path + " changed while it was being read");
  }
  return FileBytes{std::move(buffer), size};
}

absl::StatusOr<FileBytes> OpenFile(const std::string& path,
                                   const Limits& limits, bool map,
                                   int max_threads) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return FileError("read", path);
  const absl::Cleanup close_file = [descriptor] { close(descriptor); };
  struct stat file;
  if (fstat(descriptor, &file) != 0) return FileError("read", path);
  const int64_t size = S_ISREG(file.st_mode) ? file.st_size : 0;
  RETURN_IF_ERROR(CheckFileSize(path, size, limits));

  if (size == 0) return ReadToEnd(descriptor, path, limits);
  void* start = map ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                    : MAP_FAILED;
  if (start == MAP_FAILED)
    return ReadInChunks(descriptor, file, path, max_threads);
  return FileBytes{{static_cast<const std::byte*>(start),
                    [start, size](const std::byte*) { munmap(start, size); }},
                   size,
                   /*mapped=*/true};
}

// Where `path` leads, whether or not a file is there yet.
std::filesystem::path FollowLinks(std::filesystem::path path) {
  for (int i = 0; i < kMaxSymbolicLinks; ++i) {
    std::error_code not_a_link;
    const auto next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

std::string DraftBeside(std::filesystem::path target) {
  if (target.filename().native().size() > kMaxDraftStemBytes) {
    target.replace_filename("thunkrt");
  }
  std::random_device random;
  return absl::StrCat(target.native(), ".", absl::Hex(random()),
                      absl::Hex(random()), ".partial");
}

}  // namespace

absl::StatusOr<FileBytes> ReadFile(const std::string& path,
                                   const Limits& limits, int max_threads) {
  return OpenFile(path, limits, /*map=*/false, max_threads);
}

absl::StatusOr<FileBytes> MapFile(const std::string& path,
                                  const Limits& limits) {
  return OpenFile(path, limits, /*map=*/true, /*max_threads=*/1);
}

FileWriter::FileWriter(std::string path, std::string target)
    : path_(std::move(path)), target_(std::move(target)) {}

FileWriter::FileWriter(FileWriter&& other) noexcept
    : path_(std::move(other.path_)),
      target_(std::move(other.target_)),
      temporary_(std::exchange(other.temporary_, {})),
      descriptor_(std::exchange(other.descriptor_, -1)) {}

FileWriter::~FileWriter() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
  const char* own = temporary_.c_str();
  newest_draft.compare_exchange_strong(own, nullptr);
}

absl::StatusOr<FileWriter> FileWriter::Create(const std::string& path) {
  struct stat old;
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && (errno != ENOENT || path.empty())) {
    return FileError("write", path);
  }
  FileWriter writer(path, "");
  if (exists && !S_ISREG(old.st_mode)) {
    writer.descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    writer.target_ = FollowLinks(path);
    writer.temporary_ = DraftBeside(writer.target_);
    newest_draft = writer.temporary_.c_str();
    const mode_t mode = exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
    writer.descriptor_ = open(writer.temporary_.c_str(),
                              O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    // The umask is for new files only.
    if (exists && writer.descriptor_ >= 0) fchmod(writer.descriptor_, mode);
  }
  if (writer.descriptor_ < 0) return FileError("write", path);
  return writer;
}

absl::Status FileWriter::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) {
      const int error = errno;
      // Closed, so that what is missing a piece can never be committed.
      close(std::exchange(descriptor_, -1));
      return FileError("write", path_, error);
    }
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status FileWriter::Commit() {
  if (target_.empty()) {
    return close(std::exchange(descriptor_, -1)) == 0
               ? absl::OkStatus()
               : FileError("write", path_);
  }
  // Without this, a power cut could leave the new name on missing data.
  if (fdatasync(descriptor_) != 0 ||
      close(std::exchange(descriptor_, -1)) != 0 ||
      rename(temporary_.c_str(), target_.c_str()) != 0) {
    return FileError("write", path_);
  }
  temporary_.clear();
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, std::string_view contents) {
  ASSIGN_OR_RETURN(FileWriter writer, FileWriter::Create(path));
  RETURN_IF_ERROR(writer.Append(contents));
  return writer.Commit();
}

}  // namespace thunkrt
