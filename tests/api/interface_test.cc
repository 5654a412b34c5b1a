// The C interface, mostly by way of the C++ wrapper.

#include <dlpack/dlpack.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>
#include <thread>

#include "tests/api/host.h"

namespace thunkrt::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::Each;
using ::testing::ElementsAre;

class InterfaceTest : public ::testing::Test {
 protected:
  InterfaceTest() { fs::create_directories(folder_); }
  ~InterfaceTest() override { fs::remove_all(folder_); }

  void Accumulate(const RunOptions& options = {}) {
    context_.Run({state_, x_}, {state_, product_}, options);
  }

  const fs::path folder_ =
      ::testing::TempDir() + "thunkrt-api-" + std::to_string(getpid());
  const Program program_ = Program::FromMemory(AccumulatorProgram());
  Context context_{program_.Prepare("add_4")};
  Floats state_ = Floats(8, 2);
  const Floats x_ = Floats(8, 3);
  Floats product_ = Floats(8);
};

static_assert(kTypeOf<char> == THUNKRT_UNTYPED &&
              kTypeOf<int8_t> == THUNKRT_S8);

TEST_F(InterfaceTest, DescribesEntriesAndPorts) {
  ASSERT_EQ(program_.entries().size(), 3);
  const Entry entry = program_.entries()[1];
  EXPECT_EQ(entry.name(), "add_4");
  const Port state = entry.parameters()[0];
  EXPECT_EQ(state.name(), "state");
  EXPECT_EQ(state.type(), THUNKRT_F32);
  EXPECT_THAT(state.dims(), ElementsAre(2, 4));
  EXPECT_THAT(state.host_layout(), ElementsAre(1, 0));
  EXPECT_EQ(state.size_bytes(), 32);
  EXPECT_EQ(state.alias(), 0);
  EXPECT_EQ(entry.result("product").alias(), std::nullopt);
  EXPECT_EQ(entry.FindParameter("inputs.x"), 1);
  EXPECT_EQ(entry.FindResult("out1"), 1);
  EXPECT_THAT([&] { entry.FindParameter("stat"); },
              Fails(THUNKRT_NOT_FOUND, "nearest is 'state'"));
  EXPECT_THAT([&] { entry.FindResult("arg0"); }, Fails(THUNKRT_NOT_FOUND));
  EXPECT_THAT([&] { program_.Prepare(); }, Fails(THUNKRT_NOT_FOUND, "add_16"));
  EXPECT_EQ(program_.metadata("author"), "tests");
  EXPECT_EQ(program_.metadata("other"), std::nullopt);
  EXPECT_STREQ(thunkrt_type_name(THUNKRT_BF16), "bf16");
}

TEST_F(InterfaceTest, FindsTheSmallestEntryThatFits) {
  const auto find = [&](int64_t size, const char* prefix = "") {
    return program_.FindSmallestEntry({{"inputs/x", {1, size}}}, prefix).name();
  };
  EXPECT_EQ(find(4), "add_4");
  EXPECT_EQ(find(5), "add_8");
  EXPECT_EQ(find(1, "add_1"), "add_16");
  EXPECT_THAT([&] { find(17); },
              Fails(THUNKRT_NOT_FOUND, "'add_16' takes inputs/x[2,16]"));
}

TEST_F(InterfaceTest, AnAliasedParameterIsWrittenOnlyIfDonated) {
  Floats sum(8);
  context_.Run({state_, x_}, {sum, product_});
  EXPECT_THAT(state_, Each(2));
  EXPECT_THAT(sum, Each(5));
  Accumulate();
  Accumulate();
  EXPECT_THAT(state_, Each(8));
  EXPECT_THAT(product_, Each(15));
}

TEST_F(InterfaceTest, RefusesBadBuffersAndWritesNothing) {
  Floats wide(12);
  const auto refused = [&](Input x, Output product, const char* text) {
    // Twice, since good addresses are remembered.
    for (int call = 0; call < 2; ++call) {
      EXPECT_THAT([&] { context_.Run({state_, x}, {state_, product}); },
                  Fails(THUNKRT_INVALID_ARGUMENT, text));
    }
  };
  refused(wide, product_, "f32[2,4], 32 bytes, but its buffer is 48 bytes");
  refused(std::vector<int32_t>(8), product_, "32 bytes of s32");
  refused(thunkrt_buffer{nullptr, 32, THUNKRT_F32}, product_, "null");
  refused(std::as_bytes(std::span(wide)).subspan(1, 32), product_, "aligned");
  refused(std::span(wide).first(8), std::span(wide).last(8), "overlap");
  refused(state_, product_, "overlap");
  refused(x_, state_, "overlap");
  EXPECT_THAT([&] { context_.Run({state_}, {state_, product_}); },
              Fails(THUNKRT_INVALID_ARGUMENT, "expected 2 parameter"));
  EXPECT_THAT(state_, Each(2));

  context_.Run({x_, x_}, {state_, product_});  // Parameters may share memory.
  EXPECT_THAT(product_, Each(9));
}

TEST_F(InterfaceTest, TakesDLPackTensorsInTheHostLayout) {
  Floats storage(9, 10);
  storage[0] = -1;
  int64_t dims[] = {2, 4};
  int64_t strides[] = {4, 1};
  DLTensor tensor = {storage.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1},
                     dims,           strides,     4};
  const Port port = context_.entry().parameter("arg1");
  context_.Run({state_, port.FromDLPack(&tensor)}, {state_, product_});
  EXPECT_THAT(state_, Each(12));

  const auto convert = [&] { port.FromDLPack(&tensor); };
  strides[0] = 5;
  EXPECT_THAT(convert, Fails(THUNKRT_INVALID_ARGUMENT, "layout {1,0}"));
  tensor.strides = nullptr;
  EXPECT_NO_THROW(convert());
  dims[0] = 1;
  EXPECT_THAT(convert, Fails(THUNKRT_INVALID_ARGUMENT, "is [1,4]"));
  tensor.dtype.code = kDLInt;
  EXPECT_THAT(convert, Fails(THUNKRT_INVALID_ARGUMENT, "type code 0"));
  tensor.device.device_type = kDLCUDA;
  EXPECT_THAT(convert, Fails(THUNKRT_INVALID_ARGUMENT, "device"));
}

TEST_F(InterfaceTest, LoadsFromAFileAndOutlivesItsProgram) {
  const std::string path = folder_ / "network.thunk";
  FileImage bytes = NetworkProgram(2, 64);
  std::ofstream(path).write(reinterpret_cast<char*>(bytes.data()),
                            bytes.size());
  Context mapped(Program::Load(Runtime(), path, {.map_file = true}).Prepare());
  Context copied(Program::FromMemory(bytes).Prepare());
  fs::remove(path);
  bytes[bytes.size() - 100] ^= std::byte{1};
  EXPECT_EQ(RunNetwork(mapped), RunNetwork(copied));
  EXPECT_THAT([&] { Program::Load(path); }, Fails(THUNKRT_NOT_FOUND, path));
  EXPECT_THAT([&] { Program::FromMemory(bytes); }, Fails(THUNKRT_DATA_LOSS));
  EXPECT_NO_THROW(Program::FromMemory(bytes, {.skip_weight_check = true}));
  EXPECT_THAT(
      [] {
        Program::FromMemory(Runtime({.max_thunks = 5}), AccumulatorProgram());
      },
      Fails(THUNKRT_RESOURCE_EXHAUSTED, "max_thunks"));
}

class ChangedFileTest : public InterfaceTest {
 protected:
  static constexpr int64_t kN = 300;

  // In place, as cp does.
  void Write(const FileImage& bytes) const {
    std::ofstream(path_).write(reinterpret_cast<const char*>(bytes.data()),
                               bytes.size());
  }

  // x picks rows 0 and 1 of the weights, or columns.
  static void ExpectFirstWeights(const Executable& executable,
                                 const RunOptions& options = {}) {
    const std::string name(executable.entry().name());
    Floats x(2 * kN);
    x[0] = x[kN + 1] = 1;
    Floats want;
    for (int64_t i = 0; i < (name == "copy" ? kN : 2); ++i) {
      for (int64_t j = 0; j < kN; ++j) {
        want.push_back(name == "transposed" ? 1 + j - 2 * i : 1 + i - 2 * j);
      }
    }
    Floats got(want.size());
    Context(executable).Run({x}, {got}, options);
    EXPECT_TRUE(got == want) << name;
  }

  void ExpectNoEffectOf(const std::function<void()>& change) {
    Write(bytes_);
    const Program program = Program::Load(path_);
    const Executable early = program.Prepare("product");
    std::jthread running([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) ExpectFirstWeights(early);
    });
    change();
    EXPECT_TRUE(program.ToMemory() == bytes_);
    const std::string recording = folder_ / "call.thunk";
    ExpectFirstWeights(early, {.record_path = recording.c_str()});
    ExpectFirstWeights(Program::Load(recording).Prepare("product"));
    for (const char* name : {"transposed", "product", "copy", "product"}) {
      ExpectFirstWeights(program.Prepare(name));
    }
  }

  const std::string path_ = folder_ / "model.thunk";
  const FileImage bytes_ = SharedWeightsProgram(kN, 1);
};

TEST_F(ChangedFileTest, OverwritingItDisturbsNoHost) {
  ExpectNoEffectOf([&] { Write(SharedWeightsProgram(kN, 2)); });
}

TEST_F(ChangedFileTest, CuttingItShortDisturbsNoHost) {
  ExpectNoEffectOf([&] { fs::resize_file(path_, 100); });
}

TEST_F(ChangedFileTest, EntriesMayBePreparedAtOnce) {
  for (int round = 0; round < 10; ++round) {
    const Program program = Program::FromMemory(bytes_);
    std::vector<std::jthread> threads;
    for (const char* name : {"product", "transposed", "copy"}) {
      threads.emplace_back(
          [&, name] { ExpectFirstWeights(program.Prepare(name)); });
    }
  }
}

TEST_F(ChangedFileTest, ItIsMappedOnlyOnRequest) {
  Write(bytes_);
  const auto is_mapped = [&](const LoadOptions& options) {
    const Program program = Program::Load(path_, options);
    ExpectFirstWeights(program.Prepare("product"));
    std::ostringstream maps;
    maps << std::ifstream("/proc/self/maps").rdbuf();
    return maps.str().find(path_) != std::string::npos;
  };
  EXPECT_FALSE(is_mapped({}));
  EXPECT_FALSE(is_mapped({.copy_file = true}));
  EXPECT_FALSE(is_mapped({.copy_file = true, .map_file = true}));
  EXPECT_TRUE(is_mapped({.map_file = true}));
}

TEST_F(InterfaceTest, EntriesTakeTurnsInOneArena) {
  const Executable a = Program::FromMemory(NetworkProgram(2, 64)).Prepare();
  const Executable b = Program::FromMemory(NetworkProgram(3, 128)).Prepare();
  const Arena arena(std::max(a.arena_size(), b.arena_size()));
  Context shared_a(a, arena), shared_b(b, arena), alone_a(a), alone_b(b);
  EXPECT_EQ(RunNetwork(shared_b), RunNetwork(alone_b));
  EXPECT_EQ(RunNetwork(shared_a), RunNetwork(alone_a));
  EXPECT_THAT([&] { Context(a, Arena(1)); }, Fails(THUNKRT_INVALID_ARGUMENT));
  EXPECT_THAT([] { Arena(size_t{1} << 55); },
              Fails(THUNKRT_RESOURCE_EXHAUSTED));
}

TEST_F(InterfaceTest, CancellingOrATimeoutEndsAnEndlessLoop) {
  Context endless(Program::FromMemory(EndlessProgram()).Prepare());
  for (const auto timeout : {0ms, 2ms}) {
    EXPECT_THAT([&] { endless.Run({}, {}, {.timeout = timeout}); },
                Fails(THUNKRT_DEADLINE_EXCEEDED));
  }
  const Canceller canceller;
  std::thread other([&] { canceller.Cancel(); });
  EXPECT_THAT([&] { endless.Run({}, {}, {&canceller}); },
              Fails(THUNKRT_CANCELLED));
  other.join();
  canceller.Reset();
  EXPECT_NO_THROW(Accumulate({&canceller, std::chrono::nanoseconds::max()}));
}

TEST_F(InterfaceTest, ACustomCallMayUpdateAnAliasedResult) {
  const Runtime runtime;
  runtime.RegisterCustomCall(
      "host", [](const Call& call) { call.output<float>(0)[1] += 10; });
  Context context(
      Program::FromMemory(runtime, UpdatingCallProgram()).Prepare());
  const Floats input = {1, 2, 3};
  Floats result(3);
  context.Run({input}, {result});
  EXPECT_THAT(result, ElementsAre(1, 12, 3));
}

TEST_F(InterfaceTest, ACustomCallGetsShapesAndMayFail) {
  const Runtime runtime;
  const Program program = Program::FromMemory(runtime, CustomCallProgram());
  EXPECT_THAT([&] { program.Prepare(); }, Fails(THUNKRT_NOT_FOUND, "'host'"));
  runtime.RegisterCustomCall("host", [](const Call& call) {
    EXPECT_EQ(call.config(), "cfg");
    EXPECT_THAT(call.input_dims(0), ElementsAre(2, 3));
    const auto input = call.input<float>(0);
    if (input[0] == -1) call.input<double>(0);
    if (input[0] == -2) call.output<float>(1);
    for (int i = 0; i < 3; ++i)
      call.output<float>(0)[i] = input[i] + input[3 + i];
  });
  EXPECT_THAT([&] { runtime.RegisterCustomCall("host", [](const Call&) {}); },
              Fails(THUNKRT_INVALID_ARGUMENT, "already registered"));

  Context context(program.Prepare());
  Floats sums(3);
  const auto run = [&](float first) {
    context.Run({Floats{first, 2, 3, 10, 20, 30}}, {sums});
  };
  EXPECT_THAT(
      [&] { run(-1); },
      Fails(THUNKRT_ABORTED, "thunk 'thunk0': the operand is f32, not f64"));
  EXPECT_THAT([&] { run(-2); }, Fails(THUNKRT_ABORTED, "no such operand"));
  run(1);
  EXPECT_THAT(sums, ElementsAre(11, 22, 33));
}

TEST_F(InterfaceTest, ACustomCallsExceptionStopsAtTheInterface) {
  int releases = 0;
  {
    const Runtime runtime;
    const auto add = [&] {
      internal::Check(thunkrt_runtime_register_custom_call(
          runtime.get(), "host",
          [](void*, const thunkrt_call*) -> thunkrt_error* { throw 1; },
          &releases, [](void* count) { ++*static_cast<int*>(count); }));
    };
    add();
    EXPECT_THAT(add, Fails(THUNKRT_INVALID_ARGUMENT));
    EXPECT_EQ(releases, 1);
    Context context(
        Program::FromMemory(runtime, CustomCallProgram()).Prepare());
    Floats sums(3);
    EXPECT_THAT([&] { context.Run({Floats(6)}, {sums}); },
                Fails(THUNKRT_ABORTED, "exception"));
  }
  EXPECT_EQ(releases, 2);
}

TEST_F(InterfaceTest, RecordsInputsAsTheyWereBeforeDonation) {
  const std::string path = folder_ / "call.thunk";
  Accumulate({.record_path = path.c_str()});
  EXPECT_TRUE(RecordsAccumulation(path, 2, 5));
  const std::string nowhere = folder_ / "missing" / "call.thunk";
  EXPECT_THAT([&] { Accumulate({.record_path = nowhere.c_str()}); },
              Fails(THUNKRT_NOT_FOUND, "ran, but was not recorded"));
}

TEST_F(InterfaceTest, TheEnvironmentRecordsOneCall) {
  setenv("THUNKRT_RECORD", folder_.c_str(), 1);
  setenv("THUNKRT_RECORD_CALL", "2", 1);
  context_ = Context(program_.Prepare("add_4"));
  unsetenv("THUNKRT_RECORD");
  unsetenv("THUNKRT_RECORD_CALL");
  for (int call = 0; call < 3; ++call) Accumulate();
  const std::vector<fs::path> files(fs::directory_iterator(folder_), {});
  ASSERT_EQ(files.size(), 1);
  EXPECT_TRUE(RecordsAccumulation(files[0], 5, 8));
}

TEST_F(InterfaceTest, TheEnvironmentOverwritesNoEarlierRecording) {
  constexpr int kEarlier = 20;
  for (int number = 1; number <= kEarlier; ++number) {
    const std::string name = "add_4-" + std::to_string(getpid()) + "-" +
                             std::to_string(number) + ".thunk";
    std::ofstream(folder_ / name) << "earlier";
  }
  setenv("THUNKRT_RECORD", folder_.c_str(), 1);
  context_ = Context(program_.Prepare("add_4"));
  unsetenv("THUNKRT_RECORD");
  Accumulate();
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), kEarlier + 1);
}

thunkrt_code CodeOf(thunkrt_error* error) {
  const thunkrt_code code = thunkrt_error_code(error);
  thunkrt_error_destroy(error);
  return code;
}

TEST_F(InterfaceTest, OptionsMayBeOlderOrNewerThanTheLibrary) {
  struct {
    thunkrt_runtime_options known;
    int64_t future;
  } options = {{.num_threads = 1, .max_nesting = -1}, 1};
  const auto create = [&](size_t size) {
    options.known.struct_size = size;
    thunkrt_runtime* runtime = nullptr;
    const auto code = CodeOf(thunkrt_runtime_create(&options.known, &runtime));
    EXPECT_EQ(runtime != nullptr, code == THUNKRT_OK);
    thunkrt_runtime_destroy(runtime);
    return code;
  };
  EXPECT_EQ(create(offsetof(thunkrt_runtime_options, max_nesting)), THUNKRT_OK);
  EXPECT_EQ(create(sizeof options.known), THUNKRT_INVALID_ARGUMENT);
  options.known.max_nesting = 0;
  EXPECT_EQ(create(0), THUNKRT_INVALID_ARGUMENT);
  EXPECT_EQ(create(sizeof options), THUNKRT_UNSUPPORTED);
  options.future = 0;
  EXPECT_EQ(create(sizeof options), THUNKRT_OK);
}

TEST_F(InterfaceTest, TheBackEndAndTheScheduleAreChecked) {
  const auto prepare = [&](const PrepareOptions& options) {
    return [this, options] { program_.Prepare("add_4", options); };
  };
  EXPECT_THAT(prepare({.backend = 4}),
              Fails(THUNKRT_INVALID_ARGUMENT, "`backend` cannot be 4"));
  EXPECT_THAT(prepare({.schedule = -1}),
              Fails(THUNKRT_INVALID_ARGUMENT, "`schedule` cannot be -1"));
  EXPECT_THAT(
      prepare({.sequential = true, .schedule = THUNKRT_SCHEDULE_TASK_GRAPH}),
      Fails(THUNKRT_INVALID_ARGUMENT, "if `sequential` is set"));

  context_ = Context(
      program_.Prepare("add_4", {.backend = THUNKRT_BACKEND_ONEDNN,
                                 .schedule = THUNKRT_SCHEDULE_TASK_GRAPH}));
  Accumulate();
  EXPECT_EQ(state_, Floats(8, 5));
}

TEST_F(InterfaceTest, NullArgumentsAreErrors) {
  thunkrt_program* program = nullptr;
  thunkrt_executable* executable = nullptr;
  thunkrt_context* context = nullptr;
  const thunkrt_entry* entry = nullptr;
  for (thunkrt_error* error :
       {thunkrt_runtime_create(nullptr, nullptr),
        thunkrt_program_load(nullptr, nullptr, nullptr, &program),
        thunkrt_program_from_memory(nullptr, nullptr, 9, nullptr, &program),
        thunkrt_program_prepare(nullptr, nullptr, nullptr, &executable),
        thunkrt_program_find_smallest_entry(program_.get(), "", nullptr, 1,
                                            &entry),
        thunkrt_entry_find_result(nullptr, "", nullptr),
        thunkrt_context_create(nullptr, nullptr, &context),
        thunkrt_context_run(nullptr, nullptr, 0, nullptr, 0, nullptr),
        thunkrt_context_run(context_.get(), nullptr, 2, nullptr, 2, nullptr),
        thunkrt_buffer_from_dlpack(nullptr, nullptr, nullptr)}) {
    EXPECT_EQ(CodeOf(error), THUNKRT_INVALID_ARGUMENT);
  }
}

// Returns the exit status of `child`, run in a fork.
int InChild(const std::function<int()>& child) {
  const pid_t pid = fork();
  if (pid == 0) _exit(child());
  int status = 0;
  waitpid(pid, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(ForkTest, AChildGetsTheSameBitsFromOldAndNewHandles) {
  const FileImage bytes = NetworkProgram(8, 512);
  std::optional<Context> old(Program::FromMemory(bytes).Prepare());
  const Floats want = RunNetwork(*old);
  std::atomic<bool> done = false;
  Context busy(Program::FromMemory(bytes).Prepare());
  const std::jthread other([&] {
    while (!done) RunNetwork(busy);
  });
  for (int child = 0; child < 5; ++child) {
    EXPECT_EQ(InChild([&] {
                Context fresh(Program::FromMemory(Runtime(), bytes).Prepare());
                const bool same =
                    RunNetwork(*old) == want && RunNetwork(fresh) == want;
                old.reset();
                return same ? 0 : 1;
              }),
              0);
  }
  done = true;
}

TEST(ForkTest, AChildForkedDuringALoadIsToldSo) {
  // A load from a pipe lasts for as long as the pipe is open.
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const std::jthread loader([&] {
    EXPECT_THROW(Program::Load("/proc/self/fd/" + std::to_string(ends[0])),
                 Error);
  });
  const std::string more_than_the_pipe_holds(1 << 17, 'x');
  EXPECT_GT(write(ends[1], more_than_the_pipe_holds.data(),
                  more_than_the_pipe_holds.size()),
            0);
  EXPECT_EQ(InChild([] {
              thunkrt_runtime* runtime = nullptr;
              return CodeOf(thunkrt_runtime_create(nullptr, &runtime));
            }),
            THUNKRT_UNSUPPORTED);
  close(ends[1]);
}

}  // namespace
}  // namespace thunkrt::testing
