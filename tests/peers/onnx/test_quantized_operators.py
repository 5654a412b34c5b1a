"""Quantized operators and patterns. Signed weights stay within 7 bits, where ONNX Runtime cannot saturate."""

import ml_dtypes
import numpy as np
import pytest
from against_runtime import check, node


def weight(r, dtype, *shape):
    return r.integers(dtype, *shape, low=-64, high=64) if dtype == np.int8 else r.integers(dtype, *shape)


def parameters(r, name, dtype, *shape, scale=1):
    return {f"{name}s": r.scales(*shape) * np.float32(scale), f"{name}z": weight(r, dtype, *shape)}


@pytest.mark.parametrize(("bits", "depth"), [(4, 64), (4, 40), (8, 48), (2, 64)])
@pytest.mark.parametrize("zero_points", [False, True])
def test_matmul_n_bits(r, bits, depth, zero_points):
    blocks = -(-depth // 16)
    weights = {"w": r.integers(np.uint8, 6, blocks, 2 * bits), "s": r.scales(6 * blocks), "b": r.floats(6)}
    weights["z"] = r.integers(np.uint8, 6 * -(-blocks * bits // 8))
    names = f"x w s {'z' if zero_points else '_'} _ b"
    check(node("ms.MatMulNBits", names, K=depth, N=6, bits=bits, block_size=16), {"x": r.floats(2, 3, depth)}, weights)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8])
@pytest.mark.parametrize(
    ("scales", "attributes"),
    [
        ((), {}),
        ((6,), {"axis": 1}),
        ((20,), {"axis": 0}),
        ((3, 6), {"axis": 0, "block_size": 8}),
        ((20, 2), {"axis": 1, "block_size": 4}),
    ],
)
def test_dequantized_weights(r, dtype, scales, attributes):
    weights = {
        "w": r.integers(np.int8, 20, 6).astype(dtype),
        "s": r.scales(*scales),
        "z": r.integers(np.int8, *scales).astype(dtype),
    }
    dequantize = node("DequantizeLinear", "w s z", "f", **attributes)
    check([dequantize, node("MatMul", "x f")], {"x": r.floats(2, 3, 20)}, weights)
    check([dequantize, node("Gemm", "x f", transB=1)], {"x": r.floats(3, 6)}, weights)


@pytest.mark.parametrize("x_type", [np.uint8, np.int8])
@pytest.mark.parametrize("w_type", [np.uint8, np.int8])
@pytest.mark.parametrize("groups", [1, 2, 4])
def test_dequantized_convolution(r, x_type, w_type, groups):
    weights = {"w": weight(r, w_type, 8, 4 // groups, 3, 3), "b": r.floats(8)}
    weights |= parameters(r, "x", x_type) | parameters(r, "w", w_type, 8)
    nodes = [
        node("DequantizeLinear", "x xs xz", "fx"),
        node("DequantizeLinear", "w ws wz", "fw", axis=0),
        node("Conv", "fx fw b", group=groups, pads=[1, 2, 0, 1], strides=[2, 1]),
    ]
    check(nodes, {"x": r.integers(x_type, 2, 4, 7, 6)}, weights)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_dequantized_product_of_two_activations(r, dtype):
    nodes = [
        node("DequantizeLinear", "a as az", "fa"),
        node("DequantizeLinear", "b bs bz", "fb"),
        node("Transpose", "fb", "t", perm=[0, 2, 1]),
        node("MatMul", "fa t"),
    ]
    inputs = {"a": r.integers(dtype, 2, 3, 33), "b": r.integers(dtype, 2, 5, 33)}
    check(nodes, inputs, parameters(r, "a", dtype) | parameters(r, "b", dtype))


def test_selections_between_dequantize_and_quantize(r):
    nodes = [
        node("DequantizeLinear", "x xs xz", "a"),
        node("Relu", "a", "b"),
        node("MaxPool", "b", "c", kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2]),
        node("Flatten", "c", "d"),
        node("QuantizeLinear", "d xs xz"),
    ]
    check(nodes, {"x": r.integers(np.int8, 2, 3, 6, 7)}, parameters(r, "x", np.int8))


def test_requantized_residual_block(r):
    weights = {"w": weight(r, np.int8, 4, 4, 1, 1), "b": r.floats(4)}
    weights |= parameters(r, "x", np.uint8) | parameters(r, "w", np.int8, 4) | parameters(r, "y", np.uint8, scale=4)
    nodes = [
        node("DequantizeLinear", "x xs xz", "fx"),
        node("DequantizeLinear", "w ws wz", "fw", axis=0),
        node("Conv", "fx fw b", "c"),
        node("Add", "c fx", "sum"),
        node("Relu", "sum", "positive"),
        node("QuantizeLinear", "positive ys yz"),
    ]
    check(nodes, {"x": r.integers(np.uint8, 1, 4, 7, 6)}, weights, steps=1)


def test_qlinear_conv(r):
    weights = {"w": weight(r, np.int8, 6, 2, 3, 3), "ws": r.scales(6), "wz": np.zeros(6, np.int8)}
    weights |= parameters(r, "x", np.uint8) | parameters(r, "y", np.uint8, scale=4)
    weights["b"] = r.integers(np.int32, 6, low=-999, high=999)
    conv = node("QLinearConv", "x xs xz w ws wz ys yz b", group=2, auto_pad="SAME_LOWER", strides=[2, 2])
    check(conv, {"x": r.integers(np.uint8, 1, 4, 8, 7)}, weights, steps=1)


@pytest.mark.parametrize(
    ("op", "names", "attributes"),
    [
        ("QLinearAdd", "a as az b bs bz ys yz", {}),
        ("QLinearMul", "a as az b bs bz ys yz", {}),
        ("QLinearConcat", "ys yz a as az b bs bz", {"axis": 1}),
        ("QLinearSigmoid", "a as az ys yz", {}),
        ("QLinearLeakyRelu", "a as az ys yz", {"alpha": 0.3}),
        ("QLinearGlobalAveragePool", "a as az ys yz", {"channels_last": 1}),
        ("QLinearAveragePool", "a as az ys yz", {"kernel_shape": [2, 3], "pads": [0, 1, 0, 1]}),
    ],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_qlinear_operators(r, op, names, attributes, dtype):
    weights = parameters(r, "a", dtype) | parameters(r, "b", dtype) | parameters(r, "y", dtype, scale=2)
    inputs = {"a": r.integers(dtype, 2, 3, 4, 5), "b": r.integers(dtype, 2, 1, 4, 5)}
    check(node(f"ms.{op}", names, **attributes), inputs, weights, steps=1)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_integer_products(r, dtype):
    weights = {"w": weight(r, dtype, 9, 5), "b": r.floats(5), "c": r.integers(np.int32, 5, low=-999, high=999)}
    weights |= parameters(r, "x", np.uint8) | parameters(r, "w", dtype, 5)
    integers = {"x": r.integers(np.uint8, 4, 9)}
    check(node("MatMulInteger", "x w xz wz"), integers, weights)
    check(node("ms.MatMulIntegerToFloat", "x w xs ws xz wz b"), integers, weights)
    check(node("ms.QGemm", "x xs xz w ws wz c", alpha=0.5), integers, weights)
    check(node("ms.DynamicQuantizeMatMul", "x w ws wz b"), {"x": r.floats(2, 4, 9)}, weights)
