#include "cli/peer/child_process.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "absl/memory/memory.h"

namespace thunkrt::cli {

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    std::vector<std::string> arguments) {
  std::vector<char*> words;
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return absl::ErrnoToStatus(errno, "cannot start " + arguments[0]);
  const pid_t id = fork();
  if (id == 0) {
    // Otherwise one that is paused would stay for ever.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    execvp(words[0], words.data());
    _exit(1);
  }
  const int error = errno;
  close(ends[1]);
  if (id > 0) return absl::WrapUnique(new ChildProcess(id, ends[0]));
  close(ends[0]);
  return absl::ErrnoToStatus(error, "cannot start " + arguments[0]);
}

ChildProcess::ChildProcess(pid_t id, int socket) : id_(id), socket_(socket) {}

ChildProcess::~ChildProcess() {
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
  close(socket_);
}

bool ChildProcess::Write(const void* data, size_t size) {
  kill(id_, SIGCONT);
  for (const char* next = static_cast<const char*>(data); size > 0;) {
    const ssize_t count = send(socket_, next, size, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return false;
    next += count;
    size -= count;
  }
  return true;
}

bool ChildProcess::Read(void* data, size_t size) {
  for (char* next = static_cast<char*>(data); size > 0;) {
    const ssize_t count = read(socket_, next, size);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    next += count;
    size -= count;
  }
  return true;
}

bool ChildProcess::ReadLine(std::string& line) {
  line.clear();
  for (char next = 0; Read(&next, 1); line += next) {
    if (next == '\n') return true;
  }
  return false;
}

void ChildProcess::Pause() { kill(id_, SIGSTOP); }

}  // namespace thunkrt::cli
