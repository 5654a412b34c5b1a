#include "serialization/checksum.h"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

#include "base/shape.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace thunkrt {
namespace {

// Starting a thread costs about as much as hashing one chunk.
constexpr int64_t kMinChunksPerThread = 4;
// More than this only queue for memory and for the page tables' lock.
constexpr int64_t kMaxThreads = 8;

// `ends` holds where each piece ends in the whole.
uint64_t HashChunk(absl::Span<const std::string_view> pieces, DimsView ends,
                   int64_t chunk) {
  int64_t position = chunk * kChecksumChunkBytes;
  const int64_t end = std::min(position + kChecksumChunkBytes, ends.back());
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_64bits_reset(&state);
  for (size_t i = std::ranges::upper_bound(ends, position) - ends.begin();
       position < end; ++i) {
    const std::string_view part = pieces[i].substr(
        pieces[i].size() - (ends[i] - position), end - position);
    XXH3_64bits_update(&state, part.data(), part.size());
    position += part.size();
  }
  return XXH3_64bits_digest(&state);
}

int64_t ThreadsFor(int64_t chunks, int max_threads) {
  const int64_t useful = std::min(chunks / kMinChunksPerThread, kMaxThreads);
  if (useful <= 1) return 1;
  return std::min<int64_t>(useful, max_threads > 0
                                       ? max_threads
                                       : std::thread::hardware_concurrency());
}

}  // namespace

uint64_t Hash(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

uint64_t ChunkedHash(absl::Span<const std::string_view> pieces,
                     int max_threads) {
  Dims ends;
  int64_t size = 0;
  for (std::string_view piece : pieces) ends.push_back(size += piece.size());
  const int64_t chunks = CeilDiv(size, kChecksumChunkBytes);
  std::vector<uint64_t> hashes(chunks);
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t chunk = next++; chunk < chunks; chunk = next++) {
      hashes[chunk] = HashChunk(pieces, ends, chunk);
    }
  };
  {
    // Not TBB's: a program has no runtime yet, and workers would stay behind.
    std::vector<std::jthread> helpers;
    try {
      for (int64_t i = ThreadsFor(chunks, max_threads); i > 1; --i) {
        helpers.emplace_back(work);
      }
    } catch (const std::system_error&) {
      helpers.clear();  // Those that did start finish the work.
    }
    work();
  }
  return XXH3_64bits(hashes.data(), hashes.size() * sizeof(uint64_t));
}

}  // namespace thunkrt
