#ifndef THUNKRT_PROGRAM_SIGNATURE_H_
#define THUNKRT_PROGRAM_SIGNATURE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/denormals.h"
#include "base/shape.h"
#include "base/tensor.h"
#include "program/fields.h"
#include "program/sizes/symbolic_shape.h"

namespace thunkrt {

// A parameter or result of an entry point.
template <typename S>
struct BasicPort {
  std::string name;
  // Its position in the source model: the N of argN and outN.
  int32_t number = 0;
  ShapeFor<S> shape;
  Layout host_layout;    // How the host's buffer holds it.
  Layout device_layout;  // How the thunks next to it hold it.
  // The names of classes, for the host. Integer elements are indices into them,
  // and other elements belong to the class of their place in the last
  // dimension.
  std::vector<std::string> labels;
  friend THUNKRT_FIELDS(BasicPort, name, number, shape, host_layout,
                        device_layout, labels);
  bool operator==(const BasicPort&) const = default;
};
using Port = BasicPort<int64_t>;
using SymbolicPort = BasicPort<Size>;

// A result that is computed in its parameter's buffer, if that is donated.
// Both are positions in a Signature. The result may be the larger, as a cache
// that grows is, and its buffer then starts with the parameter.
struct Alias {
  int32_t parameter = 0;
  int32_t result = 0;
  friend THUNKRT_FIELDS(Alias, parameter, result);
  bool operator==(const Alias&) const = default;
};

// Whether a multiplication and the addition after it may round only once, and
// a chain of f16 or bf16 operations only at its end.
enum class Rounding : uint8_t { kMayFuse, kSeparate };

constexpr std::string_view EnumName(Rounding value) {
  switch (value) {
    case Rounding::kMayFuse:
      return "may-fuse";
    case Rounding::kSeparate:
      return "separate";
  }
  return "";
}

// What a caller must know about an entry point.
template <typename S>
struct BasicSignature {
  std::string name;
  std::vector<BasicPort<S>> parameters;
  std::vector<BasicPort<S>> results;
  std::vector<Alias> aliases;
  Denormals denormals = Denormals::kKeep;
  Rounding rounding = Rounding::kMayFuse;
  friend THUNKRT_FIELDS(BasicSignature, name, parameters, results, aliases,
                        denormals, rounding);
  bool operator==(const BasicSignature&) const = default;
};
using Signature = BasicSignature<int64_t>;
using SymbolicSignature = BasicSignature<Size>;

Signature Fixed(const SymbolicSignature& signature);
SymbolicSignature Symbolic(const Signature& signature);

// For each of `ports`, the position of the tensor that it takes, or -1. A
// tensor goes to the port of its name (paths match by component: a.b, a/b,
// ['a']['b']), else to number N if it is called argN; unnamed ones fill the
// remaining ports in order. A tensor that no port takes is an error, which
// gives the nearest name. Shapes are the caller's to check.
absl::StatusOr<std::vector<int>> MatchTensors(
    absl::Span<const SymbolicPort> ports,
    absl::Span<const NamedTensor> tensors);
absl::StatusOr<std::vector<int>> MatchTensors(
    absl::Span<const Port> ports, absl::Span<const NamedTensor> tensors);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_SIGNATURE_H_
