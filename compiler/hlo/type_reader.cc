#include "compiler/hlo/type_reader.h"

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

namespace thunkrt::hlo {
namespace {

class TypeReader {
 public:
  TypeReader(Scanner& scanner, int64_t max_nesting,
             std::vector<std::string>& refused)
      : scanner_(scanner), max_nesting_(max_nesting), refused_(refused) {}

  Type Read() && {
    type_.whole = ReadPart(0);
    return std::move(type_);
  }

 private:
  Type::Part ReadPart(int64_t nesting) {
    Type::Part part{.begin = type_.arrays.size()};
    const std::string_view start = scanner_.Rest();
    if (const absl::Status status =
            CheckLimit("max_nesting", nesting, max_nesting_);
        !status.ok()) {
      scanner_.Fail(Annotate(status, "the nesting of tuples"), start);
    } else if (!AtType(scanner_)) {
      scanner_.FailExpecting("a shape");
    } else if (scanner_.Peek() == '(') {
      part.is_tuple = true;
      scanner_.List("(", ")",
                    [&] { part.elements.push_back(ReadPart(nesting + 1)); });
    } else if (scanner_.AcceptWord("token")) {
      scanner_.Expect("[");
      scanner_.Expect("]");
    } else {
      Array array = ReadArray();
      if (const absl::Status status = Validate(array); !status.ok()) {
        scanner_.Fail(status, start);
        array = {};
      }
      type_.arrays.push_back(std::move(array));
    }
    part.end = type_.arrays.size();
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
    const std::string_view name = scanner_.Word();
    const std::optional<ElementType> type = ParseElementType(name);
    if (!type) refused_.push_back(absl::StrCat("the element type ", name));
    array.shape.type = type.value_or(ElementType::kF32);
    scanner_.List("[", "]", [&] { array.shape.dims.push_back(ReadSize()); });
    if (AtLayout()) {
      ReadLayout(array);
    } else {
      array.layout = Layout::RowMajor(array.shape.rank());
    }
    return array;
  }

  int64_t ReadSize() {
    const bool unbounded = scanner_.Accept("?");
    if (unbounded || scanner_.Accept("<="))
      refused_.emplace_back("dynamic shapes");
    return unbounded ? 1 : scanner_.Integer();
  }

  // A computation's body or a literal may follow a shape too, but after a blank
  // or starting with a name.
  bool AtLayout() const {
    const std::string_view next = scanner_.unread();
    return next.size() > 1 && next[0] == '{' &&
           (absl::ascii_isdigit(next[1]) || next[1] == ':' || next[1] == '}');
  }

  void ReadLayout(Array& array) {
    scanner_.Expect("{");
    while (absl::ascii_isdigit(scanner_.Peek())) {
      array.layout.minor_to_major.push_back(scanner_.Integer());
      scanner_.Accept(",");
    }
    if (scanner_.Accept(":")) {
      array.tiled = absl::StrContains(scanner_.Balanced(), "T(");
    }
    scanner_.Expect("}");
  }

  Scanner& scanner_;
  const int64_t max_nesting_;
  std::vector<std::string>& refused_;
  Type type_;
};

}  // namespace

bool AtType(Scanner& scanner) {
  const size_t length = scanner.PeekWord().size();
  return scanner.Rest().substr(length).starts_with(length == 0 ? '(' : '[');
}

Type ReadType(Scanner& scanner, int64_t max_nesting,
              std::vector<std::string>& refused) {
  return TypeReader(scanner, max_nesting, refused).Read();
}

}  // namespace thunkrt::hlo
