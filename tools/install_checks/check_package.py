"""Checks an installed package: check_package.py DIGITS_FOLDER DIGITS.thunk"""

import importlib
import sys
from pathlib import Path

import jax
import numpy as np
from safetensors.numpy import load_file


def main(digits: Path, compiled: Path) -> None:
    # Imported late, when NumPy and JAX have loaded the system's older libstdc++.
    x = np.array([-1, 2], np.float32)
    expected = jax.nn.gelu(x)
    thunkrt = importlib.import_module("thunkrt")

    held_out = load_file(digits / "held_out.safetensors")
    in_process = thunkrt.compile(digits / "digits.hlo", weights=digits / "weights.safetensors")
    for executable in (thunkrt.load(compiled), in_process):
        probabilities, _, right = executable(held_out["images"], held_out["labels"])
        np.testing.assert_allclose(probabilities, held_out["out0"], atol=1e-4)
        assert right == held_out["out2"]
    np.testing.assert_allclose(thunkrt.jit(jax.nn.gelu)(x), expected, rtol=1e-5)

    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    strays = [path for path in mapped if ".so" in path and not path.startswith((sys.prefix, "/usr/", "/lib"))]
    assert not strays, f"libraries came from outside the package and the system: {strays}"


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
