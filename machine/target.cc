#include "machine/target.h"

namespace thunkrt {

const Target& Target::Host() {
  static const Target kHost;
  return kHost;
}

}  // namespace thunkrt
