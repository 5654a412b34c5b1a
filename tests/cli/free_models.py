"""Small models with free sizes."""

import json
from pathlib import Path

import numpy as np
from harness import ROOT, run

EVERY_KIND = ROOT / "tests/compatibility/free_sizes.json"
W = np.arange(12, dtype=np.float32).reshape(4, 3) / 8 - 0.5
TABLE = np.float32([[0, 1], [2, 3], [4, 5]])
FLOAT, INT64 = 1, 7  # As ONNX numbers them.


def write_sequence(name, **keys):
    Path(name).write_text(json.dumps(keys))
    return name


def compiled(source, *flags, name="m.thunk"):
    run("compile", source, *flags, "-o", name)
    return name


def layer_sequence(name="layer.json", batch="batch"):
    """tanh(x @ W + bias), for x: f32[batch,4] and bias: f32[batch,3]."""
    return write_sequence(
        name,
        sizes=[{"name": batch, "most": 1000}],
        parameters=[f"x: f32['{batch}',4]", f"bias: f32['{batch}',3]"],
        results=["y"],
        constants={"w": {"shape": "f32[4,3]", "values": W.tolist()}},
        thunks=[
            {"thunk": "matmul", "inputs": ["x", "w"], "bias": "bias", "outputs": ["sum"]},
            {"thunk": "eltwise", "op": "tanh", "inputs": ["sum"], "outputs": ["y"]},
        ],
    )


def layer():
    return compiled(layer_sequence())


def layer_inputs(batch):
    """Saves x.npy and bias.npy. Returns the flags that give them, and the result."""
    random = np.random.default_rng(batch)
    x, bias = (random.standard_normal((batch, width), np.float32) for width in [4, 3])
    np.save("x.npy", x)
    np.save("bias.npy", bias)
    return ["-i", "x=x.npy", "-i", "bias=bias.npy"], np.tanh(x @ W + bias)


def message(*fields):
    """A protocol buffer, from pairs of a field's number and its integer, text or bytes."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)

    def encode(number, value):
        if isinstance(value, int):
            return varint(number * 8) + varint(value)
        data = value.encode() if isinstance(value, str) else value
        return varint(number * 8 + 2) + varint(len(data)) + data

    return b"".join(encode(*field) for field in fields)


def write_onnx(name, inputs, nodes, weights=None):
    """`inputs` has a type and dimensions for each name. A node is "Add a b y", and the result is the float y."""

    def port(name, element, dims=None):
        shape = message(*((1, message((1 if isinstance(size, int) else 2, size))) for size in dims or []))
        return message((1, name), (2, message((1, message((1, element), *([(2, shape)] if dims else []))))))

    graph = message(
        *((1, message(*((1, x) for x in xs), (2, y), (4, op))) for op, *xs, y in map(str.split, nodes)),
        *(
            (5, message(*((1, size) for size in array.shape), (2, FLOAT), (8, key), (9, array.tobytes())))
            for key, array in (weights or {}).items()
        ),
        *((11, port(key, element, dims)) for key, (element, *dims) in inputs.items()),
        (12, port("y", FLOAT)),
    )
    Path(name).write_bytes(message((1, 9), (7, graph), (8, message((2, 18)))))
    return name


def embedding():
    """exp(TABLE[tokens]) + x."""
    inputs = {"tokens": (INT64, "batch", "length"), "x": (FLOAT, "batch", "length", 2)}
    nodes = ["Gather table tokens rows", "Exp rows raised", "Add raised x y"]
    return write_onnx("embedding.onnx", inputs, nodes, {"table": TABLE})


def addition():
    """a + b, whose lengths have different names, so that either may be 1."""
    return write_onnx("addition.onnx", {"a": (FLOAT, "n"), "b": (FLOAT, "m")}, ["Add a b y"])


def reshape():
    return write_onnx("reshape.onnx", {"x": (FLOAT, "n"), "shape": (INT64, 2)}, ["Reshape x shape y"])
