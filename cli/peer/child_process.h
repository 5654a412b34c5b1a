#ifndef THUNKRT_CLI_PEER_CHILD_PROCESS_H_
#define THUNKRT_CLI_PEER_CHILD_PROCESS_H_

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace thunkrt::cli {

// A program that reads requests from its standard input and answers on its
// standard output. It ends with this object, or with this process.
class ChildProcess {
 public:
  // A program that cannot be run ends at once.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(
      std::vector<std::string> arguments);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Each is false if the child has ended.
  bool Write(const void* data, size_t size);
  bool Read(void* data, size_t size);
  bool ReadLine(std::string& line);

  // Keeps threads that spin from taking CPU time until the next Write.
  void Pause();

 private:
  ChildProcess(pid_t id, int socket);

  const pid_t id_;
  const int socket_;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_PEER_CHILD_PROCESS_H_
