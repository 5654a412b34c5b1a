"""usage: python -m thunkrt.ort (SCRIPT | -m MODULE) [ARGUMENT]...

Runs a program with thunkrt in the place of ONNX Runtime.
"""

import os
import runpy
import sys

from thunkrt.ort import install


def main() -> None:
    is_module = sys.argv[1:2] == ["-m"]
    sys.argv = sys.argv[2 if is_module else 1 :]
    if not sys.argv or sys.argv[0].startswith("-"):
        sys.exit(__doc__)
    install()
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
