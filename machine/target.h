#ifndef THUNKRT_MACHINE_TARGET_H_
#define THUNKRT_MACHINE_TARGET_H_

#include <cstdint>

namespace thunkrt {

// The widest vectors that our kernels can use. kBaseline is any other CPU.
enum class InstructionSet : uint8_t { kBaseline, kAvx2, kAvx512, kNeon };

// What one core takes for each thing, in nanoseconds. They need only be good to
// a factor of two: they decide how work is divided, and what overlaps.
struct Costs {
  // For kernels that count their own instructions.
  double cycle = 0.33;
  // Entering a kernel, or starting it on another line.
  double call = 30;
  // Entering code that must first find its way: a tile program, a walk over
  // indices, or a factorisation.
  double slow_call = 40;

  // A byte that is read and written, one that is only read, and one that passes
  // while the core also computes. All three come from the outer caches.
  double copied_byte = 0.05;
  double streamed_byte = 0.025;
  double overlapped_byte = 0.02;

  // One of f32, in a matmul that fills its registers.
  double multiply_add = 1.0 / 42;
  // An operation of an FFT or a factorisation, for each byte of its type.
  double flop_byte = 0.008;

  // One term of an expression on one element: in a register, and in a tile
  // program that is called on short rows.
  double fused_term = 0.04;
  double tile_term = 0.15;
  // An element that is fetched from a place of its own, one that waits for a
  // scan or an exponential, and one that scalar code decodes or compares.
  double strided_element = 0.3;
  double serial_element = 0.5;
  double scalar_element = 0.8;
};

// What it takes to involve other threads, in nanoseconds.
struct ThreadCosts {
  // Forking, joining, and moving a thunk's operands between caches.
  double split = 1000;
  // The share of each further thread that a thunk makes use of.
  double split_efficiency = 0.8;
  // Turning helpers over to a task graph and back, and each of its tasks.
  double graph = 4000;
  double graph_task = 300;
  // The shortest run that repays the system call which wakes a worker, and the
  // wait for it.
  double wake = 100'000;
};

// How finely work is cut into tasks.
struct Grain {
  // A shorter task costs more to hand to another thread than it saves.
  double least_nanoseconds;
  // Once every thread has a task, it gets another for each so much of its work,
  // so that one which is held up can be helped.
  double balanced_nanoseconds;
  int max_tasks_per_thread;
};

// A machine, as planning sees it. A plan for any target gives right results on
// any machine, since kernels are always those of the CPU that runs them.
//
// The defaults are the AVX2 profile, which was fitted to a Zen 3. The others
// are that one, scaled by the width of their vectors, with the caches that are
// usual for them.
struct Target {
  static Target Profile(InstructionSet instruction_set);
  static const Target& Host();

  InstructionSet instruction_set = InstructionSet::kAvx2;
  bool has_vnni = false;  // Sums products of bytes without saturating.
  bool has_bf16 = false;  // Multiplies pairs of them in one instruction.
  bool has_amx = false;
  int64_t f32_lanes = 8;

  // Each core's own. They are the profile's rather than the chip's, so that
  // machines of one profile add in the same order.
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;

  // The threads to plan for. 0 means as many as the runtime has.
  int cores = 0;

  Costs costs;
  ThreadCosts thread_costs;
  Grain grain = {10'000, 10'000, 4};
  // Finer, since each thread finds its share of the weights in its own cache.
  Grain product_grain = {2500, 12'000, 16};
};

}  // namespace thunkrt

#endif  // THUNKRT_MACHINE_TARGET_H_
