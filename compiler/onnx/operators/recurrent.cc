// RNN, GRU and LSTM. The products with the input are taken for all times at
// once, and a loop does the rest.

#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/loops.h"
#include "compiler/onnx/operators/matmul.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

enum InputIndex { kX, kW, kR, kBias, kLengths, kInitialState, kPeepholes = 7 };

// DynamicQuantizeLSTM's weights are transposed, and its further inputs are the
// scale and the zero point of W, and then those of R.
bool IsQuantized(const Call& call) {
  return call.node().op == "com.microsoft.DynamicQuantizeLSTM";
}

Size HiddenSize(const Call& call) {
  return call.Input(kR).dim(IsQuantized(call) ? 1 : 2);
}

// One direction's W^T or R^T, and then any scales and zero points of its
// columns.
Arrays WeightsOf(const Call& call, InputIndex index, int direction, Size rows,
                 Size columns) {
  const auto own = [&](int input) {
    return call.Input(input).At(0, direction);
  };
  if (!IsQuantized(call))
    return {
        TransposeMatrices(own(index).Widened().BroadcastTo({columns, rows}))};
  const int scale = kPeepholes + 1 + 2 * (index - kW);
  return {own(index).BroadcastTo({rows, columns}), own(scale), own(scale + 1)};
}

// x @ weights. Beside quantized weights, x is quantized over its own range.
Array Project(Array x, const Arrays& weights) {
  if (weights.size() == 1) return Matmul(x, weights[0]);
  const Quantized q = MakeQuantized(weights[0], weights[1], weights[2]);
  return Matmul(Dequantize(QuantizeDynamically(x), kF32),
                Dequantize(PerAxis(q, 1), kF32));
}

// What one direction works with at one time. Gates lie side by side.
struct CellInputs {
  const Call& call;
  absl::Span<const Activation> activations;
  Array input;      // x @ W^T + its bias.
  Arrays weights;   // R^T, as WeightsOf gives it.
  Array bias;       // R's.
  Array peepholes;  // Zeros if there are none.
  Arrays state;

  Array Gates(Array all, int64_t first, int64_t count = 1) const {
    const Size size = state[0].dim(-1);
    return all.Slice(-1, first * size, (first + count) * size);
  }
  Array Recurrence(Array h, int64_t first, int64_t count) const {
    Arrays columns = weights;
    columns[0] = Gates(weights[0], first, count);
    return Project(h, columns) + Gates(bias, first, count);
  }
  Array Activate(int which, Array x) const {
    if (!call.Has("clip")) return activations[which](x);
    return activations[which](
        Clamp(x, -call.Float("clip"), call.Float("clip")));
  }
};

struct Cell {
  int states;
  int gates;
  std::vector<std::string> activations;
  Arrays (*next_state)(const CellInputs& inputs);
};

Arrays RnnCell(const CellInputs& s) {
  return {s.Activate(0, s.input + s.Recurrence(s.state[0], 0, 1))};
}

Arrays GruCell(const CellInputs& s) {
  const Array h = s.state[0];
  const bool resets_after = s.call.Flag("linear_before_reset");
  const Array recurrence = s.Recurrence(h, 0, resets_after ? 3 : 2);
  const Array update =
      s.Activate(0, s.Gates(s.input, 0) + s.Gates(recurrence, 0));
  const Array reset =
      s.Activate(0, s.Gates(s.input, 1) + s.Gates(recurrence, 1));
  const Array memory = resets_after ? reset * s.Gates(recurrence, 2)
                                    : s.Recurrence(reset * h, 2, 1);
  return {(1 - update) * s.Activate(1, s.Gates(s.input, 2) + memory) +
          update * h};
}

Arrays LstmCell(const CellInputs& s) {
  const Array gates = s.input + s.Recurrence(s.state[0], 0, 4);
  const auto gate = [&](int index, Array cell) {
    const Array x = s.Gates(gates, index);
    return s.Activate(0, s.call.Optional(kPeepholes)
                             ? x + s.Gates(s.peepholes, index) * cell
                             : x);
  };
  const Array input = gate(0, s.state[1]);
  const Array forget =
      s.call.Flag("input_forget") ? 1 - input : gate(2, s.state[1]);
  const Array cell =
      forget * s.state[1] + input * s.Activate(1, s.Gates(gates, 3));
  return {gate(1, cell) * s.activations[2](cell), cell};
}

std::vector<Activation> ReadActivations(const Call& call, const Cell& cell,
                                        int directions) {
  const auto names =
      call.Get<std::vector<std::string>>("activations", cell.activations);
  std::vector<double> alphas = call.Floats("activation_alpha");
  std::vector<double> betas = call.Floats("activation_beta");
  // One direction's serve both, and an RNN's default is for two.
  if (names.size() != cell.activations.size() &&
      names.size() != 2 * cell.activations.size()) {
    call.Invalid("it cannot have ", names.size(), " activations");
  }
  std::vector<Activation> activations;
  for (size_t i = 0; i < directions * cell.activations.size(); ++i) {
    activations.push_back(FindActivation(
        call, names.empty() ? "" : names[i % names.size()], alphas, betas));
  }
  return activations;
}

// Gives the last state and then the output at each time, for time along axis 0.
Arrays RunDirection(const Call& call, const Cell& cell, int direction,
                    bool backwards, absl::Span<const Activation> activations) {
  const int64_t batch_axis = call.Flag("layout") ? 0 : 1;
  const Array x = call.Input(kX).Widened().MoveAxis(batch_axis, 1);
  const Size size = HiddenSize(call);
  const auto own = [&](int index, int64_t axis, const Sizes& dims) {
    const OptionalArray given = call.Optional(index);
    return (given ? given->Widened().At(axis, direction) : x.Like(0))
        .BroadcastTo(dims);
  };
  const Size width = cell.gates * size;
  const Array biases = own(kBias, 0, {2 * width});
  const Array inputs =
      Project(x, WeightsOf(call, kW, direction, x.dim(2), width)) +
      biases.Slice(0, 0, width);
  Arrays captures = {inputs, biases.Slice(0, width, 2 * width),
                     own(kPeepholes, 0, {3 * size})};
  const OptionalArray lengths = call.Optional(kLengths);
  if (lengths) {
    CheckRange(*lengths, 0, x.dim(0), "the length");
    captures.push_back(lengths->Unsqueeze(1));
  }
  const size_t first_weight = captures.size();
  captures = Join(captures, WeightsOf(call, kR, direction, size, width));
  Arrays state;
  for (int i = 0; i < cell.states; ++i) {
    state.push_back(own(kInitialState + i, 1 - batch_axis, {x.dim(1), size}));
  }
  const auto advance = [&](Emitter&, const Arrays& in, const Arrays& captured) {
    const Array time = backwards ? (x.dim(0) - 1) - in[0] : in[0];
    Arrays next = cell.next_state({call, activations, RowAt(captured[0], time),
                                   Part(captured, first_weight), captured[1],
                                   captured[2], Part(in, 1)});
    if (!lengths) return Join(next, {next[0]});
    const Array within = time < captured[3].As(time.type());
    const Array output = Where(within, next[0], 0);
    for (int i = 0; i < cell.states; ++i)
      next[i] = Where(within, next[i], in[1 + i]);
    return Join(next, {output});
  };
  Arrays results = Repeat(call.emitter(), x.dim(0), state, captures, advance);
  if (!call.ok()) return {};
  // An empty sequence has no last state, and gives zeros as for the rest.
  for (int i = 0; lengths && i < cell.states; ++i)
    results[i] = Where(captures[3] > 0, results[i], 0);
  if (backwards) results.back() = results.back().Reverse({0});
  return results;
}

Arrays Recur(const Call& call, const Cell& cell) {
  const std::string direction =
      call.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int count = direction == "bidirectional" ? 2 : 1;
  call.Expect(Equal(call.Input(kW).dim(0), count), "its weights are not for ",
              count, " directions");
  const Size size = HiddenSize(call);
  if (call.Has("hidden_size")) {
    call.Expect(Equal(size, call.Int("hidden_size")),
                "its weights are for a hidden_size of ", size);
  }
  if (!call.ok()) return {};
  if (call.opset() < 7)
    call.Ignore({"output_sequence"});  // It is always given.
  const std::vector<Activation> activations =
      ReadActivations(call, cell, count);
  // The output, then each state, with a piece for each direction.
  std::vector<Arrays> pieces(1 + cell.states);
  for (int d = 0; d < count; ++d) {
    const Arrays results = RunDirection(
        call, cell, d, d == 1 || direction == "reverse",
        absl::MakeSpan(activations).subspan(d * cell.activations.size()));
    if (!call.ok()) return {};
    pieces[0].push_back(results.back().Unsqueeze(-3));
    for (int i = 0; i < cell.states; ++i)
      pieces[1 + i].push_back(results[i].Unsqueeze(-3));
  }
  Arrays outputs;
  for (const Arrays& directions : pieces) {
    const Array output = Concatenate(directions, -3).As(call.Input(kX).type());
    outputs.push_back(call.Flag("layout") ? output.MoveAxis(-2, 0) : output);
  }
  return outputs;
}

Arrays Rnn(const Call& call) { return Recur(call, {1, 1, {"Tanh"}, RnnCell}); }

Arrays Gru(const Call& call) {
  return Recur(call, {1, 3, {"Sigmoid", "Tanh"}, GruCell});
}

Arrays Lstm(const Call& call) {
  return Recur(call, {2, 4, {"Sigmoid", "Tanh", "Tanh"}, LstmCell});
}

}  // namespace

Operators RecurrentOperators() {
  return {{"GRU", Gru},
          {"LSTM", Lstm},
          {"RNN", Rnn},
          {"com.microsoft.DynamicQuantizeLSTM", Lstm}};
}

}  // namespace thunkrt::onnx_import
