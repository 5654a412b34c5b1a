#ifndef THUNKRT_MACHINE_EXECUTABLE_MEMORY_H_
#define THUNKRT_MACHINE_EXECUTABLE_MEMORY_H_

#include <sys/mman.h>

namespace thunkrt {

// Whether the process may run code that it has written. It finds out by trying,
// since a sandbox may take that right at any time. A sandbox may also log the
// attempt, so ask only where code is wanted.
inline bool MayGenerateCode() {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return false;
  const bool allowed =
      mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
  munmap(page, 1);
  return allowed;
}

}  // namespace thunkrt

#endif  // THUNKRT_MACHINE_EXECUTABLE_MEMORY_H_
