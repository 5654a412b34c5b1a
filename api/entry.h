#ifndef THUNKRT_API_ENTRY_H_
#define THUNKRT_API_ENTRY_H_

#include <deque>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/program_def.h"
#include "thunkrt/thunkrt.h"

namespace thunkrt::api {

// A signature as C sees it. Every thunkrt_entry is one of these.
class Entry : public thunkrt_entry {
 public:
  // `def` must outlive it. The ports of `state` are left out.
  explicit Entry(const EntryDef& def, absl::Span<const Alias> state = {});
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  // Takes the sizes of `bound`, which must last for as long as they are read.
  // Allocates nothing.
  void Bind(const Signature& bound);

  // Where its ports are among those of `def`.
  const std::vector<int32_t>& parameter_positions() const {
    return parameter_positions_;
  }
  const std::vector<int32_t>& result_positions() const {
    return result_positions_;
  }

  absl::StatusOr<size_t> FindParameter(const char* port_name) const;
  absl::StatusOr<size_t> FindResult(const char* port_name) const;

 private:
  // What a port points to.
  struct PortSizes {
    Dims dims;
    std::vector<std::string> texts;
    std::vector<const char*> formulas;
    std::vector<const char*> labels;
  };

  void AddPort(const SymbolicPort& port, Dims dims, bool decides_shapes);

  const SymbolicSignature& signature_;
  const std::vector<int32_t> parameter_positions_;
  const std::vector<int32_t> result_positions_;
  std::deque<PortSizes> sizes_;
  std::vector<thunkrt_port> ports_;  // Parameters, then results.
  std::vector<const thunkrt_port*> pointers_;
};

// "f32[batch,384]".
std::string ShapeText(const thunkrt_port& port);

// `port` has its sizes. `kind` is "parameter" or "result".
absl::Status BufferMismatch(const char* kind, const thunkrt_port& port,
                            const thunkrt_buffer& buffer);
inline absl::Status CheckBuffer(const char* kind, const thunkrt_port& port,
                                const thunkrt_buffer& buffer) {
  const bool fits =
      buffer.size == port.size &&
      (buffer.type == port.type || buffer.type == THUNKRT_UNTYPED) &&
      (buffer.data != nullptr || buffer.size == 0);
  return fits ? absl::OkStatus() : BufferMismatch(kind, port, buffer);
}

}  // namespace thunkrt::api

#endif  // THUNKRT_API_ENTRY_H_
