#ifndef THUNKRT_SERIALIZATION_CHECKSUM_H_
#define THUNKRT_SERIALIZATION_CHECKSUM_H_

#include <cstdint>
#include <string_view>

#include "absl/types/span.h"

namespace thunkrt {

// Part of the file format.
inline constexpr int64_t kChecksumChunkBytes = int64_t{1} << 20;

// XXH3, 64 bits, seed 0.
uint64_t Hash(std::string_view bytes);

// Joins `pieces`, cuts them into chunks, and gives the Hash of the chunks'
// Hashes. `max_threads` is as for ForEachChunk.
uint64_t ChunkedHash(absl::Span<const std::string_view> pieces,
                     int max_threads = 0);

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_CHECKSUM_H_
