#include "thunks/windows/pooling.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/highway/indexed_copy.h"

namespace thunkrt {
namespace {

// These bound the scratch memory that an absurd window can ask for.
constexpr int64_t kMaxLines = 1 << 16;
constexpr int64_t kMaxReach = 1 << 16;

int64_t Reach(const WindowDimension& w) {
  return (w.size - 1) * w.window_dilation + 1;
}

// Makes the last two axes a line and its channels.
void EndWithLineAndChannels(std::vector<WindowAxis>& axes, int64_t width,
                            int64_t buffer_bytes) {
  if (axes.empty() || !axes.back().IsTrivial()) axes.emplace_back();
  // Channels too many for the buffer are a line of their own.
  const int64_t channels = axes.back().input_size;
  if (axes.size() == 1 ||
      (channels > 1 && Reach(axes[axes.size() - 2].window) >
                           buffer_bytes / (channels * width))) {
    axes.emplace_back();
  }
}

}  // namespace

std::optional<Pooling> Pooling::Plan(const Target& target,
                                     std::vector<WindowAxis> axes,
                                     const Expression& combiner) {
  Pooling plan;
  plan.fold_ = FindCombineKernels(combiner).fold;
  const auto unusual = [](const WindowAxis& axis) {
    return axis.window.base_dilation > 1 || axis.input_size == 0 ||
           axis.output_size == 0;
  };
  if (plan.fold_ == nullptr || std::ranges::any_of(axes, unusual)) {
    return std::nullopt;
  }
  const ElementType type = combiner.ResultTypes()[0];
  const int64_t width = ByteWidth(type);
  plan.identity_ = IdentityOf(*combiner.AsBinaryOp(), type);
  // The buffer must still be in L1 when the window slides.
  const int64_t buffer_bytes = target.l1_bytes / 2;
  EndWithLineAndChannels(axes, width, buffer_bytes);
  plan.channels_ = axes.back().input_size;
  plan.line_ = axes[axes.size() - 2];
  plan.outer_.assign(axes.begin(), axes.end() - 2);
  int64_t lines = 1;
  for (const WindowAxis& axis : plan.outer_) {
    lines *= std::min(axis.window.size, axis.input_size);
    plan.grid_.push_back(axis.output_size);
  }
  const WindowDimension& w = plan.line_.window;
  if (lines > kMaxLines || Reach(w) > kMaxReach) return std::nullopt;

  for (int64_t k = 0; k < w.size; ++k) {
    plan.line_taps_.push_back(k * w.window_dilation * plan.channels_);
  }
  const int64_t position_bytes = plan.channels_ * width;
  const int64_t room = std::max(buffer_bytes / position_bytes, 2 * Reach(w));
  const int64_t outputs = plan.line_.output_size;
  const int64_t segments = CeilDiv(outputs, (room - Reach(w)) / w.stride + 1);
  plan.segment_ = CeilDiv(outputs, segments);
  plan.grid_.push_back(CeilDiv(outputs, plan.segment_));
  plan.num_segments_ = Product(plan.grid_);
  const int64_t span = plan.Span(plan.segment_);
  // The buffer costs a store for each position, and saves loads where windows
  // overlap. Narrow channels need its slack.
  plan.skips_buffer_ =
      lines * w.size <= std::min((lines + 1) * w.stride + w.size, kMaxLines) &&
      (w.stride == 1 || position_bytes >= kFoldSlackBytes);
  plan.line_offsets_ =
      plan.layout_.Add<int64_t>(lines * (plan.skips_buffer_ ? w.size : 1));
  plan.buffer_ = plan.layout_.Add(span * position_bytes + kFoldSlackBytes);
  plan.nanoseconds_ =
      plan.num_segments_ *
      (target.costs.call + target.costs.streamed_byte * position_bytes *
                               (lines * span + w.size * plan.segment_));
  return plan;
}

int64_t Pooling::Span(int64_t outputs) const {
  return (outputs - 1) * line_.window.stride + Reach(line_.window);
}

int64_t Pooling::ListLines(const int64_t* position, int64_t* offsets) const {
  int64_t count = 1;
  offsets[0] = 0;
  for (size_t a = outer_.size(); a-- > 0;) {
    const WindowAxis& axis = outer_[a];
    const WindowDimension& w = axis.window;
    const auto [first, last] = axis.TapRange(position[a], position[a] + 1);
    if (first > last) return 0;
    // Backwards, so that the list so far is read before it is overwritten.
    for (int64_t k = last; k >= first; --k) {
      const int64_t index =
          position[a] * w.stride + k * w.window_dilation - w.padding_low;
      for (int64_t i = 0; i < count; ++i) {
        offsets[(k - first) * count + i] =
            offsets[i] + index * axis.input_stride;
      }
    }
    count *= last - first + 1;
  }
  return count;
}

int64_t Pooling::ListTaps(int64_t lines, int64_t* offsets) const {
  const int64_t size = line_.window.size;
  for (int64_t line = lines; line-- > 0;) {
    const int64_t offset = offsets[line];
    for (int64_t k = 0; k < size; ++k)
      offsets[line * size + k] = offset + line_taps_[k];
  }
  return lines * size;
}

void Pooling::CombineLines(Fold lines, int64_t first, int64_t count,
                           std::byte* buffer) const {
  const int64_t width = ByteWidth(identity_.type());
  const int64_t before = std::clamp<int64_t>(-first, 0, count);
  const int64_t inside =
      std::clamp<int64_t>(line_.input_size - first, before, count) - before;
  const int64_t after = count - before - inside;
  FillElements(identity_.data(), width, before * channels_, buffer);
  FillElements(identity_.data(), width, after * channels_,
               buffer + (before + inside) * channels_ * width);
  if (inside == 0) return;
  lines.source += (first + before) * channels_ * width;
  lines.columns = inside * channels_;
  lines.initial = identity_.data();
  lines.out = buffer + before * channels_ * width;
  fold_(lines);
}

void Pooling::Run(const std::byte* input, const std::byte* initial_value,
                  std::byte* output, int64_t begin, int64_t end,
                  std::byte* scratch) const {
  const WindowDimension& w = line_.window;
  std::array<int64_t, kMaxRank + 1> position;
  int64_t rest = begin;
  for (size_t a = grid_.size(); a-- > 0;) {
    position[a] = rest % grid_[a];
    rest /= grid_[a];
  }
  const int64_t& segment = position[outer_.size()];
  const int64_t position_bytes = channels_ * ByteWidth(identity_.type());
  output += (begin / grid_.back() * line_.output_size + segment * segment_) *
            position_bytes;
  int64_t* offsets = line_offsets_.In(scratch);
  std::byte* buffer = buffer_.In(scratch);
  for (int64_t number = begin; number < end; ++number) {
    const int64_t first = segment * segment_;
    const int64_t count = std::min(segment_, line_.output_size - first);
    const int64_t start = first * w.stride - w.padding_low;
    const int64_t lines = ListLines(position.data(), offsets);
    const bool dense = w.stride == 1;
    Fold windows{.source = buffer,
                 .taps = line_taps_.data(),
                 .num_taps = w.size,
                 .rows = dense ? 1 : count,
                 .row_stride = w.stride * channels_,
                 .columns = (dense ? count : 1) * channels_,
                 .initial = initial_value,
                 .out = output};
    if (skips_buffer_ && start >= 0 &&
        start + Span(count) <= line_.input_size) {
      windows.source = input + start * position_bytes;
      windows.taps = offsets;
      windows.num_taps = ListTaps(lines, offsets);
    } else {
      CombineLines({input, offsets, lines}, start, Span(count), buffer);
    }
    fold_(windows);
    output += count * position_bytes;
    NextIndex(grid_, absl::MakeSpan(position.data(), grid_.size()));
  }
}

}  // namespace thunkrt
