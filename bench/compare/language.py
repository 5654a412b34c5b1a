"""The suite for language models: steps of decoding at three lengths of context, and a prompt."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import thunkrt as package
from language_models import LANGUAGE_MODELS, LanguageModel, step_inputs
from safetensors.numpy import save_file

from compare.free_sizes import CORES, PEER, compiled
from compare.language_worker import PROMPT_TOKENS
from compare.measure import PAUSE_SECONDS, THUNKRT, Result, thunkrt
from compare.report import markdown, megabytes, number
from compare.suites import DEV
from compare.worker import Worker

CONTEXTS = (64, 512, 2048)
PROMPT = 0  # As the worker is asked for one.
OURS, LLAMA, OTHER_LLAMA = "thunkrt", "llama.cpp", "llama.cpp, native"
BANDWIDTH = THUNKRT.with_name("memory_bandwidth")
# How much further from the f32 model than the peer's our logits may be, and how far in f32.
MOST_ERROR_RATIO, MOST_F32_ERROR = 1.1, 1e-2


@dataclass
class Measured:
    model: LanguageModel
    times: dict[int, Result] = field(default_factory=dict)  # By context.
    errors: dict[str, float] = field(default_factory=dict)
    peaks: dict[str, float] = field(default_factory=dict)
    file_bytes: tuple[int, int] = (0, 0)
    bandwidth_shares: list[float] = field(default_factory=list)

    def speedup(self, context: int, peer: str) -> float:
        return statistics.median(self.times[context].ratios(peer, OURS))


def bytes_of_a_step(program: Path, folder: Path) -> float:
    """What the products of a step read and write, as the profiler counts it. Nearly all of it is weights."""
    [entry] = package.load(program).entries.values()
    inputs = step_inputs(np.zeros(1, np.int64), 1, [port.name for port in entry.parameters])
    for port in entry.parameters[len(inputs) :]:
        inputs[port.name] = np.zeros([1 if isinstance(size, str) else size for size in port.shape], port.dtype)
    save_file(inputs, step := folder / "step.safetensors")
    report = json.loads(thunkrt(CORES, "bench", program, "--input", step, "--profile", "--json", "--runs", 1))
    streamed = [row for row in report["profile"]["thunks"] if row["kind"] == "matmul"]
    return float(sum(row["gb_per_s"] * row["time_us"] for row in streamed)) * 1e3


def check(measured: Measured, answers: dict[str, Path], exact: Path) -> None:
    """Fills in each engine's distance from the f32 model, which the peer computes."""
    computed = {engine: dict(np.load(file)) for engine, file in answers.items()}
    reference = np.load(exact)["logits"]
    errors = {e: float(np.sqrt(np.mean((c["logits"] - reference) ** 2))) for e, c in computed.items()}
    measured.errors = errors
    if measured.model.precision == "f32":
        agrees = np.array_equal(computed[OURS]["greedy"], computed[PEER]["greedy"]) and errors[OURS] <= MOST_F32_ERROR
    else:
        agrees = errors[OURS] <= MOST_ERROR_RATIO * errors[PEER]
    if not agrees:
        raise ValueError(f"{measured.model.name} disagrees with {PEER}: {errors}")


def measure(model: LanguageModel, cache: Path, folder: Path, rounds: int) -> Measured:
    sources = cache / "models"
    program = compiled(model.onnx(sources), folder / "language.thunk", "--state")
    engines = {
        PEER: ("onnxruntime", model.onnx(sources)),
        LLAMA: (str(cache / "llama/lib/libllama.so"), model.gguf(sources)),
        **({OTHER_LLAMA: (other, model.gguf(sources))} if (other := os.environ.get("THUNKRT_LLAMA")) else {}),
        OURS: ("thunkrt", program),
    }
    answers = {engine: folder / f"{model.name} by {engine}.npz" for engine in engines}
    onnx_bytes = sum(file.stat().st_size for file in sources.glob(f"{model.name}.onnx*"))
    measured = Measured(model, file_bytes=(onnx_bytes, program.stat().st_size))
    with ExitStack() as stack:
        workers = {}
        for engine, (name, file) in engines.items():
            arguments = map(str, (name, file, model.tokens_file(sources), answers[engine]))
            workers[engine] = stack.enter_context(closing(Worker(["compare.language_worker", *arguments], CORES)))
        measured.peaks = {engine: worker.figures["peak_bytes"] for engine, worker in workers.items()}
        check(measured, answers, folder / f"{model.family} by {PEER}.npz")
        step_bytes = bytes_of_a_step(program, folder)
        for context in (*CONTEXTS, PROMPT):
            result = measured.times[context] = Result(model.name)
            for _ in range(rounds):
                for engine, worker in workers.items():
                    time.sleep(PAUSE_SECONDS)
                    result.rounds.setdefault(engine, []).append(worker.time(context))
                if context == CONTEXTS[0]:
                    bytes_per_us = float(thunkrt(CORES, len(CORES), program=BANDWIDTH)) * 1e3
                    measured.bandwidth_shares.append(step_bytes / result.rounds[OURS][-1] / bytes_per_us)
    return measured


def speed_table(results: list[Measured]) -> str:
    peers = [engine for engine in results[0].errors if engine != OURS]
    rows = []
    for each in results:
        cells = {"Model": f"`{each.model.name}`"}
        for context, result in each.times.items():
            ratios = " / ".join(f"{each.speedup(context, peer):.2f}" for peer in peers)
            title = f"A step at {context:,} tokens" if context else f"A prompt of {PROMPT_TOKENS}"
            cells[title] = f"{number(result.median(OURS) / 1e3)} ms: {ratios}"
        rows.append(cells | {"Bandwidth": f"{statistics.median(each.bandwidth_shares):.0%}"})
    steps = {peer: [each.speedup(context, peer) for each in results for context in CONTEXTS] for peer in peers}
    steps["the fastest of them on a prompt"] = [min(each.speedup(PROMPT, peer) for peer in peers) for each in results]
    means = "; ".join(
        f"**{statistics.geometric_mean(ratios):.2f}** over {name} (lowest {min(ratios):.2f})"
        for name, ratios in steps.items()
    )
    return (
        f"Geometric means: {means}. A cell has our time, and our speed-up over {' / '.join(peers)}.\n\n{markdown(rows)}"
    )


def cost_table(results: list[Measured]) -> str:
    engines = " / ".join(results[0].errors)
    return markdown(
        [
            {
                "Model": f"`{each.model.name}`",
                f"Error: {engines}": " / ".join(f"{error:.2g}" for error in each.errors.values()),
                "Peak MB, likewise": " / ".join(f"{peak / 1e6:.0f}" for peak in each.peaks.values()),
                "File MB: ONNX / ours": megabytes(*each.file_bytes),
            }
            for each in results
        ]
    )


def run(cache: Path, folder: Path, rounds: int) -> str:
    sources = cache / "models"
    files = [file for model in LANGUAGE_MODELS for file in (model.onnx(sources), model.gguf(sources))]
    if not all(file.exists() for file in files):
        subprocess.run([DEV, "models", "--make-only", "smollm2*", "pythia*"], check=True)
    results = []
    for model in LANGUAGE_MODELS:
        results.append(measure(model, cache, folder, rounds))
        print(*(table(results[-1:]).splitlines()[-1] for table in (speed_table, cost_table)), file=sys.stderr)
    return f"### Language models\n\n{speed_table(results)}\n\n{cost_table(results)}"
