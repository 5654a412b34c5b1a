"""Compiling models."""

import importlib.util
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

import numpy as np

from thunkrt import _room
from thunkrt._arrays import as_array, element_type_of
from thunkrt._executable import Executable, Path, load
from thunkrt._mlir import generic_form
from thunkrt._progress import Progress

if TYPE_CHECKING:
    from thunkrt._compiler import ProgramDef, Weight, _Source

Dims: TypeAlias = Mapping[str, int | tuple[int, int]]


class _ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


Model: TypeAlias = Path | bytes | bytearray | memoryview | _ModelProto


def compile(
    model: Model | Sequence[Model],
    *,
    weights: Path | Mapping[str, Any] | None = None,
    path: Path | None = None,
    dims: Dims | Sequence[Dims] = (),
    shapes: Mapping[str, Sequence[int | str]] | None = None,
    aliases: Mapping[str, str] | None = None,
    optimize: bool = True,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    state: bool = False,
) -> Executable:
    """Compiles StableHLO, HLO text, ONNX models or a JSON sequence, and saves the result to `path` if there is one.

    A model is a path, its bytes, or an `onnx.ModelProto`. `inputs` and `outputs` cut an ONNX model at the values of
    those names: the new inputs come first, and then those of its own that are still needed.

    `weights`, a tensor file or arrays by name, turn parameters into constants. Sizes that a model leaves free stay
    so, unless `dims` gives them a value or a (least, most) pair; each set of `dims` is one entry point. `shapes` gives
    inputs' whole shapes, as numbers, names or formulas. `aliases` maps results to the parameters that may be donated to
    them. `state` does so by their usual names, and lets a cache grow in place: see `Executable.state`.
    """
    _room.check_for("_compiler")
    from thunkrt import _compiler

    if isinstance(weights, str | os.PathLike):
        constants = _compiler.read_weights(os.fspath(weights))
    else:
        constants = [as_weight(name, value) for name, value in (weights or {}).items()]
    is_several = isinstance(model, Iterable) and not isinstance(model, str | bytes | bytearray | memoryview)
    sources = [_source_of(one) for one in (cast(Iterable[Model], model) if is_several else [model])]
    starts, ends = ([names] if isinstance(names, str) else [*names] for names in (inputs, outputs))
    ranges = [
        {name: size if isinstance(size, tuple) else (size, size) for name, size in one.items()}
        for one in ([dims] if isinstance(dims, Mapping) else dims)
    ]
    spelt = {name: [*map(str, shape)] for name, shape in (shapes or {}).items()}
    with Progress("compiling") as tick:
        program = _compiler.compile_sources(
            sources,
            constants,
            ranges,
            spelt,
            aliases or {},
            optimize,
            inputs=starts,
            outputs=ends,
            state=state,
            tick=tick,
        )
    return finish(program, path)


def _source_of(model: Any) -> "_Source":
    """`model` in a form that the compiler reads. For most forms of StableHLO, JAX has to be there to make one."""
    from thunkrt import _compiler

    if hasattr(model, "SerializeToString"):
        return "", np.frombuffer(model.SerializeToString(), np.uint8), {}, True
    if isinstance(model, str | os.PathLike):
        path, contents = os.fspath(model), None
    elif isinstance(model, bytes | bytearray | memoryview):
        path, contents = "", np.frombuffer(bytes(model), np.uint8)
    else:
        raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
    can_be_reread = contents is not None or os.path.isfile(path)
    if can_be_reread and _compiler.is_mlir_to_convert((path, contents, {}, False)) and importlib.util.find_spec("jax"):
        original = np.fromfile(path, np.uint8) if contents is None else contents
        contents = np.frombuffer(generic_form(original.tobytes()).encode(), np.uint8)
    return path, contents, {}, False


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
