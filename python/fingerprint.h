#ifndef THUNKRT_PYTHON_FINGERPRINT_H_
#define THUNKRT_PYTHON_FINGERPRINT_H_

#include <nanobind/nanobind.h>

namespace thunkrt::python {

// 16 bytes that stand for the contents of an array of bytes, or of the regular
// file that a descriptor is open on. It is as fast as memory, and no
// cryptographic hash: only `secret`, if it is random, keeps a
// model's author from making a collision.
nanobind::bytes Fingerprint(nanobind::handle contents,
                            const nanobind::bytes& secret);

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_FINGERPRINT_H_
