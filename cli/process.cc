#include "cli/process.h"

#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>
#include <string_view>
#include <system_error>

#include "base/draft.h"
#include "cli/terminal.h"

namespace thunkrt::cli {
namespace {

// Twice what the libraries' static initialisers allocate. Not all of
// them check that they got it.
constexpr size_t kBytesToStart = 12 << 20;

// Safe in a signal handler, and allocates nothing.
[[noreturn]] void ExitNow(ExitStatus status, std::string_view message) {
  if (const char* draft = newest_draft) unlink(draft);
  const std::string_view erase = ProgressIsShown() ? kEraseLine : "";
  for (const std::string_view part : {erase, std::string_view("thunkrt: "),
                                      message, std::string_view("\n")}) {
    if (write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  _exit(status);
}

void OnSignal(int signal) {
  switch (signal) {
    case SIGALRM:
      ExitNow(kFailed, "the deadline that --timeout set has passed");
    case SIGXCPU:
      ExitNow(kFailed, "the limit on CPU time has been reached");
    case SIGBUS:
      ExitNow(kFailed, "a mapped file was cut short or could not be read");
    case SIGHUP:
    case SIGINT:
    case SIGTERM:
      ExitNow(kFailed, "interrupted");
    default:
      ExitNow(kFailed, "crashed, which is a bug in thunkrt");
  }
}

[[noreturn]] void OnUncaughtException() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    ExitNow(kRefused, "out of memory");
  } catch (const std::exception& error) {
    ExitNow(kFailed, error.what());
  }
  ExitNow(kFailed, "terminated, which is a bug in thunkrt");
}

void Handle(int signal) {
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_ONSTACK;
  sigfillset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
}

// What nohup ignores or a sanitizer handles stays that way.
bool HasDefaultAction(int signal) {
  struct sigaction current = {};
  sigaction(signal, nullptr, &current);
  return current.sa_handler == SIG_DFL;
}

ExitStatus ExitStatusOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kAborted:
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kInternal:
      return kFailed;
    default:
      return kRefused;
  }
}

}  // namespace

void ExitInsteadOfDying() {
  void* room = mmap(nullptr, kBytesToStart, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) ExitNow(kRefused, "out of memory");
  munmap(room, kBytesToStart);
  std::set_terminate(OnUncaughtException);
  // These become errors of the write that raised them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (HasDefaultAction(SIGSEGV)) {
    static char spare_stack[1 << 16];  // For when the real one has overflowed.
    const stack_t stack = {spare_stack, 0, sizeof(spare_stack)};
    sigaltstack(&stack, nullptr);
  }
  Handle(SIGINT);
  for (const int signal :
       {SIGHUP, SIGTERM, SIGXCPU, SIGBUS, SIGSEGV, SIGILL, SIGFPE, SIGABRT}) {
    if (HasDefaultAction(signal)) Handle(signal);
  }
}

void ExitAfter(double seconds) {
  Handle(SIGALRM);
  itimerval timer = {};
  timer.it_value.tv_sec = static_cast<time_t>(seconds);
  timer.it_value.tv_usec = (seconds - timer.it_value.tv_sec) * 1e6;
  setitimer(ITIMER_REAL, &timer, nullptr);
}

ExitStatus Conclude(const absl::StatusOr<ExitStatus>& outcome) {
  if (!outcome.ok()) {
    PrintMessage(outcome.status().message());
    return ExitStatusOf(outcome.status().code());
  }
  const int error = PrintError();
  if (error == 0) return *outcome;
  // A reader such as head that has seen enough needs no message.
  if (error != EPIPE) {
    PrintMessage("cannot write the output: " +
                 std::generic_category().message(error));
  }
  return kRefused;
}

}  // namespace thunkrt::cli
