"""Runs libraries on ONNX Runtime and, in an environment without it, after `thunkrt.ort.install()`.

Fails if their results differ. Times are of the library's whole call, in rounds that alternate.
"""

import argparse
import importlib.util
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from libraries import LIBRARIES, Use

ROUND_SECONDS = 0.15
# Lets the other engine's threads stop spinning.
PAUSE_SECONDS = 0.05

uses: dict[str, Use] = {}


def start_engine(folder: str, is_thunkrt: bool) -> None:
    assert importlib.util.find_spec("onnxruntime") is None, "the environment has ONNX Runtime"
    sys.path.insert(0, folder)
    if is_thunkrt:
        importlib.import_module("thunkrt.ort").install()


def results_of(name: str, folder: Path) -> tuple[list[Any], float]:
    call, tolerance = uses[name] = LIBRARIES[name](folder)
    return call(), tolerance


def seconds_for(name: str) -> float:
    time.sleep(PAUSE_SECONDS)
    times: list[float] = []
    while sum(times) < ROUND_SECONDS:
        start = time.perf_counter()
        uses[name][0]()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def error_of(ours: list[Any], theirs: list[Any]) -> float:
    """The largest difference as a share of the largest element. Text, integers and shapes must be the same."""
    errors = [0.0 if len(ours) == len(theirs) else np.inf]
    for got, want in zip(map(np.asarray, ours), map(np.asarray, theirs), strict=False):
        if (got.shape, got.dtype) == (want.shape, want.dtype) and want.dtype.kind == "f":
            errors.append(np.abs(got - want).max() / np.abs(want).max())
        elif got.dtype != want.dtype or not np.array_equal(got, want):
            errors.append(np.inf)
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test-clients", description=__doc__)
    parser.add_argument("package", help=argparse.SUPPRESS)
    parser.add_argument("reference", help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5, help="0 only checks the results")
    options = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    speedups, failures = [], 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ["THUNKRT_MODEL_CACHE"] = os.path.join(folder, "cache")
        with (
            ProcessPoolExecutor(1, context, start_engine, (options.reference, False)) as reference,
            ProcessPoolExecutor(1, context, start_engine, (options.package, True)) as thunkrt,
        ):
            print("| Library | Error | ONNX Runtime, ms | thunkrt, ms | Speed-up |\n|---|---|---|---|---|")
            for name in LIBRARIES:
                want, tolerance = reference.submit(results_of, name, Path(folder)).result()
                error = error_of(thunkrt.submit(results_of, name, Path(folder)).result()[0], want)
                agrees = error <= tolerance
                failures += not agrees
                cells = [name, f"{error:.0e}" if agrees else f"{error:.0e}, OVER {tolerance:.0e}", "", "", ""]
                if options.rounds > 0:
                    engines = [reference, thunkrt] * options.rounds
                    times = np.reshape([engine.submit(seconds_for, name).result() for engine in engines], (-1, 2))
                    speedups.append(np.median(times[:, 0] / times[:, 1]))
                    cells[2:] = [*(f"{1e3 * median:.3g}" for median in np.median(times, 0)), f"{speedups[-1]:.2f}"]
                print("|", " | ".join(cells), "|", flush=True)
    if speedups:
        mean, least = statistics.geometric_mean(speedups), min(speedups)
        print(f"\nGeometric mean {mean:.2f}, least {least:.2f}; the targets are 1.2 and 1.0.")
    print(f"{len(LIBRARIES) - failures} passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
