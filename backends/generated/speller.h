#ifndef THUNKRT_BACKENDS_GENERATED_SPELLER_H_
#define THUNKRT_BACKENDS_GENERATED_SPELLER_H_

#include <array>
#include <cstdint>
#include <map>
#include <utility>

#include "backends/generated/arithmetic.h"
#include "backends/highway/tile/graph.h"

namespace thunkrt::generated {

using Arguments = std::array<Value, tile::kMaxArguments>;

// Whether vectors have instructions for all of an elementwise `node`.
bool HasVectorForm(const tile::Node& node, bool has_avx512);

// Spells the nodes of a tile graph as instructions that give the same bits as
// their kernels, but for the sign and payload of NaN. A node that has no
// spelling calls its kernel.
class Speller {
 public:
  // `graph` has no value wider than 8 bytes.
  Speller(Arithmetic& code, const tile::Graph& graph)
      : code_(code), graph_(graph) {}

  // A constant, or an elementwise node, which with several lanes must have a
  // vector form.
  Value Spell(const tile::Node& node, Arguments arguments);

  // The parts of a reduction.
  Value Identity(const tile::Node& node);
  Value Combine(const tile::Node& node, Value a, Value b);
  Value Include(const tile::Node& node, Value total, const Arguments& next);

 private:
  Value OnFloats(const tile::Node& node, const Arguments& arguments);
  Value Elementary(const tile::Node& node, ScalarOp op, Value a,
                   Value b = kNone);
  int32_t HelperFor(const tile::Node& node);

  Arithmetic& code_;
  const tile::Graph& graph_;
  std::map<std::pair<const tile::Node*, int>, int32_t>
      helpers_;  // And by lanes.
};

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_SPELLER_H_
