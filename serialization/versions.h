#ifndef THUNKRT_SERIALIZATION_VERSIONS_H_
#define THUNKRT_SERIALIZATION_VERSIONS_H_

#include <algorithm>
#include <cstdint>

#include "program/program_def.h"

// The first format version that can hold a table, apart from those in it. An
// older reader would ignore the newer fields. A kind of thunk has its own
// version in its traits.

namespace thunkrt {

constexpr uint32_t Version2If(bool uses_it) { return uses_it ? 2 : 1; }

template <typename Table>
uint32_t FirstVersionOf(const Table&) {
  return 1;
}

inline uint32_t FirstVersionOf(const EntryDef& entry) {
  return Version2If(!entry.is_fixed());
}

inline uint32_t FirstVersionOf(const SymbolicSignature& signature) {
  const auto grows = [&](const Alias& alias) {
    return alias.parameter < signature.parameters.size() &&
           alias.result < signature.results.size() &&
           signature.parameters[alias.parameter].shape.num_bytes() !=
               signature.results[alias.result].shape.num_bytes();
  };
  return Version2If(signature.rounding != Rounding::kMayFuse ||
                    std::ranges::any_of(signature.aliases, grows));
}

inline uint32_t FirstVersionOf(const ThunkDef& thunk) {
  const auto* matmul = std::get_if<spec::Matmul>(&thunk.spec);
  const auto& inputs = thunk.info.inputs;
  const bool has_narrow_blocks =
      matmul != nullptr && matmul->op.block_size != 0 && inputs.size() >= 4 &&
      (inputs[2].shape.type != ElementType::kF32 ||
       inputs[3].shape.type != ElementType::kF32);
  return std::max(TraitsOf(thunk.spec).since, Version2If(has_narrow_blocks));
}

inline uint32_t FirstVersionOf(const op::Matmul& matmul) {
  return Version2If(matmul.paired || matmul.rounds_lhs);
}

inline uint32_t FirstVersionOf(const op::Attention& attention) {
  return Version2If(attention.clears_nan);
}

inline uint32_t FirstVersionOf(const op::CustomCall& call) {
  return Version2If(!call.starts_as.empty());
}

inline uint32_t FirstVersionOf(const op::Decomposition& decomposition) {
  using enum op::Decomposition::Kind;
  constexpr op::Decomposition::Kind kOfVersion1[] = {
      kCholesky, kLu, kQr, kHouseholderProduct, kEigh, kSvd, kSingularValues};
  return Version2If(std::ranges::count(kOfVersion1, decomposition.kind) == 0);
}

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_VERSIONS_H_
