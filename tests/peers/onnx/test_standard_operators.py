"""Attributes and opsets of standard operators that the ONNX project's own tests leave out."""

import numpy as np
import pytest
from against_runtime import check, node
from onnx import TensorProto, helper


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, {"clip": 0.8}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("LSTM", 4, {}),
        ("LSTM", 4, {"input_forget": 1}),
    ],
)
def test_recurrent(r, direction, op, gates, attributes):
    count = 2 if direction == "bidirectional" else 1
    weights = {"w": r.floats(count, gates * 4, 3), "r": r.floats(count, gates * 4, 4), "b": r.floats(count, gates * 8)}
    weights["p"] = r.floats(count, 12)
    inputs = {
        "x": r.floats(5, 2, 3),
        "n": np.array([5, 3], np.int32),
        "h": r.floats(count, 2, 4),
        "c": r.floats(count, 2, 4),
    }
    names, outputs = ("x w r b n h c p", "y yh yc") if op == "LSTM" else ("x w r b n h", "y yh")
    check(node(op, names, outputs, hidden_size=4, direction=direction, **attributes), inputs, weights)


@pytest.mark.parametrize(
    "attributes",
    [
        {"group": 2, "strides": [2, 3], "pads": [1, 0, 2, 1], "output_padding": [1, 2]},
        {"dilations": [2, 1], "strides": [2, 2]},
        {"strides": [2, 2], "auto_pad": "SAME_LOWER"},
        {"strides": [2, 2], "output_shape": [10, 9]},
    ],
)
def test_conv_transpose(r, attributes):
    check(node("ConvTranspose", "x w", **attributes), {"x": r.floats(2, 4, 5, 4)}, {"w": r.floats(4, 3, 3, 3)})


@pytest.mark.parametrize("shape", [(9,), (7, 8), (5, 6, 4)])
@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_windows_of_every_rank(r, shape, auto_pad):
    window = {"kernel_shape": [3] * len(shape), "strides": [2] * len(shape), "auto_pad": auto_pad}
    inputs = {"x": r.floats(2, 4, *shape)}
    check(node("Conv", "x w", group=2, **window), inputs, {"w": r.floats(6, 2, *window["kernel_shape"])})
    check(node("AveragePool", "x", **window), inputs)
    check(node("MaxPool", "x", "y i", storage_order=len(shape) % 2, **window), inputs)


@pytest.mark.parametrize("count_include_pad", [0, 1])
def test_average_pool_in_ceil_mode(r, count_include_pad):
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 1, 1, 1], "ceil_mode": 1}
    check(node("AveragePool", "x", count_include_pad=count_include_pad, **window), {"x": r.floats(1, 2, 6, 8)})


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("transformation", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
def test_resize(r, mode, transformation):
    resize = node("Resize", "x _ s", mode=mode, coordinate_transformation_mode=transformation)
    check(resize, {"x": r.floats(1, 2, 7, 9)}, {"s": np.array([1, 1, 2, 0.7], np.float32)})


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("op", "opset"), [("Upsample", 9), ("Resize", 10)])
def test_old_resize(r, mode, op, opset):
    check(node(op, "x s", mode=mode), {"x": r.floats(1, 2, 4, 5)}, {"s": np.array([1, 1, 2, 1.7], np.float32)}, opset)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Softmax", {}),
        ("LogSoftmax", {"axis": 0}),
        ("Hardmax", {}),
        ("Clip", {"min": -0.5}),
        ("Slice", {"starts": [1, -3], "ends": [9, -1], "axes": [1, 2]}),
        ("Pad", {"pads": [0, 1, 2, 0, 2, 1], "mode": "reflect"}),
        ("Pad", {"pads": [0, -1, 2, 0, 2, -1], "value": 3.0}),
        ("Unsqueeze", {"axes": [0, 4]}),
        ("ReduceSum", {"axes": [0, 2], "keepdims": 0}),
        ("Selu", {}),
        ("GlobalLpPool", {"p": 3}),
    ],
)
def test_opset_seven(r, op, attributes):
    check(node(op, "x", **attributes), {"x": r.floats(2, 3, 4)}, opset=7)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("iij,jk->k", [(3, 3, 2), (2, 4)]),
        ("i,j", [(3,), (4,)]),
    ],
)
def test_einsum(r, equation, shapes):
    inputs = {f"x{i}": r.floats(*shape) for i, shape in enumerate(shapes)}
    check(node("Einsum", " ".join(inputs), equation=equation), inputs)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align_corners", [0, 1])
def test_grid_sample(r, mode, padding_mode, align_corners):
    sample = node("GridSample", "x grid", mode=mode, padding_mode=padding_mode, align_corners=align_corners)
    check(sample, {"x": r.floats(2, 3, 4, 5), "grid": r.floats(2, 3, 6, 2) * 2}, opset=20)


def test_fourier_transforms(r):
    check(node("DFT", "x n", axis=1, onesided=1), {"x": r.floats(2, 10, 3, 1)}, {"n": np.int64(12)}, opset=17)
    check(node("DFT", "x", inverse=1), {"x": r.floats(2, 3, 7, 2)})
    check(node("STFT", "x step window"), {"x": r.floats(2, 40, 1)}, {"step": np.int64(6), "window": r.floats(16)})


def test_indexing(r):
    x = {"x": r.floats(3, 4, 5)}
    check(node("ReverseSequence", "x n", batch_axis=0, time_axis=1), x | {"n": np.array([4, 1, 3])})
    check(node("GatherND", "x i", batch_dims=1), x | {"i": r.integers(np.int64, 3, 2, 1, low=-4, high=4)})
    smaller = {"i": r.integers(np.int32, 2, 6, 3, low=-4, high=4), "u": r.floats(2, 6, 3)}
    check(node("GatherElements", "x i", axis=1), x | smaller)
    check(node("ScatterElements", "x i u", axis=1, reduction="add"), x | smaller)
    for indices in ([3, 2, 1, 0, 0], [0, 0, 1, 1, 2, 2, 3, 3], [1, 3, 0, 2, 2, 0, 3, 3, -4], [[0, 2], [1, 1]], -1):
        check(node("Gather", "x i", axis=1), x, {"i": np.array(indices)})


def subgraph(nodes, inputs, outputs):
    def declare(names):
        types = {"i": TensorProto.INT64, "c": TensorProto.BOOL}
        return [
            helper.make_tensor_value_info(n, types.get(n[0], TensorProto.FLOAT), [] if n[0] in types else None)
            for n in names.split()
        ]

    return helper.make_graph(nodes, "body", declare(inputs), declare(outputs))


@pytest.mark.parametrize("names", ["trips go x", "trips _ x", "_ go x"])
def test_loop_that_ends_on_data(r, names):
    nodes = [
        node("Mul", "v factor", "next"),
        node("ReduceMax", "next", "top", keepdims=0),
        node("Less", "top limit", "c2"),
    ]
    loop = node("Loop", names, body=subgraph(nodes, "i c v", "c2 next"))
    inputs = {"x": r.scales(4), "factor": np.array(1.5, np.float32), "trips": np.array(50), "go": np.array(True)}
    check(loop, inputs, {"limit": np.float32(1)})


def test_loop_whose_state_grows(r):
    body = subgraph([node("Identity", "c", "c2"), node("Concat", "v x", "next", axis=0)], "i c v", "c2 next")
    check(node("Loop", "trips go x", body=body), {"x": r.floats(2, 3)}, {"trips": np.int64(3), "go": np.bool_(True)})


def test_scan_backwards_along_an_inner_axis(r):
    body = subgraph([node("Add", "total row", "next"), node("Mul", "next gain", "out")], "total row", "next out")
    directions = {"scan_input_directions": [1], "scan_output_directions": [1]}
    scan = node(
        "Scan", "s x", "last y", body=body, num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1], **directions
    )
    check(scan, {"s": r.floats(2, 3), "x": r.floats(2, 4, 3), "gain": r.floats(3)})
