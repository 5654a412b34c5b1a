#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/names.h"
#include "base/status.h"
#include "cli/terminal.h"
#include "cli/version.h"

namespace thunkrt::cli {
namespace {

// Adds flags to one group of a command's help.
class Flags {
 public:
  Flags(CLI::App& app, const char* group) : app_(app), group_(group) {}

  CLI::Option* Switch(const char* name, bool& target, const char* help) {
    return app_.add_flag(name, target, help)->group(group_);
  }

  CLI::Option* Text(const char* name, const char* form, std::string& target,
                    const char* help) {
    return Add(name, form, help, [&target](const std::string& text) {
      target = text;
      return !text.empty();
    });
  }

  CLI::Option* List(const char* name, const char* form,
                    std::vector<std::string>& target, const char* help) {
    const auto append = [&target](const std::string& text) {
      target.push_back(text);
      return !text.empty();
    };
    return Add(name, form, help, append)->take_all();
  }

  // `target` is a number, or an optional one, that may be `least` to `most`.
  template <typename Number, typename Target>
  CLI::Option* Bounded(const char* name, const char* form, Target& target,
                       Number least, Number most, const char* help) {
    return Add(name, form, help, [=, &target](const std::string& text) {
      target = ParseBounded(name, text, least, most);
      return true;
    });
  }

  // `parse` takes the flag's name and its text.
  template <typename Value, typename Parse>
  CLI::Option* Choice(const char* name, const char* form, Value& target,
                      Parse parse, const char* help) {
    return Add(name, form, help, [=, &target](const std::string& text) {
      const auto choice = parse(name, text);
      if (!choice.ok())
        throw CLI::ValidationError(std::string(choice.status().message()));
      target = *choice;
      return true;
    });
  }

  CLI::Option* Counts(const char* name, const char* form,
                      std::vector<int>& target, int most, const char* help) {
    return Add(name, form, help, [=, &target](const std::string& text) {
      for (const std::string_view count : absl::StrSplit(text, ',')) {
        target.push_back(ParseBounded(name, count, 0, most));
      }
      return true;
    });
  }

 private:
  template <typename Number>
  static Number ParseBounded(const char* name, std::string_view text,
                             Number least, Number most) {
    Number number{};
    bool parsed = false;
    if constexpr (std::is_integral_v<Number>) {
      parsed = absl::SimpleAtoi(text, &number);
    } else {
      parsed = absl::SimpleAtod(text, &number);
    }
    if (parsed && number >= least && number <= most) return number;
    throw CLI::ValidationError(absl::StrCat(
        name, " takes a ", std::is_integral_v<Number> ? "whole " : "",
        "number from ", least, " to ", most, ", not '", text, "'"));
  }

  CLI::Option* Add(const char* name, const char* form, const char* help,
                   std::function<bool(const std::string&)> take) {
    const CLI::callback_t take_all = [take](const CLI::results_t& texts) {
      return std::all_of(texts.begin(), texts.end(), take);
    };
    return app_.add_option(name, take_all, help)
        ->type_name(form)
        ->group(group_);
  }

  CLI::App& app_;
  const char* group_;
};

// A parser for Flags::Choice. `words` are the enum's values, in order.
template <typename Enum>
auto EnumOf(std::vector<std::string_view> words) {
  return [=](const char* name, std::string_view text) -> absl::StatusOr<Enum> {
    const auto word = std::ranges::find(words, text);
    if (word != words.end()) return static_cast<Enum>(word - words.begin());
    return InvalidArgument(name, " takes ", absl::StrJoin(words, " or "),
                           ", not '", text, "'");
  };
}

constexpr int kMaxThreads = 1024;
constexpr int64_t kMaxCount = 1'000'000'000;
constexpr double kMaxSeconds = 1e6;
constexpr uint64_t kMaxSeed = UINT64_MAX;

void AddCompileFlags(CLI::App& app, CompileFlags& to) {
  Flags flags(app, "Compiling a .mlir, .hlo, .onnx or .json");
  flags.List("--weights", "[NAME=]FILE", to.weights,
             "Turn parameters into constants");
  flags.Bounded("-O", "0|1", to.optimization, 0, 1,
                "-O0 skips passes, fusion and buffer reuse");
  flags.List("--entry-name", "NAME", to.entry_names,
             "Name the entry points, in order");
  flags.List("--keep", "VALUE", to.keep,
             "Keep a source value in memory, to dump it");
  flags.Choice("--host-layouts", "row-major|module", to.host_layouts,
               EnumOf<HostLayouts>({"row-major", "module"}),
               "Whether to honour the layouts in an HLO header");
  flags.List("--layout", "NAME={0,1}", to.layouts,
             "Set a parameter's or result's host layout");
  flags.List("--alias", "OUTPUT=INPUT", to.aliases,
             "Compute a result in a parameter's buffer");
  flags.Switch("--state", to.state,
               "Update state in place: present in past's buffer, and so on");
  flags.Choice("--denormals", "keep|flush", to.denormals,
               EnumOf<Denormals>({"keep", "flush"}),
               "By default HLO flushes them and ONNX keeps them");
  flags.Switch("--fill-elided-constants", to.fill_elided_constants,
               "Make up the constants that a dump left out; for timing only");
  flags.List("--shape", "INPUT=N,NAME,...", to.shapes,
             "Set an input's dimensions to numbers, names or formulas");
  flags.List("--from", "VALUE", to.cut_from,
             "Start an ONNX model at these values, as its inputs");
  flags.List("--to", "VALUE", to.cut_to,
             "End it at these values, in place of its outputs");
  flags.List("--metadata", "KEY=VALUE", to.metadata,
             "Store a note in the file");
}

void AddCommonFlags(CLI::App& app, Options& to) {
  Flags(app, "Free sizes")
      .List("--dims", "NAME=N,...", to.compile.dims,
            "Fix sizes, or bound them as 1..512, with an entry point for each "
            "use; for a .thunk or .json, choose the sizes of this call");
  AddCompileFlags(app, to.compile);
  Flags flags(app, "Limits");
  flags.List("--limit", "NAME=N", to.limits,
             "Change a limit, such as max_context_bytes=128G");
  flags.Bounded("--timeout", "SECONDS", to.timeout_seconds, 1e-3, kMaxSeconds,
                "Give up after this long, with status 3");
  flags.Switch("--no-check-weights", to.no_check_weights,
               "Load a .thunk without checking its weights for damage");
  flags.Switch("--map-file", to.map_file,
               "Map a .thunk, which must then not be changed in place");
}

void AddPlanFlags(Flags& flags, Options& to) {
  flags.Choice("--backend", "NAME", to.backend, ParseBackend,
               "auto, onednn or highway; by default $THUNKRT_BACKEND or auto");
  CLI::Option* schedule =
      flags.Choice("--schedule", "NAME", to.scheduling, ParseScheduling,
                   "auto, task-graph or in-order; by default auto");
  flags
      .Switch("--sequential", to.sequential, "The same as --schedule in-order")
      ->excludes(schedule);
}

void AddRunFlags(CLI::App& app, Options& to) {
  Flags flags(app, "Running");
  flags.Text("--entry", "NAME", to.entry,
             "The entry point; by default the one that the inputs fit");
  flags.List("-i,--input", "[NAME=]FILE", to.inputs,
             "A .safetensors, .npy, .npz, .pb or folder, or a literal");
  flags.Bounded("--seed", "N", to.seed, uint64_t{0}, kMaxSeed,
                "Make up missing inputs, and seed random operators");
  flags.Counts("--threads", "N", to.threads, kMaxThreads,
               "By default one for each core; bench sweeps 1,2,4");
  AddPlanFlags(flags, to);
}

CLI::Option* AddStageFlag(CLI::App& app, Options& to) {
  return Flags(app, "Free sizes")
      .Bounded("--stage", "N", to.stage, 0, INT32_MAX,
               "Where sizes depend on data, take only this stage's first run");
}

void AddToleranceFlags(Flags& flags, CheckFlags& to) {
  constexpr double kMaxTolerance = 1e300;
  flags.Bounded("--rtol", "X", to.rtol, 0.0, kMaxTolerance,
                "Relative tolerance; by default the file's, else the type's");
  flags.Bounded("--atol", "X", to.atol, 0.0, kMaxTolerance,
                "Absolute tolerance, likewise");
}

void AddPictureFlags(Flags& flags, Options& to) {
  flags.Text("--trace", "FILE", to.trace, "Write a timeline for Perfetto");
  flags.Text("--html", "FILE", to.html,
             "Write a page with graph, timeline, buffers and profile");
}

void DescribeCompile(CLI::App& app, Options& to) {
  Flags(app, "Output")
      .Text("-o,--output", "X.thunk", to.output, "The file to write")
      ->required();
}

void DescribeReplay(CLI::App& app, Options& to) {
  AddRunFlags(app, to);
  Flags results(app, "Results");
  results.Text("-o,--output", "FILE|DIR/", to.output,
               "Write a .safetensors, .npz or .npy, or a .npy each");
  results.List("--expect", "[NAME=]FILE", to.check.expect,
               "Exit with status 1 if the results differ from these");
  AddToleranceFlags(results, to.check);
  results.Bounded("--repeat", "N", to.repeat, int64_t{1}, kMaxCount,
                  "Run N times in one context and report the last");
  results
      .Text("--record", "FILE", to.record,
            "Write the program, inputs and results to one file")
      ->excludes(AddStageFlag(app, to));
  Flags debug(app, "Debugging");
  debug.Switch("--check-finite", to.check.finite,
               "Stop at the first thunk to write a NaN or an infinity");
  debug.Switch("--check-nan", to.check.nan, "Likewise, but allow infinities");
  debug.List("--dump", "VALUE", to.dump,
             "Show a source value; * matches any text");
  debug.Text("--dump-to", "FILE|DIR/", to.dump_to,
             "Write the dumped values instead");
  debug.Bounded("--shuffle", "SEED", to.shuffle_seed, uint64_t{0}, kMaxSeed,
                "Run the thunks in a random legal order");
  AddPictureFlags(debug, to);
}

void DescribeBench(CLI::App& app, Options& to) {
  AddRunFlags(app, to);
  BenchFlags& bench = to.bench;
  Flags how(app, "Measuring");
  CLI::Option* seconds =
      how.Bounded("--seconds", "S", bench.seconds, 0.0, kMaxSeconds,
                  "How long to measure; by default 1");
  how.Bounded("--runs", "N", bench.runs, int64_t{1}, kMaxCount,
              "Measure exactly N calls by each caller instead")
      ->excludes(seconds);
  how.Bounded("--warmup", "S", bench.warmup_seconds, 0.0, kMaxSeconds,
              "How long to run first; by default a fifth of --seconds");
  CLI::Option* callers =
      how.Bounded("--callers", "N", bench.callers, 1, kMaxThreads,
                  "Call from N threads at once");
  CLI::Option* period =
      how.Bounded("--period-us", "US", bench.period_us, 1.0, kMaxSeconds * 1e3,
                  "Start a call every US microseconds");
  how.Switch("--cold", bench.cold, "Empty the caches before each call")
      ->excludes(callers)
      ->excludes(period);
  how.Text("--against", "MODEL", bench.against,
           "Compare with another program or onnxruntime, interleaved")
      ->excludes(callers)
      ->excludes(period);
  how.Choice("--sweep", "NAME=SIZES", bench.sweep, ParseSweep,
             "Plot time against a free size: 1,4,16 or 1..512 or 8..64:8")
      ->excludes(AddStageFlag(app, to));
  Flags report(app, "Reporting");
  report.Switch("--profile", bench.profile, "Time each thunk");
  CLI::Option* json = report.Switch("--json", to.json, "Print one JSON object");
  report.Switch("--csv", to.csv, "Print the summary, or the profile, as CSV")
      ->excludes(json);
  AddPictureFlags(report, to);
}

void DescribeInspect(CLI::App& app, Options& to) {
  AddStageFlag(app, to);
  Flags flags(app, "Reporting");
  flags.Text("--entry", "NAME", to.entry, "Show only this entry point");
  flags.List("-i,--input", "[NAME=]FILE", to.inputs,
             "Show it at the sizes that these inputs give");
  flags.Counts("--threads", "N", to.threads, kMaxThreads,
               "Show the kernels chosen for N threads");
  AddPlanFlags(flags, to);
  flags.Switch("-e,--expressions", to.expressions,
               "Show what each thunk computes");
  flags.Switch("--values", to.values, "Show the values that can be dumped");
  CLI::Option* json = flags.Switch("--json", to.json, "Print one JSON object");
  flags.Switch("--dot", to.dot, "Print the thunk graph for Graphviz")
      ->excludes(json);
  flags.Text("--html", "FILE", to.html, "Write a page with graph and buffers");
}

void DescribeDisassemble(CLI::App& app, Options& to) {
  Flags(app, "Output")
      .Text("-o,--output", "X.json", to.output,
            "The file to write; by default it is printed");
}

void DescribeCompare(CLI::App& app, Options& to) {
  AddRunFlags(app, to);
  Flags flags(app, "Comparing");
  flags.Text(
      "--reference", "FILE", to.reference,
      "A program, tensors named as values, or onnxruntime; by default -O0");
  AddToleranceFlags(flags, to.check);
}

void DescribeExtract(CLI::App& app, Options& to) {
  AddRunFlags(app, to);
  AddStageFlag(app, to);
  Flags flags(app, "Extracting");
  flags
      .Text("--thunk", "N|FIRST-LAST|NAME", to.thunks,
            "The thunks, as inspect lists them")
      ->required();
  flags.Text("-o,--output", "X.thunk", to.output, "The recording to write")
      ->required();
}

struct CommandSpec {
  const char* name;
  Command command;
  void (*describe)(CLI::App&, Options&);
  const char* summary;
  const char* examples;
};

constexpr CommandSpec kCommands[] = {
    {"compile", Compile, DescribeCompile,
     "Compile StableHLO, HLO, ONNX or a JSON sequence into a .thunk file",
     "  thunkrt compile model.hlo --weights weights.safetensors -o "
     "model.thunk\n"
     "  thunkrt compile model.onnx -o model.thunk\n"
     "  thunkrt compile model.onnx --dims batch=1,length=1..512 -o "
     "model.thunk"},
    {"replay", Replay, DescribeReplay,
     "Run a program on given inputs, and show, save or check its results",
     "  thunkrt replay model.thunk --input x=x.npy --output results/\n"
     "  thunkrt replay model.thunk --input in.npz --expect out.npz --rtol "
     "1e-3\n"
     "  thunkrt replay model.hlo --input 'x=[1, 2, 3]' -O0 --check-finite"},
    {"bench", Bench, DescribeBench, "Measure a program, or each of its thunks",
     "  thunkrt bench model.thunk --threads 1,2,4\n"
     "  thunkrt bench model.thunk --dims batch=1 --sweep length=1..512\n"
     "  thunkrt bench model.thunk --profile --html report.html\n"
     "  thunkrt bench new.thunk --against old.thunk\n"
     "  thunkrt bench model.onnx --dims batch=1 --against onnxruntime"},
    {"inspect", Inspect, DescribeInspect,
     "List a program's entry points, buffers and thunks",
     "  thunkrt inspect model.thunk --expressions\n"
     "  thunkrt inspect model.thunk --dims batch=1,length=16\n"
     "  thunkrt inspect model.thunk --dot | dot -Tsvg > graph.svg"},
    {"disassemble", Disassemble, DescribeDisassemble,
     "Write a program as JSON that compile reads back",
     "  thunkrt disassemble model.thunk -o model.json"},
    {"compare", Compare, DescribeCompare,
     "Name the first value that differs from -O0 or from a reference",
     "  thunkrt compare model.hlo --input x.npy\n"
     "  thunkrt compare model.onnx --input x.npy --reference layers.npz\n"
     "  thunkrt compare model.onnx --input x.npy --reference onnxruntime"},
    {"extract", Extract, DescribeExtract,
     "Cut some thunks, with their real inputs, into a file that runs alone",
     "  thunkrt extract model.thunk --input x.npy --thunk 12-14 -o cut.thunk\n"
     "  thunkrt bench cut.thunk"},
};

constexpr char kFooter[] =
    "Examples:\n"
    "  thunkrt compile model.hlo --weights weights.safetensors -o model.thunk\n"
    "  thunkrt replay model.thunk --input x.npy --output results/\n"
    "  thunkrt bench model.thunk --profile\n"
    "  thunkrt replay --help\n\n"
    "Exit status: 0 done, 1 results differ, 2 refused, 3 failed while running.";

void Describe(CLI::App& app, Invocation& invocation) {
  constexpr int kHelpColumn = 34;
  app.get_formatter()->column_width(kHelpColumn);
  app.get_formatter()->enable_footer_formatting(false);
  app.set_version_flag("--version", VersionText, "Print versions and exit");
  for (const CommandSpec& spec : kCommands) {
    CLI::App& command = *app.add_subcommand(spec.name, spec.summary);
    const bool compiles = spec.command == Compile;
    command
        .add_option("MODEL", invocation.options.models,
                    compiles ? "The models, each an entry point"
                             : "A .thunk, .mlir, .hlo, .onnx or .json file")
        ->type_name("")
        ->required();
    spec.describe(command, invocation.options);
    AddCommonFlags(command, invocation.options);
    command.footer(absl::StrCat("Examples:\n", spec.examples));
    command.callback([&] { invocation.command = spec.command; });
  }
  app.footer(kFooter);
  app.require_subcommand(1);
}

absl::Status Mistyped(std::string_view what, const std::string& word,
                      const std::vector<std::string>& known) {
  if (std::ranges::count(known, word) > 0) return absl::OkStatus();
  return InvalidArgument("there is no ", what, " '", word, "'; did you mean '",
                         NearestName(word, known), "'?");
}

// CLI11 would only say that something was not expected, or is missing.
absl::Status CheckSpelling(CLI::App& app,
                           absl::Span<const char* const> arguments) {
  if (arguments.empty()) {
    return InvalidArgument("a command is needed\n\n", app.help());
  }
  const CLI::App* scope = &app;
  if (arguments[0][0] != '-') {
    std::vector<std::string> commands;
    for (const CommandSpec& spec : kCommands) commands.emplace_back(spec.name);
    RETURN_IF_ERROR(Mistyped("command", arguments[0], commands));
    scope = app.get_subcommand(arguments[0]);
  }
  std::vector<std::string> flags;
  for (const CLI::Option* option : scope->get_options()) {
    for (const std::string& name : option->get_lnames()) {
      flags.push_back("--" + name);
    }
  }
  for (const std::string argument : arguments) {
    if (argument == "--") break;
    if (!argument.starts_with("--")) continue;
    RETURN_IF_ERROR(
        Mistyped("flag", argument.substr(0, argument.find('=')), flags));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Invocation> ParseCommandLine(int argc, const char* const* argv) {
  Invocation invocation;
  CLI::App app("Compiles, runs and measures JAX and ONNX models.", "thunkrt");
  Describe(app, invocation);
  RETURN_IF_ERROR(CheckSpelling(app, absl::MakeSpan(argv + 1, argv + argc)));
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    Print(app.help());
    return Invocation();
  } catch (const CLI::CallForVersion& version) {
    Print(version.what());
    return Invocation();
  } catch (const CLI::ParseError& error) {
    return InvalidArgument(error.what(), "; see --help");
  }
  const Options& options = invocation.options;
  if (invocation.command != Compile && options.models.size() > 1) {
    return InvalidArgument("'", options.models[1], "' was not expected: this ",
                           "command takes one model, and each file of tensors ",
                           "follows a flag of its own");
  }
  if (invocation.command != Bench && options.threads.size() > 1) {
    return InvalidArgument("only bench takes a list for --threads");
  }
  return invocation;
}

}  // namespace thunkrt::cli
