#include "python/fingerprint.h"

#include <nanobind/ndarray.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/chunks.h"
#include "python/interpreter.h"

namespace thunkrt::python {
namespace {

namespace nb = nanobind;

// What a thread takes at a time, and what it reads at once: that stays in L2.
constexpr int64_t kChunkBytes = int64_t{2} << 20;
constexpr int64_t kBlockBytes = int64_t{64} << 10;

using Block = std::array<char, kBlockBytes>;

// The hash of the blocks' hashes. `read` gives `count` bytes at `offset`, and
// may put them in the block that it is lent.
template <typename Read>
nb::bytes HashBlocks(int64_t size, const nb::bytes& secret, Read read) {
  std::array<char, XXH3_SECRET_DEFAULT_SIZE> key;
  XXH3_generateSecret(key.data(), key.size(), secret.c_str(), secret.size());
  const auto hash = [&](const void* data, size_t count) {
    return XXH3_128bits_withSecret(data, count, key.data(), key.size());
  };
  std::vector<XXH128_hash_t> hashes((size + kBlockBytes - 1) / kBlockBytes);
  {
    const WithoutGil released;
    ForEachChunk((size + kChunkBytes - 1) / kChunkBytes, 0, [&](int64_t chunk) {
      alignas(64) Block block;
      const int64_t end = std::min(size, (chunk + 1) * kChunkBytes);
      for (int64_t at = chunk * kChunkBytes; at < end; at += kBlockBytes) {
        const int64_t count = std::min(kBlockBytes, end - at);
        hashes[at / kBlockBytes] = hash(read(at, count, block), count);
      }
    });
  }
  const XXH128_hash_t whole =
      hash(hashes.data(), hashes.size() * sizeof hashes[0]);
  return nb::bytes(&whole, sizeof whole);
}

[[noreturn]] void RaiseOsError(int error) {
  errno = error;
  PyErr_SetFromErrno(PyExc_OSError);
  throw nb::python_error();
}

// Not mapped, since a file that is cut short meanwhile would raise SIGBUS.
nb::bytes HashFile(int descriptor, const nb::bytes& secret) {
  struct stat file;
  if (fstat(descriptor, &file) != 0) RaiseOsError(errno);
  std::atomic<int> error = 0;
  const auto read = [&](int64_t offset, int64_t count, Block& block) {
    for (int64_t done = 0; done < count && error == 0;) {
      const ssize_t got =
          pread(descriptor, block.data() + done, count - done, offset + done);
      if (got > 0) done += got;
      if (got == 0) error = ENODATA;
      if (got < 0 && errno != EINTR) error = errno;
    }
    return block.data();
  };
  nb::bytes hash = HashBlocks(file.st_size, secret, read);
  if (error != 0) RaiseOsError(error);
  return hash;
}

}  // namespace

nb::bytes Fingerprint(nb::handle contents, const nb::bytes& secret) {
  if (nb::isinstance<nb::int_>(contents))
    return HashFile(nb::cast<int>(contents), secret);
  const auto bytes =
      nb::cast<nb::ndarray<const uint8_t, nb::c_contig>>(contents, false);
  return HashBlocks(bytes.size(), secret, [&](int64_t offset, int64_t, Block&) {
    return bytes.data() + offset;
  });
}

}  // namespace thunkrt::python
