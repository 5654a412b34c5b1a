#ifndef THUNKRT_THUNKS_CONTROL_FLOW_BODY_H_
#define THUNKRT_THUNKS_CONTROL_FLOW_BODY_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/generated/scalar_writer.h"
#include "program/thunk_def.h"
#include "runtime/thunk.h"

namespace thunkrt {

// Whether loops may become functions. Those have their sizes built in, so none
// is written where each binding would need another.
bool MayUnroll(const ThunkSettings& settings);

// A nested sequence, and how each of its thunks is unrolled.
struct Body {
  struct Part {
    int64_t size = 0;  // If 0, the thunk is called.
    const generated::Unrollable* unrollable = nullptr;
    std::unique_ptr<generated::Unrollable> owned;  // If it is not the thunk.
  };

  static absl::StatusOr<Body> Create(const SequenceDef& sequence,
                                     const ThunkSettings& settings);

  ThunkSequence thunks;
  std::vector<Part> parts;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_CONTROL_FLOW_BODY_H_
