"""Turns a JAX function into a case that thunkrt replays.

A case is three files:
  NAME.hlo                  the module, as `jit(f).lower(...).as_text("hlo")` prints it
  NAME.weights.safetensors  the parameters to bind at compile time, as argN (absent if none)
  NAME.safetensors          the other parameters as argN, XLA's results as outN,
                            and rtol and atol in the header's metadata
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from safetensors.numpy import save_file


@dataclass(frozen=True)
class Workload:
    """`function(weights, *inputs)`. Each input in `donate` is replaced by the result at its index."""

    function: Callable[..., Any]
    weights: Any
    inputs: tuple[Any, ...]
    donate: tuple[int, ...] = ()
    tolerance: float = 1e-4
    x64: bool = False

    def jitted(self) -> Any:
        donated = tuple(index + 1 for index in self.donate)
        return jax.jit(self.function, donate_argnums=donated, keep_unused=True)


def write_case(name: str, workload: Workload, folder: Path) -> None:
    jitted = workload.jitted()
    lowered = jitted.lower(workload.weights, *workload.inputs)
    (folder / f"{name}.hlo").write_text(lowered.as_text("hlo"))

    def named(prefix: str, tree: Any, first: int = 0) -> dict[str, np.ndarray]:
        leaves = enumerate(jax.tree.leaves(tree), first)
        return {f"{prefix}{i}": np.array(leaf, order="C") for i, leaf in leaves}

    weights = named("arg", workload.weights)
    if weights:
        save_file(weights, folder / f"{name}.weights.safetensors")
    inputs = named("arg", workload.inputs, len(weights))
    results = named("out", jitted(workload.weights, *workload.inputs))
    limits = {"rtol": str(workload.tolerance), "atol": str(workload.tolerance)}
    save_file(inputs | results, folder / f"{name}.safetensors", metadata=limits)


def main(workloads: dict[str, Callable[[], Workload]]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="default: all of " + ", ".join(workloads))
    parser.add_argument("--write", type=Path, metavar="FOLDER", required=True, help="write the cases there")
    options = parser.parse_args()
    options.write.mkdir(parents=True, exist_ok=True)
    for name in options.names or workloads:
        workload = workloads[name]()
        with jax.enable_x64(workload.x64):
            write_case(name, workload, options.write)
