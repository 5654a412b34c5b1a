"""The operations that move, select or reinterpret elements, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

from tests.testing.hlo_runner import check, check_root, module, noise

X, ROW, SCALAR = noise(3, 4, 5), noise(5), noise()
WORDS = noise(2, 3, dtype=np.uint32)
ADD = "add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }"


def s32(values):
    return np.array(values, np.int32)


def updated(x, index, value):
    x = x.copy()
    x[index] = value
    return x


def scatter_added(x, index, value):
    x = x.copy()
    np.add.at(x, index, value)
    return x


PICKS = s32([[3, 0], [1, 1], [2, 0]])
BATCH = np.arange(3)[:, None]
NIBBLES = np.array([[1, 2], [15, 8]]).astype(ml_dtypes.uint4)
CASES = [
    ("broadcast(p0), dimensions={1}", [ROW], np.broadcast_to(ROW[:, None], (2, 5, 3))),
    ("broadcast(p0), dimensions={3,1,0}", [X], np.broadcast_to(X.T[:, :, None], (5, 4, 2, 3))),
    ("reshape(p0)", [X], X.reshape(6, 10)),
    ("transpose(p0), dimensions={2,0,1}", [X], X.transpose(2, 0, 1)),
    ("reverse(p0), dimensions={0,2}", [X], X[::-1, :, ::-1]),
    ("slice(p0), slice={[1:3], [2:2], [0:5:2]}", [X], X[1:3, 2:2, ::2]),
    ("slice(p0), slice={[1:3], [0:4:3], [1:5:2]}", [X], X[1:3, ::3, 1::2]),
    ("concatenate(p0, p1, p0), dimensions={1}", [X, X[:, :0]], np.concatenate([X, X], 1)),
    ("pad(p0, p1), padding=-1_2_1", [ROW, SCALAR], updated(np.full(10, SCALAR), slice(1, 8, 2), ROW[1:])),
    ("pad(p0, p1), padding=1_0x0_-1x0_0", [X, SCALAR], updated(np.full((4, 3, 5), SCALAR), slice(1, 4), X[:, :3])),
    ("iota(), iota_dimension=0", [], np.indices((3, 2), np.float16)[0]),
    ("dynamic-slice(p0, p1, p2, p3), dynamic_slice_sizes={2,2,2}", [X, s32(9), s32(-1), s32(1)], X[1:, :2, 1:3]),
    ("dynamic-slice(p0, p1), dynamic_slice_sizes={2}", [ROW, np.array(2**64 - 1, np.uint64)], ROW[3:]),
    ("dynamic-update-slice(p0, p1, p2)", [ROW, X[0, 0, :2], s32(4)], updated(ROW, slice(3, 5), X[0, 0, :2])),
    ("get-dimension-size(p0), dimensions={1}", [X], s32(4)),
    ("bitcast-convert(p0)", [WORDS], WORDS.view(np.int32)),
    ("bitcast-convert(p0)", [WORDS], WORDS.view(np.uint8).reshape(2, 3, 4)),
    ("bitcast-convert(p0)", [WORDS.view(np.uint16).reshape(2, 3, 2)], WORDS),
    ("bitcast-convert(p0)", [NIBBLES], np.array([0x21, 0x8F], np.uint8)),
    ("bitcast-convert(p0)", [np.array(0x8F21, np.uint16)], NIBBLES.reshape(4)),
    (
        "gather(p0, p1), offset_dims={1,2}, collapsed_slice_dims={1}, start_index_map={1,2}, index_vector_dim=1, "
        "slice_sizes={3,1,2}",
        [X, s32([[1, 2], [7, 4], [-1, 0]])],
        np.stack([X[:, 1, 2:4], X[:, 3, 3:], X[:, 0, :2]]),
    ),
    (
        "gather(p0, p1), offset_dims={2}, collapsed_slice_dims={1}, start_index_map={1}, operand_batching_dims={0}, "
        "start_indices_batching_dims={0}, index_vector_dim=2, slice_sizes={1,1,5}, indices_are_sorted=false",
        [X, PICKS],
        X[BATCH, PICKS],
    ),
    (
        "scatter(p0, p1, p2), update_window_dims={1}, inserted_window_dims={}, scatter_dims_to_operand_dims={0}, "
        "index_vector_dim=1, to_apply=add",
        [ROW, s32([[1], [2], [-3], [9]]), X[0, :, :2]],
        scatter_added(ROW, s32([[1, 2], [2, 3]]), X[0, :2, :2]),
    ),
    (
        "scatter(p0, p1, p2), update_window_dims={2}, inserted_window_dims={1}, scatter_dims_to_operand_dims={1}, "
        "input_batching_dims={0}, scatter_indices_batching_dims={0}, index_vector_dim=2, to_apply=add",
        [X, PICKS, X[:, :2]],
        scatter_added(X, (BATCH, PICKS), X[:, :2]),
    ),
    ("copy(p0)", [X], X),
    ("opt-barrier(p0)", [X], X),
    ('custom-call(p0), custom_call_target="Sharding", sharding={replicated}', [X], X),
    ("all-reduce(p0), replica_groups={{0}}, to_apply=add", [X], X),
    ("all-gather(p0), replica_groups=[1,1]<=[1], dimensions={0}, channel_id=1", [X], X),
    ("reduce-scatter(p0), replica_groups={}, dimensions={0}, to_apply=add", [X], X),
    ("all-to-all(p0), replica_groups={{0}}, dimensions={0}", [X], X),
    ("collective-broadcast(p0), replica_groups={{0}}", [X], X),
    ("collective-permute(p0), source_target_pairs={{0,0}}", [X], X),
    ("collective-permute(p0), source_target_pairs={}", [X], np.zeros_like(X)),
    ("replica-id()", [], np.array(0, np.uint32)),
    ("partition-id()", [], np.array(0, np.uint32)),
]


@pytest.mark.parametrize(("instruction", "inputs", "want"), CASES, ids=[case[0].split("(")[0] for case in CASES])
def test_instruction(instruction, inputs, want):
    check_root(instruction, inputs, want, ADD)


def test_bitcast_follows_the_physical_layout():
    body = """
        stored = f32[3,4,5]{0,2,1} copy(p0)
        moved = f32[4,5,3]{2,1,0} bitcast(stored)
        retyped = s32[6,10]{0,1} bitcast(stored)
        ROOT both = (f32[4,5,3], s32[6,10]) tuple(moved, retyped)"""
    memory = np.ascontiguousarray(X.transpose(1, 2, 0))
    check(module(body, [X]), [X], [memory, memory.view(np.int32).reshape(10, 6).T])


def test_nested_tuples_tokens_and_asynchronous_copies():
    body = """
        token = token[] after-all()
        inner = (f32[5], token[], f32[]) tuple(p0, token, p1)
        empty = () tuple()
        outer = ((), (f32[5], token[], f32[]), f32[]) tuple(empty, inner, p1)
        again = (f32[5], token[], f32[]) get-tuple-element(outer), index=1
        last = f32[] get-tuple-element(again), index=2
        after = f32[] add-dependency(last, token)
        start = (f32[5], f32[5], u32[]) copy-start(p0)
        done = f32[5] copy-done(start)
        ROOT all = (f32[], (f32[5], token[], f32[]), f32[5]) tuple(after, again, done)"""
    check(module(body, [ROW, SCALAR]), [ROW, SCALAR], [SCALAR, ROW, SCALAR, ROW])
