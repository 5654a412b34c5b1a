#include "compiler/hlo/source.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace thunkrt::hlo {
namespace {

// Enough of a file's start to tell its kind by.
constexpr size_t kSniffedBytes = 512;

void AppendUtf8(uint32_t code, std::string& text) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int tail = code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3);
  text += static_cast<char>((0xFF80U >> tail) | (code >> (6 * tail)));
  for (int i = tail - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
  }
}

std::string FromUtf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) {
    const auto high = static_cast<uint8_t>(bytes[at + (big_endian ? 0 : 1)]);
    const auto low = static_cast<uint8_t>(bytes[at + (big_endian ? 1 : 0)]);
    return uint32_t{high} << 8 | low;
  };
  std::string text;
  text.reserve(bytes.size() / 2);
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800 && at + 3 < bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    AppendUtf8(code, text);
  }
  return text;
}

// Whether UTF-16 text is big-endian; nothing for other bytes. Without a mark,
// ASCII shows as every other byte being zero.
std::optional<bool> Utf16Order(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return false;
  if (bytes.starts_with("\xFE\xFF")) return true;
  if (bytes.size() < 4) return std::nullopt;
  for (const int zero : {0, 1}) {
    if (bytes[zero] == 0 && bytes[zero + 2] == 0 && bytes[1 - zero] != 0 &&
        bytes[3 - zero] != 0) {
      return zero == 0;
    }
  }
  return std::nullopt;
}

// What `text` is, if it is plainly not HLO text.
std::optional<std::string_view> OtherKind(std::string_view text) {
  const std::string_view head = text.substr(0, kSniffedBytes);
  const std::string_view start = absl::StripLeadingAsciiWhitespace(text);
  if (start.empty()) return "empty";
  if (head.starts_with("\x89THUNK")) {
    return "an already compiled .thunk file";
  }
  if (absl::StrContains(head, "ML\xEFR")) return "StableHLO bytecode";
  for (const std::string_view word :
       {"module @", "module {", "module attributes", "#loc", "func.func",
        "\"builtin.module\"", "// RUN: stablehlo"}) {
    if (start.starts_with(word)) return "StableHLO text";
  }
  if (start.starts_with("name: \"") || start.starts_with("hlo_module {")) {
    return "an HLO proto in text format";
  }
  if (start.starts_with("{ lambda")) return "a jaxpr";
  const bool binary = std::ranges::any_of(head, [](unsigned char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c);
  });
  if (!binary) return std::nullopt;
  // A proto's first field, a name or a nested module, has the tag 0x0A.
  return head.front() == '\x0A' ? "a serialized HLO proto" : "a binary file";
}

}  // namespace

std::string Source::Locate(std::string_view position) const {
  const std::string_view before = text.substr(0, position.data() - text.data());
  const size_t line_start = before.rfind('\n') + 1;  // npos wraps to 0.
  return absl::StrCat(name, ":", std::ranges::count(before, '\n') + 1, ":",
                      before.size() - line_start + 1);
}

absl::StatusOr<std::string_view> DecodeText(std::string_view bytes,
                                            std::string& storage) {
  if (const std::optional<bool> big_endian = Utf16Order(bytes)) {
    storage = FromUtf16(bytes, *big_endian);
    bytes = storage;
  }
  bytes = absl::StripPrefix(bytes, "\xEF\xBB\xBF");
  if (const std::optional<std::string_view> kind = OtherKind(bytes)) {
    return InvalidArgument("this is ", *kind,
                           ", not HLO text; in JAX, get that from ",
                           "jax.jit(f).lower(*arguments).as_text(\"hlo\")");
  }
  return bytes;
}

}  // namespace thunkrt::hlo
