#ifndef THUNKRT_CLI_OPTIONS_H_
#define THUNKRT_CLI_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/denormals.h"
#include "cli/bench/sweep.h"
#include "compiler/ir/import_options.h"
#include "runtime/load/executable_options.h"

// The command line as it was typed. `thunkrt COMMAND --help` explains each
// flag.

namespace thunkrt::cli {

struct CompileFlags {
  std::vector<std::string> weights;
  std::optional<int> optimization;
  std::vector<std::string> entry_names;
  std::vector<std::string> keep;
  std::optional<HostLayouts> host_layouts;
  std::vector<std::string> layouts;
  std::vector<std::string> aliases;
  bool state = false;
  std::optional<Denormals> denormals;
  bool fill_elided_constants = false;
  std::vector<std::string> dims;
  std::vector<std::string> shapes;
  std::vector<std::string> cut_from;
  std::vector<std::string> cut_to;
  std::vector<std::string> metadata;
  bool operator==(const CompileFlags&) const = default;
};

struct CheckFlags {
  std::vector<std::string> expect;
  std::optional<double> rtol;
  std::optional<double> atol;
  bool finite = false;
  bool nan = false;
};

struct BenchFlags {
  double seconds = 1;
  std::optional<int64_t> runs;
  std::optional<double> warmup_seconds;
  int callers = 1;
  std::optional<double> period_us;
  bool cold = false;
  std::string against;
  std::optional<Sweep> sweep;
  bool profile = false;
};

struct Options {
  std::vector<std::string> models;
  std::string output;
  CompileFlags compile;
  std::vector<std::string> limits;
  std::optional<double> timeout_seconds;
  bool no_check_weights = false;
  bool map_file = false;

  // What to run, and how.
  std::string entry;
  std::optional<int> stage;
  std::vector<std::string> inputs;
  std::optional<uint64_t> seed;
  std::vector<int> threads;  // Only bench takes several.
  std::optional<Backend> backend;
  Scheduling scheduling = Scheduling::kAuto;
  bool sequential = false;  // Overrides the scheduling.
  int64_t repeat = 1;
  std::optional<uint64_t> shuffle_seed;

  CheckFlags check;
  BenchFlags bench;
  std::vector<std::string> dump;
  std::string dump_to;
  std::string record;
  std::string reference;
  std::string thunks;

  // What to report.
  bool json = false;
  bool csv = false;
  bool dot = false;
  bool expressions = false;
  bool values = false;
  std::string trace;
  std::string html;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_OPTIONS_H_
