#include "backends/onednn/primitive.h"

#include <algorithm>
#include <atomic>
#include <oneapi/dnnl/dnnl_threadpool.hpp>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "base/catch_exceptions.h"
#include "base/status.h"
#include "base/tensor.h"

namespace thunkrt {
namespace {

// oneDNN crashes if it cannot allocate a kernel's buffer, so a primitive is
// made only with room for a hundred of them.
constexpr int64_t kBytesToGenerateCode = 32 << 20;

// oneDNN notes each thread's pool while it works, and an exception skips the
// forgetting. The thread's next primitive would then run on that pool, alive or
// not. No call only forgets it, but this one does so and, being refused for its
// null operands, nothing else.
void ForgetActivePool() {
  dnnl_threadpool_interop_sgemm('N', 'N', 0, 0, 0, 0, nullptr, 1, nullptr, 1, 0,
                                nullptr, 1, nullptr);
}

// Until the result is destroyed, oneDNN plans for `num_threads` on this thread.
auto WithThreads(int num_threads) {
  int previous = 1;
  dnnl_threadpool_interop_get_max_concurrency(&previous);
  dnnl_threadpool_interop_set_max_concurrency(num_threads);
  return absl::Cleanup(
      [previous] { dnnl_threadpool_interop_set_max_concurrency(previous); });
}

// Runs oneDNN's jobs as the tasks of the thunk that is running.
class ThreadpoolAdapter final
    : public dnnl::threadpool_interop::threadpool_iface {
 public:
  // What the primitive was made for, however many threads there are now: some
  // primitives divide their work by this, and results must not vary.
  explicit ThreadpoolAdapter(int num_threads) : num_threads_(num_threads) {}

  // Jobs stay on this thread if `params` is null.
  void Begin(const ExecuteParams* params) {
    params_ = params;
    failed_ = false;
  }
  bool failed() const { return failed_; }

  int get_num_threads() const override { return num_threads_; }
  // True only inside a job, where oneDNN then runs nested loops serially.
  bool get_in_parallel() const override { return in_parallel_; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count,
                    const std::function<void(int, int)>& job) override {
    const std::thread::id caller = std::this_thread::get_id();
    const auto run = [&](int64_t index, std::byte*) {
      try {
        job(static_cast<int>(index), count);
      } catch (...) {
        failed_ = true;
        // The caller's pool stays active until its primitive returns.
        if (std::this_thread::get_id() != caller) ForgetActivePool();
      }
    };
    const bool nested = in_parallel_;
    if (!nested) in_parallel_ = true;
    if (params_ == nullptr || nested) {
      for (int index = 0; index < count; ++index) run(index, nullptr);
    } else {
      params_->ParallelFor(count, run);
    }
    if (!nested) in_parallel_ = false;
  }

 private:
  const int num_threads_;
  const ExecuteParams* params_ = nullptr;
  bool in_parallel_ = false;
  std::atomic<bool> failed_ = false;
};

class PrimitiveCall final : public OneDnnCall {
 public:
  PrimitiveCall(dnnl::primitive primitive, int num_threads)
      : primitive_(std::move(primitive)),
        pool_(num_threads),
        stream_(dnnl::threadpool_interop::make_stream(OneDnnEngine(), &pool_)) {
  }

  // The scratchpad comes last.
  void AddArgument(int argument, const dnnl::memory::desc& desc) {
    memories_.emplace_back(desc, OneDnnEngine(), nullptr);
    arguments_.push_back({argument, memories_.back().get()});
  }

  absl::Status Run(const ExecuteParams& params,
                   absl::Span<const void* const> data) override {
    return Execute(&params, params.scratch, data);
  }

  absl::Status RunOnThisThread(std::byte* scratchpad,
                               absl::Span<const void* const> data) override {
    return Execute(nullptr, scratchpad, data);
  }

 private:
  absl::Status Execute(const ExecuteParams* params, std::byte* scratchpad,
                       absl::Span<const void* const> data) {
    if (data.size() + 1 != memories_.size()) {
      return absl::InternalError("wrong number of oneDNN arguments");
    }
    pool_.Begin(params);
    absl::Status status = CatchOneDnn([&] {
      const auto restore = WithThreads(pool_.get_num_threads());
      for (size_t index = 0; index < data.size(); ++index) {
        memories_[index].set_data_handle(const_cast<void*>(data[index]));
      }
      memories_.back().set_data_handle(scratchpad);
      // The C++ call would build a map of the arguments each time.
      dnnl::error::wrap_c_api(
          dnnl_primitive_execute(primitive_.get(), stream_.get(),
                                 static_cast<int>(arguments_.size()),
                                 arguments_.data()),
          "could not execute a primitive");
    });
    if (!status.ok()) {
      ForgetActivePool();
      return status;
    }
    return pool_.failed()
               ? absl::ResourceExhaustedError("oneDNN: a job could not finish")
               : absl::OkStatus();
  }

  const dnnl::primitive primitive_;
  ThreadpoolAdapter pool_;
  dnnl::stream stream_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

}  // namespace

const dnnl::engine& OneDnnEngine() {
  // Never destroyed, since a host's static objects may hold executables.
  static const auto* const engine =
      new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

absl::StatusOr<OneDnnPrimitive> OneDnnPrimitive::Create(
    int num_threads, std::vector<int> arguments,
    absl::FunctionRef<dnnl::primitive_desc_base(dnnl::primitive_attr&)>
        describe) {
  RETURN_IF_ERROR(AllocateBytes(kBytesToGenerateCode).status());
  OneDnnPrimitive self;
  self.num_threads_ = num_threads;
  self.arguments_ = std::move(arguments);
  RETURN_IF_ERROR(CatchOneDnn([&] {
    const auto restore = WithThreads(num_threads);
    dnnl::primitive_attr attributes;
    // The library's own scratchpad would be shared by concurrent runs.
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    // The environment can lower the default precision.
    attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
    self.descriptor_ = describe(attributes);
    self.primitive_ = dnnl::primitive(self.descriptor_.get());
  }));
  return self;
}

dnnl::memory::desc OneDnnPrimitive::desc(int argument) const {
  return descriptor_.query_md(dnnl::query::exec_arg_md, argument);
}

std::string OneDnnPrimitive::implementation() const {
  return absl::StrCat("onednn:", descriptor_.impl_info_str());
}

bool OneDnnPrimitive::is_reference() const {
  const std::string_view name = descriptor_.impl_info_str();
  return absl::StartsWith(name, "ref") || absl::StrContains(name, ":ref");
}

int64_t OneDnnPrimitive::scratch_bytes() const {
  return static_cast<int64_t>(descriptor_.scratchpad_desc().get_size());
}

absl::StatusOr<std::unique_ptr<OneDnnCall>> OneDnnPrimitive::CreateCall()
    const {
  std::unique_ptr<PrimitiveCall> call;
  RETURN_IF_ERROR(CatchOneDnn([&] {
    call = std::make_unique<PrimitiveCall>(primitive_, num_threads_);
    for (const int argument : arguments_) {
      call->AddArgument(argument, desc(argument));
    }
    call->AddArgument(DNNL_ARG_SCRATCHPAD, descriptor_.scratchpad_desc());
  }));
  return call;
}

absl::Status OneDnnReorder(const dnnl::memory::desc& from, const void* source,
                           const dnnl::memory::desc& to, void* destination) {
  ASSIGN_OR_RETURN(
      const OneDnnPrimitive reorder,
      OneDnnPrimitive::Create(
          1, {DNNL_ARG_FROM, DNNL_ARG_TO}, [&](dnnl::primitive_attr& attr) {
            return dnnl::reorder::primitive_desc(OneDnnEngine(), from,
                                                 OneDnnEngine(), to, attr);
          }));
  ASSIGN_OR_RETURN(const auto scratchpad,
                   AllocateBytes(reorder.scratch_bytes()));
  ASSIGN_OR_RETURN(const auto call, reorder.CreateCall());
  return call->RunOnThisThread(scratchpad.get(), {source, destination});
}

}  // namespace thunkrt
