#include "base/catch_exceptions.h"

#include <exception>
#include <new>

#include "absl/strings/str_cat.h"

namespace thunkrt {
namespace {

absl::Status DescribeCurrentException() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("exception: ", error.what()));
  } catch (...) {
    return absl::InternalError("exception of an unknown type");
  }
}

}  // namespace

absl::Status CurrentExceptionStatus() noexcept {
  try {
    return DescribeCurrentException();
  } catch (...) {
    return absl::ResourceExhaustedError("");  // Allocates nothing.
  }
}

}  // namespace thunkrt
