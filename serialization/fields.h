#ifndef THUNKRT_SERIALIZATION_FIELDS_H_
#define THUNKRT_SERIALIZATION_FIELDS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/shape.h"
#include "program/fields.h"
#include "program/program_def.h"
#include "program/sizes/stored_sizes.h"
#include "serialization/recording.h"

// The stored forms of what has no list of fields in program/.

namespace thunkrt {

THUNKRT_FIELDS(Shape, type, dims);
THUNKRT_FIELDS(Layout, minor_to_major);

// A Scalar's bytes, as two little-endian words.
struct StoredScalar {
  ElementType type = ElementType::kF32;
  uint64_t low = 0;
  uint64_t high = 0;
  friend THUNKRT_FIELDS(StoredScalar, type, low, high);
};

// Where a Tensor's elements lie in the file's data.
struct StoredTensor {
  Shape shape;
  int64_t offset = 0;
  friend THUNKRT_FIELDS(StoredTensor, shape, offset);
};

// A SizeSpace, and the formulas that its entry refers to: a Size is stored as
// its value, or as kFirstFormula plus a position here.
struct FormulaTable {
  StoredSizes space;
  std::vector<std::string> formulas;
  friend THUNKRT_FIELDS(FormulaTable, space, formulas);
};
inline constexpr int64_t kFirstFormula = INT64_MIN;
// No entry has so many, so a value that is not this close to it is itself.
inline constexpr int64_t kMaxStoredFormulas = int64_t{1} << 32;

struct Property {
  std::string key;
  std::string value;
  friend THUNKRT_FIELDS(Property, key, value);
};

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_FIELDS_H_
