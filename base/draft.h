#ifndef THUNKRT_BASE_DRAFT_H_
#define THUNKRT_BASE_DRAFT_H_

#include <atomic>

namespace thunkrt {

// The path of the file that the newest FileWriter has yet to commit, or null.
// A process that leaves from a signal handler can remove it first.
inline std::atomic<const char*> newest_draft = nullptr;

}  // namespace thunkrt

#endif  // THUNKRT_BASE_DRAFT_H_
