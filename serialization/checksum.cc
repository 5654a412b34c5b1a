#include "serialization/checksum.h"

#include <algorithm>
#include <vector>

#include "base/chunks.h"
#include "base/shape.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace thunkrt {
namespace {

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
  ForEachChunk(chunks, max_threads, [&](int64_t chunk) {
    hashes[chunk] = HashChunk(pieces, ends, chunk);
  });
  return XXH3_64bits(hashes.data(), hashes.size() * sizeof(uint64_t));
}

}  // namespace thunkrt
