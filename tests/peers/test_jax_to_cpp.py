"""examples/jax_to_cpp, from end to end."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[2] / "examples" / "jax_to_cpp"


def printed_numbers(*command):
    return [float(word) for word in subprocess.check_output(command, text=True).split()[1:]]


def test_the_host_prints_what_jax_does(tmp_path):
    path = tmp_path / "classify.thunk"
    expected = printed_numbers(sys.executable, EXAMPLE / "export.py", path)
    host = Path(os.environ["THUNKRT"]).with_name("example_jax_to_cpp")
    assert len(expected) == 3
    np.testing.assert_allclose(printed_numbers(host, path), expected, rtol=1e-4)
