#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "tests/fuzz/targets.h"

namespace thunkrt::fuzz {
namespace {

struct Range {
  size_t start = 0;
  size_t size = 0;
};

// The whole run of characters that pass `test`, at or after a random place.
Range AnyRun(std::string_view text, bool (*test)(unsigned char),
             Random& random) {
  size_t start = random() % (text.size() + 1);
  while (start < text.size() && !test(text[start])) ++start;
  size_t end = start;
  while (start > 0 && test(text[start - 1])) --start;
  while (end < text.size() && test(text[end])) ++end;
  return {start, end - start};
}

bool InWord(unsigned char c) {
  return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
}
bool InLine(unsigned char c) { return c != '\n'; }
bool InList(unsigned char c) { return absl::ascii_isdigit(c) || c == ','; }

}  // namespace

int64_t AwkwardNumber(int64_t value, Random& random) {
  constexpr int64_t kEdges[] = {-1,        255,       65536,     INT32_MAX,
                                INT32_MIN, 1LL << 31, 1LL << 32, 1LL << 56,
                                1LL << 62, INT64_MAX, INT64_MIN};
  const uint64_t bits = value;
  switch (random() % 8) {
    case 0:
      return kEdges[random() % std::size(kEdges)];
    case 1:
      return static_cast<int64_t>(bits + 1);
    case 2:
      return static_cast<int64_t>(bits - 1);
    case 3:
      return static_cast<int64_t>(random() % 2 == 0 ? bits * 2 : -bits);
    case 4:
      return static_cast<int64_t>(random() % 70);
    default:
      return static_cast<int64_t>(random() % 4);
  }
}

std::string MutateBytes(std::string bytes, std::string_view other,
                        Random& random) {
  if (bytes.empty()) return std::string(other);
  const size_t at = random() % bytes.size();
  const size_t count = std::min<size_t>(1 << (random() % 4), bytes.size() - at);
  const int64_t number = AwkwardNumber(bytes[at], random);
  switch (random() % 12) {
    case 0:
      return bytes.erase(at, random() % 4 == 0 ? bytes.size() : count);
    case 1:
      return bytes.insert(
          at, other.substr(random() % (other.size() + 1), 4 * count));
    case 2:
    case 3:
    case 4:
      std::memcpy(&bytes[at], &number, count);
      return bytes;
    case 5:
      bytes[at] ^= 1 << (random() % 8);
      return bytes;
    default:
      bytes[at] = static_cast<char>(number);
      return bytes;
  }
}

std::string MutateText(std::string text, std::string_view other,
                       Random& random) {
  const int choice = random() % 10;
  if (choice == 0) return MutateBytes(std::move(text), other, random);
  if (choice < 6) {
    const Range digits = AnyRun(text, absl::ascii_isdigit, random);
    const std::string before = text.substr(digits.start, digits.size);
    const std::string after = std::to_string(
        AwkwardNumber(std::strtoll(before.c_str(), nullptr, 10), random));
    if (choice < 4) return text.replace(digits.start, digits.size, after);
    // Changing a size everywhere keeps the shapes consistent.
    for (size_t at = 1;
         !before.empty() && (at = text.find(before, at)) != text.npos; ++at) {
      if (!InWord(text[at - 1]) && !InWord(text[at + before.size()])) {
        text.replace(at, before.size(), after);
      }
    }
    return text;
  }
  const auto test = choice == 6 ? InLine : choice == 7 ? InList : InWord;
  const std::string source(random() % 2 == 0 ? other : text);
  const Range from = AnyRun(source, test, random);
  const Range to = AnyRun(text, test, random);
  return text.replace(to.start, to.size, source, from.start, from.size);
}

}  // namespace thunkrt::fuzz
