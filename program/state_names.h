#ifndef THUNKRT_PROGRAM_STATE_NAMES_H_
#define THUNKRT_PROGRAM_STATE_NAMES_H_

#include <string>
#include <string_view>
#include <vector>

#include "program/signature.h"

namespace thunkrt {

// State is a parameter that takes, in each call, what a result was in the last.

// What the usual names of such a pair have in common, or nothing for another
// name: past_key_values.0.key and present.0.key; state and stateN, new_state or
// state_out; cache_in and cache_out; h0 and hn.
std::string StateOfParameter(std::string_view name);
std::string StateOfResult(std::string_view name);

// The signature's aliases, and then the other pairs that have those names, one
// type and one rank.
std::vector<Alias> FindState(const SymbolicSignature& signature);

// For a message that there is none.
inline constexpr std::string_view kNoState =
    "no result is named as the next value of a parameter, as present.0 is of "
    "past.0 or new_state of state, and none has an alias";

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_STATE_NAMES_H_
