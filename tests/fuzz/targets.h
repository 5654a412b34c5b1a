#ifndef THUNKRT_TESTS_FUZZ_TARGETS_H_
#define THUNKRT_TESTS_FUZZ_TARGETS_H_

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/limits.h"

namespace thunkrt::fuzz {

using Random = std::mt19937_64;

inline constexpr Limits kLimits = {.max_instructions = 20'000,
                                   .max_thunks = 5'000,
                                   .max_file_bytes = 4 << 20,
                                   .max_context_bytes = 16 << 20,
                                   .max_folding_work = 1 << 16};

// One reader of files. It reads `bytes` under small limits, and runs whatever
// program results.
struct Target {
  std::string_view name;
  std::string_view extension;  // Of its files; empty if it has several.
  absl::Status (*run)(std::string_view bytes);
  // Damages `bytes` a little, perhaps with pieces of `other`.
  std::string (*mutate)(std::string bytes, std::string_view other,
                        Random& random);
};

// thunk, hlo, stablehlo, onnx, sequence and tensors.
absl::Span<const Target> Targets();
// Null if there is none.
const Target* FindTarget(std::string_view name);

// Any refusal is a right answer to a damaged file, except the one for our bugs.
inline bool IsFault(const absl::Status& status) {
  return absl::IsInternal(status);
}

// The files of `folders`; by default, the project's own for this target, from
// the root of the checkout. For .thunk files, models among them are compiled.
std::vector<std::string> LoadSeeds(const Target& target,
                                   std::vector<std::string> folders = {});

std::string MutateBytes(std::string bytes, std::string_view other,
                        Random& random);
// Swaps numbers, words and lines, so that most results still parse.
std::string MutateText(std::string text, std::string_view other,
                       Random& random);
// Changes the fields, formulas, variables or statements of the program in a
// .thunk file, or else its bytes.
std::string MutateProgram(std::string file, std::string_view other,
                          Random& random);
// Changes fields of an ONNX model, or else its bytes.
std::string MutateOnnx(std::string file, std::string_view other,
                       Random& random);

// A number near `value`, or at the edge of some type.
int64_t AwkwardNumber(int64_t value, Random& random);

}  // namespace thunkrt::fuzz

#endif  // THUNKRT_TESTS_FUZZ_TARGETS_H_
