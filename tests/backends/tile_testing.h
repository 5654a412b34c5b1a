#ifndef THUNKRT_TESTS_BACKENDS_TILE_TESTING_H_
#define THUNKRT_TESTS_BACKENDS_TILE_TESTING_H_

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "base/tensor.h"
#include "program/expression.h"

namespace thunkrt::testing {

// An array with a random layout, among other bytes that are random too.
struct StridedArray {
  Shape shape;
  Dims strides;
  int64_t first = 0;  // The position of the first element in `bytes`.
  std::vector<std::byte> bytes;

  // Permutes, pads, spaces out and reverses dimensions, each now and then.
  static StridedArray Random(const Shape& shape, std::mt19937& random);

  std::byte* data() { return bytes.data() + first; }
  // Dimensions of size 1 broadcast.
  std::byte* At(DimsView index);
};

// Runs `expression` as a TileProgram over one row of `inputs`.
std::vector<Tensor> RunAsRow(const Expression& expression,
                             const std::vector<Tensor>& inputs);

// `term` applied to inputs of the given types.
Expression OneTerm(Term term, const std::vector<ElementType>& inputs);

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_BACKENDS_TILE_TESTING_H_
