#ifndef THUNKRT_BENCH_PRODUCT_BENCHMARK_H_
#define THUNKRT_BENCH_PRODUCT_BENCHMARK_H_

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/execute/context.h"
#include "runtime/load/program.h"
#include "runtime/runtime.h"
#include "serialization/writer.h"

// Times one kind of product on our kernels and on oneDNN. Besides the mean, the
// counters give the best run, which a busy machine disturbs least.

namespace thunkrt::bench {

struct Input {
  Shape shape;
  bool constant = false;
  bool transposed = false;  // Its last two dimensions.
};

struct ProductBenchmark {
  std::string name;
  ThunkSpec spec;
  std::vector<Input> inputs;
  Shape result;
  double flops = 0;
  // The program repeats the thunk, with weights of its own each time. That
  // hides the cost of a call, or makes the weights outgrow the caches.
  int copies = 1;
  int percent_zeros = 0;  // Of the first parameter, at random.
};

// relu(product + bias) in f32.
inline Expression BiasRelu(ElementType product) {
  constexpr ElementType kF32 = ElementType::kF32;
  Expression e;
  int32_t value = e.AddInput(0, product);
  if (product != kF32) value = e.AddOp(ScalarOp::kConvert, kF32, {value});
  value = e.AddOp(ScalarOp::kAdd, kF32, {value, e.AddInput(1, kF32)});
  e.results = {
      e.AddOp(ScalarOp::kMaximum, kF32, {value, e.AddConstant(Scalar())})};
  return e;
}

// Ordinary numbers: no zeros, and nothing that overflows or is denormal.
inline Tensor Filled(const Shape& shape) {
  constexpr int64_t kPeriod = 61;
  Tensor tensor = Tensor::Zeros(shape).value();
  const int64_t count = shape.num_elements();
  for (int64_t i = 0; i < std::min(count, kPeriod); ++i) {
    const double value = IsInteger(shape.type) ? 1 + i : (i - 30.5) / 32;
    tensor.Set(i, Scalar::FromDouble(shape.type, value));
  }
  const int64_t width = ByteWidth(shape.type);
  for (int64_t i = kPeriod; i < count; i += kPeriod) {
    std::copy_n(tensor.data(), std::min(kPeriod, count - i) * width,
                tensor.mutable_data() + i * width);
  }
  return tensor;
}

inline void ScatterZeros(int percent, Tensor& tensor) {
  std::mt19937 random(percent);
  const Scalar zero = Scalar::FromInt(tensor.shape().type, 0);
  for (int64_t i = 0; percent > 0 && i < tensor.shape().num_elements(); ++i) {
    if (random() % 100 < percent) tensor.Set(i, zero);
  }
}

inline ProgramDef BuildProgram(const ProductBenchmark& product) {
  using Kind = Allocation::Kind;
  ProgramDef program;
  EntryDef& entry = program.entries.emplace_back();
  entry.signature.name = "main";
  const auto allocate = [&](Kind kind, size_t index, const Shape& shape) {
    entry.allocations.push_back(
        {kind, static_cast<int32_t>(index), shape.num_bytes()});
    return Operand::Dense(entry.allocations.size() - 1, 0, shape);
  };
  const auto add_port = [&](Kind kind, std::vector<SymbolicPort>& ports,
                            const Shape& shape) {
    const Layout layout = Layout::RowMajor(shape.rank());
    const auto number = static_cast<int32_t>(ports.size());
    ports.push_back(
        {absl::StrCat("port", number), number, shape, layout, layout});
    return allocate(kind, number, shape);
  };
  ThunkInfo info{product.name};
  info.outputs = {
      add_port(Kind::kResult, entry.signature.results, product.result)};
  info.inputs.resize(product.inputs.size());
  for (int copy = 0; copy < product.copies; ++copy) {
    for (size_t i = 0; i < product.inputs.size(); ++i) {
      const Input& input = product.inputs[i];
      Operand& operand = info.inputs[i];
      if (input.constant) {
        operand =
            allocate(Kind::kConstant, program.constants.size(), input.shape);
        program.constants.push_back(Filled(input.shape));
      } else if (copy == 0) {
        operand =
            add_port(Kind::kParameter, entry.signature.parameters, input.shape);
      }
      if (input.transposed) {
        operand.strides.end()[-1] = input.shape.dims.end()[-2];
        operand.strides.end()[-2] = 1;
      }
    }
    entry.thunks.emplace_back(Symbolic(info), product.spec);
  }
  return program;
}

inline absl::Status TimeProduct(benchmark::State& state,
                                const ProductBenchmark& product,
                                int num_threads) {
  ASSIGN_OR_RETURN(const std::string bytes,
                   SerializeProgram(BuildProgram(product)));
  ASSIGN_OR_RETURN(const Program program, Program::FromBytes(bytes));
  ASSIGN_OR_RETURN(const auto runtime, Runtime::Create({num_threads}));
  ASSIGN_OR_RETURN(const auto executable, program.Prepare(runtime, 0));
  ASSIGN_OR_RETURN(const auto context, Context::Create(executable));
  std::vector<Tensor> tensors;
  std::vector<const void*> parameters;
  for (const Port& port : executable->signature().parameters) {
    parameters.push_back(tensors.emplace_back(Filled(port.shape)).data());
  }
  ScatterZeros(product.percent_zeros, tensors[0]);
  Tensor result = Filled(product.result);
  std::chrono::duration<double, std::nano> best = std::chrono::hours(1);
  for ([[maybe_unused]] auto iteration : state) {
    const auto start = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(context->Run(parameters, {result.mutable_data()}));
    best = std::min<decltype(best)>(best,
                                    std::chrono::steady_clock::now() - start);
  }
  state.counters["best_us"] = best.count() / product.copies / 1000;
  state.counters["best_gflops"] = product.flops * product.copies / best.count();
  state.SetLabel(executable->thunks()[0]->implementation());
  return absl::OkStatus();
}

// Registers NAME/THREADS/BACKEND for each product.
inline bool RegisterProducts(const std::vector<ProductBenchmark>& products,
                             const std::vector<const char*>& backends = {
                                 "highway", "onednn"}) {
  for (const ProductBenchmark& product : products) {
    for (const int threads : {1, 2}) {
      for (const char* backend : backends) {
        const auto run = [=](benchmark::State& state) {
          setenv("THUNKRT_BACKEND", backend, 1);
          const absl::Status status = TimeProduct(state, product, threads);
          if (!status.ok()) state.SkipWithError(status.ToString());
        };
        benchmark::RegisterBenchmark(
            absl::StrCat(product.name, "/", threads, "/", backend), run)
            ->UseRealTime()
            ->Unit(benchmark::kMicrosecond);
      }
    }
  }
  return true;
}

}  // namespace thunkrt::bench

#endif  // THUNKRT_BENCH_PRODUCT_BENCHMARK_H_
