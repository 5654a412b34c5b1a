#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_ML_ENSEMBLE_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_ML_ENSEMBLE_H_

#include <cstdint>
#include <vector>

#include "compiler/onnx/array.h"

namespace thunkrt::onnx_import {

// Trees as ONNX describes them, whichever operator they come from.
struct Ensemble {
  // In the order of TreeEnsemble's numbers for them.
  enum class Mode : uint8_t {
    kAtMost,
    kLess,
    kAtLeast,
    kGreater,
    kEqual,
    kNotEqual,
    kMember,
  };
  // A position in `forks`, or the complement of one in `leaves`. It must exist.
  using Link = int64_t;

  struct Fork {
    int64_t feature = 0;
    Mode mode = Mode::kAtMost;
    double value = 0;
    std::vector<double> members;  // For kMember.
    bool is_true_for_nan = false;
    Link if_true = 0;
    Link if_false = 0;
  };
  struct Weight {
    int64_t target = 0;
    double value = 0;
  };

  int64_t targets = 1;
  std::vector<Fork> forks;
  std::vector<std::vector<Weight>> leaves;
  std::vector<Link> roots;
};

// Both are [rows, targets].
struct Totals {
  Array values;
  // Whether any tree gave a weight. Nothing if one is sure to.
  OptionalArray is_scored;
};

// `x` is a matrix of f32 or f64. Cycles, and features or targets that there are
// not, fail the emitter.
Totals RunEnsemble(const Ensemble& ensemble, Array x,
                   op::TreeEnsemble::Combine combine);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_ML_ENSEMBLE_H_
