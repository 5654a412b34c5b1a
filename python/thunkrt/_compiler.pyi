from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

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
def is_mlir_to_convert(path: str, /) -> bool: ...
def compile_files(
    paths: Sequence[str],
    weights: Sequence[Weight],
    dims: Sequence[Mapping[str, tuple[int, int]]],
    shapes: Mapping[str, Sequence[str]],
    aliases: Mapping[str, str],
    optimize: bool,
    /,
) -> ProgramDef: ...
def compile_hlo(
    texts: Sequence[str],
    entry_names: Sequence[str],
    weights: Sequence[Sequence[Weight]],
    shapes: Sequence[Mapping[str, Sequence[str]]],
    optimize: bool,
    /,
) -> ProgramDef: ...
