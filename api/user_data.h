#ifndef THUNKRT_API_USER_DATA_H_
#define THUNKRT_API_USER_DATA_H_

#include <utility>

namespace thunkrt::api {

// Owns a host's pointer, which may be null, without allocating.
class UserData {
 public:
  UserData(void* pointer, void (*release)(void*))
      : pointer_(pointer), release_(release) {}
  UserData(UserData&& other) noexcept
      : pointer_(other.pointer_),
        release_(std::exchange(other.release_, nullptr)) {}
  ~UserData() {
    if (release_ != nullptr) release_(pointer_);
  }
  void* get() const { return pointer_; }

 private:
  void* pointer_;
  void (*release_)(void*);
};

}  // namespace thunkrt::api

#endif  // THUNKRT_API_USER_DATA_H_
