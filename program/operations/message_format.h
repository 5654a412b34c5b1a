#ifndef THUNKRT_PROGRAM_OPERATIONS_MESSAGE_FORMAT_H_
#define THUNKRT_PROGRAM_OPERATIONS_MESSAGE_FORMAT_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/shape.h"

namespace thunkrt::op {

// Text with a field for each of some arrays, in order, as Python's str.format
// has them: "{}" or "{:>8.3f}", with "{{" and "}}" for braces. A field's style
// applies to each element. Arrays are written "[[1 2] [3 4]]", and only the
// ends of large ones are.
class MessageFormat {
 public:
  // [[fill]align][sign][#][0][width][grouping][.precision][type]
  struct Style {
    std::string fill = " ";
    char align = 0;
    char sign = '-';
    bool alternate = false;
    int width = 0;
    char grouping = 0;
    int precision = -1;
    char type = 0;
  };

  struct Array {
    const Shape& shape;
    const std::byte* data;  // Row-major.
  };

  // Fails unless `text` has exactly `num_values` fields.
  static absl::StatusOr<MessageFormat> Parse(std::string_view text,
                                             size_t num_values);

  std::string Fill(absl::FunctionRef<Array(size_t field)> value) const;

 private:
  MessageFormat() = default;

  std::vector<std::string> texts_;  // Before each field, and after the last.
  std::vector<Style> styles_;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_MESSAGE_FORMAT_H_
