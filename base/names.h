#ifndef THUNKRT_BASE_NAMES_H_
#define THUNKRT_BASE_NAMES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace thunkrt {

// Ends the name of a value that has the elements of a source value, in the same
// order, under other dimensions.
inline constexpr std::string_view kReshapedSuffix = "~reshaped";

// 12 for ("arg12", "arg"); nothing unless only digits follow the prefix.
std::optional<int64_t> NumberAfter(std::string_view name,
                                   std::string_view prefix);

// One spelling for every way to write a path: a.b, a/b and ['a']['b'] all give
// "a/b".
std::string CanonicalPath(std::string_view name);

// The candidate that takes the fewest edits to become `name`, ignoring case and
// the spelling of paths. Empty if there are no candidates.
std::string NearestName(std::string_view name,
                        absl::Span<const std::string> candidates);

}  // namespace thunkrt

#endif  // THUNKRT_BASE_NAMES_H_
