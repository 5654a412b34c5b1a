#include <algorithm>

#include "compiler/onnx/operators/loops.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// Loops of more trips are not unrolled: the program would be too large.
constexpr int64_t kMaxUnrolledTrips = 4096;

Claim HaveEqualShapes(ValuesView a, ValuesView b) {
  Claim equal = a.size() == b.size();
  for (size_t i = 0; i < a.size() && !Never(equal); ++i)
    equal = equal & Equal(a[i]->shape(), b[i]->shape());
  return equal;
}

Claim AreAlike(const op::Conditional& choice) {
  return HaveEqualShapes(choice.branches[0]->results(),
                         choice.branches[1]->results());
}

// A condition that is known before the run splits the entry into cases if the
// branches differ in shape, or if one holds only for some sizes.
Arrays If(const Call& call) {
  GraphImporter& importer = call.importer();
  Emitter& emitter = call.emitter();
  const GraphDef& yes = call.Subgraph("then_branch");
  const GraphDef& no = call.Subgraph("else_branch");
  const Array condition = call.Input(0).Reshape({});
  if (const GraphDef* taken = importer.KnownBranch(call.node())) {
    return importer.ImportSubgraph(*taken, emitter, {},
                                   importer.Captures(*taken));
  }
  // Both branches take what either captures.
  const size_t count = yes.captures.size();
  const size_t num_conditions = emitter.space().conditions().size();
  const absl::StatusOr<Choice> choice =
      BuildChoice(emitter, Join(importer.Captures(yes), importer.Captures(no)),
                  [&](bool holds, Emitter& inner, const Arrays& all) {
                    return importer.ImportSubgraph(
                        holds ? yes : no, inner, {},
                        holds ? Part(all, 0, count) : Part(all, count));
                  });
  const bool splits =
      choice.ok() ? !Always(AreAlike(choice->op)) ||
                        emitter.space().conditions().size() > num_conditions
                  : emitter.Known(condition).has_value();
  if (splits && importer.SplitAt(call.node()) &&
      importer.KnownBranch(call.node())) {
    return If(call);
  }
  if (!choice.ok()) return call.Fail(choice.status());
  // What one branch needs of the sizes must not be asked of calls that take the
  // other.
  if (!std::ranges::all_of(
          absl::MakeSpan(emitter.space().conditions()).subspan(num_conditions),
          &SizeCondition::selects_case)) {
    return call.Fail(
        UnknownUntilRun("a branch holds only for some sizes, and its condition "
                        "depends on data"));
  }
  if (!Presume(AreAlike(choice->op))) {
    return call.Fail(UnknownUntilRun(
        "its branches differ in shape, and its condition depends on data"));
  }
  return emitter.AddMulti(choice->op, Join({condition}, choice->passed));
}

// A Loop node. Its body gives a condition, the next state, and rows to stack.
class LoopImporter {
 public:
  explicit LoopImporter(const Call& call)
      : call_(call),
        emitter_(call.emitter()),
        body_(call.Subgraph("body")),
        limit_(call.Input(0, emitter_.Integer(INT64_MAX)).Reshape({})),
        goes_(call.Input(1, emitter_.Integer(1, kPred)).Reshape({})),
        state_(call.InputsFrom(2)),
        captures_(call.importer().Captures(body_)) {}

  Arrays Import() {
    if (body_.inputs.size() != state_.size() + 2 ||
        body_.outputs.size() < state_.size() + 1) {
      return call_.Invalid("its body does not fit its ", state_.size(),
                           " carried values");
    }
    const std::optional<Size> trips = MostTrips();
    const bool can_unroll =
        emitter_.IsConstant(limit_) && emitter_.IsConstant(goes_);
    bool counted = false;
    const absl::StatusOr<Closure> once = BuildClosure(
        emitter_, Join({emitter_.Integer(0)}, state_), captures_,
        [&](Emitter& inner, const Arrays& in, const Arrays& captured) {
          inner.set_in_rolled_loop(!can_unroll);
          const Arrays out = RunBody(inner, in[0], Part(in, 1), captured);
          counted = trips && !out.empty() && inner.UniformValue(out[0]) == 1;
          return Part(out, counted ? 1 : 0);
        });
    if (absl::IsResourceExhausted(once.status()))
      return call_.Fail(once.status());
    const absl::Status fits =
        once.ok() ? CheckResults(*once->graph, counted) : once.status();
    if (!fits.ok()) return Unroll(fits);
    if (!counted) return RunWhile(*once);
    return Repeat(emitter_, *once, *trips, state_);
  }

 private:
  // How many trips there are unless the body stops them. Arguments are read for
  // this only if rows are stacked: otherwise the loop can count for itself.
  std::optional<Size> MostTrips() const {
    if (!call_.Optional(0)) return std::nullopt;
    const bool stacks = body_.outputs.size() > state_.size() + 1;
    const auto read = [&](Array x) -> std::optional<Sizes> {
      if (!stacks) return emitter_.Known(x);
      absl::StatusOr<Sizes> demanded = emitter_.Demand(x);
      return demanded.ok() ? std::optional(*demanded) : std::nullopt;
    };
    const std::optional<Sizes> limit = read(limit_);
    if (!limit || Always(limit->front() > INT32_MAX)) return std::nullopt;
    const std::optional<Sizes> goes = read(goes_.As(kPred));
    if (!goes) return std::nullopt;
    return Select(Claim::FromValue(goes->front()), Max(limit->front(), 0), 0);
  }

  // Gives nothing after a failure.
  Arrays RunBody(Emitter& emitter, Array trip, const Arrays& state,
                 const Arrays& captures) const {
    const auto as_declared = [&](Array scalar, int input) {
      return scalar.Reshape(Dims(
          body_.inputs[input].dims ? body_.inputs[input].dims->size() : 0, 1));
    };
    Arrays out = call_.importer().ImportSubgraph(
        body_, emitter,
        Join({as_declared(trip, 0), as_declared(emitter.Integer(1, kPred), 1)},
             state),
        captures);
    if (!out.empty()) out[0] = out[0].Reshape({});
    return out;
  }

  absl::Status CheckResults(const Graph& once, bool counted) const {
    const ValuesView results =
        ValuesView(once.results()).subspan(counted ? 0 : 1);
    if (!Presume(
            HaveEqualShapes(results.first(state_.size()), ValuesOf(state_))))
      return UnknownUntilRun("a value that it carries changes its shape");
    if (counted || results.size() == state_.size()) return absl::OkStatus();
    return UnknownUntilRun("the length of its scan outputs depends on data");
  }

  // The loop carries the limit, the condition, the trip's number, the state and
  // what the body is passed.
  Arrays RunWhile(const Closure& once) {
    const Arrays carried =
        Join(Join({limit_, goes_, emitter_.Integer(0)}, state_), once.passed);
    const absl::StatusOr<Closure> condition = BuildClosure(
        emitter_, carried, {}, [](Emitter&, const Arrays& in, const Arrays&) {
          return Arrays{in[1] & (in[2] < in[0])};
        });
    const absl::StatusOr<Closure> body = BuildClosure(
        emitter_, carried, {},
        [&](Emitter& inner, const Arrays& in, const Arrays&) {
          const Arrays out = inner.Inline(*once.graph, Part(in, 2));
          return Join(Join({in[0], out[0], in[2] + 1}, Part(out, 1)),
                      Part(in, 3 + state_.size()));
        });
    if (!condition.ok()) return call_.Fail(condition.status());
    if (!body.ok()) return call_.Fail(body.status());
    return Part(
        emitter_.AddMulti(op::While{condition->graph, body->graph}, carried), 3,
        state_.size());
  }

  // For shapes that differ from trip to trip. Fails with `reason` unless every
  // condition is known.
  Arrays Unroll(const absl::Status& reason) {
    const std::optional<double> limit = emitter_.UniformValue(limit_);
    std::vector<Arrays> rows(body_.outputs.size() - 1 - state_.size());
    for (int64_t trip = 0; emitter_.ok(); ++trip) {
      const std::optional<double> goes = emitter_.UniformValue(goes_);
      if (!limit) return call_.Fail(reason);
      if (trip >= *limit || goes == 0) break;
      if (!goes || trip == kMaxUnrolledTrips) return call_.Fail(reason);
      const Arrays out =
          RunBody(emitter_, limit_.Like(trip), state_, captures_);
      if (out.empty()) return {};
      goes_ = out[0];
      state_ = Part(out, 1, state_.size());
      for (size_t i = 0; i < rows.size(); ++i) {
        rows[i].push_back(out[1 + state_.size() + i].Unsqueeze(0));
      }
    }
    Arrays results = state_;
    for (const Arrays& stack : rows) {
      if (stack.empty()) return call_.Fail(reason);
      results.push_back(Concatenate(stack, 0));
    }
    return results;
  }

  const Call& call_;
  Emitter& emitter_;
  const GraphDef& body_;
  const Array limit_;
  Array goes_;
  Arrays state_;
  const Arrays captures_;
};

Arrays Loop(const Call& call) { return LoopImporter(call).Import(); }

// A list with an entry for each of `count` values. Missing ones are 0.
Dims ReadEntries(const Call& call, std::string_view name, size_t count) {
  Dims list = call.Ints(name, Dims());
  if (list.size() > count) call.Invalid(name, " has over ", count, " entries");
  list.resize(count, 0);
  return list;
}

// Scans `sequences` along their first axis, and stacks along the results'.
Arrays ScanRows(const Call& call, const Arrays& state, Arrays sequences) {
  const GraphDef& body = call.Subgraph("body");
  const Size trips = sequences[0].dim(0);
  const Dims directions = ReadEntries(
      call, call.opset() < 9 ? "directions" : "scan_input_directions",
      sequences.size());
  for (size_t i = 0; i < sequences.size(); ++i) {
    call.Expect(Equal(sequences[i].dim(0), trips),
                "its inputs differ in length");
    if (directions[i] != 0) sequences[i] = sequences[i].Reverse({0});
  }
  return Repeat(
      call.emitter(), trips, state,
      Join(sequences, call.importer().Captures(body)),
      [&](Emitter& inner, const Arrays& in, const Arrays& captured) {
        Arrays arguments = Part(in, 1);
        for (const Array& sequence : Part(captured, 0, sequences.size())) {
          arguments.push_back(RowAt(sequence, in[0]));
        }
        return call.importer().ImportSubgraph(body, inner, arguments,
                                              Part(captured, sequences.size()));
      });
}

// In opset 8 every input has a batch axis in front, which is scanned apart.
Arrays ScanBatches(const Call& call, const Arrays& inputs, size_t num_states) {
  std::vector<Arrays> batches(call.num_outputs());
  const int64_t count = call.emitter().Number(inputs[0].dim(0), "its batch");
  for (int64_t b = 0; b < count && call.ok(); ++b) {
    Arrays one;
    for (const Array& input : inputs) one.push_back(input.At(0, b));
    const Arrays out =
        ScanRows(call, Part(one, 0, num_states), Part(one, num_states));
    for (size_t i = 0; i < std::min(out.size(), batches.size()); ++i) {
      batches[i].push_back(out[i].Unsqueeze(0));
    }
  }
  Arrays results;
  for (const Arrays& pieces : batches) {
    if (!pieces.empty()) results.push_back(Concatenate(pieces, 0));
  }
  return results;
}

Arrays Scan(const Call& call) {
  const Arrays inputs = call.InputsFrom(call.opset() < 9 ? 1 : 0);
  const size_t num_sequences = call.Count("num_scan_inputs");
  if (num_sequences > inputs.size())
    return call.Invalid("it has too few inputs");
  const size_t num_states = inputs.size() - num_sequences;
  if (call.opset() < 9) return ScanBatches(call, inputs, num_states);
  Arrays sequences = Part(inputs, num_states);
  const Dims input_axes = ReadEntries(call, "scan_input_axes", num_sequences);
  for (size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = sequences[i].MoveAxis(input_axes[i], 0);
  }
  Arrays results = ScanRows(call, Part(inputs, 0, num_states), sequences);
  const size_t num_stacks = Part(results, num_states).size();
  const Dims directions =
      ReadEntries(call, "scan_output_directions", num_stacks);
  const Dims output_axes = ReadEntries(call, "scan_output_axes", num_stacks);
  for (size_t i = 0; i < num_stacks; ++i) {
    Array& stack = results[num_states + i];
    if (directions[i] != 0) stack = stack.Reverse({0});
    stack = stack.MoveAxis(0, output_axes[i]);
  }
  return results;
}

}  // namespace

Operators ControlFlowOperators() {
  return {{"If", If}, {"Loop", Loop}, {"Scan", Scan}};
}

}  // namespace thunkrt::onnx_import
