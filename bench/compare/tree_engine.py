"""The worker for ONNX Runtime on a tree ensemble.

Usage: python -m compare.tree_engine MODEL ROWS DATA. It writes the case to DATA.
"""

import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from onnx_models import Model
from safetensors.numpy import save_file

from compare.onnx_engines import onnx_runtime_calls
from compare.worker import median_us, serve


def write_case(model: Model, data: Path) -> None:
    options = onnxruntime.SessionOptions()
    # With more threads it adds the trees in another order, which breaks ties between classes differently.
    options.intra_op_num_threads = 1
    outputs = onnxruntime.InferenceSession(model.path, options).run(None, model.inputs)
    results = {f"out{i}": output for i, output in enumerate(outputs)}
    save_file(model.inputs | results, data, metadata={"rtol": "0", "atol": "1e-6"})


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
