"""Compiling model files."""

import importlib.util
import os
import pathlib
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from thunkrt import _room
from thunkrt._arrays import as_array, element_type_of
from thunkrt._executable import Executable, Path, load
from thunkrt._mlir import generic_form

if TYPE_CHECKING:
    from thunkrt._compiler import ProgramDef, Weight

Dims: TypeAlias = Mapping[str, int | tuple[int, int]]


def compile(
    model: Path | Sequence[Path],
    *,
    weights: Path | Mapping[str, Any] | None = None,
    path: Path | None = None,
    dims: Dims | Sequence[Dims] = (),
    shapes: Mapping[str, Sequence[int | str]] | None = None,
    aliases: Mapping[str, str] | None = None,
    optimize: bool = True,
) -> Executable:
    """Compiles StableHLO, HLO text, ONNX models or a JSON sequence, and saves the result to `path` if there is one.

    `weights`, a tensor file or arrays by name, turn parameters into constants. Sizes that a model leaves free stay
    so, unless `dims` gives them a value or a (least, most) pair; each set of `dims` is one entry point. `shapes` gives
    inputs' whole shapes, as numbers, names or formulas. `aliases` maps results to the parameters that may be donated to
    them.
    """
    _room.check_for("_compiler")
    from thunkrt import _compiler

    if isinstance(weights, str | os.PathLike):
        constants = _compiler.read_weights(os.fspath(weights))
    else:
        constants = [as_weight(name, value) for name, value in (weights or {}).items()]
    models = [os.fspath(one) for one in ([model] if isinstance(model, str | os.PathLike) else model)]
    ranges = [
        {name: size if isinstance(size, tuple) else (size, size) for name, size in one.items()}
        for one in ([dims] if isinstance(dims, Mapping) else dims)
    ]
    spelt = {name: [*map(str, shape)] for name, shape in (shapes or {}).items()}
    with ExitStack() as cleanup:
        models = [_readable(one, cleanup) for one in models]
        program = _compiler.compile_files(models, constants, ranges, spelt, aliases or {}, optimize)
    return finish(program, path)


def _readable(model: str, cleanup: ExitStack) -> str:
    """The path of `model` in a form that the compiler reads, if JAX is there to make one."""
    from thunkrt import _compiler

    original = pathlib.Path(model)
    if not original.is_file() or not _compiler.is_mlir_to_convert(model) or importlib.util.find_spec("jax") is None:
        return model
    converted = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory()), original.name)
    converted.write_text(generic_form(original.read_bytes()), "utf-8")
    return str(converted)


def as_weight(name: str, value: Any) -> "Weight":
    from thunkrt import _compiler

    array = as_array(value)
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    dense = np.require(array, native, ["C", "A"])
    return _compiler.Weight(name, element_type_of(dense.dtype), array.shape, dense.reshape(-1).view(np.uint8))


def finish(program: "ProgramDef", path: Path | None) -> Executable:
    if path is None:
        return load(program.serialize(), check_weights=False)
    program.write(os.fspath(path))
    return load(path)
