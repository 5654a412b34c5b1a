"""Times a new process from before `InferenceSession` to its first result, on ONNX Runtime and on thunkrt.ort."""

import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

MODELS = {"minilm": np.ones((1, 32), np.int64), "resnet50": np.ones((1, 3, 224, 224), np.float32)}
ROUNDS = 7


def start(module: str, path: Path) -> None:
    began = time.perf_counter()
    runtime = importlib.import_module(module)
    imported = time.perf_counter()
    session = runtime.InferenceSession(path)
    session.run(None, {port.name: MODELS[path.stem] for port in session.get_inputs()})
    print(1e3 * (time.perf_counter() - imported), 1e3 * (imported - began))


def measure(module: str, path: Path) -> list[float]:
    """Milliseconds to the first result, and before that for the import."""
    return [*map(float, subprocess.check_output([sys.executable, __file__, module, path]).split())]


def main(models: Path) -> None:
    print("| Model | ONNX Runtime, ms | thunkrt, first start | Later starts | Speed-up | With the imports |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        # Like an installed package, both have their bytecode at hand.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(THUNKRT_MODEL_CACHE=f"{folder}/cache", PYTHONPYCACHEPREFIX=f"{folder}/bytecode")
        for path in (models / f"{name}.onnx" for name in MODELS):
            cold, _ = measure("thunkrt.ort", path)
            rounds = [(measure("onnxruntime", path), measure("thunkrt.ort", path)) for _ in range(ROUNDS)]
            theirs, ours = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
            whole = statistics.median(sum(peer) / sum(own) for peer, own in rounds)
            print(f"| {path.stem} | {theirs:.0f} | {cold:.0f} | {ours:.0f} | {theirs / ours:.1f} | {whole:.1f} |")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        start(sys.argv[1], Path(sys.argv[2]))
    else:
        main(Path(sys.argv[1]))
