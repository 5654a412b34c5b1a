#ifndef THUNKRT_COMPILER_STABLEHLO_CONVERTER_H_
#define THUNKRT_COMPILER_STABLEHLO_CONVERTER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"
#include "compiler/stablehlo/generic_form.h"

namespace thunkrt::stablehlo {

// Spells the module's main function, and all that it calls, as HLO. Regions
// become computations, and what they use from outside becomes parameters. The
// result refers to `source`, which keeps the new spellings, but not to `form`.
absl::StatusOr<std::unique_ptr<hlo::Syntax>> Convert(const GenericForm& form,
                                                     hlo::Source& source,
                                                     const Limits& limits);

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_CONVERTER_H_
