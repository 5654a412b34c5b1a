#ifndef THUNKRT_TESTS_COMPILER_RANDOM_SCOPE_H_
#define THUNKRT_TESTS_COMPILER_RANDOM_SCOPE_H_

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

namespace thunkrt::testing {

// A value of a random program, with what is known of its elements.
//
// Most floats hold small integers or NaN, on which every allowed rewrite gives
// the same result. Only those may reach a comparison or a rounding. The others
// carry a bound on how far two correct results can differ.
struct Known {
  Value value = nullptr;
  double bound = 0;  // On magnitudes.
  double error = 0;
  bool has_nan = false;

  const Node* operator->() const { return value; }
  bool exact() const { return error == 0; }
  // The same elements, rearranged.
  Known As(Value other) const { return {other, bound, error, has_nan}; }
  // Elements of both.
  Known With(const Known& other, Value both) const;
};

class Dice {
 public:
  void Seed(uint64_t seed) { engine_.seed(seed); }
  // From `low` to `high`, both included.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  Size UpTo(Size most);  // From 0.
  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }
  Dims Permutation(int64_t count);

 private:
  std::mt19937_64
      engine_;  // The standard fixes its output, but no distribution's.
};

// One graph under construction, and the values that its steps may use.
struct RandomScope {
  // Operands of products stay under this, so that bf16 holds their results.
  static constexpr double kSmall = 16;

  RandomScope(Dice& dice, bool large, Sizes free_sizes)
      : dice(dice), large(large), free_sizes(std::move(free_sizes)), depth(0) {}
  // For a loop or a branch of `outer`.
  explicit RandomScope(const RandomScope* outer)
      : dice(outer->dice),
        large(outer->large),
        free_sizes(outer->free_sizes),
        depth(outer->depth + 1) {}

  Size AnySize();
  Sizes AnyDims(int64_t rank);
  ElementType AnyType();
  bool Fits(
      SizesView dims) const;  // Whether the evaluator is quick on such arrays.

  // A new constant, or at the top level perhaps a new parameter.
  Known Fresh(const SymbolicShape& shape, bool may_have_nan = true);
  Known Weights(const SymbolicShape& shape);
  // An earlier value that `wanted` accepts, most often a recent one, else null.
  const Known* Find(absl::FunctionRef<bool(const Known&)> wanted);
  Known Any(int min_rank = 0);
  // A value of this shape, most often made from an earlier one.
  Known Like(const SymbolicShape& shape, bool exact = false);
  // A start for a dynamic slice, which may be out of range.
  Value Index();

  Known Convert(Known x, ElementType type);
  Known Small(const Known& x);  // Clamped, if it may exceed kSmall.
  // The result of arithmetic that rounds `roundings` times unless it is exact.
  static Known Computed(Known x, double roundings = 1);
  void Keep(const Known& x);

  Dice& dice;
  const bool large;  // Sizes that span several tiles and threads.
  // Variables, which are never given more than their typical values.
  const Sizes free_sizes;
  const int depth;  // Of loops and branches.
  Builder b;
  std::vector<Known> pool;
  // At the top level, for each parameter, whether it holds a NaN.
  std::vector<bool> arguments_with_nan;

 private:
  Known Resize(Known x, const Sizes& dims);
};

Tensor RandomElements(Dice& dice, const Shape& shape, bool with_nan);

// Adds a few nodes to the scope, and keeps their results in its pool.
void AddRandomStep(RandomScope& scope);

// The steps that AddRandomStep chooses among, by family.
using Growth = void (*)(RandomScope&);
Growth AnyArithmeticStep(Dice& dice);
Growth AnyMovementStep(Dice& dice);
Growth AnyControlStep(Dice& dice);

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_COMPILER_RANDOM_SCOPE_H_
