"""Small models with free sizes."""

import json
from pathlib import Path

import numpy as np
import onnx
from harness import ROOT, run

EVERY_KIND = ROOT / "tests/compatibility/free_sizes.json"
W = np.arange(12, dtype=np.float32).reshape(4, 3) / 8 - 0.5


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


def write_onnx(name, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {text}'), name)
    return name


def embedding():
    """exp(table[tokens]) + x, where the table has the rows (0, 1), (2, 3) and (4, 5)."""
    return write_onnx(
        "embedding.onnx",
        """m (int64[batch,length] tokens, float[batch,length,2] x) => (float[batch,length,2] y)
        <float[3,2] table = {0, 1, 2, 3, 4, 5}> {
          rows = Gather(table, tokens)
          raised = Exp(rows)
          y = Add(raised, x)
        }""",
    )


def addition():
    """a + b, whose lengths have different names, so that either may be 1."""
    return write_onnx("addition.onnx", "m (float[n] a, float[m] b) => (float[?] y) { y = Add(a, b) }")


def reshape():
    return write_onnx("reshape.onnx", "m (float[n] x, int64[2] shape) => (float[?,?] y) { y = Reshape(x, shape) }")
