#ifndef THUNKRT_CLI_RUN_EXPECTATION_H_
#define THUNKRT_CLI_RUN_EXPECTATION_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "base/tensor.h"
#include "cli/options.h"
#include "program/signature.h"
#include "tensor_io/compare.h"

namespace thunkrt::cli {

// Takes each tolerance from its flag, else from a file's metadata, else from
// the precision of the type.
class Tolerances {
 public:
  static absl::StatusOr<Tolerances> Create(
      const CheckFlags& flags,
      const std::map<std::string, std::string>& metadata = {});

  Tolerance For(ElementType type) const;
  // For intermediates, which may have any scale: unless it was chosen, atol is
  // rtol times the largest element, masks and infinities aside.
  Tolerance ScaledTo(const Tensor& expected) const;

 private:
  Tolerances() = default;

  std::optional<double> rtol_;
  std::optional<double> atol_;
};

// What the results should be: logical values, by position. Some may be absent.
struct Expectation {
  std::vector<std::optional<Tensor>> results;
  Tolerances tolerances;
};

// Reads --expect. Tensors that are meant for parameters are passed over.
absl::StatusOr<Expectation> ReadExpectation(const Signature& signature,
                                            const CheckFlags& flags,
                                            const Limits& limits);

// Prints a line for each result that differs, and a verdict. True if none does.
bool CheckResults(absl::Span<const NamedTensor> results,
                  const Expectation& expectation);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_EXPECTATION_H_
