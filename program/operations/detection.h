#ifndef THUNKRT_PROGRAM_OPERATIONS_DETECTION_H_
#define THUNKRT_PROGRAM_OPERATIONS_DETECTION_H_

#include <cstdint>
#include <string_view>

#include "program/operation.h"

namespace thunkrt::op {

// (images [N, H, W, C], boxes [R, 4], s64 image numbers [R]) -> [R, rows,
// columns, C], in f32 or f64. Cuts each box, which is (x, y, width, height) in
// pixels, into bins and pools each. A box gives zeros if its image does not
// exist, or if any of its numbers is not within kMaxCoordinate of 0.
struct RoiPool {
  static constexpr Traits kTraits = {.name = "roi-pool", .tag = 30, .since = 2};
  // Up to here an f32 resolves a fraction of a pixel.
  static constexpr int64_t kMaxCoordinate = 1 << 22;
  static constexpr int64_t kMaxSamples = 1 << 10;
  // As ONNX's RoiAlign in its two modes, and its MaxRoiPool.
  enum class Kind : uint8_t { kMeanOfSamples, kMaxOfSamples, kMaxOfPixels };
  Kind kind = Kind::kMeanOfSamples;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t samples = 0;  // Along each side of a bin. 0 is one for each pixel.
  friend THUNKRT_FIELDS(RoiPool, kind, rows, columns, samples);
  bool operator==(const RoiPool&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};
std::string_view EnumName(RoiPool::Kind kind);

// (f32 boxes [B, N, 4], f32 scores [B, C, N], s64 limit, f32 overlap) -> (s64
// [B * C * most, 3], s64 count [1]). A box is (low x, low y, high x, high y).
// For each batch and class, takes boxes by falling score, with ties to the
// lower index, until it has `limit` or `most`. It skips those whose score is
// NaN, or whose intersection over union with a taken one exceeds `overlap`.
// Gives `count` rows of (batch, class, box), and then zeros.
struct SuppressOverlaps {
  static constexpr Traits kTraits = {
      .name = "suppress-overlaps", .tag = 31, .since = 2};
  Size most;
  friend THUNKRT_FIELDS(SuppressOverlaps, most);
  bool operator==(const SuppressOverlaps&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_DETECTION_H_
