#ifndef THUNKRT_SERIALIZATION_FIELDS_H_
#define THUNKRT_SERIALIZATION_FIELDS_H_

#include <cstdint>
#include <string>

#include "base/shape.h"
#include "program/fields.h"
#include "program/program_def.h"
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

struct Property {
  std::string key;
  std::string value;
  friend THUNKRT_FIELDS(Property, key, value);
};

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_FIELDS_H_
