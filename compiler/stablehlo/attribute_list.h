#ifndef THUNKRT_COMPILER_STABLEHLO_ATTRIBUTE_LIST_H_
#define THUNKRT_COMPILER_STABLEHLO_ATTRIBUTE_LIST_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"

namespace thunkrt::stablehlo {

// Attributes on their way from MLIR's spelling to HLO's. Those that nothing
// takes are passed on, for a rule to read or for the translator to refuse.
// The first error sticks in `status`.
class AttributeList {
 public:
  // Errors in what is put in the list are reported at `owner`.
  AttributeList(hlo::Source& source, std::vector<hlo::Attribute> attributes,
                std::string_view owner, absl::Status& status)
      : source_(source),
        pending_(std::move(attributes)),
        owner_(owner),
        status_(status) {}

  void Fail(const absl::Status& status);
  // Calls `read` on `value`, which must read it all.
  void Scan(std::string_view value,
            absl::FunctionRef<void(hlo::Scanner&)> read);
  Dims Integers(std::string_view value);
  // Row-major after an error.
  Layout LayoutOf(Dims minor_to_major, const Shape& shape);

  // These remove an attribute and give its value, or an empty one.
  std::string_view Take(std::string_view name);
  std::string TakeString(std::string_view name);
  std::optional<int64_t> TakeInteger(std::string_view name);
  Dims TakeIntegers(std::string_view name) { return Integers(Take(name)); }
  // The entries of [a, b], or the one value.
  std::vector<std::string_view> TakeList(std::string_view name);

  // Replaces a dictionary, or a #dialect.name<key = value, ...>, by its fields.
  void Flatten(std::string_view name);
  AttributeList Nested(std::string_view dictionary);
  void Rename(std::string_view from, std::string_view to);
  // Adds one in HLO's spelling. `name` must outlive the syntax.
  void Put(std::string_view name, std::string value);

  // Those that were put, and the others with their values in HLO's spelling,
  // less those that mean nothing on one CPU.
  std::vector<hlo::Attribute> Finish() &&;

 private:
  std::vector<hlo::Attribute> FieldsOf(std::string_view value);
  std::string_view Respell(std::string_view value);

  hlo::Source& source_;
  std::vector<hlo::Attribute> pending_;
  std::vector<hlo::Attribute> done_;
  std::string_view owner_;
  absl::Status& status_;
};

// "{1,2,3}"
std::string Braced(DimsView values);

// The WORD of #stablehlo<kind WORD>.
std::string_view EnumWord(std::string_view value);

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_ATTRIBUTE_LIST_H_
