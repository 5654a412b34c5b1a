"""examples/jax_to_cpp, from end to end."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "jax_to_cpp"


def printed_numbers(*command):
    return [float(word) for word in subprocess.check_output(command, text=True).split()[1:]]


def test_the_host_prints_what_jax_does(tmp_path):
    path = tmp_path / "classify.thunk"
    expected = printed_numbers(sys.executable, EXAMPLE / "export.py", path)
    host, libraries = tmp_path / "host", Path(os.environ["THUNKRT"]).parents[1] / "lib"
    flags = ["-std=c++20", f"-I{ROOT}/api/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lthunkrt"]
    subprocess.run([os.environ["CXX"], EXAMPLE / "host.cc", *flags, "-o", host], check=True)
    assert len(expected) == 3
    np.testing.assert_allclose(printed_numbers(host, path), expected, rtol=1e-4)
