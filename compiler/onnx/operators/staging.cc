// The operators that a model is given when it is cut into stages, and those
// that only a statement can run.

#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// An empty array that carries its input's shape.
Arrays Outline(const Call& call) {
  return {call.emitter().Integer(0, kPred).BroadcastTo(
      JoinSizes({{0}, call.Input(0).dims()}))};
}

Arrays Filled(const Call& call) {
  const Array outline = call.Input(0);
  return {outline.Zeros(outline.DimsFrom(1))};
}

// (limit, condition) -> (trip, limit, whether there is that trip).
Arrays FirstTrip(const Call& call) {
  Emitter& emitter = call.emitter();
  const Array limit = call.Input(0, emitter.Integer(INT64_MAX)).Reshape({});
  const Array goes = call.Input(1, emitter.Integer(1, kPred)).Reshape({});
  return {emitter.Integer(0), limit, goes & (limit > 0)};
}

// (trip) -> the trip and the condition, as a Loop's body declares them.
Arrays TripInputs(const Call& call) {
  const Dims ranks = call.Ints("ranks");
  if (ranks.size() != 2 || std::ranges::min(ranks) < 0 ||
      std::ranges::max(ranks) > kMaxRank) {
    return call.Invalid("it cannot give the ranks ", DimsToString(ranks));
  }
  return {call.Input(0).Reshape(Dims(ranks[0], 1)),
          call.emitter().Integer(1, kPred).Reshape(Dims(ranks[1], 1))};
}

// (trip, limit, condition) -> (the next trip, whether there is one).
Arrays NextTrip(const Call& call) {
  const Array next = call.Input(0) + 1;
  return {next, call.Input(2).Reshape({}) & (next < call.Input(1))};
}

// SequenceMap gives its body all of an input that is no sequence.
Arrays ElementOrWhole(const Call& call) {
  call.IgnoreInput(1);
  return {call.Input(0)};
}

// Where SplitToSequence cuts.
struct Cuts {
  Array whole;
  int64_t axis;
  bool drops_axis;
  Size count;
  Size each;      // Unless there is
  Sizes lengths;  // one for each piece.

  explicit Cuts(const Call& call)
      : whole(call.Input(0)),
        axis(whole.Axis(call.Int("axis", 0))),
        drops_axis(!call.Flag("keepdims", true) && !call.HasInput(1)) {
    const Size total = whole.dim(axis);
    if (!call.HasInput(1) || call.Input(1).rank() == 0) {
      each = call.HasInput(1) ? call.InputSize(1) : 1;
      if (call.Expect(each > 0, "a piece cannot have the length ", each))
        count = CeilDiv(total, each);
      return;
    }
    lengths = call.InputSizes(1);
    count = lengths.size();
    Size sum;
    for (const Size length : lengths) {
      call.Expect(length >= 0, "a piece cannot have the length ", length);
      sum += length;
    }
    call.Expect(Equal(sum, total), "the lengths ", lengths,
                " do not add up to ", total);
  }
};

Arrays SplitCount(const Call& call) {
  return {call.emitter().Integer(Cuts(call).count)};
}

// (array, split, position) -> that piece.
Arrays SplitPiece(const Call& call) {
  const Cuts cuts(call);
  const Size given = call.InputSize(2);
  if (!call.Expect((given >= -cuts.count) & (given < cuts.count), "position ",
                   given, " is out of range for a sequence of ", cuts.count)) {
    return {};
  }
  const Size position = Select(given < 0, given + cuts.count, given);
  Size start = position * cuts.each;
  Size length =
      cuts.each == 1 ? 1 : Min(cuts.each, cuts.whole.dim(cuts.axis) - start);
  for (size_t i = 0; i < cuts.lengths.size(); ++i) {
    start += Select(position > i, cuts.lengths[i], 0);
    length = Select(Equal(position, i), cuts.lengths[i], length);
  }
  const Array piece = cuts.whole.Slice(cuts.axis, start, start + length);
  return {cuts.drops_axis ? piece.Squeeze(cuts.axis) : piece};
}

Arrays NeedsStatement(const Call& call) {
  return call.Fail(UnknownUntilRun("a sequence is known only when running"));
}

}  // namespace

Operators StagingOperators() {
  return {
      {"ConcatFromSequence", NeedsStatement},
      {"SequenceAt", NeedsStatement},
      {"SequenceConstruct", NeedsStatement},
      {"SequenceEmpty", NeedsStatement},
      {"SequenceErase", NeedsStatement},
      {"SequenceInsert", NeedsStatement},
      {"SequenceLength", NeedsStatement},
      {"thunkrt.ElementOrWhole", ElementOrWhole},
      {"thunkrt.Filled", Filled},
      {"thunkrt.FirstTrip", FirstTrip},
      {"thunkrt.NextTrip", NextTrip},
      {"thunkrt.Outline", Outline},
      {"thunkrt.SplitCount", SplitCount},
      {"thunkrt.SplitPiece", SplitPiece},
      {"thunkrt.TripInputs", TripInputs},
  };
}

}  // namespace thunkrt::onnx_import
