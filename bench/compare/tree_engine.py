"""The worker for ONNX Runtime on a tree ensemble.

Usage: python -m compare.tree_engine MODEL ROWS DATA. It writes the case to DATA.
"""

import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from onnx_models import Model

from compare.onnx_engines import onnx_runtime_calls, write_case
from compare.worker import median_us, serve


def main(path: Path, rows: int, data: Path) -> None:
    model = Model(path.stem, path, {"X": np.load(path.with_name("rows.npy"))[:rows]})
    start = time.perf_counter()
    (call,) = onnx_runtime_calls(onnxruntime, model, callers=1)
    call()
    figures = {"ready_ms": (time.perf_counter() - start) * 1e3}
    write_case(model, data)
    serve(figures, lambda seconds: median_us(call, seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
