"""Data that an operator cannot take fails the run, as in ONNX Runtime, and only if that operator runs."""

import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import thunkrt
from against_runtime import THUNKRT, make_model, node

both_levels = pytest.mark.parametrize("optimize", [True, False])
TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
RNN_WEIGHTS = {"x": TABLE.reshape(4, 1, 3), "w": np.ones((1, 1, 3), np.float32), "r": np.ones((1, 1, 1), np.float32)}


def compiled(model, folder, **options):
    onnx.save(model, folder / "model.onnx")
    return thunkrt.compile(folder / "model.onnx", **options)


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 24]> m {graph}')


# A node, its other inputs, a good and a bad value for its input i, and what is said of the bad one.
CASES = [
    (node("Gather", "x i"), {"x": TABLE}, [3, -4], [3, 4], "index 4 is outside -4 to 3"),
    (node("Gather", "x i", axis=1), {"x": TABLE}, -3, -4, "index -4 is outside -3 to 2"),
    (node("Gather", "x i"), {"x": TABLE}, [1], [2**32 + 1], "index 4294967297 is outside"),
    (node("GatherElements", "x i"), {"x": TABLE}, [[3, 0]], [[0, 7]], "index 7 is outside -4 to 3"),
    (node("GatherND", "x i"), {"x": TABLE}, [[3, 2]], [[3, 3]], "index 3 is outside -3 to 2"),
    (node("ScatterElements", "x i u"), {"x": TABLE, "u": TABLE[:1, :1]}, [[-4]], [[-5]], "index -5 is outside"),
    (node("ScatterND", "x i u"), {"x": TABLE, "u": TABLE[:1]}, [[3]], [[4]], "index 4 is outside"),
    (node("TensorScatter", "x u i"), {"x": TABLE[None], "u": TABLE[None, :2]}, [2], [3], "index 3 is outside 0 to 2"),
    (node("ReverseSequence", "x i"), {"x": TABLE}, [4, 1, 2], [4, 5, 2], "length 5 is outside 0 to 4"),
    (node("MaxUnpool", "x i", kernel_shape=[2]), {"x": TABLE[None, :1]}, [[[0, 1, 3]]], [[[0, 1, 4]]], "index 4"),
    (node("RNN", "x w r _ i", hidden_size=1), RNN_WEIGHTS, np.int32([4]), np.int32([5]), "length 5 is outside"),
    (node("NegativeLogLikelihoodLoss", "x i"), {"x": TABLE}, [0, 1, 2, 2], [0, 1, 2, 3], "index 3 is outside"),
    (node("Div", "x i"), {"x": np.int64([7, 8])}, [2, 3], [2, 0], "integer division by zero"),
    (node("Mod", "x i"), {"x": np.int64([7, 8])}, [2, 3], [0, 3], "integer division by zero"),
]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].op_type)


@both_levels
@each_case
def test_a_bad_value_fails_the_run_and_a_good_one_then_runs(case, optimize, tmp_path):
    checked, weights, good, bad, message = case
    good, bad = np.asarray(good), np.asarray(bad)
    model = make_model([checked], {"i": good}, weights, 24)
    model.graph.node[0].name = "culprit"
    ours, theirs = compiled(model, tmp_path, optimize=optimize), onnxruntime.InferenceSession(model.SerializeToString())
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        theirs.run(None, {"i": bad})
    with pytest.raises(thunkrt.Error, match=f"{checked.op_type} node culprit.*{message}"):
        ours(bad)
    np.testing.assert_allclose(ours(good), theirs.run(None, {"i": good})[0], rtol=1e-5)


@each_case
def test_a_bad_constant_is_refused(case, tmp_path):
    checked, weights, _, bad, message = case
    with pytest.raises(thunkrt.Error, match=f"{checked.op_type} node that gives y: .*{message}"):
        compiled(make_model([checked], weights, {"i": bad}, 24), tmp_path)


@both_levels
@each_case
def test_made_up_inputs_pass_the_checks(case, optimize, tmp_path):
    checked, weights, good, _, _ = case
    lookup = node("Gather", "words tokens", "found")  # Its indices go far beyond the other's.
    inputs = {"i": np.asarray(good), "tokens": np.zeros(8, np.int64)}
    model = make_model([lookup, checked], inputs, weights | {"words": np.zeros(999, np.float32)}, 24)
    model.graph.output.append(onnx.ValueInfoProto(name="found"))
    compiled(model, tmp_path, path=tmp_path / "model.thunk", optimize=optimize)
    subprocess.run([THUNKRT, "replay", tmp_path / "model.thunk", "--seed", "1"], check=True)


@both_levels
@pytest.mark.parametrize("index", ["i", "far"])
def test_a_branch_is_checked_only_if_it_is_taken(index, optimize, tmp_path):
    model = parse(f"""(bool c, int64 i) => (float y) <float[2] x = {{5, 6}}, int64 far = {{2}}> {{
        y = If(c) <then_branch = t () => (float a) {{ a = Gather(x, {index}) }},
                   else_branch = e () => (float b) {{ b = ReduceSum<keepdims = 0>(x) }}> }}""")
    run = compiled(model, tmp_path, optimize=optimize)
    assert run(False, 2) == 11
    with pytest.raises(thunkrt.Error, match="Gather node.*index 2 is outside"):
        run(True, 2)


# Each trip adds two elements of x: number i, and the one that the trip's number picks.
LOOP = """(int64 n, int64 i) => (float y) <float[3] x = {1, 2, 4}, float zero = {0}, bool yes = {1}> {
    y = Loop(n, yes, zero) <body = b (int64 trip, bool goes, float sum) => (bool more, float next) {
        more = Identity(goes) same = Gather(x, i) own = Gather(x, trip) next = Sum(sum, same, own) }> }"""


@both_levels
@pytest.mark.parametrize("is_counted", [True, False])
def test_a_loop_checks_the_trips_that_it_makes(is_counted, optimize, tmp_path):
    def run(trips, i):
        weights = {"n": np.int64(trips)} if is_counted else {}
        program = compiled(parse(LOOP), tmp_path, weights=weights, optimize=optimize)
        return program(i) if is_counted else program(trips, i)

    assert run(0, 9) == 0
    assert run(3, -1) == 3 * 4 + 7
    for trips, i, index in [(1, 9, 9), (4, 0, 3), (50, 0, 3)]:
        with pytest.raises(thunkrt.Error, match=f"index {index} is outside"):
            run(trips, i)


@both_levels
def test_no_index_is_in_an_empty_table(optimize, tmp_path):
    run = compiled(
        parse("(float[0,3] x, int64[1] i) => (float[1,3] y) { y = Gather(x, i) }"), tmp_path, optimize=optimize
    )
    with pytest.raises(thunkrt.Error, match="index 0 is outside"):
        run(TABLE[:0], np.int64([0]))
