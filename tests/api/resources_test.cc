// What a host can count on: allocations, system calls, page faults and threads.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "tests/api/host.h"

// Sanitizers bring their own allocator, system calls and threads.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace {

// Of this thread. The allocation with number `failing` fails, and so do all
// later ones if `keep_failing`.
struct HeapCounts {
  int64_t made = 0;
  int64_t live = 0;
  int64_t failing = -1;
  bool keep_failing = false;
};
thread_local constinit HeapCounts heap;

template <typename Allocate>
void* Counted(Allocate allocate) {
  const int64_t number = heap.made++;
  if (number == heap.failing ||
      (heap.keep_failing && heap.failing >= 0 && number > heap.failing)) {
    errno = ENOMEM;
    return nullptr;
  }
  ++heap.live;
  return allocate();
}

}  // namespace

// These replace glibc's for every library in the process.
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_memalign(size_t, size_t);
void __libc_free(void*);

void* malloc(size_t size) noexcept {
  return Counted([&] { return __libc_malloc(size); });
}
void* calloc(size_t count, size_t size) noexcept {
  return Counted([&] { return __libc_calloc(count, size); });
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return Counted([&] { return __libc_memalign(alignment, size); });
}
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  *block = aligned_alloc(alignment, size);
  return *block == nullptr ? ENOMEM : 0;
}
void free(void* block) noexcept {
  heap.live -= block != nullptr;
  __libc_free(block);
}
}
#pragma GCC visibility pop

namespace thunkrt::testing {
namespace {

namespace fs = std::filesystem;

// A context with zeroed buffers, donating all that it can.
class WarmCall {
 public:
  explicit WarmCall(const Executable& executable) : context_(executable) {
    for (const Port& port : executable.entry().parameters()) {
      inputs_.emplace_back(storage_.emplace_back(port.size_bytes()));
    }
    for (const Port& port : executable.entry().results()) {
      outputs_.emplace_back(port.alias()
                                ? storage_[*port.alias()]
                                : storage_.emplace_back(port.size_bytes()));
    }
    Run();
  }
  void Run() { context_.Run(inputs_, outputs_); }

 private:
  Context context_;
  std::vector<FileImage> storage_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
};

// Samples, and the files that THUNKRT_STEADY_PROGRAMS lists between colons.
std::vector<WarmCall> SingleThreadedCalls() {
  const Runtime runtime({.num_threads = 1});
  runtime.RegisterCustomCall("host", [](const Call&) {});
  std::vector<WarmCall> calls;
  calls.emplace_back(
      Program::FromMemory(runtime, AccumulatorProgram()).Prepare("add_4"));
  for (const FileImage& bytes : {CustomCallProgram(), NetworkProgram(4, 64)}) {
    calls.emplace_back(Program::FromMemory(runtime, bytes).Prepare());
  }
  const char* more = std::getenv("THUNKRT_STEADY_PROGRAMS");
  std::istringstream paths(more == nullptr ? "" : more);
  for (std::string path; std::getline(paths, path, ':');) {
    calls.emplace_back(Program::Load(runtime, path).Prepare());
  }
  return calls;
}

int64_t PageFaults() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

TEST(WarmRunTest, MakesNoAllocationOrPageFault) {
  const int64_t at_start = heap.made;
  for (WarmCall& call : SingleThreadedCalls()) {
    const int64_t allocations = heap.made;
    ASSERT_GT(allocations, at_start) << "nothing is being counted";
    int64_t fewest_faults = INT64_MAX;  // The kernel may move a page any time.
    for (int run = 0; run < 5; ++run) {
      const int64_t faults = PageFaults();
      call.Run();
      fewest_faults = std::min(fewest_faults, PageFaults() - faults);
    }
    EXPECT_EQ(heap.made - allocations, 0);
    EXPECT_EQ(fewest_faults, 0);
  }
}

// Binds and runs the accumulator with free sizes, on buffers that are its own.
class FreeCall {
 public:
  thunkrt_code Run(int64_t batch, int64_t length) {
    const int64_t dims[] = {batch, length};
    const thunkrt_argument arguments[] = {{dims, 2}, {dims, 2}};
    const auto first = [&](Floats& all) {
      return Output(std::span(all).first(batch * length));
    };
    const thunkrt_buffer buffers[] = {first(x_), first(state_), first(y_)};
    const thunkrt_buffer parameters[] = {buffers[1], buffers[0]};
    thunkrt_error* error =
        thunkrt_context_bind(context_.get(), arguments, 2, nullptr);
    if (error == nullptr) {
      error = thunkrt_context_run(context_.get(), parameters, 2, buffers + 1, 2,
                                  nullptr);
    }
    const thunkrt_code code = thunkrt_error_code(error);
    thunkrt_error_destroy(error);
    return code;
  }

 private:
  Context context_{
      Program::FromMemory(Runtime({.num_threads = 1}), FreeAccumulatorProgram())
          .Prepare()};
  Floats state_ = Floats(100 * 100), x_ = state_, y_ = state_;
};

TEST(WarmRunTest, RepeatedSizesMakeNoAllocation) {
  FreeCall call;
  const auto run_each_size = [&] {
    const int64_t before = heap.made;
    for (int64_t i = 0; i < 200; ++i)
      EXPECT_EQ(call.Run(i / 20, i % 20), THUNKRT_OK);
    return heap.made - before;
  };
  ASSERT_GT(run_each_size(), 0) << "nothing is being counted";
  EXPECT_EQ(run_each_size(), 0);
}

TEST(WarmRunTest, NewSizesTakeThePlaceOfOldOnes) {
  FreeCall call;
  int64_t live_when_full = 0;
  for (int64_t i = 0; i < 100 * 100; ++i) {
    ASSERT_EQ(call.Run(1 + i / 100, 1 + i % 100), THUNKRT_OK);
    if (i == 3000) live_when_full = heap.live;
  }
  const int64_t growth = heap.live - live_when_full;
  EXPECT_LT(growth, 1000) << "blocks, for 7,000 more sizes";
}

TEST(FaultTest, AFailedAllocationInAScriptHarmsNoLaterCall) {
  const Floats x = {5, 6, 7};
  const int64_t count[] = {2}, dims[] = {3};
  const bool again[] = {false};
  const Array arguments[] = {{x, dims}, {count, {}}, {again, {}}};
  for (int64_t failing = 0;; ++failing) {
    Context context(
        Program::FromMemory(Runtime({.num_threads = 1}), StagedPrefixProgram())
            .Prepare());
    thunkrt_array results[2];
    heap = {.failing = failing};
    thunkrt_error* error =
        thunkrt_context_call(context.get(), arguments, 3, results, 2, nullptr);
    const int64_t made = std::exchange(heap, {}).made;
    ASSERT_THAT(thunkrt_error_code(error),
                ::testing::AnyOf(THUNKRT_OK, THUNKRT_RESOURCE_EXHAUSTED));
    thunkrt_error_destroy(error);
    ASSERT_THAT(context.Call(arguments)[0].elements<float>(),
                ::testing::ElementsAre(5, 6));
    if (made <= failing) break;
  }
}

TEST(FaultTest, AFailedAllocationWhileBindingHarmsNoLaterRun) {
  for (int64_t failing = 0;; ++failing) {
    FreeCall call;
    heap = {.failing = failing};
    const thunkrt_code code = call.Run(3, 50);
    const int64_t made = std::exchange(heap, {}).made;
    ASSERT_THAT(code, ::testing::AnyOf(THUNKRT_OK, THUNKRT_RESOURCE_EXHAUSTED))
        << failing;
    ASSERT_EQ(call.Run(3, 50), THUNKRT_OK) << failing;
    if (made <= failing) break;
  }
}

// From now on, any system call but exit kills this process.
bool ForbidSystemCalls() {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL)};
  const sock_fprog filter = {std::size(rules), rules};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

TEST(WarmRunTest, MakesNoSystemCall) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        std::vector<WarmCall> calls = SingleThreadedCalls();
        if (!ForbidSystemCalls()) _exit(1);
        for (WarmCall& call : calls) call.Run();
        _exit(0);
      },
      ::testing::ExitedWithCode(0), "");
}

// The state letters of the process's other threads: R for running.
std::string OtherThreads() {
  std::string states;
  for (const auto& task : fs::directory_iterator("/proc/self/task")) {
    std::string line;
    if (task.path().filename() != std::to_string(getpid()) &&
        std::getline(std::ifstream(task.path() / "stat"), line)) {
      states += line[line.rfind(')') + 2];
    }
  }
  return states;
}

TEST(ThreadsTest, OneThreadStartsNoWorker) {
  const FileImage bytes = NetworkProgram(8, 2048);
  const size_t before = OtherThreads().size();
  WarmCall(Program::FromMemory(Runtime({.num_threads = 1}), bytes).Prepare())
      .Run();
  WarmCall(Program::FromMemory(bytes).Prepare("", {.num_threads = 1})).Run();
  EXPECT_LE(OtherThreads().size(), before);
}

TEST(ThreadsTest, WorkersOfAnIdleRuntimeFallAsleep) {
  WarmCall call(Program::FromMemory(NetworkProgram(8, 2048)).Prepare());
  call.Run();
  int polls_left = 10'000;
  while (OtherThreads().find('R') != std::string::npos && --polls_left > 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_GT(polls_left, 0);
}

// Loads and runs in C alone, since the wrapper's own allocations would throw.
thunkrt_code LoadAndRun(const FileImage& bytes, const Floats& input,
                        Floats& output) {
  const thunkrt_runtime_options options = {sizeof options, 1};
  const thunkrt_buffer parameter = Input(input);
  const thunkrt_buffer result = Output(output);
  thunkrt_runtime* runtime = nullptr;
  thunkrt_program* program = nullptr;
  thunkrt_executable* executable = nullptr;
  thunkrt_context* context = nullptr;
  thunkrt_error* error = thunkrt_runtime_create(&options, &runtime);
  if (error == nullptr) {
    error = thunkrt_program_from_memory(runtime, bytes.data(), bytes.size(),
                                        nullptr, &program);
  }
  if (error == nullptr) {
    error = thunkrt_program_prepare(program, nullptr, nullptr, &executable);
  }
  if (error == nullptr) {
    error = thunkrt_context_create(executable, nullptr, &context);
  }
  if (error == nullptr) {
    error = thunkrt_context_run(context, &parameter, 1, &result, 1, nullptr);
  }
  const thunkrt_code code = thunkrt_error_code(error);
  thunkrt_error_destroy(error);
  thunkrt_runtime_destroy(runtime);
  thunkrt_program_destroy(program);
  thunkrt_executable_destroy(executable);
  thunkrt_context_destroy(context);
  return code;
}

TEST(FaultTest, AnyFailedAllocationGivesAStatusAndLeaksNothing) {
  const FileImage bytes = NetworkProgram(1, 32);
  const Floats input(16 * 64, 0.5);
  Floats want(input.size());
  Floats got(input.size());
  ASSERT_EQ(LoadAndRun(bytes, input, want), THUNKRT_OK);
  heap = {};
  ASSERT_EQ(LoadAndRun(bytes, input, got), THUNKRT_OK);
  const int64_t allocations = heap.made;
  ASSERT_GT(allocations, 100);
  for (int64_t failing = 0; failing < allocations; ++failing) {
    for (const bool keep_failing : {false, true}) {
      std::ranges::fill(got, 0);
      heap = {.failing = failing, .keep_failing = keep_failing};
      const thunkrt_code code = LoadAndRun(bytes, input, got);
      const int64_t leaked = std::exchange(heap, {}).live;
      ASSERT_EQ(leaked, 0) << failing;
      ASSERT_TRUE(code == THUNKRT_RESOURCE_EXHAUSTED ||
                  (code == THUNKRT_OK && got == want))
          << "allocation " << failing << " gave code " << code;
    }
  }
}

// oneDNN remembers the pool of a primitive that threw, and would give the
// thread's next primitive to it, though it is gone by then.
TEST(FaultTest, AFailedAllocationInsideOneDnnHarmsNoLaterRun) {
  const Executable executable =
      Program::FromMemory(Runtime({.num_threads = 1}), NetworkProgram(1, 32))
          .Prepare("", {.backend = THUNKRT_BACKEND_ONEDNN});
  const Floats input(16 * 64, 0.5);
  const auto run = [&](int64_t failing, Floats& output) {
    const Context context(executable);
    const thunkrt_buffer parameter = Input(input);
    const thunkrt_buffer result = Output(output);
    heap = {.failing = failing};
    thunkrt_error* error =
        thunkrt_context_run(context.get(), &parameter, 1, &result, 1, nullptr);
    const int64_t made = std::exchange(heap, {}).made;
    const thunkrt_code code = thunkrt_error_code(error);
    thunkrt_error_destroy(error);
    return std::pair(code, made);
  };
  Floats want(input.size());
  Floats got(input.size());
  ASSERT_EQ(run(-1, want).first, THUNKRT_OK);
  const int64_t allocations = run(-1, got).second;
  if (allocations == 0) GTEST_SKIP() << "oneDNN has no fast product here";
  for (int64_t failing = 0; failing < allocations; ++failing) {
    ASSERT_EQ(run(failing, got).first, THUNKRT_RESOURCE_EXHAUSTED) << failing;
    std::ranges::fill(got, 0);
    ASSERT_EQ(run(-1, got).first, THUNKRT_OK) << failing;
    ASSERT_EQ(got, want) << failing;
  }
}

}  // namespace
}  // namespace thunkrt::testing

#endif
