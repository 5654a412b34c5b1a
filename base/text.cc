#include "base/text.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace thunkrt {

absl::StatusOr<std::string_view> DecodeText(std::string_view bytes,
                                            std::string& storage) {
  const bool swapped = bytes.starts_with("\xFE\xFF");
  if (swapped || bytes.starts_with("\xFF\xFE")) {
    std::u16string units(bytes.size() / 2, 0);
    char* const data = reinterpret_cast<char*>(units.data());
    bytes.copy(data, 2 * units.size());
    if (swapped) swab(bytes.data(), data, 2 * units.size());
    try {
      // The standard library's one conversion that is not deprecated.
      bytes = storage = std::filesystem::path(units).string();
    } catch (const std::filesystem::filesystem_error&) {
      return InvalidArgument("the text is marked as UTF-16, but is not");
    }
  }
  return absl::StripPrefix(bytes, "\xEF\xBB\xBF");
}

std::string DescribeStart(std::string_view bytes) {
  constexpr size_t kQuotedBytes = 24;  // Enough to know a Git LFS pointer by.
  if (bytes.empty()) return "it is empty";
  return absl::StrCat("it starts with '",
                      absl::CHexEscape(bytes.substr(0, kQuotedBytes)), "'");
}

}  // namespace thunkrt
