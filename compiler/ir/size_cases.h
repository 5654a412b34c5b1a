#ifndef THUNKRT_COMPILER_IR_SIZE_CASES_H_
#define THUNKRT_COMPILER_IR_SIZE_CASES_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "program/sizes/size_space.h"

namespace thunkrt {

// Runs a front end, which declares its free sizes in the space that it is
// given, as often as it takes:
//  - again when its conditions show a variable to have a narrower range, or to
//    equal a formula of earlier ones, which makes for plainer formulas;
//  - with and without its presumptions, if it made any;
//  - for each way through its branches on sizes.
// The most general module is returned, with the others as its special cases. A
// case that fails is left out, unless all do. `import` must be deterministic.
absl::StatusOr<Module> ImportCases(
    absl::FunctionRef<absl::StatusOr<Module>(SizeSpace&)> import);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_SIZE_CASES_H_
