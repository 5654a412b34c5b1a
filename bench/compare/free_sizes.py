"""The suite for files whose sizes arrive with the call. Each function makes one table."""

import json
import os
import statistics
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import thunkrt as package
from onnx_models import Model, models
from onnx_reference import largest_difference, reference

from compare import free_sizes_worker as worker
from compare.measure import PAUSE_SECONDS, THUNKRT, Result, thunkrt
from compare.report import markdown, megabytes, number, spread
from compare.suites import ensure_made
from compare.worker import Worker, median_us

PEER = "ONNX Runtime"
CORES = sorted(os.sched_getaffinity(0))[:2]
SENTENCE_MODELS = ("minilm", "minilm_int8")
BATCHES = (1, 8)
# These turns are short and many, since a difference of 3% is to be seen.
TURNS_PER_ROUND = 3
SECONDS_PER_TURN = 0.08
MEMORY_LAYERS = 8


def compiled(source: Path, program: Path, *flags: str) -> Path:
    thunkrt(CORES, "compile", source, "-o", program, *flags)
    return program


def check(model: Model, executable: package.Executable) -> None:
    results = executable(**model.inputs)
    results = results if isinstance(results, tuple) else (results,)
    for got, want, tolerance in zip(results, *reference(model), strict=True):
        if got.shape != want.shape or not largest_difference(got, want) <= tolerance:
            raise ValueError(f"{model.name} disagrees with {PEER}")


def start_worker(engine: str, files: dict[str, Path], *job: str) -> closing[Worker]:
    return closing(Worker(["compare.free_sizes_worker", engine, str(files[engine]), *job], CORES))


def streams(sentence_files: dict[str, dict[str, Path]], rounds: int) -> str:
    rows = []
    for name, files in sentence_files.items():
        for batch in BATCHES:
            check(Model(name, files[PEER], worker.stream(batch)[0]), package.load(files["thunkrt"]))
            result = Result(name)
            with ExitStack() as stack:
                workers = {e: stack.enter_context(start_worker(e, files, "stream", str(batch))) for e in files}
                for _ in range(rounds):
                    for engine, each in workers.items():
                        time.sleep(PAUSE_SECONDS)
                        result.rounds.setdefault(engine, []).append(each.time(0))
            rows.append(
                {"Model": f"`{name}`", "Batch": str(batch)}
                | {f"{engine}, µs a sentence": number(result.median(engine)) for engine in files}
                | {"Speed-up": spread(result.ratios(PEER, "thunkrt"))}
            )
    return (
        f"A new session embeds {worker.SENTENCES} sentences of {worker.SHORTEST} to {worker.LONGEST} tokens from"
        f" Python, so the first sight of each size counts. A batch is padded to its longest.\n\n{markdown(rows)}"
    )


def free_against_fixed(all_models: list[Model], folder: Path, rounds: int) -> str:
    speeds = {}
    for model in all_models:
        free = package.load(compiled(model.path, folder / "free.thunk", *model.alias_flags), num_threads=len(CORES))
        fixed = package.load(compiled(model.path, folder / "fixed.thunk", *model.compile_flags), num_threads=len(CORES))
        check(model, free)
        result = Result(model.name)
        inputs: dict[str, Any] = model.inputs
        for turn in range(rounds * TURNS_PER_ROUND):
            for name, executable in [("fixed", fixed), ("free", free)][:: -1 if turn % 2 else 1]:
                us = median_us(partial(executable, **inputs), SECONDS_PER_TURN, min_calls=2)
                result.rounds.setdefault(name, []).append(us)
        speeds[model.name] = statistics.median(result.ratios("fixed", "free"))
    listed = ", ".join(f"`{name}` {speed:.2f}" for name, speed in speeds.items())
    return (
        f"A file with free sizes runs at **{statistics.geometric_mean(speeds.values()):.2f}** of the speed of one"
        f" compiled for the size, as a geometric mean of {len(speeds)}: {listed}."
    )


def binding(sentence_files: dict[str, dict[str, Path]]) -> str:
    rows = []
    for name, files in sentence_files.items():
        us = json.loads(thunkrt(CORES, files["thunkrt"], program=THUNKRT.with_name("bind_time")))
        shares = {key: f"{number(us[key])} ({us[key] / us['run']:.1%})" for key in ("new", "new after a run")}
        rows.append(
            {
                "Model": f"`{name}`",
                "A run of 16 tokens, µs": number(us["run"]),
                "Binding a new size, µs": shares["new"],
                "The same, with caches cold from a run": shares["new after a run"],
                "A known size": number(us["repeated"]),
            }
        )
    return markdown(rows)


def write_small_network(path: Path) -> None:
    """Convolutions on an image of any height and width, small enough to run at 10,000 sizes in seconds."""
    helper, random, channels = onnx.helper, np.random.default_rng(0), worker.CHANNELS
    nodes, weights, x = [], [], "image"
    for i in range(MEMORY_LAYERS):
        kernel = random.normal(scale=0.1, size=(channels, channels, 3, 3)).astype(np.float32)
        weights.append(onnx.numpy_helper.from_array(kernel, f"w{i}"))
        nodes.append(helper.make_node("Conv", [x, f"w{i}"], [f"c{i}"], pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [f"c{i}"], [x := f"x{i}"]))
    shape: list[int | str] = [1, channels, "height", "width"]
    image, result = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in ("image", x))
    graph = helper.make_graph(nodes, "small", [image], [result], weights)
    onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def memory(folder: Path) -> str:
    write_small_network(source := folder / "small.onnx")
    files = {PEER: source, "thunkrt": compiled(source, folder / "small.thunk")}
    rows = []
    for engine in files:
        with start_worker(engine, files, "memory") as done:
            after = {f"MB after {int(count):,} sizes": megabytes(size) for count, size in done.figures.items()}
        rows.append({"Engine": engine} | after)
    return (
        f"Resident memory beyond Python's, while {worker.CALLERS} callers give {MEMORY_LAYERS} convolutions every"
        f" height and width up to {worker.LARGEST_SIDE}:\n\n{markdown(rows)}"
    )


def run(cache: Path, folder: Path, rounds: int) -> str:
    sized = [model for model in models(cache / "models") if model.headline and model.sizes]
    ensure_made(sized)
    sources = {name: cache / "models" / f"{name}.onnx" for name in SENTENCE_MODELS}
    files = {name: {PEER: path, "thunkrt": compiled(path, folder / f"{name}.thunk")} for name, path in sources.items()}
    parts = [streams(files, rounds), free_against_fixed(sized, folder, rounds), binding(files), memory(folder)]
    return "\n\n".join(["### Sizes that arrive with the call", *parts])
