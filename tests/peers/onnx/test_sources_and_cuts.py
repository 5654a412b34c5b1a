"""Models in memory, their metadata, parts of them, and ONNX's backend interface."""

import subprocess

import numpy as np
import onnx
import onnx.backend.test
import pytest
import thunkrt
import thunkrt.backend
from against_runtime import THUNKRT
from text_models import parse, save_with_external_data, scaling

X = np.arange(8, dtype=np.float32).reshape(2, 4) - 3
CHAIN = """(float[n,4] x, float[n,2] v) => (float[n,2] y) <float[2] w = {2, 3}> {
    a = Relu(x)  left, right = Split<axis = 1, num_outputs = 2>(a)  b = Mul(left, w)  c = Add(b, right)  y = Sub(c, v)
}"""


def ports_of(executable):
    (entry,) = executable.entries.values()
    return [str(port) for port in entry.parameters]


@pytest.mark.parametrize(
    "form", [lambda m: m, onnx.ModelProto.SerializeToString, lambda m: bytearray(m.SerializeToString())]
)
def test_models_in_memory(form):
    np.testing.assert_array_equal(thunkrt.compile(form(scaling(2, 4)))(X), 2 * X)


def test_a_model_in_memory_reads_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(thunkrt.Error, match="weights.bin.*give the model's path"):
        thunkrt.compile(save_with_external_data(scaling(2), tmp_path / "m.onnx").read_bytes())


def test_the_file_keeps_metadata(tmp_path):
    model = scaling(2)
    model.model_version = 3
    onnx.helper.set_model_props(model, {"rate": "16000", "python.trees": "["})
    thunkrt.compile(model, path=tmp_path / "m.thunk")
    loaded = thunkrt.load(tmp_path / "m.thunk")
    kept = {"onnx.graph_name": "g", "onnx.metadata_props.python.trees": "[", "onnx.model_version": "3", "rate": "16000"}
    assert loaded.metadata() == kept and loaded.metadata("rate") == "16000" and loaded.metadata("other") is None


def test_outputs_are_chosen_and_what_they_do_not_need_is_left_out():
    executable = thunkrt.compile(parse(CHAIN.replace("Sub", "mine.Unheard")), outputs=["b", "a"])
    b, a = executable(X, X[:, :2])
    np.testing.assert_array_equal(a, np.maximum(X, 0))
    np.testing.assert_array_equal(b, a[:, :2] * [2, 3])


@pytest.mark.parametrize("declare", [lambda model: model, onnx.shape_inference.infer_shapes])
def test_cuts(declare):
    model, a = declare(parse(CHAIN)), np.maximum(X, 0)
    middle = thunkrt.compile(model, inputs=["a"], outputs=["c"])
    assert ports_of(middle) == ["a: f32[n,4]"]
    np.testing.assert_array_equal(middle(X), X[:, :2] * [2, 3] + X[:, 2:])
    # The Split still gives its other half.
    rest = thunkrt.compile(model, inputs=["left", "w"], dims={"n": 2})
    assert ports_of(rest) == ["left: f32[2,2]", "w: f32[2]", "x: f32[2,4]", "v: f32[2,2]"]
    np.testing.assert_array_equal(rest(X[:, :2], X[0, :2], X, X[:, 2:]), X[:, :2] * X[0, :2] + a[:, 2:] - X[:, 2:])


@pytest.mark.parametrize(
    ("cut", "fault"),
    [
        ({"outputs": ["rigth"]}, "the nearest is 'right'"),
        ({"inputs": ["b", "b"]}, "twice"),
        ({"inputs": ["b"]}, "does not declare the type and shape of b.*Unheard"),
    ],
)
def test_bad_cuts(cut, fault):
    with pytest.raises(thunkrt.Error, match=fault):
        thunkrt.compile(parse(CHAIN.replace("Relu", "mine.Unheard")), **cut)


def test_the_command_cuts(tmp_path):
    onnx.save(parse(CHAIN), tmp_path / "m.onnx")
    flags = ["--from", "left", "--to", "b", "--input", "left=[[1,2]]", "--expect", "b=[[2,6]]"]
    subprocess.run([THUNKRT, "replay", tmp_path / "m.onnx", *flags], check=True)


def test_the_backend_runs_nodes_and_models():
    node = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    np.testing.assert_array_equal(thunkrt.backend.run_node(node, [X, np.float32(1)])["y"], np.minimum(X, 1))
    for inputs in (X, [X], {"x": X}):
        np.testing.assert_array_equal(thunkrt.backend.run_model(scaling(2, 4), inputs), [2 * X])
    assert thunkrt.backend.supports_device("CPU") and not thunkrt.backend.supports_device("CUDA")


def test_onnx_own_runner_tests_the_backend():
    cases = onnx.backend.test.BackendTest(thunkrt.backend, __name__).test_cases["OnnxBackendNodeModelTest"]
    for name in ("add_bcast", "basic_conv_with_padding", "top_k", "nonzero_example", "reshape_negative_dim", "loop11"):
        cases(f"test_{name}_cpu").debug()
