"""Models whose sizes depend on data give what ONNX Runtime gives, from one file."""

import numpy as np
import onnx
import onnxruntime
import pytest
import thunkrt
from thunkrt import Error

ROWS = [np.random.default_rng(n).standard_normal((n, 3)).astype(np.float32) for n in (4, 1, 0, 7, 4)]
COUNTS = [np.array(n) for n in (3, 1, 0, 6)]

# Each has a graph, and the arguments of several calls.
MODELS = {
    "predicted_length": (
        """(float[n] durations) => (float[] y) {
          total = ReduceSum<keepdims = 0>(durations)
          length = Cast<to = 7>(total)
          zero = Constant<value_int = 0>()
          one = Constant<value_int = 1>()
          axis = Constant<value_ints = [0]>()
          frames = Range(zero, length, one)
          row = Cast<to = 1>(frames)
          count = Shape(durations)
          width = Unsqueeze(length, axis)
          shape = Concat<axis = 0>(count, width)
          y = Expand(row, shape)
        }""",
        [(np.float32(d),) for d in ([2, 3], [1], [0, 0, 0], [9, 1, 1, 4])],
    ),
    "chain_of_selections": (
        """(float[n, 3] x) => (float[] y, int64[] kept) {
          zero = Constant<value_float = 0.0>()
          flat = Constant<value_ints = [-1]>()
          all = Reshape(x, flat)
          positive = Greater(all, zero)
          first = Compress(all, positive)
          waves = Sin(first)
          half = Constant<value_float = 0.5>()
          high = Greater(waves, half)
          kept = NonZero(high)
          y = Gather(first, kept)
        }""",
        [(x,) for x in ROWS],
    ),
    "branches_of_different_shapes": (
        """(float[n, 3] x) => (float[] y) {
          total = ReduceSum<keepdims = 0>(x)
          zero = Constant<value_float = 0.0>()
          positive = Greater(total, zero)
          chosen = If(positive) <
            then_branch = yes () => (float[] twice) { twice = Concat<axis = 0>(x, x) },
            else_branch = no () => (float[] turned) { turned = Transpose(x) }>
          y = Neg(chosen)
        }""",
        [(sign * x,) for x in ROWS for sign in (1, -1)],
    ),
    "branch_that_needs_a_row": (
        """(float[n, 3] x) => (float[3] y) {
          total = ReduceL1<keepdims = 0>(x)
          zero = Constant<value_float = 0.0>()
          any = Greater(total, zero)
          y = If(any) <
            then_branch = yes () => (float[3] row) { first = Constant<value_int = 0>() row = Gather(x, first) },
            else_branch = no () => (float[3] none) { none = Constant<value_floats = [7.0, 8.0, 9.0]>() }>
        }""",
        [(x,) for x in ROWS],
    ),
    "growing_state": (
        """(int64 trips, float[n, 3] x) => (float[] y) {
          y = Loop(trips, , x) <body = step (int64 i, bool go, float[] rows) => (bool on, float[] more) {
            on = Identity(go)
            axis = Constant<value_ints = [0]>()
            total = ReduceSum(rows, axis)
            more = Concat<axis = 0>(rows, total)
          }>
        }""",
        list(zip(COUNTS, ROWS, strict=False)),
    ),
    "rows_until_a_condition": (
        """(float[2] x) => (float[2] last, float[] history) {
          yes = Constant<value = bool {1}>()
          last, history = Loop(, yes, x) <body = step (int64 i, bool go, float[2] now) =>
                                                      (bool on, float[2] next, float[2] row) {
            next = Add(now, now)
            row = Neg(now)
            largest = ReduceMax<keepdims = 0>(next)
            bound = Constant<value_float = 100.0>()
            on = Less(largest, bound)
          }>
        }""",
        [(np.float32(x),) for x in ([1, 2], [60, 0], [1e-30, 0])],
    ),
    "sequence_built_in_a_loop": (
        """(int64 trips, float[n, 3] x) => (float[] joined, float[] stacked, int64 length) {
          start = SequenceConstruct(x)
          all = Loop(trips, , start) <body = step (int64 i, bool go, seq(float[]) list) =>
                                                (bool on, seq(float[]) more) {
            on = Identity(go)
            last = Constant<value_int = -1>()
            before = SequenceAt(list, last)
            next = Add(before, x)
            more = SequenceInsert(list, next)
          }>
          joined = ConcatFromSequence<axis = -1>(all)
          stacked = ConcatFromSequence<axis = 1, new_axis = 1>(all)
          length = SequenceLength(all)
        }""",
        list(zip(COUNTS, ROWS, strict=False)),
    ),
    "edited_sequence": (
        """(float[n, 3] x, int64 at) => (float[] y, float[] z) {
          negative = Neg(x)
          both = Concat<axis = 0>(x, negative)
          empty = SequenceEmpty()
          one = SequenceInsert(empty, x)
          two = SequenceInsert(one, both)
          three = SequenceInsert(two, negative, at)
          fewer = SequenceErase(three)
          y = ConcatFromSequence<axis = 0>(fewer)
          z = SequenceAt(three, at)
        }""",
        [(ROWS[0], np.array(at)) for at in (0, 1, 2, -1, -2)],
    ),
    "split_and_map": (
        """(float[n, 3] x) => (float[] y) {
          size = Constant<value_int = 3>()
          pieces = SplitToSequence(x, size)
          sums = SequenceMap(pieces, x) <body = each (float[] piece, float[] whole) => (float[] share) {
            axis = Constant<value_ints = [0]>()
            part = ReduceSum(piece, axis)
            all = ReduceL1(whole, axis)
            share = Div(part, all)
          }>
          y = ConcatFromSequence<axis = 0>(sums)
        }""",
        [(x,) for x in ROWS if len(x) > 0],
    ),
    "piece_of_a_split": (
        """(float[4, 3] x, int64 at) => (float[] column, float[] block) {
          columns = SplitToSequence<axis = 1, keepdims = 0>(x)
          column = SequenceAt(columns, at)
          lengths = Constant<value_ints = [1, 0, 3]>()
          blocks = SplitToSequence(x, lengths)
          block = SequenceAt(blocks, at)
        }""",
        [(ROWS[0], np.array(at)) for at in (0, 1, -1, -3)],
    ),
}


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> m {graph}')


def compiled(name, folder, **options):
    onnx.save(parse(MODELS[name][0]), folder / "model.onnx")
    return thunkrt.compile(folder / "model.onnx", **options)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_results_have_the_sizes_that_they_turn_out_to_have(name, optimize, tmp_path):
    graph, calls = MODELS[name]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    theirs = onnxruntime.InferenceSession(parse(graph).SerializeToString(), options)
    ours = compiled(name, tmp_path, optimize=optimize)
    for arguments in calls:
        expected = theirs.run(None, {port.name: a for port, a in zip(theirs.get_inputs(), arguments, strict=True)})
        results = ours(*arguments)
        for got, want in zip(results if len(expected) > 1 else [results], expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, strict=True)


def test_a_loop_is_not_unrolled_however_long(tmp_path):
    graph = """(float[1] x) => (float[] y) {
      trips = Constant<value_int = 5000>()
      y = Loop(trips, , x) <body = step (int64 i, bool go, float[] list) => (bool on, float[] more) {
        on = Identity(go)
        more = Concat<axis = 0>(list, x)
      }>
    }"""
    onnx.save(parse(graph), tmp_path / "model.onnx")
    np.testing.assert_array_equal(thunkrt.compile(tmp_path / "model.onnx")(np.float32([2])), np.full(5001, 2))


def test_a_bad_position_names_the_node_and_leaves_the_model_usable(tmp_path):
    ours = compiled("edited_sequence", tmp_path)
    with pytest.raises(ValueError, match=r"SequenceInsert node that gives three.*position 3 is out of range"):
        ours(ROWS[0], np.array(3))
    np.testing.assert_array_equal(ours(ROWS[0], np.array(0))[1], -ROWS[0])


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("(float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x) }", r"a sequence \(output y\)"),
        ("(float[2] x) => (float[] y) { s = SequenceConstruct(x) y = Neg(s) }", "Neg node.*cannot take a sequence"),
        ("(float[2] x) => (float[] y) { y = SequenceAt(x, x) }", "SequenceAt node.*must be a sequence"),
    ],
)
def test_what_cannot_be_staged_is_refused_by_name(graph, cause, tmp_path):
    onnx.save(parse(graph), tmp_path / "model.onnx")
    with pytest.raises(Error, match=cause):
        thunkrt.compile(tmp_path / "model.onnx")


def test_a_branch_of_another_rank_fails_the_calls_that_take_it(tmp_path):
    graph = """(float[2] x) => (float[] y) {
      total = ReduceSum<keepdims = 0>(x)
      any = Cast<to = 9>(total)
      y = If(any) <then_branch = a () => (float[] p) { p = Neg(x) },
                   else_branch = b () => (float[] q) { q = Neg(total) }>
    }"""
    onnx.save(parse(graph), tmp_path / "model.onnx")
    ours = thunkrt.compile(tmp_path / "model.onnx")
    np.testing.assert_array_equal(ours(np.float32([1, 2])), [-1, -2])
    with pytest.raises(ValueError, match="If node that gives y"):
        ours(np.float32([0, 0]))
