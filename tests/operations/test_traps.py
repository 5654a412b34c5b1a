"""Small programs of the kinds that other runtimes (traps) or this one (faults) got wrong."""

import subprocess
from pathlib import Path

import pytest

from tests.testing.hlo_runner import THUNKRT

MODELS = sorted(path for path in Path(__file__).parent.glob("*/*") if path.suffix in (".hlo", ".onnx"))


@pytest.mark.parametrize("level", ["-O1", "-O0"])
@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.stem)
def test_trap(model, level):
    data, weights = model.with_suffix(".safetensors"), model.with_suffix(".weights.safetensors")
    command = [THUNKRT, "replay", model, level, "--input", data, "--expect", data, "--repeat", "2"]
    done = subprocess.run(command + ["--weights", weights] * weights.exists(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
