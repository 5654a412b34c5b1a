"""State that a context carries from call to call."""

import numpy as np
import pytest
import thunkrt
from numpy.testing import assert_array_equal

# Appends x to a cache in place, and gives the sum of each of the cache's columns. A negative element fails the run.
APPENDING = {
    "parameters": ["x: f32[n,width]", "past: f32[length,width]"],
    "results": ["total: f32[width]", "present: f32[length + n,width]"],
    "aliases": [{"parameter": "past", "result": "present"}],
    "thunks": [
        {"thunk": "copy", "inputs": ["x"], "outputs": ["present+4*length*width: f32[n,width]"]},
        {
            "thunk": "fusion",
            "inputs": ["x: f32[n*width]"],
            "expression": "row_min(x) >= 0",
            "outputs": ["fine: pred[1]"],
        },
        {"thunk": "assert", "inputs": ["fine: pred[]"], "message": "negative"},
        {
            "thunk": "fusion",
            "inputs": [{"buffer": "present", "shape": "f32[width,length + n]", "strides": [1, "width"]}],
            "expression": "row_sum(input(0))",
            "outputs": ["total: f32[width,1]"],
        },
    ],
}


def accumulator(parameter="state", result="new_state", **more):
    return {
        "parameters": ["x: f32[2]", f"{parameter}: f32[2]"],
        "results": ["y", f"{result}: f32[2]"],
        "thunks": [
            {"thunk": "fusion", "inputs": ["x", parameter], "expression": "input(0) + input(1)", "outputs": [result]},
            {"thunk": "fusion", "inputs": [result], "expression": "input(0) * 2", "outputs": ["y"]},
        ],
        **more,
    }


def rows(count, seed=0):
    return np.random.default_rng(seed).integers(0, 9, (count, 3)).astype(np.float32)


@pytest.fixture
def appending(compile_sequence):
    return compile_sequence(APPENDING)


def test_a_cache_grows_and_is_cut_back(appending):
    state, held, random = appending.state(400), rows(0), np.random.default_rng(0)
    assert [port.name for port in state.entry.parameters + state.entry.results] == ["x", "total"]
    for step in range(200):
        if step % 37 == 36:
            held = held[: random.integers(0, len(held))]
            state.cut(len(held))
        held = np.concatenate([held, new := rows(random.choice([0, 1, 1, 1, 5]), step)])
        assert_array_equal(state(new), held.sum(0))
        assert state.length == len(held)


def test_a_full_cache_and_a_failed_run_leave_the_state_as_it_was(appending):
    state = appending.state(4)
    state(rows(3))
    with pytest.raises(thunkrt.Error, match="the state is full: 'past' would grow from a length of 3 to 5") as caught:
        state(rows(2))
    assert caught.value.code == thunkrt.ErrorCode.RESOURCE_EXHAUSTED
    with pytest.raises(thunkrt.Error, match="negative"):
        state(-1 - rows(1))
    with pytest.raises(ValueError, match="width"):
        state(np.ones((1, 2), np.float32))
    with pytest.raises(ValueError, match="a length of 4: it has 3"):
        state.cut(4)
    assert_array_equal(state(x=rows(1, seed=1)), rows(3).sum(0) + rows(1, seed=1)[0])


def test_a_reset_frees_the_other_sizes_too(appending):
    state = appending.state(4)
    state(rows(3))
    state.reset()
    assert_array_equal(state(np.ones((4, 50), np.float32)), np.full(50, 4))


def test_plain_calls_copy_the_cache_even_if_it_is_donated(appending):
    past = rows(5)
    total, present = appending(rows(2, seed=1), past, donate=True)
    assert_array_equal(present, np.concatenate([rows(5), rows(2, seed=1)]))
    assert_array_equal(total, present.sum(0))
    assert_array_equal(past, rows(5))


@pytest.mark.parametrize(
    "names",
    [
        ("state", "stateN"),
        ("state", "new_state"),
        ("state_in", "state_out"),
        ("input_cache_3", "output_cache_3"),
        ("h0", "hn"),
        ("c", "cn"),
        ("past_0", "present_0"),
        ("past_key_values_0_key", "present_0_key"),
    ],
)
def test_the_usual_names_pair(compile_sequence, names):
    state = compile_sequence(accumulator(*names)).state()
    assert [state([1, 2]).tolist() for _ in range(2)] == [[2, 4], [4, 8]]
    with pytest.raises(ValueError, match="cannot be cut back"):
        state.cut(1)
    state.reset()
    assert state([1, 2]).tolist() == [2, 4]


@pytest.mark.parametrize(
    "names", [("input", "output"), ("input_ids", "output_ids"), ("hidden_states", "output_hidden_states")]
)
def test_other_names_do_not(compile_sequence, names):
    with pytest.raises(ValueError, match="has no state"):
        compile_sequence(accumulator(*names)).state()


def test_state_that_was_being_rewritten_is_refused_until_it_is_reset(compile_sequence):
    state = compile_sequence(accumulator("a", "b", aliases=[{"parameter": "a", "result": "b"}])).state()
    state([1, 2])
    with pytest.raises(thunkrt.Error, match="deadline"):
        state([1, 2], timeout=0)
    with pytest.raises(ValueError, match="reset"):
        state([1, 2])
    state.reset()
    assert state([1, 2]).tolist() == [2, 4]


def test_bad_capacities_and_arguments_are_refused(appending):
    with pytest.raises(ValueError, match="capacity cannot be -1"):
        appending.state(-1)
    with pytest.raises(thunkrt.Error, match="max_context_bytes"):
        appending.state(2**40)(rows(1))
    with pytest.raises(TypeError, match=r"takes \['x'\]"):
        appending.state(4)(rows(1), past=rows(1))
