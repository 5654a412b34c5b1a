// Included first in every file of a build with AddressSanitizer. Abseil and
// protobuf come built without it, and their headers would otherwise change the
// layout of containers that the libraries' own code also handles.

#include <absl/base/config.h>

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_LEAK_SANITIZER
