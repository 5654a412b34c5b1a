#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "base/status.h"
#include "compiler/hlo/arrays.h"

namespace thunkrt::hlo {
namespace {

struct TypeReader {
  Scanner& scanner;
  const int64_t max_nesting;
  std::vector<std::string>& refused;
  std::vector<Array> arrays;

  Type::Part ReadPart(int64_t nesting) {
    Type::Part part{.begin = arrays.size()};
    const std::string_view start = scanner.Rest();
    if (const absl::Status status =
            CheckLimit("max_nesting", nesting, max_nesting);
        !status.ok()) {
      scanner.Fail(Annotate(status, "the nesting of tuples"), start);
    } else if (!AtType(scanner)) {
      scanner.FailExpecting("a shape");
    } else if (scanner.Peek() == '(') {
      part.is_tuple = true;
      scanner.List("(", ")",
                   [&] { part.elements.push_back(ReadPart(nesting + 1)); });
    } else if (scanner.AcceptWord("token")) {
      scanner.Expect("[");
      scanner.Expect("]");
    } else {
      Array array = ReadArray();
      if (const absl::Status status = Validate(array); !status.ok()) {
        scanner.Fail(status, start);
        array = {};
      }
      arrays.push_back(std::move(array));
    }
    part.end = arrays.size();
    return part;
  }

  static absl::Status Validate(const Array& array) {
    RETURN_IF_ERROR(ValidateShape(array.shape));
    if (IsPermutation(array.layout.minor_to_major, array.shape.rank())) {
      return absl::OkStatus();
    }
    return InvalidArgument("the layout ", array.layout.ToString(),
                           " does not order the dimensions of ",
                           array.shape.ToString());
  }

  Array ReadArray() {
    Array array;
    const std::string_view name = scanner.Word();
    const std::optional<ElementType> type = ParseElementType(name);
    if (!type) refused.push_back(absl::StrCat("the element type ", name));
    array.shape.type = type.value_or(ElementType::kF32);
    scanner.List("[", "]", [&] { array.shape.dims.push_back(ReadSize()); });
    if (AtLayout()) {
      ReadLayout(array);
    } else {
      array.layout = Layout::RowMajor(array.shape.rank());
    }
    return array;
  }

  int64_t ReadSize() {
    const bool unbounded = scanner.Accept("?");
    if (unbounded || scanner.Accept("<="))
      refused.emplace_back("dynamic shapes");
    return unbounded ? 1 : scanner.Integer();
  }

  // A computation's body or a literal may follow a shape too, but after a blank
  // or starting with a name.
  bool AtLayout() const {
    const std::string_view next = scanner.unread();
    return next.size() > 1 && next[0] == '{' &&
           (absl::ascii_isdigit(next[1]) || next[1] == ':' || next[1] == '}');
  }

  void ReadLayout(Array& array) {
    scanner.Expect("{");
    while (absl::ascii_isdigit(scanner.Peek())) {
      array.layout.minor_to_major.push_back(scanner.Integer());
      scanner.Accept(",");
    }
    if (scanner.Accept(":")) {
      array.tiled = absl::StrContains(scanner.Balanced(), "T(");
    }
    scanner.Expect("}");
  }
};

}  // namespace

bool AtType(Scanner& scanner) {
  const size_t length = scanner.PeekWord().size();
  return scanner.Rest().substr(length).starts_with(length == 0 ? '(' : '[');
}

Type ReadType(Scanner& scanner, int64_t max_nesting,
              std::vector<std::string>& refused) {
  TypeReader reader{scanner, max_nesting, refused};
  Type::Part whole = reader.ReadPart(0);
  return {std::move(reader.arrays), std::move(whole)};
}

}  // namespace thunkrt::hlo
