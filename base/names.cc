#include "base/names.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace thunkrt {
namespace {

// Edit distance is quadratic, so only the ends of very long names are compared.
constexpr size_t kMaxComparedLength = 128;

std::string ComparedForm(std::string_view name) {
  const std::string path = absl::AsciiStrToLower(CanonicalPath(name));
  return path.substr(path.size() - std::min(path.size(), kMaxComparedLength));
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter != b[j - 1]);
      diagonal = std::exchange(
          row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<int64_t> NumberAfter(std::string_view name,
                                   std::string_view prefix) {
  int64_t number = 0;
  if (absl::ConsumePrefix(&name, prefix) &&
      std::ranges::all_of(name, absl::ascii_isdigit) &&
      absl::SimpleAtoi(name, &number)) {
    return number;
  }
  return std::nullopt;
}

std::string CanonicalPath(std::string_view name) {
  return absl::StrJoin(
      absl::StrSplit(name, absl::ByAnyChar("./[]'\"\\"), absl::SkipEmpty()),
      "/");
}

std::string NearestName(std::string_view name,
                        absl::Span<const std::string> candidates) {
  const std::string wanted = ComparedForm(name);
  std::string_view nearest;
  size_t least = std::numeric_limits<size_t>::max();
  for (const std::string& candidate : candidates) {
    const size_t distance = EditDistance(wanted, ComparedForm(candidate));
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return std::string(nearest);
}

}  // namespace thunkrt
