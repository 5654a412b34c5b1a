#ifndef THUNKRT_MACHINE_TARGET_H_
#define THUNKRT_MACHINE_TARGET_H_

namespace thunkrt {

// A machine, as planning sees it.
struct Target {
  static const Target& Host();
};

}  // namespace thunkrt

#endif  // THUNKRT_MACHINE_TARGET_H_
