"""The suite for speech models and detectors, on inputs of varying size."""

import statistics
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import thunkrt as package
from onnx_models import Model
from whole_models import WHOLE_MODELS, Inputs
from whole_reference import Run, compare

from compare.free_sizes import CORES, PEER, compiled
from compare.measure import PAUSE_SECONDS, Result
from compare.report import markdown, number, spread
from compare.suites import ensure_made
from compare.worker import Worker


def measure(name: str, sources: Path, folder: Path, rounds: int) -> Result:
    def compile_model(path: Path) -> Run:
        executable = package.load(compiled(path, folder / f"{path.stem}.thunk"))

        def call(inputs: Inputs) -> list[np.ndarray]:
            results = executable(**inputs)
            return list(results) if isinstance(results, tuple) else [results]

        return call

    agrees, report = compare(name, sources, compile_model, folder)
    if not agrees:
        raise ValueError(f"{name} disagrees with {PEER}: {report}")
    result = Result(name)
    with ExitStack() as stack:
        files = {PEER: sources / f"{name}.onnx", "thunkrt": folder / f"{name}.thunk"}
        commands = {e: ["compare.whole_worker", e, str(file), str(sources), name] for e, file in files.items()}
        workers = {e: stack.enter_context(closing(Worker(command, CORES))) for e, command in commands.items()}
        for _ in range(rounds):
            for engine, worker in workers.items():
                time.sleep(PAUSE_SECONDS)
                result.rounds.setdefault(engine, []).append(worker.time(0))
    return result


def run(cache: Path, folder: Path, rounds: int) -> str:
    sources = cache / "models"
    ensure_made([Model(name, sources / f"{name}.onnx", {}) for name in WHOLE_MODELS])
    results = [measure(name, sources, folder, rounds) for name in WHOLE_MODELS]
    ratios = {result.name: result.ratios(PEER, "thunkrt") for result in results}
    rows = [
        {"Model": f"`{result.name}`"}
        | {f"{engine}, µs a call": number(result.median(engine)) for engine in result.rounds}
        | {"Speed-up": spread(ratios[result.name])}
        for result in results
    ]
    mean = statistics.geometric_mean(map(statistics.median, ratios.values()))
    return (
        f"### Speech models and detectors\n\nGeometric mean of {len(results)}: **{mean:.2f}**. A new session takes"
        " inputs of varying size from Python, so the first sight of each size counts. The detectors' weights and"
        f" Kokoro's voice are seeded.\n\n{markdown(rows)}"
    )
