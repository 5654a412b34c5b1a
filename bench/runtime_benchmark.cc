// What the runtime itself costs: dispatch, fork and join, scheduling, loading.

#include <benchmark/benchmark.h>

#include <chrono>
#include <thread>
#include <vector>

#include "runtime/load/program.h"
#include "serialization/writer.h"
#include "tests/testing/fake_thunk.h"

namespace thunkrt::testing {
namespace {

using Clock = std::chrono::steady_clock;

FakeThunk::Body Spin(std::chrono::nanoseconds time) {
  return [time](const Thunk&, const ExecuteParams&) {
    const auto end = Clock::now() + time;
    while (Clock::now() < end) {
    }
    return absl::OkStatus();
  };
}

std::unique_ptr<Context> ContextFor(ThunkSequence thunks, int64_t cells,
                                    const ExecutableOptions& options = {}) {
  return Context::Create(PrepareFakes(Runtime::Create().value(),
                                      std::move(thunks), cells, options)
                             .value())
      .value();
}

void ReportTimePerItem(benchmark::State& state, int64_t items) {
  state.counters["per_item"] =
      benchmark::Counter(items, benchmark::Counter::kIsIterationInvariantRate |
                                    benchmark::Counter::kInvert);
}

void TimeRuns(benchmark::State& state, ThunkSequence thunks, int64_t items) {
  const auto context = ContextFor(std::move(thunks), 1);
  std::vector<uint64_t> cells(1);
  for ([[maybe_unused]] auto _ : state) {
    if (!RunOnCells(*context, cells).ok()) state.SkipWithError("run failed");
  }
  ReportTimePerItem(state, items);
}

ThunkSequence Chain(int64_t length, const FakeThunk::Body& body = nullptr) {
  ThunkSequence thunks;
  for (int64_t i = 0; i < length; ++i) {
    thunks.push_back(Fake({Cells(0)}, {Cells(0)}, body));
  }
  return thunks;
}

void DispatchChain(benchmark::State& state) {
  TimeRuns(state, Chain(state.range()), state.range());
}
BENCHMARK(DispatchChain)->Arg(1)->Arg(1000)->UseRealTime();

// Per trip of a loop of two thunks.
void DispatchLoop(benchmark::State& state) {
  TimeRuns(state, SequenceOf(Loop(state.range(), Chain(2))), state.range());
}
BENCHMARK(DispatchLoop)->Arg(2000)->UseRealTime();

// Per ParallelFor of two tasks, each this many nanoseconds long.
void ForkAndJoin(benchmark::State& state) {
  constexpr int kLoops = 100;
  const auto task = Spin(std::chrono::nanoseconds(state.range()));
  const auto body = [&](const Thunk& thunk, const ExecuteParams& params) {
    params.ParallelFor(
        2, [&](int64_t, std::byte*) { task(thunk, params).IgnoreError(); });
    return absl::OkStatus();
  };
  TimeRuns(state, Chain(kLoops, body), kLoops);
}
BENCHMARK(ForkAndJoin)->Arg(0)->Arg(1000)->Arg(4000)->UseRealTime();

// Independent chains of three thunks of 2 us.
void Branches(benchmark::State& state) {
  constexpr int kNanoseconds = 2000;
  const int64_t branches = state.range(0);
  ThunkSequence thunks;
  for (int64_t i = 0; i < 3 * branches; ++i) {
    thunks.push_back(Fake({}, {Cells(i / 3)},
                          Spin(std::chrono::nanoseconds(kNanoseconds)),
                          {.cost = {.nanoseconds = kNanoseconds}}));
  }
  const auto context =
      ContextFor(std::move(thunks), branches,
                 {.scheduling = state.range(2) != 0 ? Scheduling::kInOrder
                                                    : Scheduling::kAuto});
  std::vector<uint64_t> cells(branches);
  for ([[maybe_unused]] auto _ : state) {
    std::this_thread::sleep_for(std::chrono::microseconds(state.range(1)));
    const auto start = Clock::now();
    if (!RunOnCells(*context, cells).ok()) state.SkipWithError("run failed");
    state.SetIterationTime(
        std::chrono::duration<double>(Clock::now() - start).count());
  }
}
BENCHMARK(Branches)
    ->ArgNames({"branches", "pause_us", "sequential"})
    ->ArgsProduct({{4, 12, 24, 48}, {0, 5000}, {0, 1}})
    ->Iterations(100)
    ->UseManualTime()
    ->Unit(benchmark::kMicrosecond);

// Copies along `chains` interleaved chains, each in two slots of one temporary.
std::string CopyProgram(int64_t thunks, int64_t chains) {
  const Shape shape{ElementType::kF32, {1024}};
  const auto slot = [&](int64_t thunk) {
    return Operand::Dense(0, thunk % (2 * chains) * shape.num_bytes(), shape);
  };
  EntryDef entry{.signature = {.name = "main"},
                 .allocations = {{Allocation::Kind::kTemporary, 0,
                                  2 * chains * shape.num_bytes()}}};
  for (int64_t i = 0; i < thunks; ++i) {
    entry.thunks.emplace_back(
        Symbolic(ThunkInfo{.inputs = {slot(i)}, .outputs = {slot(i + chains)}}),
        spec::Copy{});
  }
  return SerializeProgram({.entries = {std::move(entry)}}).value();
}

// From bytes to a context: verifying, ordering, scheduling and preparing.
void LoadAndSchedule(benchmark::State& state) {
  const std::string bytes = CopyProgram(state.range(0), state.range(1));
  const std::shared_ptr<Runtime> runtime = Runtime::Create().value();
  for ([[maybe_unused]] auto _ : state) {
    const Program program = Program::FromBytes(bytes).value();
    benchmark::DoNotOptimize(
        Context::Create(program.Prepare(runtime, 0).value()).value());
  }
  ReportTimePerItem(state, state.range(0));
}
BENCHMARK(LoadAndSchedule)
    ->ArgNames({"thunks", "chains"})
    ->ArgsProduct({{1000, 10'000, 100'000}, {1, 30, 100'000}})
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace thunkrt::testing
