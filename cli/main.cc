#include "base/status.h"
#include "cli/command_line.h"
#include "cli/overwriting.h"
#include "cli/process.h"

namespace thunkrt::cli {
namespace {

absl::StatusOr<ExitStatus> Run(int argc, const char* const* argv) {
  ASSIGN_OR_RETURN(const Invocation invocation, ParseCommandLine(argc, argv));
  if (invocation.command == nullptr) return kDone;
  RETURN_IF_ERROR(CheckNothingIsOverwritten(invocation.options));
  if (invocation.options.timeout_seconds) {
    ExitAfter(*invocation.options.timeout_seconds);
  }
  return invocation.command(invocation.options);
}

// Runs before the libraries' static initialisers, which allocate.
[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kFirst =
    ExitInsteadOfDying;

}  // namespace
}  // namespace thunkrt::cli

int main(int argc, char** argv) {
  return thunkrt::cli::Conclude(thunkrt::cli::Run(argc, argv));
}
