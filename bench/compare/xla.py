"""The worker for XLA:CPU. Usage: python -m compare.xla MODULE NAME FOLDER; it writes the case to FOLDER."""

import importlib
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
from cases import Workload, write_case

from compare.worker import median_us, serve

# Long enough to tell the faster of two ways, and to measure a call that does nothing.
TRIAL_SECONDS = 0.15


@dataclass(frozen=True)
class Compiled:
    call: Callable[[], None]
    compile_ms: float
    temp_bytes: int


def compile_workload(workload: Workload, weights_as_constants: bool) -> Compiled:
    weights = jax.device_put(workload.weights)
    inputs = list(jax.device_put(jax.tree.map(np.array, workload.inputs)))
    if weights_as_constants:
        jitted = jax.jit(lambda *xs: workload.function(weights, *xs), donate_argnums=workload.donate)
        leading = []
    else:
        jitted, leading = workload.jitted(), [weights]
    lowered = jitted.lower(*leading, *inputs)
    start = time.perf_counter()
    compiled = lowered.compile()
    compile_ms = (time.perf_counter() - start) * 1e3

    def call() -> None:
        results = jax.block_until_ready(compiled(*leading, *inputs))
        for index in workload.donate:
            inputs[index] = results[index]

    return Compiled(call, compile_ms, compiled.memory_analysis().temp_size_in_bytes)


def idle_twin(workload: Workload) -> Workload:
    """A workload with as many arguments and results, which computes next to nothing: a call is all overhead."""

    def scalars(tree: object) -> object:
        return jax.tree.map(lambda _: np.float32(0), tree)

    results = jax.eval_shape(workload.function, workload.weights, *workload.inputs)
    inputs = tuple(scalars(each) for each in workload.inputs)
    return Workload(lambda *_: scalars(results), scalars(workload.weights), inputs)


def main(module: str, name: str, folder: str) -> None:
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    workload = importlib.import_module(module).WORKLOADS[name]()
    with jax.enable_x64(workload.x64):
        # XLA is faster one way on some programs and the other way on others: it gets the best of each figure.
        ways = [False, True] if jax.tree.leaves(workload.weights) else [False]
        twins = [compile_workload(idle_twin(workload), way) for way in ways]
        programs = [compile_workload(workload, way) for way in ways]
        write_case(name, workload, Path(folder))

        def net_us(way: int, seconds: float) -> float:
            overhead = median_us(twins[way].call, TRIAL_SECONDS / 5)
            return median_us(programs[way].call, seconds) - overhead

        best = min(range(len(ways)), key=lambda way: net_us(way, TRIAL_SECONDS))
        figures = {
            "ready_ms": min(program.compile_ms for program in programs),
            "temp_bytes": min(program.temp_bytes for program in programs),
        }
        serve(figures, lambda seconds: net_us(best, seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
