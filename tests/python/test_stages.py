"""Calling an executable whose sizes depend on data, and what each statement of its script does."""

import gc
import os
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import thunkrt
from numpy.testing import assert_array_equal

COUNT_POSITIVE = {
    "parameters": ["x: f32[n]"],
    "results": ["k: s64[1]"],
    "thunks": [{"thunk": "fusion", "inputs": ["x"], "expression": "row_sum(s64(x > 0))", "outputs": ["k"]}],
}
LARGEST = {
    "sizes": [{"name": "k", "parameter": 1}],
    "parameters": ["x: f32[n]", "count: s64[1]"],
    "results": ["best"],
    "thunks": [{"thunk": "topk", "k": "k", "inputs": ["x"], "outputs": ["best", "at"]}],
}
COUNT_DOWN = {
    "parameters": ["i: s64[]"],
    "results": ["next", "more"],
    "thunks": [{"thunk": "fusion", "inputs": ["i"], "expression": "i - 1, i > 1", "outputs": ["next", "more"]}],
}
A, B, C = (np.arange(6, dtype=np.float32).reshape(2, 3) + first for first in (0, 10, 20))
THREE = "a: f32[2,3], b: f32[2,3], c: f32[2,3]"


def do(kind, inputs, outputs="", **fields):
    return {"kind": kind, "inputs": inputs.split(), "outputs": outputs.split(), **fields}


@pytest.fixture
def script(compile_sequence):
    def make(parameters, results, *statements, stages=(), **options):
        ports = {"parameters": parameters.split(", "), "results": results.split(", ")}
        made = compile_sequence({**ports, "script": statements, "stages": stages})
        return thunkrt.load(made.to_bytes(), **options)

    return make


@pytest.fixture
def positive(script):
    """The positive elements, largest first."""
    steps = do("run", "x", "k"), do("run", "x k", "y", stage=1)
    return script("x: f32[n]", "y: f32[?]", *steps, stages=[COUNT_POSITIVE, LARGEST])


def test_a_port_shows_what_depends_on_data(positive):
    assert repr(positive.entries["main"]) == "main(x: f32[n]) -> (y: f32[?])"
    assert positive.entries["main"].results[0].shape == ("?",)


def test_results_have_their_own_sizes_and_outlive_later_calls(positive):
    inputs = [np.random.default_rng(n).normal(size=n).astype(np.float32) for n in (9, 1, 700, 0, 9, 650)]
    copy = pickle.loads(pickle.dumps(positive))
    results = [copy(x) for x in inputs]
    del copy
    gc.collect()
    for x, got in zip(inputs, results, strict=True):
        assert_array_equal(got, np.sort(x[x > 0])[::-1], strict=True)
        assert got.flags.writeable


def test_arguments_are_converted_and_checked(positive):
    assert_array_equal(positive(x=[1, -2, 3]), [3, 1])
    assert_array_equal(positive(np.float32([1, 9, -2, 9, 3])[::2]), [3, 1])
    with pytest.raises(ValueError, match=r"cannot take an array of shape \(2, 3\)"):
        positive(A)


@pytest.mark.parametrize("donate", [True, ["x"]])
def test_nothing_can_be_donated(positive, donate):
    for _ in range(2):
        with pytest.raises(ValueError, match="can be donated"):
            positive(np.float32([1]), donate=donate)
        assert_array_equal(positive(np.float32([1])), [1])


def test_threads_share_it(positive):
    inputs = [np.arange(i % 31, dtype=np.float32) - i % 7 for i in range(400)]
    with ThreadPoolExecutor(4) as pool:
        for x, got in zip(inputs, pool.map(positive, inputs), strict=True):
            assert_array_equal(got, x[x > 0][::-1], strict=True)


def test_it_is_chosen_among_entries(compile_sequence):
    def entry(name, shape):
        return {
            "name": name,
            "parameters": [f"x: {shape}"],
            "results": [f"y: {shape}"],
            "script": [do("move", "x", "y")],
        }

    both = compile_sequence({"entries": [entry("vector", "f32[3]"), entry("matrix", "f32[2,3]")]})
    assert_array_equal(both(A), A)
    assert_array_equal(both(A[0]), A[0])


def test_the_environment_records_a_call(positive, tmp_path, monkeypatch):
    (folder := tmp_path / "recordings").mkdir()
    monkeypatch.setenv("THUNKRT_RECORD", str(folder))
    assert_array_equal(positive([1, -2, 3]), [3, 1])
    (path,) = folder.iterdir()
    monkeypatch.delenv("THUNKRT_RECORD")
    replay = subprocess.run([os.environ["THUNKRT"], "replay", path], check=True, capture_output=True, text=True)
    assert "1 of 1 results match, bit for bit" in replay.stdout


def test_moves_happen_at_once_and_results_share_no_memory(script):
    steps = do("move", "a b", "b a"), do("list", "a c", "all"), do("join", "all", "y"), do("move", "y y a", "p q r")
    p, q, r = script(THREE, "p: f32[4,3], q: f32[?,?], r: f32[2,3]", *steps)(A, B, C)
    assert_array_equal(p, np.concatenate([B, C]))
    assert_array_equal(q, p)
    assert_array_equal(r, B)
    assert not np.shares_memory(p, q) and not np.shares_memory(r, B)


def test_a_branch_gives_its_own_shape(script):
    branch = do("if", "p", body=[do("move", "a", "y")], otherwise=[do("move", "b", "y")])
    choose = script("p: pred[], a: f32[2,3], b: f32[1,3]", "y: f32[?,3]", branch)
    assert_array_equal(choose(True, A, B[:1]), A, strict=True)
    assert_array_equal(choose(False, A, B[:1]), B[:1], strict=True)


@pytest.mark.parametrize("trips", [0, 1, 4])
def test_a_loop_grows_its_state_and_a_list(script, trips):
    body = [
        do("insert", "seen i", "seen"),
        do("list", "state x", "pair"),
        do("join", "pair", "state"),
        do("run", "i", "i more"),
    ]
    steps = do("list", "", "seen"), do("while", "more", body=body), do("stack", "seen none", "counts")
    ports = "i: s64[], more: pred[], state: f32[2,3], x: f32[2,3], none: s64[0]", "state: f32[?,3], counts: s64[?]"
    state, counts = script(*ports, *steps, stages=[COUNT_DOWN])(trips, trips > 0, A, B, np.int64([]))
    assert_array_equal(state, np.concatenate([A, *[B] * trips]), strict=True)
    assert_array_equal(counts, np.arange(trips, 0, -1), strict=True)


@pytest.mark.parametrize("position", range(-4, 4))
@pytest.mark.parametrize("kind", ["insert", "erase", "at"])
def test_positions_are_as_in_python_and_the_old_list_stays(script, kind, position):
    inputs = "all c i" if kind == "insert" else "all i"
    steps = [do("list", "a b", "all"), do(kind, inputs, "got")]
    steps += [do("move" if kind == "at" else "join", "got", "y"), do("length", "all", "n"), do("join", "all", "old")]
    run = script(f"{THREE}, i: s32[]", "y: f32[?,3], n: s64[], old: f32[?,3]", *steps)
    want = [A, B]
    if not -2 <= position < 2 + (kind == "insert"):
        with pytest.raises(ValueError, match=f"position {position} is out of range for a sequence of 2"):
            run(A, B, C, position)
        return
    if kind == "insert":
        want.insert(position, C)
    elif kind == "erase":
        del want[position]
    else:
        want = [want[position]]
    y, n, old = run(A, B, C, position)
    assert_array_equal(y, np.concatenate(want))
    assert_array_equal(old, np.concatenate([A, B]))
    assert n == 2


def test_the_end_is_the_usual_position(script):
    steps = do("list", "a b", "all"), do("erase", "all", "all"), do("insert", "all c", "all"), do("stack", "all", "y")
    assert_array_equal(script(THREE, "y: f32[?,2,3]", *steps)(A, B, C), [A, C])


@pytest.mark.parametrize("axis", range(-3, 3))
def test_stacking_is_numpys(script, axis):
    run = script(THREE, "y: f32[?,?,?]", do("list", "a b c", "all"), do("stack", "all", "y", axis=axis))
    assert_array_equal(run(A, B, C), np.stack([A, B, C], axis), strict=True)


@pytest.mark.parametrize("axis", range(-2, 2))
@pytest.mark.parametrize("length", [0, 1])
def test_joining_is_numpys(script, axis, length):
    steps = do("list", "b a b", "all"), do("join", "all", "y", axis=axis)
    run = script("a: f32[2,3], b: f32[m,n]", "y: f32[?,?]", *steps)
    part = B.take(np.arange(length), axis)
    assert_array_equal(run(A, part), np.concatenate([part, A, part], axis), strict=True)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([do("list", "a v", "all"), do("join", "all", "y", source="Concat_7")], r"Concat_7: cannot join f32\[2,3\]"),
        ([do("list", "v a", "all"), do("stack", "all", "y")], r"cannot join f32\[3\] and f32\[2,3\]"),
        ([do("list", "a", "all"), do("join", "all", "y", axis=2)], "no axis 2 in rank 2"),
        ([do("list", "", "all"), do("join", "all", "y")], "the sequence is empty"),
        ([do("list", "", "all"), do("erase", "all", "all"), do("move", "a", "y")], "the sequence is empty"),
        ([do("list", "a", "all"), do("at", "all v", "y")], "a position must be one signed integer"),
        ([do("if", "v"), do("move", "a", "y")], r"the condition must be one pred, not f32\[3\]"),
        ([do("run", "v", "y more")], r"'v' is f32\[3\], not s64\[\]"),
        ([do("move", "v", "y")], r"the result 'y' is f32\[3\], not f32\[\?,3\]"),
    ],
)
def test_what_only_a_run_can_find_is_named(script, steps, words):
    with pytest.raises(ValueError, match=words):
        script("a: f32[2,3], v: f32[3]", "y: f32[?,3]", *steps, stages=[COUNT_DOWN])(A, A[0])


@pytest.mark.parametrize(
    "body",
    [
        [do("insert", "all x", "all")],
        [do("length", "all", "n"), do("insert", "all n", "all")],
        [do("list", "x x", "pair"), do("join", "pair", "x")],
    ],
    ids=["one array many times", "new arrays", "an array"],
)
def test_the_limit_stops_what_grows(script, body):
    steps = do("list", "", "all"), do("while", "p", body=body), do("length", "all", "count")
    run = script("x: f32[2,3], p: pred[]", "x: f32[?,3], count: s64[]", *steps, limits={"max_context_bytes": 100_000})
    with pytest.raises(thunkrt.Error, match="max_context_bytes") as failure:
        run(A, True, timeout=60)
    assert failure.value.code == thunkrt.ErrorCode.RESOURCE_EXHAUSTED
    assert_array_equal(run(A, False)[0], A)


def test_a_long_loop_that_does_not_grow_stays_within_the_limit(script):
    body = [do("insert", "all i", "all"), do("move", "all", "copy"), do("erase", "copy", "all"), do("run", "i", "i p")]
    steps = do("list", "i i", "all"), do("while", "p", body=body), do("stack", "all", "y")
    run = script("i: s64[], p: pred[]", "y: s64[?]", *steps, stages=[COUNT_DOWN], limits={"max_context_bytes": 10_000})
    assert_array_equal(run(5000, True), [5000, 5000])


@pytest.mark.parametrize("body", [[], [do("run", "i", "i unused")]])
def test_a_timeout_ends_an_endless_loop(script, body):
    run = script("i: s64[], p: pred[]", "i: s64[]", do("while", "p", body=body), stages=[COUNT_DOWN])
    with pytest.raises(thunkrt.Error) as failure:
        run(3, True, timeout=0.01)
    assert failure.value.code == thunkrt.ErrorCode.DEADLINE_EXCEEDED
    assert run(3, False) == 3
