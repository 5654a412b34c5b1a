#ifndef THUNKRT_TESTS_THUNKS_PRODUCT_TESTING_H_
#define THUNKRT_TESTS_THUNKS_PRODUCT_TESTING_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/tensor.h"
#include "program/thunk_def.h"

// Runs a matmul, convolution or attention thunk on operands of any layout, and
// compares it with the evaluator's plain loops in double precision.

namespace thunkrt::testing {

enum class Storage : uint8_t {
  kDense,
  kTransposed,  // The last two dimensions trade places.
  kPadded,      // Rows have gaps between them.
  kScrambled,   // Any order, gaps and reversals.
  kBroadcast,   // One dimension has stride 0, which only an input may.
  kUniform,     // All have.
};

struct ProductInput {
  Tensor value;
  bool constant = false;
  Storage storage = Storage::kDense;
};

struct ProductCase {
  ThunkSpec spec;
  std::vector<ProductInput> inputs;
  Storage output_storage = Storage::kDense;
  int num_threads = 2;
  int in_place_input = -1;  // The input that output 0 overwrites.
  // Must be part of the implementation's name.
  std::string implementation;
  bool allows_vnni = true;
  bool flushes_denormals = false;
};

// Also fails if the thunk writes to a gap in an output.
::testing::AssertionResult MatchesEvaluator(const ProductCase& test);

// Seeded choices.
class Chooser {
 public:
  explicit Chooser(uint64_t seed) : random_(seed) {}

  int64_t Between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most - least + 1));
  }
  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  template <typename T>
  T Among(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }

  Storage AnyStorage();
  ProductInput Dense(const Shape& shape, bool constant = false);
  ProductInput AnyInput(const Shape& shape);
  // A chain of operations on a product of `shape`, whose other inputs it
  // appends to `inputs`. It may be empty, or have two results.
  Expression AnyEpilogue(const Shape& shape, std::vector<ProductInput>& inputs);

  // Those of a product's left operand, right operand and result.
  struct Types {
    ElementType lhs, rhs, result;
  };
  Types AnyTypes();

 private:
  std::mt19937_64 random_;
};

void ForEachHighwayTarget(absl::FunctionRef<void()> body);

// Whether oneDNN has fast code for ordinary products here.
bool OneDnnHasAvx2();

// Sets a variable of the environment for as long as it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value);
  ~ScopedVariable();

 private:
  const char* name_;
};

struct ScopedBackend : ScopedVariable {
  explicit ScopedBackend(const char* name)
      : ScopedVariable("THUNKRT_BACKEND", name) {}
};

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_THUNKS_PRODUCT_TESTING_H_
