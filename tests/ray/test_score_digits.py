import subprocess
import sys
from pathlib import Path

from safetensors.numpy import load_file

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_workers_get_as_many_right_as_jax():
    right = load_file(EXAMPLES / "digits" / "held_out.safetensors")["out2"]
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "ray_data" / "score_digits.py"], text=True, timeout=600
    )
    assert f"{right} of 360 are right" in output
