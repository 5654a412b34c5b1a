"""Runs the thunkrt command that the package carries."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # The one whose ONNX Runtime `compare` and `bench` use.
    os.environ.setdefault("THUNKRT_PYTHON", sys.executable)
    os.execv(Path(__file__).parent / "bin" / "thunkrt", ["thunkrt", *sys.argv[1:]])


if __name__ == "__main__":
    main()
