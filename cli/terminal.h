#ifndef THUNKRT_CLI_TERMINAL_H_
#define THUNKRT_CLI_TERMINAL_H_

#include <string>
#include <string_view>
#include <thread>

// Results go to stdout and messages to stderr. Neither lets a name from a model
// control the terminal.

namespace thunkrt::cli {

inline constexpr std::string_view kEraseLine = "\r\033[K";

// Escapes control characters, line breaks included, and invalid UTF-8.
std::string Printable(std::string_view text);

// These escape all that Printable does but line breaks.
void Print(std::string_view text);
void PrintMessage(std::string_view message);
void PrintNote(std::string_view note);

// The errno of the first Print that failed, or 0.
int PrintError();

// While one lives and stderr is a terminal, work that has lasted a second shows
// as a line with its running time. They do not nest.
class Progress {
 public:
  explicit Progress(std::string_view activity);

 private:
  std::jthread painter_;
};

// Safe in a signal handler.
bool ProgressIsShown();

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_TERMINAL_H_
