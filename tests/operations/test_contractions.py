"""dot, convolution and XLA's oneDNN calls, against NumPy."""

import json
import math

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.testing.hlo_runner import check_root, noise

PLAIN = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
A, B, BIAS = noise(5, 6), noise(6, 7), noise(7)
IMAGE, KERNEL = noise(2, 7, 6, 4), noise(3, 2, 4, 6)


def test_dot_with_any_dimensions():
    a, b = noise(2, 3, 4, 5, 6), noise(5, 7, 3, 2, 6)
    dimensions = "lhs_batch_dims={4,1}, rhs_batch_dims={4,2}, lhs_contracting_dims={3,0}, rhs_contracting_dims={0,3}"
    check_root(f"dot(p0, p1), {dimensions}", [a, b], np.einsum("kcmjb,jnckb->bcmn", a, b))
    check_root("dot(p0, p1)", [BIAS, A], np.multiply.outer(BIAS, A))


@pytest.mark.parametrize(
    ("lhs", "rhs", "result"),
    [
        (np.uint8, np.int8, np.int32),
        (np.int64, np.int64, np.int64),
        (ml_dtypes.bfloat16, np.float32, np.float32),
        (np.float16, np.float16, np.float32),
        (np.float32, np.float32, np.float64),
        (np.complex64, np.complex64, np.complex64),
        (bool, bool, bool),
    ],
)
def test_dot_types(lhs, rhs, result):
    a, b = noise(5, 3, dtype=lhs), noise(3, 7, dtype=rhs)
    check_root(
        f"dot(p0, p1), {PLAIN}, operand_precision={{highest,highest}}", [a, b], a.astype(result) @ b.astype(result)
    )


def convolve(image, kernel):
    return np.einsum("nhwcij,ijco->nhwo", sliding_window_view(image, kernel.shape[:2], (1, 2)), kernel)


def test_convolution_in_any_order():
    inputs = [IMAGE.transpose(3, 2, 0, 1), KERNEL.transpose(3, 0, 2, 1)]
    want = convolve(IMAGE, KERNEL).transpose(1, 3, 2, 0)
    check_root("convolution(p0, p1), window={size=3x2}, dim_labels=f1b0_o0i1->0f1b", inputs, want)


def test_convolution_windows():
    image, kernel = np.zeros((2, 15, 6, 4), np.float32), np.zeros((3, 3, 4, 6), np.float32)
    image[:, 2::2], kernel[:, ::2] = IMAGE, KERNEL[::-1]
    window = "size=3x2 stride=3x1 pad=2_0x-1_0 lhs_dilate=2x1 rhs_dilate=1x2 rhs_reversal=1x0"
    want = convolve(image[:, :, 1:], kernel)[:, ::3]
    check_root(f"convolution(p0, p1), window={{{window}}}, dim_labels=b01f_01io->b01f", [IMAGE, KERNEL], want)


@pytest.mark.parametrize(("kind", "axis", "kernel"), [("feature", 3, KERNEL[:, :, :2]), ("batch", 0, KERNEL)])
def test_convolution_groups(kind, axis, kernel):
    want = np.concatenate(list(map(convolve, np.split(IMAGE, 2, axis), np.split(kernel, 2, 3))), 3)
    instruction = f"convolution(p0, p1), window={{size=3x2}}, dim_labels=b01f_01io->b01f, {kind}_group_count=2"
    check_root(instruction, [IMAGE, kernel], want)


def test_convolution_without_spatial_dimensions():
    check_root("convolution(p0, p1), dim_labels=bf_io->bf", [A, B], A @ B)


@pytest.mark.parametrize(
    ("algorithm", "want"),
    [
        ("dot_bf16_bf16_f32", 2),
        ("dot_f16_f16_f32", 2 + 2**-9),
        ("dot_tf32_tf32_f32", 2 + 2**-9),
        ("dot_bf16_bf16_f32_x6", 2 + 2**-9 + 2**-20),
        ("dot_f64_f64_f64", 2 + 2**-9 + 2**-20),
    ],
)
def test_an_algorithm_rounds_the_operands(algorithm, want):
    inputs = [np.float32([[1 + 2**-9, 1 + 2**-20]]), np.ones((2, 1), np.float32)]
    for product in (
        "dot(p0, p1), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
        "convolution(p0, p1), dim_labels=bf_io->bf",
    ):
        check_root(f"{product}, algorithm={algorithm}", inputs, np.float32([[want]]), tolerance=0)


def check_onednn(target, key, config, inputs, want):
    operands = ", ".join(f"p{i}" for i in range(len(inputs)))
    backend = json.dumps({"outer_dimension_partitions": [], f"onednn_{key}_config": config})
    call = f'custom-call({operands}), custom_call_target="__onednn${target}", backend_config={backend}'
    check_root(call, inputs, want.astype(np.float32))


ACTIVATIONS = {
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "TANH": np.tanh,
    "SIGMOID": lambda x: 1 / (1 + np.exp(-x)),
    "SWISH": lambda x: x / (1 + np.exp(-x)),
    "ELU": lambda x: np.where(x > 0, x, np.expm1(x)),
    "GELU_ERF": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "GELU_TANH": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
}


@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_onednn_matmul_chain(kind):
    addend = noise(5, 7)
    config = {"fusions": {"ops": ["BIAS", "LINEAR", kind, "BINARY_ADD"], "alpha": [1.5]}}
    check_onednn("matmul", "matmul", config, [A, B, BIAS, addend], ACTIVATIONS[kind](1.5 * (A @ B + BIAS)) + addend)


def test_onednn_matmul_stored_orders():
    a, b = noise(2, 5, 6), noise(2, 6, 7)
    rotated = {"tensor": {"dimensions": ["2", "3", "1"]}}
    config = {"lhs": rotated, "result": rotated, "transpose_b": True}
    check_onednn("matmul", "matmul", config, [a.transpose(2, 0, 1), b.swapaxes(1, 2)], (a @ b).transpose(2, 0, 1))


def test_onednn_matmul_oldest_config():
    config = {"fused_ops": ["LINEAR"], "alpha_typecast": int(np.float32(2).view(np.int32))}
    check_onednn("matmul", "matmul", config, [A, B], 2 * A @ B)


@pytest.mark.parametrize("extra", [0, 1], ids=["plain", "plus_one"])
def test_onednn_convolution(extra):
    def numbers(*values):
        return [str(value + extra) for value in values]

    data = {"data": {"feature_dim": "3", "spatial_dims": numbers(1, 2)}}
    config = {
        "input": data,
        "output": data,
        "kernel": {"filter": {"input_feature_dim": "2", "output_feature_dim": "3", "spatial_dims": numbers(0, 1)}},
        "window": {
            "pad_left": numbers(1, 0),
            "pad_right": numbers(0, 0),
            "strides": numbers(1, 2),
            "window_dilations": numbers(1, 1),
        },
        "fusions": {"ops": ["BIAS", "RELU"]},
    }
    want = convolve(np.pad(IMAGE, [(0, 0), (1, 0), (0, 0), (0, 0)]), KERNEL)[:, :, ::2] + BIAS[:6]
    check_onednn("convolution", "conv", config, [IMAGE, KERNEL, BIAS[:6]], np.maximum(want, 0))


def test_onednn_softmax_and_layer_norm():
    check_onednn("softmax", "softmax", {"softmax_axis": 0}, [B], np.exp(B) / np.exp(B).sum(0))
    config = {"rescale": "SCALE_AND_SHIFT", "epsilon_typecast": int(np.float32(0.25).view(np.int32))}
    normalized = (B - B.mean(1, keepdims=True)) / np.sqrt(B.var(1, keepdims=True) + 0.25)
    check_onednn("layernorm", "layer_norm", config, [B, BIAS, B[0]], normalized * BIAS + B[0])
