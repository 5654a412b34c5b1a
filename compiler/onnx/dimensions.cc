#include "compiler/onnx/dimensions.h"

#include <algorithm>

#include "absl/strings/str_replace.h"

namespace thunkrt::onnx_import {
namespace {

// Declares the names that `space` lacks.
absl::StatusOr<Size> ParseSymbol(const std::string& symbol, SizeSpace& space) {
  return space.Parse(
      absl::StrReplaceAll(symbol, {{"floor(", "("}, {"//", "//"}, {"/", "//"}}),
      SizeSpace::UnknownNames::kDeclare);
}

}  // namespace

std::optional<SizeRange> RangeOfSymbol(const std::string& symbol,
                                       const SizeRanges& ranges) {
  if (ranges.contains(symbol)) return ranges.at(symbol);
  SizeSpace space;
  for (const auto& [name, range] : ranges)
    space.Declare({.name = name, .least = range.least, .most = range.most});
  const size_t num_ranges = space.variables().size();
  const absl::StatusOr<Size> size = ParseSymbol(symbol, space);
  if (!size.ok() || space.variables().size() > num_ranges) return std::nullopt;
  if (size->is_fixed()) return SizeRange{size->fixed()};
  return SizeRange{std::max<int64_t>(size->least(), 0), size->most()};
}

std::vector<std::string> NamesInSymbol(const std::string& symbol) {
  SizeSpace space;
  std::vector<std::string> names;
  if (!ParseSymbol(symbol, space).ok()) return names;
  for (const SizeVariable& variable : space.variables())
    names.push_back(variable.name);
  return names;
}

}  // namespace thunkrt::onnx_import
