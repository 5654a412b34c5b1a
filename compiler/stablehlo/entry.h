#ifndef THUNKRT_COMPILER_STABLEHLO_ENTRY_H_
#define THUNKRT_COMPILER_STABLEHLO_ENTRY_H_

#include "absl/status/status.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"
#include "compiler/stablehlo/generic_form.h"

namespace thunkrt::stablehlo {

// Gives `syntax`, whose last computation was made from `main`, what the module
// says about its ports: their names, layouts and aliases, and the names of
// their dimensions.
void DescribeEntry(const GenericForm& form, const Op& main, hlo::Source& source,
                   hlo::Syntax& syntax, absl::Status& status);

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_ENTRY_H_
