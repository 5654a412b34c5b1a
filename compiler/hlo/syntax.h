#ifndef THUNKRT_COMPILER_HLO_SYNTAX_H_
#define THUNKRT_COMPILER_HLO_SYNTAX_H_

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/limits.h"
#include "base/shape.h"
#include "base/tensor.h"
#include "program/sizes/symbolic_shape.h"

// A module as its text gives it, with names resolved. Views point into the
// text. StableHLO is read into the same form, with a few things that HLO lacks.

namespace thunkrt::hlo {

// StableHLO's `?`: the size follows from the operands, or from the call.
inline constexpr int64_t kUndeclaredSize = -1;
bool HasUndeclaredSize(const Shape& shape);
Shape WithOnesForUndeclared(Shape shape);
// `actual` has the type, and every size that is declared.
Claim Fits(const SymbolicShape& actual, const Shape& declared);
std::string DeclaredToString(const Shape& shape);  // "f32[?,8]"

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
    bool operator==(const Part&) const = default;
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
struct Rule;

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
  // Others, whose elements are the sizes of the last results.
  std::vector<size_t> shape_operands;
  std::vector<Attribute> attributes;
  bool is_named = true;  // False if its name is another value's.

  int64_t parameter_number = -1;
  // A constant's value, one for each array. A scalar fills its array.
  std::vector<Tensor> literal;
  bool elided = false;  // A constant printed as {...}.

  // From the metadata, where there is any.
  std::string op_name;
  std::string source_line;  // "model.py:12"
};

struct Computation {
  std::string_view name;
  std::vector<Instruction> instructions;
  std::vector<size_t> parameters;  // Instructions, by parameter number.
  // So many of the last parameters are what a region uses from outside.
  size_t num_captured = 0;
  size_t root = 0;
  int64_t inlined_size = 0;  // Its instructions and all that they call.
  int64_t nesting = 0;       // The longest chain of calls below it.
};

// Adds `instruction` to the size and nesting of its computation, and applies
// the limits to what inlining would make, before anything makes it.
// `num_instructions` counts those of the module so far.
absl::Status CountAgainstLimits(const Instruction& instruction,
                                Computation& computation,
                                int64_t num_instructions, const Limits& limits);

// What is valid HLO but not supported, each with the first line that uses it.
using Refusals = std::map<std::string, int64_t>;

struct Syntax {
  std::string_view name;
  std::vector<Attribute> attributes;
  std::deque<Computation> computations;  // Each after those that it calls.
  const Computation* entry = nullptr;
  // Empty, or for each array of the entry's result a name, which may be empty.
  std::vector<std::string> result_names;
  // The names of dimensions, by the number of the entry's parameter and theirs.
  std::map<std::pair<int64_t, int64_t>, std::string> dimension_names;
  // For opcodes that HLO lacks, sorted by name. It may be null.
  const std::vector<Rule>* own_rules = nullptr;
  // A type that is refused reads as f32, and a dynamic size as its bound.
  Refusals refusals;
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_SYNTAX_H_
