"""The further operators that ONNX Runtime's quantization tools write."""

import ml_dtypes
import numpy as np
import pytest
from against_runtime import check, node
from test_quantized_operators import parameters, weight

both_bytes = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


@both_bytes
@pytest.mark.parametrize("attributes", [{"opset": 13}, {"opset": 13, "axis": 1}, {"opset": 11, "axis": 1}])
def test_softmax(r, dtype, attributes):
    weights = parameters(r, "x", dtype, scale=2) | {"ys": np.float32(1 / 256), "yz": dtype(np.iinfo(dtype).min)}
    check(node("ms.QLinearSoftmax", "x xs xz ys yz", **attributes), {"x": r.integers(dtype, 2, 5, 7)}, weights, steps=1)


@both_bytes
def test_where(r, dtype):
    inputs = {"c": r.floats(4, 1) > 0, "a": r.integers(dtype, 3, 4, 5), "b": r.integers(dtype, 5)}
    weights = parameters(r, "a", dtype) | parameters(r, "b", dtype) | parameters(r, "y", dtype)
    check(node("ms.QLinearWhere", "c a as az b bs bz ys yz"), inputs, weights, steps=1)


@both_bytes
@pytest.mark.parametrize("per_column", [False, True])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_lstm(r, dtype, per_column, direction):
    count, size = 2 if direction == "bidirectional" else 1, 4
    inputs = {"x": r.floats(5, 2, 6), "h": r.floats(count, 2, size), "c": r.floats(count, 2, size)}
    weights = {"b": r.floats(count, 8 * size), "p": r.floats(count, 3 * size)}
    shape = (count, 4 * size) if per_column else (count,)
    for name, rows in (("w", 6), ("r", size)):
        weights[name] = weight(r, dtype, count, rows, 4 * size)
        weights |= {f"{name}s": r.scales(*shape), f"{name}z": np.full(shape, 120 if dtype == np.uint8 else 0, dtype)}
    lstm = node(
        "ms.DynamicQuantizeLSTM", "x w r b _ h c p ws wz rs rz", "y yh yc", hidden_size=size, direction=direction
    )
    check(lstm, inputs, weights)


@both_bytes
@pytest.mark.parametrize("columns", [(), (24,)])
@pytest.mark.parametrize("has_past", [False, True])
def test_attention(r, dtype, columns, has_past):
    weights = {"w": weight(r, dtype, 8, 24), "b": r.floats(24)}
    weights |= parameters(r, "x", np.uint8, scale=0.3) | parameters(r, "w", dtype, *columns)
    inputs = {"x": r.integers(np.uint8, 2, 5, 8), "m": np.int32([5, 3])}
    inputs |= {"p": r.floats(2, 2, 2, 3, 4)} if has_past else {}
    names = ("x w b xs ws m xz wz p", "y present") if has_past else ("x w b xs ws m xz wz", "y")
    check(node("ms.QAttention", *names, num_heads=2, unidirectional=int(has_past)), inputs, weights)


@both_bytes
@pytest.mark.parametrize("has_segments", [False, True])
def test_embedding(r, dtype, has_segments):
    shapes = {"w": (20, 8), "p": (6, 8), "t": (2, 8), "g": (8,), "b": (8,)}
    inputs = {"i": r.integers(np.int32, 2, 5, low=0, high=20), "s": r.integers(np.int32, 2, 5, low=0, high=2)}
    inputs["m"] = np.int32([[1, 1, 1, 0, 0], [1] * 5])
    names = ["i", "s", "w", "p", "t", "g", "b", "m", "ws", "ps", "ts", "gs", "bs", "wz", "pz", "tz", "gz", "bz"]
    if not has_segments:
        del shapes["t"], inputs["s"]
        names = ["_" if name[0] in "st" else name for name in names]
    weights = {}
    for name, shape in shapes.items():
        weights |= {name: r.integers(dtype, *shape)} | parameters(r, name, dtype)
    check(node("ms.QEmbedLayerNormalization", " ".join(names), "y count", epsilon=1e-5), inputs, weights)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize(("axis", "block_axis"), [(0, 1), (1, 0), (0, 0), (1, 1)])
def test_gather_of_blocks(r, dtype, zero_points, axis, block_axis):
    grid = (3, 20) if block_axis == 0 else (40, 2)
    weights = {"w": r.integers(np.int8, 40, 20).astype(dtype), "s": r.scales(*grid)}
    weights |= {"z": r.integers(np.int8, *grid).astype(dtype)} if zero_points else {}
    names = "w i s z" if zero_points else "w i s"
    gather = node("ms.GatherBlockQuantized", names, gather_axis=axis, quantize_axis=block_axis, block_size=16)
    check(gather, {"i": np.array([[0, 17, -1], [3, 3, -18]])}, weights)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", [False, True])
def test_gather_of_packed_bytes(r, bits, zero_points):
    weights = {"w": r.integers(np.uint8, 9, 48 * bits // 8), "s": r.scales(9, 3)}
    weights |= {"z": r.integers(np.uint8, 9, -(-3 * bits // 8))} if zero_points else {}
    gather = node("ms.GatherBlockQuantized", "w i s z" if zero_points else "w i s", bits=bits, block_size=16)
    check(gather, {"i": np.array([[8, 0], [-2, 3]])}, weights)


@pytest.mark.parametrize("codebook", [0, 1])
def test_product_with_a_codebook(r, codebook):
    weights = {"w": r.integers(np.uint8, 32), "s": r.scales(4)}
    product = node("ms.MatMulBnb4", "x w s", K=9, N=7, block_size=16, quant_type=codebook)
    check(product, {"x": r.floats(2, 3, 9)}, weights)
