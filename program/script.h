#ifndef THUNKRT_PROGRAM_SCRIPT_H_
#define THUNKRT_PROGRAM_SCRIPT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "program/fields.h"

// An entry whose sizes depend on data is cut into stages, each an entry whose
// sizes follow from its own arguments. Its script says which run, and on what.

namespace thunkrt {

struct Statement;
using Script = std::vector<Statement>;

// Reads the variables `inputs`, and then assigns `outputs`. A variable holds an
// array or a list of them. The entry's parameters start in the variables of
// their names, and its results are taken from theirs. A position is an integer
// array of one element, and counts from the end if it is negative.
struct Statement {
  enum class Kind : uint8_t {
    kRun,     // (arguments...) -> the results of stage number `stage`.
    kMove,    // (values...) -> the same values.
    kIf,      // (pred): `body` if it is true, and else `otherwise`.
    kWhile,   // (pred): `body`, for as long as that variable is true.
    kList,    // (arrays...) -> list.
    kInsert,  // (list, array[, position]) -> list; by default at the end.
    kErase,   // (list[, position]) -> list; by default the last.
    kAt,      // (list, position) -> array.
    kLength,  // (list) -> s64[].
    // (list[, what an empty one gives]) -> its arrays side by side along
    kJoin,   // their `axis`,
    kStack,  // or along a new one.
  };
  Kind kind = Kind::kRun;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  int32_t stage = 0;
  int64_t axis = 0;
  Script body;
  Script otherwise;
  std::string source;  // The source operation, for errors.
  friend THUNKRT_FIELDS(Statement, kind, inputs, outputs, stage, axis, body,
                        otherwise, source);
  bool operator==(const Statement&) const = default;
};

constexpr std::string_view EnumName(Statement::Kind value) {
  switch (value) {
    case Statement::Kind::kRun:
      return "run";
    case Statement::Kind::kMove:
      return "move";
    case Statement::Kind::kIf:
      return "if";
    case Statement::Kind::kWhile:
      return "while";
    case Statement::Kind::kList:
      return "list";
    case Statement::Kind::kInsert:
      return "insert";
    case Statement::Kind::kErase:
      return "erase";
    case Statement::Kind::kAt:
      return "at";
    case Statement::Kind::kLength:
      return "length";
    case Statement::Kind::kJoin:
      return "join";
    case Statement::Kind::kStack:
      return "stack";
  }
  return "";
}

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_SCRIPT_H_
