from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from thunkrt._trees import Tree

# Name, element type, dimensions or their formulas, layout from minor to major, the aliased port or -1, and labels.
_Port: TypeAlias = tuple[str, str, list[int | str], list[int], int, list[str]]

def version() -> str: ...
def open_log() -> None:
    """Sends the lines that models print to `_log.write`."""

def close_log() -> None:
    """Sends them to standard error again, and waits for those that are being written."""

def view_dlpack(capsule: object, /) -> tuple[NDArray[np.void], int]:
    """The tensor's elements, untyped, and DLPack's code for their type."""

def fingerprint(contents: int | NDArray[np.uint8], secret: bytes, /) -> bytes:
    """A hash of bytes, or of the file that a descriptor is open on."""

class Stopper:
    """While it is set, the runs that are given it stop."""

    is_set: bool

class Program:
    def __init__(
        self, source: bytes | NDArray[np.uint8], in_place: bool, check_weights: bool, limits: dict[str, int], /
    ) -> None:
        """Loads the file at an encoded path, or in an array. `in_place` maps or borrows it."""

    def to_bytes(self) -> bytes: ...
    def entries(self) -> list[tuple[str, list[_Port], list[_Port]]]: ...
    def metadata(self, key: bytes, /) -> str | None: ...
    def metadata_keys(self) -> list[bytes]: ...
    def find_parameter(self, entry: int, name: str, /) -> int: ...

class Executable:
    def __init__(
        self,
        program: Program,
        entry: int,
        threads_backend_and_schedule: tuple[int, int, int],
        parameter_dtypes: list[np.dtype[Any]],
        result_dtypes: list[np.dtype[Any]],
        argument_and_result_trees: tuple[Tree, Tree],
        /,
    ) -> None: ...
    def run(
        self,
        inputs: list[Any],
        donated: tuple[bool, ...],
        timeout_ns: int,
        seed: int | None,
        stopper: Stopper | None = None,
        /,
    ) -> Any:
        """Returns NotImplemented, having done nothing, unless each input fits its port as it is."""

    def call(self, arguments: tuple[Any, ...], donated: tuple[bool, ...], timeout_ns: int, seed: int | None, /) -> Any:
        """The same for arguments in built-in containers."""

    def check_sizes(self, inputs: list[Any], /) -> None:
        """Raises ValueError, as `run` would, if the entry's free sizes cannot be those of the inputs."""

class State:
    def __init__(self, executable: Executable, capacity: int, /) -> None: ...
    def ports(self) -> tuple[list[_Port], list[_Port]]:
        """The parameters and the results that are not state."""

    def call(
        self, arrays: list[NDArray[Any]], result_dtypes: list[np.dtype[Any]], timeout_ns: int, seed: int | None, /
    ) -> list[NDArray[Any]]:
        """Each array has its port's type and layout."""

    def length(self) -> int: ...
    def cut(self, length: int, /) -> None: ...
