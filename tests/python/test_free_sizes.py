"""Calling an executable whose sizes arrive with the call."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import thunkrt
from numpy.testing import assert_array_equal

ADD = {"thunk": "eltwise", "op": "add", "inputs": ["state", "x"], "outputs": ["next"]}
ACCUMULATE = {
    "parameters": ["state: f32[batch,length]", "x: f32[batch,length]"],
    "results": ["next"],
    "aliases": [{"parameter": "state", "result": "next"}],
    "thunks": [ADD],
}


def numbers(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.fixture
def accumulate(compile_sequence):
    return compile_sequence(ACCUMULATE)


def test_ports_show_their_formulas(identity):
    assert identity("f32[n,3]").entries["main"].results[0].shape == ("n", 3)


@pytest.mark.parametrize("shape", [(2, 3), (3, 2), (1, 1), (0, 4), (4, 0), (40, 300)])
def test_any_size_runs_after_any_other(accumulate, shape):
    for x in (numbers(3, 2), numbers(*shape), numbers(*shape)):
        assert_array_equal(accumulate(x, x=x), 2 * x, strict=True)


def test_other_types_and_layouts_are_converted(accumulate):
    assert_array_equal(accumulate([[1, 2, 3], [4, 5, 6]], numbers(3, 2).T), [[1, 4, 7], [5, 8, 11]])


def test_a_donated_argument_is_updated_in_place(accumulate):
    for length in (3, 500):
        state = numbers(2, length)
        assert accumulate(state, np.ones_like(state), donate=True) is state
        assert_array_equal(state, numbers(2, length) + 1)


def test_bad_sizes_name_the_dimension_and_the_arguments(accumulate):
    with pytest.raises(ValueError, match=r"'x' must be .*length = 3 \(dimension 1 of 'state'\)"):
        accumulate(numbers(2, 3), numbers(2, 4))
    with pytest.raises(ValueError, match=r"f32\[batch,length\] cannot take an array of shape \(6,\)"):
        accumulate(numbers(6), numbers(6))
    assert_array_equal(accumulate([[1.0]], [[2.0]]), [[3]])


def test_elements_can_decide_a_shape(compile_sequence):
    prefix = compile_sequence(
        {
            "sizes": [{"name": "k", "most": 4, "parameter": 1}],
            "parameters": ["x: f32[4]", "count: s32[]"],
            "results": ["y"],
            "thunks": [{"thunk": "copy", "inputs": ["x: f32[k]"], "outputs": ["y"]}],
        }
    )
    for count in (3, 0, 4):
        assert_array_equal(prefix(numbers(4), count), numbers(count))
    with pytest.raises(ValueError, match="must be at most 4"):
        prefix(numbers(4), 5)


def test_the_entry_that_takes_the_sizes_is_chosen(compile_sequence):
    def entry(name, shape, op):
        thunk = {"thunk": "eltwise", "op": op, "inputs": ["x", "x"], "outputs": ["y"]}
        return {"name": name, "parameters": [f"x: {shape}"], "results": ["y"], "thunks": [thunk]}

    both = compile_sequence({"entries": [entry("square", "f32[n,n]", "add"), entry("wide", "f32[n,n+1]", "multiply")]})
    assert_array_equal(both(numbers(2, 2)), 2 * numbers(2, 2))
    assert_array_equal(both(numbers(2, 3)), numbers(2, 3) ** 2)
    with pytest.raises(ValueError, match="fit none"):
        both(numbers(2, 4))


def test_limits_hold_for_each_size(compile_sequence):
    copies = [{"thunk": "copy", "inputs": [a], "outputs": [b]} for a, b in ("xt", "ty")]
    program = compile_sequence({"parameters": ["x: f32[n]"], "results": ["y"], "thunks": copies})
    limited = thunkrt.load(program.to_bytes(), limits={"max_context_bytes": 10_000})
    with pytest.raises(thunkrt.Error, match="max_context_bytes"):
        limited(numbers(3000))
    assert_array_equal(limited(numbers(1000)), numbers(1000))


def test_threads_call_at_their_own_sizes_and_it_pickles(accumulate):
    copy = pickle.loads(pickle.dumps(accumulate))
    inputs = [numbers(i % 7, i % 53) for i in range(600)]
    with ThreadPoolExecutor(8) as pool:
        for x, got in zip(inputs, pool.map(copy, inputs, inputs), strict=True):
            assert_array_equal(got, 2 * x, strict=True)
