"""Builds small ONNX models, and checks what thunkrt makes of them against ONNX Runtime."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

THUNKRT = os.environ.get("THUNKRT", "build/bin/thunkrt")
DOMAINS = {"": "", "ms": "com.microsoft", "ml": "ai.onnx.ml"}


class Random:
    def __init__(self):
        self.generator = np.random.default_rng(0)

    def floats(self, *shape):
        return self.generator.standard_normal(shape).astype(np.float32)

    def scales(self, *shape):
        return np.array(self.generator.uniform(0.01, 0.02, shape), np.float32)

    def integers(self, dtype, *shape, low=None, high=None):
        limits = np.iinfo(dtype)
        low, high = limits.min if low is None else low, limits.max + 1 if high is None else high
        return np.array(self.generator.integers(low, high, shape), dtype)


def node(op, inputs, outputs="y", **attributes):
    """Names are parted by spaces, and `_` leaves one out. `ms.` and `ml.` stand for their domains."""

    def names(text):
        return ["" if name == "_" else name for name in text.split()]

    prefix, _, name = op.rpartition(".")
    return helper.make_node(name, names(inputs), names(outputs), domain=DOMAINS[prefix], **attributes)


def make_model(nodes, inputs, weights, opset):
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for n, a in inputs.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in nodes[-1].output if name],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    if any(each.domain == DOMAINS["ml"] for each in nodes):
        # The fifth has one operator for trees in place of the two before it.
        imports.append(helper.make_opsetid(DOMAINS["ml"], 5 if nodes[-1].op_type == "TreeEnsemble" else 4))
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def run_thunkrt(model, inputs):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        np.savez(folder / "in.npz", **inputs)
        for command in (
            ["compile", folder / "model.onnx", "-o", folder / "model.thunk"],
            ["replay", folder / "model.thunk", "--input", folder / "in.npz", "--output", folder / "out.npz"],
        ):
            done = subprocess.run([THUNKRT, *command], capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stderr
        with np.load(folder / "out.npz") as results:
            return [results[f"out{i}"] for i in range(len(results))]


def check(nodes, inputs, weights=None, opset=21, steps=0):
    """The last node gives the outputs. Integers may differ by `steps`, where a tie in rounding can fall either way."""
    model = make_model(nodes if isinstance(nodes, list) else [nodes], inputs, weights or {}, opset)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    for got, want in zip(run_thunkrt(model, inputs), expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        tolerance = 1e-4 * np.abs(want).max(initial=0) if want.dtype.kind == "f" else steps
        np.testing.assert_allclose(got.astype(np.float64), want.astype(np.float64), rtol=0, atol=tolerance)
