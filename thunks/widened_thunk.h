#ifndef THUNKRT_THUNKS_WIDENED_THUNK_H_
#define THUNKRT_THUNKS_WIDENED_THUNK_H_

#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "backends/highway/tile_program.h"
#include "program/widening.h"
#include "runtime/thunk.h"

namespace thunkrt {

// The thunk that `make` gives for wider copies of the dense operands of `info`,
// with the conversions to and from those. It must keep no state.
ThunkPtr CreateWidened(ThunkSetup info, Widening widening,
                       absl::FunctionRef<ThunkPtr(ThunkSetup)> make);

// A thunk for `op`, which combines so many `terms` in turn.
template <typename Kind, typename Op>
ThunkPtr CreateAccumulating(ThunkSetup info, const Op& op, double terms) {
  const Widening widening = Widening::For(op, terms);
  return CreateWidened(std::move(info), widening, [&](ThunkSetup wide) {
    return std::make_unique<Kind>(std::move(wide), widening(op));
  });
}

// Converts a row of up to `columns` floats. From f64 it may round twice.
absl::StatusOr<TileProgram> CompileConversion(const ThunkSettings& settings,
                                              ElementType from, ElementType to,
                                              int64_t columns);

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_WIDENED_THUNK_H_
