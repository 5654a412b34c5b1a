#ifndef THUNKRT_COMPILER_IR_SIZE_FOLDING_H_
#define THUNKRT_COMPILER_IR_SIZE_FOLDING_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/graph.h"
#include "program/sizes/size_space.h"

namespace thunkrt {

// Evaluates the small arrays with which a model computes its shapes. Their
// elements are formulas, in the form that scalar_sizes.h gives them. Each node
// is looked at once, so a front end can ask about every value.
class SizeFolder {
 public:
  // Larger arrays are data.
  static constexpr int64_t kMaxElements = 64;

  // Lets the elements of `parameter`, which is the entry's port number `port`,
  // become variables of `space`.
  void AddArgument(Value parameter, int32_t port, SizeSpace& space);
  // Lets Demand read `parameter` of a nested graph as `source`, which belongs
  // to `outer`.
  void AddCapture(Value parameter, SizeFolder& outer, Value source) {
    captures_[parameter] = {&outer, source};
  }

  // The elements of `value`, if they follow from constants and op::SizeValues.
  std::optional<Sizes> Fold(Value value) { return Run(value, false); }
  // The same for a value that must be known, which may also read arguments. The
  // entry is then bound again whenever those change.
  std::optional<Sizes> Demand(Value value) { return Run(value, true); }

 private:
  struct Argument {
    int32_t port;
    SizeSpace* space;
  };
  struct Capture {
    SizeFolder* outer;
    Value source;
  };
  using Known = absl::flat_hash_map<Value, std::optional<Sizes>>;

  std::optional<Sizes> Run(Value value, bool reads_arguments);
  // Whether Demand could succeed, which must be known before it declares any.
  bool IsMadeOfArguments(Value value) const;
  std::optional<Sizes> ReadArgument(Value parameter) const;

  absl::flat_hash_map<Value, Argument> arguments_;
  absl::flat_hash_map<Value, Capture> captures_;
  Known folded_;
  Known demanded_;
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_SIZE_FOLDING_H_
