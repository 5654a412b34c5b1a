#ifndef THUNKRT_BASE_TEXT_H_
#define THUNKRT_BASE_TEXT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace thunkrt {

// `bytes` as UTF-8 without a byte-order mark. Text that is marked as UTF-16 is
// converted into `storage`.
absl::StatusOr<std::string_view> DecodeText(std::string_view bytes,
                                            std::string& storage);

// "it starts with 'GGUF\x03...'" or "it is empty", for an error about a file of
// the wrong kind.
std::string DescribeStart(std::string_view bytes);

}  // namespace thunkrt

#endif  // THUNKRT_BASE_TEXT_H_
