// A model, not a measurement, of the speed-up that a program's critical path
// and grain sizes allow on machines with more cores.
//   speedup_model FILE.thunk...
// Each is planned for that many cores and run on one, on zeros, to count the
// trips of its loops and the tasks of each thunk. Times are the planner's own
// estimates. Memory bandwidth is taken to grow with the cores.

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "runtime/execute/context.h"
#include "runtime/load/program.h"

namespace thunkrt {
namespace {

class Model final : public RunObserver {
 public:
  explicit Model(const Executable& executable)
      : executable_(executable), totals_(executable.thunks().size()) {}

  absl::Status BeforeThunk(const Thunk& thunk, int,
                           const ExecuteParams&) override {
    running_ = &thunk;
    ++totals_[thunk.id()].runs;
    return absl::OkStatus();
  }
  absl::Status AfterThunk(const Thunk&, int, const ExecuteParams&) override {
    return absl::OkStatus();
  }
  void BeforeTasks(int, int64_t count) override {
    Totals& totals = totals_[running_->id()];
    ++totals.forks;
    totals.tasks += count;
    totals.turns += CeilDiv(count, executable_.num_threads(*running_));
  }

  // Of all the runs of a sequence together.
  double Nanoseconds(const SequencePlan& plan, const ThreadCosts& costs) const {
    double total = 0;
    for (const Stretch& stretch : plan.schedule) {
      const double runs = totals_[(*plan.thunks)[stretch.begin]->id()].runs;
      std::vector<double> starts(stretch.tasks.size());
      double work = 0;
      double critical_path = 0;
      for (size_t index = 0; index < stretch.tasks.size(); ++index) {
        double length = stretch.overlaps() ? runs * costs.graph_task : 0;
        for (const int32_t position : stretch.tasks[index].thunks) {
          length += Nanoseconds(*(*plan.thunks)[position], costs);
        }
        work += length * stretch.num_threads;
        critical_path = std::max(critical_path, starts[index] + length);
        for (const int32_t next : stretch.tasks[index].successors) {
          starts[next] = std::max(starts[next], starts[index] + length);
        }
      }
      total += std::max(critical_path, work / executable_.num_threads()) +
               (stretch.overlaps() ? runs * costs.graph : 0);
    }
    return total;
  }

 private:
  struct Totals {
    double runs = 0;
    double forks = 0;
    double tasks = 0;
    double turns = 0;  // The tasks of the busiest thread.
  };

  double Nanoseconds(const Thunk& thunk, const ThreadCosts& costs) const {
    double nested = 0;
    for (int index = 0; index < thunk.sequences().size(); ++index) {
      nested += Nanoseconds(executable_.plan(thunk, index), costs);
    }
    if (!thunk.sequences().empty()) return nested;
    const auto [runs, forks, tasks, turns] = totals_[thunk.id()];
    return runs * thunk.cost().nanoseconds * (forks > 0 ? turns / tasks : 1) +
           forks * costs.split;
  }

  const Executable& executable_;
  std::vector<Totals> totals_;  // By thunk id.
  const Thunk* running_ = nullptr;
};

struct Times {
  double bound;     // If handing work to other threads were free.
  double expected;  // At the costs that the planner assumes for that.
};

absl::StatusOr<Times> ModelTimes(const Program& program, int cores) {
  Target target = Target::Host();
  target.cores = cores;
  ASSIGN_OR_RETURN(const auto runtime, Runtime::Create({.num_threads = 1}));
  ASSIGN_OR_RETURN(const auto executable,
                   program.Prepare(runtime, 0, {.target = &target}));
  std::vector<Tensor> buffers;
  const auto zeros = [&](const std::vector<Port>& ports) {
    std::vector<void*> addresses;
    for (const Port& port : ports) {
      addresses.push_back(
          buffers.emplace_back(Tensor::Zeros(port.shape).value())
              .mutable_data());
    }
    return addresses;
  };
  Model model(*executable);
  ASSIGN_OR_RETURN(const auto context, Context::Create(executable));
  RETURN_IF_ERROR(context->Run(zeros(executable->signature().parameters),
                               zeros(executable->signature().results),
                               {.observer = &model}));
  return Times{model.Nanoseconds(executable->plan(),
                                 {.split = 0, .graph = 0, .graph_task = 0}),
               model.Nanoseconds(executable->plan(), target.thread_costs)};
}

absl::Status PrintRow(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const Program program, Program::Load(path));
  ASSIGN_OR_RETURN(const Times one, ModelTimes(program, 1));
  std::string row =
      absl::StrFormat("| %s | %.3g |", path.stem().string(), one.bound / 1e6);
  for (const int cores : {2, 8, 32}) {
    ASSIGN_OR_RETURN(const Times many, ModelTimes(program, cores));
    absl::StrAppendFormat(&row, " %.1f (%.1f) |", one.bound / many.expected,
                          one.bound / many.bound);
  }
  std::cout << row << '\n';
  return absl::OkStatus();
}

}  // namespace
}  // namespace thunkrt

int main(int argc, char** argv) {
  std::cout << "Modelled, not measured. In brackets: if handing over work were "
               "free.\n\n"
               "| Model | 1 core, ms | Speed-up on 2 | On 8 | On 32 |\n"
               "|---|---:|---:|---:|---:|\n";
  for (int i = 1; i < argc; ++i) {
    if (const absl::Status status = thunkrt::PrintRow(argv[i]); !status.ok()) {
      std::cerr << status.message() << '\n';
      return 1;
    }
  }
}
