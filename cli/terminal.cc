#include "cli/terminal.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace thunkrt::cli {
namespace {

std::atomic<bool> progress_is_shown = false;
int print_error = 0;

// The bytes of the character that `text` starts with, or 0 if that is a control
// character or not UTF-8.
size_t PrintableLength(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<uint8_t>(text[i]); };
  const uint8_t lead = byte(0);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  return lead == 0xc2 && byte(1) < 0xa0 ? 0 : length;
}

std::string Escape(std::string_view text, bool keep_line_breaks) {
  std::string escaped;
  while (!text.empty()) {
    const size_t length =
        keep_line_breaks && text[0] == '\n' ? 1 : PrintableLength(text);
    if (length > 0) {
      escaped += text.substr(0, length);
    } else {
      absl::StrAppendFormat(&escaped, "\\x%02x", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return escaped;
}

void WriteToStderr(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void EraseProgress() {
  if (progress_is_shown.exchange(false)) WriteToStderr(kEraseLine);
}

void PaintProgress(const std::stop_token& stop, const std::string& activity) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never_notified;
  for (int seconds = 1;; ++seconds) {
    never_notified.wait_for(lock, stop, std::chrono::seconds(1),
                            [] { return false; });
    if (stop.stop_requested()) return EraseProgress();
    progress_is_shown = true;
    WriteToStderr(absl::StrCat(kEraseLine, activity, "... ", seconds, " s"));
  }
}

}  // namespace

std::string Printable(std::string_view text) { return Escape(text, false); }

void Print(std::string_view text) {
  if (print_error != 0) return;
  EraseProgress();
  const std::string escaped = Escape(text, true);
  if (std::fwrite(escaped.data(), 1, escaped.size(), stdout) < escaped.size() ||
      std::fflush(stdout) != 0) {
    print_error = errno;
  }
}

void PrintMessage(std::string_view message) {
  EraseProgress();
  WriteToStderr(absl::StrCat("thunkrt: ", Escape(message, true), "\n"));
}

void PrintNote(std::string_view note) {
  PrintMessage(absl::StrCat("note: ", note));
}

int PrintError() { return print_error; }

Progress::Progress(std::string_view activity) {
  if (isatty(STDERR_FILENO)) {
    painter_ = std::jthread(PaintProgress, Printable(activity));
  }
}

bool ProgressIsShown() { return progress_is_shown; }

}  // namespace thunkrt::cli
