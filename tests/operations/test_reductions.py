"""Reductions, windows, sorting and batch norms, against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.testing.hlo_runner import check_root, noise

X = noise(3, 6, 7)
ZERO, LOWEST = np.array(0, np.float32), np.array(-np.inf, np.float32)
COMBINERS = """
add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
max { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] maximum(a, b) }
ge { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = pred[] compare(a, b), direction=GE }
argmax {
  best = f32[] parameter(0)  at = s32[] parameter(1)  x = f32[] parameter(2)  i = s32[] parameter(3)
  stays = pred[] compare(best, x), direction=GE
  value = f32[] select(stays, best, x)
  index = s32[] select(stays, at, i)
  ROOT both = (f32[], s32[]) tuple(value, index)
}
same { ROOT x = f32[] parameter(0) }
larger {
  a = f32[] parameter(0)  b = f32[] parameter(1)  p = pred[] call(a, b), to_apply=ge
  ROOT c = f32[] conditional(p, a, b), true_computation=same, false_computation=same
}
by_key {
  a = s32[] parameter(0)  b = s32[] parameter(1)  c = f32[] parameter(2)  d = f32[] parameter(3)
  ROOT less = pred[] compare(a, b), direction=LT
}"""


def check(instruction, inputs, want):
    check_root(instruction, inputs, want, COMBINERS)


def positions(shape, axis):
    return np.indices(shape, np.int32)[axis]


def test_reduce():
    check("reduce(p0, p1), dimensions={2,0}, to_apply=add", [X, ZERO], X.sum((0, 2)))
    check("reduce(p0, p1), dimensions={1}, to_apply=max", [X, ZERO], X.max(1, initial=0))
    check("reduce(p0, p1), dimensions={1}, to_apply=max", [X[:, :0], LOWEST], np.full((3, 7), LOWEST))


def test_reduce_of_several_arrays():
    inputs = [X, positions(X.shape, 1), LOWEST, np.array(0, np.int32)]
    check("reduce(p0, p1, p2, p3), dimensions={1}, to_apply=argmax", inputs, (X.max(1), X.argmax(1).astype(np.int32)))


def test_a_combiner_may_call_and_branch():
    check("reduce(p0, p1), dimensions={2}, to_apply=larger", [X, LOWEST], X.max(2))


def test_reduce_window():
    spread = np.zeros((3, 11, 9), np.float32)
    spread[:, ::2, 2:] = X
    want = sliding_window_view(spread[:, 1:], (2, 5), (1, 2))[:, ::3, :, :, ::2].sum((3, 4))
    window = "size=1x2x3 stride=1x3x1 pad=0_0x-1_0x2_0 lhs_dilate=1x2x1 rhs_dilate=1x1x2"
    check(f"reduce-window(p0, p1), window={{{window}}}, to_apply=add", [X, ZERO], want)


def test_reduce_window_as_a_cumulative_sum():
    check("reduce-window(p0, p1), window={size=1x6x1 pad=0_0x5_0x0_0}, to_apply=add", [X, ZERO], X.cumsum(1))


def test_select_and_scatter():
    x, source = np.float32([1, 5, 2, 5, 3, 0]), np.float32([10, 20, 40, 80])
    want = np.float32([0, 30, 0, 120, 0, 0])
    check("select-and-scatter(p0, p1, p2), window={size=3}, select=ge, scatter=add", [x, source, ZERO], want)


def test_sort_is_stable():
    keys = noise(*X.shape, dtype=np.int32) % 3
    order = keys.argsort(1, kind="stable")
    want = np.take_along_axis(keys, order, 1), np.take_along_axis(X, order, 1)
    check("sort(p0, p1), dimensions={1}, is_stable=true, to_apply=by_key", [keys, X], want)


def test_top_k():
    order = X.argsort(-1).astype(np.int32)
    largest = np.sort(X)[..., :-3:-1], order[..., :-3:-1]
    check("topk(p0), k=2, largest=true", [X], largest)
    check('custom-call(p0), custom_call_target="TopK", called_computations={ge}', [X], largest)
    check("topk(p0), k=3, largest=false", [X], (np.sort(X)[..., :3], order[..., :3]))


def batch_norm(x, scale, offset):
    return (x - x.mean((0, 1))) / np.sqrt(x.var((0, 1)) + 0.001) * scale + offset


def test_batch_norms():
    scale, offset, mean, variance = noise(7), noise(7, seed=1), X.mean((0, 1)), X.var((0, 1))
    attributes = "epsilon=0.001, feature_index=2"
    want = batch_norm(X, scale, offset)
    check(f"batch-norm-training(p0, p1, p2), {attributes}", [X, scale, offset], (want, mean, variance))
    check(f"batch-norm-inference(p0, p1, p2, p3, p4), {attributes}", [X, scale, offset, mean, variance], want)

    # The gradient, by central differences.
    upstream, step = noise(*X.shape, seed=2), 1e-6
    nudges = step * np.eye(X.size).reshape(-1, *X.shape)
    by_x = [((batch_norm(X + d, scale, 0) - batch_norm(X - d, scale, 0)) * upstream).sum() / 2 / step for d in nudges]
    gradients = np.float32(by_x).reshape(X.shape), (batch_norm(X, 1, 0) * upstream).sum((0, 1)), upstream.sum((0, 1))
    check(f"batch-norm-grad(p0, p1, p2, p3, p4), {attributes}", [X, scale, mean, variance, upstream], gradients)


@pytest.mark.parametrize(("order", "positions"), [("TOTAL", [3, 2, 0]), ("PARTIAL", [3, 0, 2])])
def test_top_k_orders_the_zeros_as_asked(order, positions):
    x = np.float32([-0.0, -1, 0, 2])
    call = f'custom-call(p0), custom_call_target="TopK", backend_config={{is_stable = true, order = "{order}"}}'
    for instruction in (call, f"topk(p0), k=3, order={order}"):
        check_root(instruction, [x], (x[positions], np.int32(positions)))
