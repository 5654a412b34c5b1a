"""What is compared, and with what."""

import importlib
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from onnx_models import Model, models

DEV = Path(__file__).resolve().parents[2] / "dev"


@dataclass(frozen=True)
class Case:
    """Its files need exist only once its peers' workers are ready."""

    name: str
    model: Path
    data: Path  # Inputs, a peer's results as outN, and rtol and atol in the metadata.
    peers: dict[str, list[str]]  # Each engine's worker: a module and its arguments.
    compile_flags: tuple[str, ...] = ()
    weights: Path | None = None  # Bound at compile time, if the file exists.
    callers: int = 1


@dataclass(frozen=True)
class Suite:
    title: str
    cases: Callable[[Path, Path], list[Case]]  # Given the cache, and a folder for files of this run.
    cores: int = 2
    # Whether to measure also the sequential schedule, spaced calls and resident memory.
    in_depth: bool = False
    # Whether the docs list only the programs that lose or draw.
    brief: bool = False


def jax_cases(module: str, _cache: Path, folder: Path) -> list[Case]:
    return [
        Case(
            name,
            folder / f"{name}.hlo",
            folder / f"{name}.safetensors",
            {"XLA:CPU": ["compare.xla", module, name, str(folder)]},
            weights=folder / f"{name}.weights.safetensors",
        )
        for name in importlib.import_module(module).WORKLOADS
    ]


def ensure_made(wanted: list[Model]) -> None:
    if not all(model.path.exists() for model in wanted):
        subprocess.run([DEV, "models", "--make-only"], check=True)


def onnx_cases(
    wanted: Callable[[Model], bool], engines: list[str], callers: int, cache: Path, folder: Path
) -> list[Case]:
    chosen = [model for model in models(cache / "models") if wanted(model)]
    ensure_made(chosen)

    def case(model: Model) -> Case:
        data = folder / f"{model.name}.safetensors"
        arguments = [str(cache / "models"), model.name, str(data), str(callers)]
        peers = {engine: ["compare.onnx_engines", engine, *arguments] for engine in engines}
        return Case(model.name, model.path, data, peers, tuple(model.compile_flags), callers=callers)

    return [case(model) for model in chosen]


def tree_cases(cache: Path, folder: Path) -> list[Case]:
    trained = cache / "models/trees"
    if not (trained / "rows.npy").exists():
        subprocess.run([DEV, "tree-models"], check=True)

    def case(model: Path, rows: int) -> Case:
        name = f"{model.stem}_{rows}"
        data = folder / f"{name}.safetensors"
        return Case(name, model, data, {"ONNX Runtime": ["compare.tree_engine", str(model), str(rows), str(data)]})

    return [case(model, rows) for model in sorted(trained.glob("*.onnx")) for rows in (1, 10_000)]


ONNX_ENGINES = ["ONNX Runtime", "OpenVINO"]

SUITES = {
    "jax": Suite("JAX workloads, two cores", partial(jax_cases, "jax_workloads"), in_depth=True),
    "jax-one-core": Suite("JAX workloads, one core", partial(jax_cases, "jax_workloads"), cores=1, brief=True),
    "users": Suite("Flax, Optax, Equinox and jax.scipy programs", partial(jax_cases, "user_programs")),
    "operations": Suite("Single JAX operations", partial(jax_cases, "operations"), brief=True),
    "loops": Suite("Loops of small steps", partial(jax_cases, "loop_workloads")),
    "solvers": Suite("Diffrax solves, their gradients, and a sampler", partial(jax_cases, "solver_workloads")),
    "onnx": Suite("ONNX models", partial(onnx_cases, lambda model: model.headline, ONNX_ENGINES, 1)),
    "onnx-convolutions": Suite(
        "Other convolutional networks", partial(onnx_cases, lambda model: not model.headline, ONNX_ENGINES, 1)
    ),
    "trees": Suite("Ensembles of 100 trees on 1 row, where Python adds to the peer's time, and on 10,000", tree_cases),
    "onnx-callers": Suite(
        "MiniLM with four callers, time for each call done",
        partial(onnx_cases, lambda model: model.name == "minilm_1x128", ONNX_ENGINES, 4),
    ),
}
