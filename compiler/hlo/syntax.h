#ifndef THUNKRT_COMPILER_HLO_SYNTAX_H_
#define THUNKRT_COMPILER_HLO_SYNTAX_H_

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"
#include "base/tensor.h"

// A module as its text gives it, with names resolved. Views point into the
// text.

namespace thunkrt::hlo {

struct Array {
  Shape shape;
  Layout layout;
  bool tiled = false;  // The layout has tiles, which only a TPU's have.
};

// An array, a token or a tuple, as the list of the arrays in it.
struct Type {
  // A tuple or a leaf inside the type, and its range of `arrays`.
  struct Part {
    size_t begin = 0;
    size_t end = 0;
    bool is_tuple = false;
    std::vector<Part> elements;
  };
  std::vector<Array> arrays;
  Part whole;

  bool is_array() const { return !whole.is_tuple && arrays.size() == 1; }
  std::vector<Shape> Shapes() const {
    std::vector<Shape> shapes;
    shapes.reserve(arrays.size());
    for (const Array& array : arrays) shapes.push_back(array.shape);
    return shapes;
  }
};

struct Computation;

struct Attribute {
  std::string_view name;
  std::string_view value;
  std::vector<const Computation*> computations;  // Those that `value` names.
};

struct Instruction {
  std::string_view name;
  std::string_view opcode;
  int64_t line = 0;
  Type type;
  std::vector<size_t> operands;  // Earlier instructions of the computation.
  std::vector<Attribute> attributes;

  int64_t parameter_number = -1;
  std::vector<Tensor> literal;  // A constant's value, one for each array.
  bool elided = false;          // A constant printed as {...}.

  // From the metadata, where there is any.
  std::string op_name;
  std::string source_line;  // "model.py:12"
};

struct Computation {
  std::string_view name;
  std::vector<Instruction> instructions;
  std::vector<size_t> parameters;  // Instructions, by parameter number.
  size_t root = 0;
  int64_t inlined_size = 0;  // Its instructions and all that they call.
  int64_t nesting = 0;       // The longest chain of calls below it.
};

// What is valid HLO but not supported, each with the first line that uses it.
using Refusals = std::map<std::string, int64_t>;

struct Syntax {
  std::string_view name;
  std::vector<Attribute> attributes;
  std::deque<Computation> computations;  // Each after those that it calls.
  const Computation* entry = nullptr;
  // A type that is refused reads as f32, and a dynamic size as its bound.
  Refusals refusals;
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_SYNTAX_H_
