#ifndef THUNKRT_RUNTIME_BIND_SIZE_KEYS_H_
#define THUNKRT_RUNTIME_BIND_SIZE_KEYS_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "program/bind.h"

namespace thunkrt {

// Tells calls of one entry apart by all that their sizes can depend on: the
// elements that decide shapes, and the arguments' dimensions.
class SizeKeys {
 public:
  // `entry` is verified, and must outlive this.
  explicit SizeKeys(const EntryDef& entry);

  // Reuses the memory of `key`. False if the elements cannot be read from such
  // arguments.
  bool Write(absl::Span<const Argument> arguments, Dims& key) const;

  // Whether a call's buffers have the elements that `key` was written from.
  absl::Status ExpectSameElements(absl::Span<const void* const> parameters,
                                  DimsView key) const;

 private:
  struct Element {
    const SymbolicPort* port = nullptr;
    int32_t parameter = 0;
    int64_t offset = 0;  // In bytes.

    int64_t BitsIn(const void* data) const;
  };

  void AddElementsOf(const EntryDef& entry);

  std::vector<Element> elements_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_BIND_SIZE_KEYS_H_
