#ifndef THUNKRT_COMPILER_HLO_SOURCE_H_
#define THUNKRT_COMPILER_HLO_SOURCE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace thunkrt::hlo {

// The text of a module, and the name that errors call it by.
struct Source {
  std::string name;
  std::string_view text;

  // "name:line:column" of the start of a part of `text`. It takes linear time.
  std::string Locate(std::string_view position) const;
};

// Returns `bytes` as UTF-8 without a byte-order mark. UTF-16 is converted into
// `storage`. If they are something that people mistake for HLO text, the error
// says what, and how to get the text.
absl::StatusOr<std::string_view> DecodeText(std::string_view bytes,
                                            std::string& storage);

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_SOURCE_H_
