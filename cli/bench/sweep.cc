#include "cli/bench/sweep.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/shape.h"
#include "base/status.h"
#include "compiler/sequence/literals.h"

namespace thunkrt::cli {
namespace {

// Enough to show a curve's shape, in a quarter of a minute.
constexpr int64_t kUsualSteps = 16;
// Each size takes a second by default, so more is a slip of the hand.
constexpr int64_t kMaxValues = 10'000;

struct Range {
  int64_t first = -1;
  int64_t last = -1;
  int64_t step = 0;
  int64_t second = 0;  // Steps count from here.
};

std::optional<Range> ParseItem(std::string_view text) {
  const std::vector<std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(':', 1));
  Range range;
  if (!sequence::ParseRange(parts[0], range.first, range.last) ||
      range.first < 0 || range.first > range.last || range.last > kMaxBytes) {
    return std::nullopt;
  }
  if (parts.size() == 1) {
    const uint64_t span = range.last - range.first;
    range.step = std::bit_ceil((span + kUsualSteps - 1) / kUsualSteps);
    range.second = RoundUp(range.first, range.step);
    return range;
  }
  if (!absl::SimpleAtoi(parts[1], &range.step) || range.step < 1 ||
      range.step > kMaxBytes) {
    return std::nullopt;
  }
  range.second = range.first + range.step;
  return range;
}

}  // namespace

absl::StatusOr<Sweep> ParseSweep(std::string_view flag, std::string_view text) {
  const size_t equals = text.rfind('=');
  std::set<int64_t> values;
  for (const std::string_view item :
       absl::StrSplit(text.substr(equals + 1), ',')) {
    const std::optional<Range> range = ParseItem(item);
    if (!range || equals == 0 || equals == text.npos) {
      return InvalidArgument(flag, " takes NAME=N,N,..., NAME=FIRST..LAST or ",
                             "NAME=FIRST..LAST:STEP, not '", text, "'");
    }
    values.insert({range->first, range->last});
    for (int64_t value = range->second;
         value < range->last && values.size() <= kMaxValues;
         value += range->step) {
      values.insert(value);
    }
  }
  if (values.size() > kMaxValues)
    return InvalidArgument(flag, " takes at most ", kMaxValues, " sizes");
  return Sweep{std::string(absl::StripAsciiWhitespace(text.substr(0, equals))),
               {values.begin(), values.end()}};
}

}  // namespace thunkrt::cli
