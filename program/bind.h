#ifndef THUNKRT_PROGRAM_BIND_H_
#define THUNKRT_PROGRAM_BIND_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/limits.h"
#include "program/program_def.h"

// From a verified entry with free sizes to a fixed one, for one call. Errors
// name the sizes at fault, and the arguments that gave them.

namespace thunkrt {

struct Argument {
  DimsView dims;
  // In the port's type and host layout. Only read if it decides a shape.
  const void* data = nullptr;
};

// Whether the elements of that parameter, and not only its shape, give sizes.
bool DecidesShapes(const EntryDef& entry, int32_t parameter);

// The entry or the special case that suits a call, and its variables' values.
struct SolvedSizes {
  const EntryDef* entry = nullptr;
  std::vector<int64_t> values;
  bool operator==(const SolvedSizes&) const = default;
};

// Takes an argument for each parameter, and checks all that was assumed. The
// entry may also be fixed.
absl::StatusOr<SolvedSizes> SolveSizes(const EntryDef& entry,
                                       absl::Span<const Argument> arguments);

// The entry with numbers in place of formulas, verified as a loaded one is.
// Thunks keep their named values only `with_values`.
absl::StatusOr<EntryDef> BindEntry(const SolvedSizes& sizes,
                                   absl::Span<const Tensor> constants,
                                   const Limits& limits, bool with_values);

// Puts numbers in place of the formulas of one thunk and those nested in it,
// but does not verify it. A size that overflows becomes 0, and is the error.
absl::Status BindThunk(ThunkDef& thunk, SizeBinding& value_of);
// The last step of that. Formulas for an address mean nothing where there is no
// element.
void MoveEmptyOperandsToStart(ThunkDef& thunk);
// Adds the variables' values to the message of an error.
absl::Status WithAllValues(const absl::Status& status,
                           const SolvedSizes& sizes);

// Where a host's buffer has the element that a variable names, in bytes.
int64_t OffsetOfElement(const SymbolicPort& port, int64_t element);

// The parameters' dimensions if the variables are `named`; the others have
// their typical values. Nothing is checked but the names.
absl::StatusOr<std::vector<Dims>> ParameterDims(
    const EntryDef& entry, const std::map<std::string, int64_t>& named = {});

// A port's dimensions, with kFreeDimension for each that is not the same in
// every call. Where even the rank is not, it is that of the entry's own case.

Dims CommonDims(const EntryDef& entry, bool of_result, int32_t port);

// False if no call can give `port` that shape.
bool MayFit(const Shape& shape, const SymbolicShape& port);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_BIND_H_
