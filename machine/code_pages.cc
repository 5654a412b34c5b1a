#include "machine/code_pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/shape.h"

namespace thunkrt {
namespace {

std::atomic<bool> forbidden = false;

size_t WholePages(size_t bytes) {
  return RoundUp(bytes, sysconf(_SC_PAGESIZE));
}

void TellProfilers(const uint8_t* code, size_t size, std::string_view name) {
  const char* wanted = secure_getenv("THUNKRT_PERF_MAP");
  if (wanted == nullptr || std::string_view(wanted) != "1") return;
  // A name comes from a file, and must not start a line of its own.
  const std::string line = absl::StrCat(absl::Hex(code), " ", absl::Hex(size),
                                        " thunkrt:", absl::CEscape(name), "\n");
  // Anyone can guess the path, so it must be a plain file of this user's.
  const int file =
      open(absl::StrCat("/tmp/perf-", getpid(), ".map").c_str(),
           O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
           S_IRUSR | S_IWUSR);
  if (file < 0) return;
  struct stat status;
  if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
      status.st_uid == geteuid() && status.st_nlink == 1) {
    [[maybe_unused]] const ssize_t written =
        write(file, line.data(), line.size());
  }
  close(file);
}

}  // namespace

CodePages::CodePages(size_t capacity) : bytes_(WholePages(capacity)) {
  void* pages = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages != MAP_FAILED) data_ = static_cast<uint8_t*>(pages);
}

CodePages::~CodePages() {
  if (data_ != nullptr) munmap(data_, bytes_);
}

bool CodePages::Seal(size_t size, std::string_view name) {
  const size_t kept = WholePages(size);
  if (kept < bytes_ && munmap(data_ + kept, bytes_ - kept) == 0) bytes_ = kept;
  if (mprotect(data_, bytes_, PROT_READ | PROT_EXEC) != 0) {
    if (errno != ENOMEM) forbidden.store(true, std::memory_order_relaxed);
    return false;
  }
  TellProfilers(data_, size, name);
  return true;
}

bool CodePages::AreForbidden() {
  return forbidden.load(std::memory_order_relaxed);
}

}  // namespace thunkrt
