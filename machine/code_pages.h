#ifndef THUNKRT_MACHINE_CODE_PAGES_H_
#define THUNKRT_MACHINE_CODE_PAGES_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace thunkrt {

// Memory for machine code. It is writable until it is sealed, and executable
// only from then on.
class CodePages {
 public:
  explicit CodePages(size_t capacity);
  CodePages(const CodePages&) = delete;
  CodePages& operator=(const CodePages&) = delete;
  ~CodePages();

  // Null if there was no memory.
  uint8_t* data() const { return data_; }

  // Keeps the first `size` bytes. False if the process may not run them. With
  // THUNKRT_PERF_MAP=1, `name` goes to /tmp/perf-PID.map, where profilers look.
  bool Seal(size_t size, std::string_view name);

  // Whether Seal has ever been refused. A sandbox does not give the right back,
  // and may log each attempt.
  static bool AreForbidden();

 private:
  uint8_t* data_ = nullptr;
  size_t bytes_;
};

}  // namespace thunkrt

#endif  // THUNKRT_MACHINE_CODE_PAGES_H_
