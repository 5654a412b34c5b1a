#ifndef THUNKRT_API_ENTRY_H_
#define THUNKRT_API_ENTRY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "program/signature.h"
#include "thunkrt/thunkrt.h"

namespace thunkrt::api {

// A signature as C sees it. Every thunkrt_entry is one of these.
class Entry : public thunkrt_entry {
 public:
  // `signature` must outlive it.
  explicit Entry(const Signature& signature);
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  absl::StatusOr<size_t> FindParameter(const char* port_name) const;
  absl::StatusOr<size_t> FindResult(const char* port_name) const;

 private:
  const Signature& signature_;
  std::vector<thunkrt_port> ports_;  // Parameters, then results.
  std::vector<const thunkrt_port*> pointers_;
};

}  // namespace thunkrt::api

#endif  // THUNKRT_API_ENTRY_H_
