#ifndef THUNKRT_RUNTIME_RANDOM_DRAWS_H_
#define THUNKRT_RUNTIME_RANDOM_DRAWS_H_

#include <cstdint>
#include <optional>

namespace thunkrt {

// How far a run has come in its random numbers. Only thunks with side effects
// touch it, so they take turns, in the same order at any number of threads.
struct RandomDraws {
  std::optional<uint64_t> seed;  // If none is given, the first draw picks one.
  uint64_t count = 0;
};

// Differs between calls, and between processes, forked ones too. It is no
// secret.
uint64_t FreshSeed();

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_RANDOM_DRAWS_H_
