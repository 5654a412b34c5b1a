"""`compare --reference onnxruntime` and `bench --against onnxruntime`."""

import json
import os
import subprocess
import sys

import onnx
import pytest
from against_runtime import THUNKRT
from text_models import classifier, parse, save_with_external_data, scaling


def run(*arguments, status=0, python=sys.executable):
    environment = os.environ | {"THUNKRT_PYTHON": str(python)}
    done = subprocess.run([THUNKRT, *map(str, arguments)], env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def path(tmp_path):
    return save_with_external_data(scaling(2), tmp_path / "m.onnx")


def test_equal_results(path):
    assert run("compare", path, "--dims", "n=3", "--reference", "onnxruntime") == "all 1 values match\n"
    onnx.save(classifier("string", '["a", "b", "c"]'), path)
    assert run("compare", path, "--dims", "n=9", "--reference", "onnxruntime") == "all 2 values match\n"
    assert run("compare", path, "--dims", "n=9", "--to", "p", "--reference", "onnxruntime") == "all 1 values match\n"


def test_the_first_value_that_differs_is_named(path):
    nodes = "a = Conv(x, w)  noisy = RandomNormalLike(a)  b = Add(noisy, a)  y = Conv(b, w)"
    onnx.save(parse(f"(float[1,4,5] x, float[4,4,2] w) => (float[1,4,3] y) {{{nodes}}}"), path)
    assert "first to differ: noisy f32[1,4,4]" in run("compare", path, "--reference", "onnxruntime", status=1)


def test_bench(path):
    flags = ["bench", path, "--dims", "n=3", "--runs", 12, "--warmup", 0, "--threads", 1, "--against", "onnxruntime"]
    report = json.loads(run(*flags, "--json"))
    rival = report["against"]
    assert rival["file"].startswith("ONNX Runtime 1.") and (rival["runs"], rival["threads"]) == (12, 1)
    assert 0 < report["speedup_low"] <= report["speedup"] <= report["speedup_high"]
    assert "times as fast as ONNX Runtime" in run(*flags)


def test_refusals(path, tmp_path):
    flags = ["--dims", "n=3", "--reference", "onnxruntime"]
    assert "set THUNKRT_PYTHON" in run("compare", path, *flags, status=2, python=tmp_path / "missing")
    assert "install onnxruntime" in run("compare", path, *flags, status=2, python=os.path.realpath(sys.executable))
    assert "--from cannot" in run("compare", path, *flags, "--from", "w", status=2)
    run("compile", path, "-o", tmp_path / "m.thunk")
    assert "needs the ONNX model" in run("compare", tmp_path / "m.thunk", *flags, status=2)
