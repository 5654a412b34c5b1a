from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# A path, the bytes that stand in for it, those for its external files, and whether it is known to be ONNX.
_Source: TypeAlias = tuple[str, NDArray[np.uint8] | None, Mapping[str, NDArray[np.uint8]], bool]

class Weight:
    def __init__(self, name: str, element_type: str, dims: Sequence[int], data: NDArray[np.uint8], /) -> None: ...

class ProgramDef:
    metadata: dict[str, str]
    def name_ports(self, entry: int, parameters: Sequence[str], results: Sequence[str], /) -> None: ...
    def custom_calls(self) -> dict[str, str]:
        """The target of each call that the host must register, and where it is made."""

    def write(self, path: str, /) -> None: ...
    def serialize(self) -> bytes: ...

def read_weights(path: str, /) -> list[Weight]: ...
def is_mlir_to_convert(source: _Source, /) -> bool: ...
def describe_onnx(source: _Source, /) -> dict[str, Any]:
    """The fields of an OnnxDescription. A port is its name, its type, and None or (size, symbol, denotation)s."""

def compile_sources(
    sources: Sequence[_Source],
    weights: Sequence[Weight] = (),
    dims: Sequence[Mapping[str, tuple[int, int]]] = (),
    shapes: Mapping[str, Sequence[str]] = ...,
    aliases: Mapping[str, str] = ...,
    optimize: bool = True,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    flush_denormals: bool = False,
    state: bool = False,
    *,
    tick: Callable[[], object],
) -> ProgramDef:
    """Calls `tick` about twenty times a second. What that raises ends the compilation."""

def compile_hlo(
    texts: Sequence[str],
    entry_names: Sequence[str],
    weights: Sequence[Sequence[Weight]],
    shapes: Sequence[Mapping[str, Sequence[str]]],
    optimize: bool,
    tick: Callable[[], object],
    /,
) -> ProgramDef: ...
