"""Loops, branches, calls and fusions."""

import numpy as np
import pytest

from tests.testing.hlo_runner import check, check_root, module, noise

X, Y = noise(4), noise(4, seed=1)
STATE = "(s32[], s32[], f32[4], f32[4])"
COMPUTATIONS = f"""
negate {{ x = f32[4] parameter(0)  ROOT y = f32[4] negate(x) }}
square {{ x = f32[4] parameter(0)  ROOT y = f32[4] multiply(x, x) }}
same {{ ROOT x = f32[4] parameter(0) }}
more {{
  s = {STATE} parameter(0)
  i = s32[] get-tuple-element(s), index=0
  n = s32[] get-tuple-element(s), index=1
  ROOT p = pred[] compare(i, n), direction=LT
}}
fibonacci {{
  s = {STATE} parameter(0)
  i = s32[] get-tuple-element(s), index=0
  n = s32[] get-tuple-element(s), index=1
  a = f32[4] get-tuple-element(s), index=2
  b = f32[4] get-tuple-element(s), index=3
  one = s32[] constant(1)
  j = s32[] add(i, one)
  c = f32[4] add(a, b)
  ROOT t = {STATE} tuple(j, n, b, c)
}}"""


@pytest.mark.parametrize("trips", [0, 1, 6])
@pytest.mark.parametrize("counted", [True, False])
def test_while(trips, counted):
    limit = np.array(trips, np.int32)
    body = f"""
        zero = s32[] constant(0)
        n = s32[] {f"constant({trips})" if counted else "copy(p0)"}
        start = {STATE} tuple(zero, n, p1, p2)
        ROOT end = {STATE} while(start), condition=more, body=fibonacci"""
    a, b = X, Y
    for _ in range(trips):
        a, b = b, a + b
    check(module(body, [limit, X, Y], COMPUTATIONS), [limit, X, Y], [limit, limit, a, b])


@pytest.mark.parametrize(("selector", "want"), [(True, -X), (False, Y * Y)])
def test_conditional_on_a_predicate(selector, want):
    instruction = "conditional(p0, p1, p2), true_computation=negate, false_computation=square"
    check_root(instruction, [np.array(selector), X, Y], want, COMPUTATIONS)


@pytest.mark.parametrize(("index", "want"), [(0, -X), (1, Y * Y), (2, X), (3, X), (-1, X)])
def test_conditional_on_an_index(index, want):
    instruction = "conditional(p0, p1, p2, p1), branch_computations={negate, square, same}"
    check_root(instruction, [np.array(index, np.int32), X, Y], want, COMPUTATIONS)


@pytest.mark.parametrize(
    "instruction",
    [
        "call(p0), to_apply=square",
        'call(p0), to_apply=square, frontend_attributes={inlineable="false"}',
        "fusion(p0), kind=kLoop, calls=%square",
    ],
)
def test_calls(instruction):
    check_root(instruction, [X], X * X, COMPUTATIONS)
