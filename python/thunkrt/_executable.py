"""Loading a .thunk file, and choosing among its entry points."""

import json
import operator
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from thunkrt import _runtime, _trees
from thunkrt._entry import Caller, Donate, Entry, describe_ports, nanoseconds
from thunkrt._state import State

Path: TypeAlias = str | os.PathLike[str]

# Bytes at such an address are used in place.
_ALIGNMENT = 64
_LIMITS = ("max_nesting", "max_thunks", "max_file_bytes", "max_context_bytes")
# With their numbers in the C interface.
_BACKENDS = {None: 0, "auto": 1, "onednn": 2, "highway": 3}
_SCHEDULES = {"auto": 0, "task-graph": 1, "in-order": 2}


def load(
    source: Path | bytes | bytearray | memoryview,
    *,
    num_threads: int = 0,
    backend: Literal["auto", "onednn", "highway"] | None = None,
    schedule: Literal["auto", "task-graph", "in-order"] = "auto",
    check_weights: bool = True,
    limits: Mapping[str, int] | None = None,
    map_file: bool = False,
) -> "Executable":
    """Loads a .thunk file from a path or from its bytes. Either is copied, and may then change.

    `num_threads` caps the threads of each call; by default there is one for each core. Without `check_weights` a load
    is faster, but damaged weights go unnoticed. `limits` raises or lowers the bounds on what a file may ask for.
    With `map_file` a path is mapped instead, and changing the file in place corrupts results or ends the process.

    `backend` says whose kernels run the thunks that both oneDNN and thunkrt have; by default `THUNKRT_BACKEND` does.
    `schedule` says whether thunks run as a oneTBB task graph or in file order. "auto" takes what is thought faster.
    """
    if backend not in _BACKENDS:
        raise ValueError(f"there is no backend {backend!r}; there are {[name for name in _BACKENDS if name]}")
    if schedule not in _SCHEDULES:
        raise ValueError(f"there is no schedule {schedule!r}; there are {list(_SCHEDULES)}")
    if unknown := set(limits or ()) - set(_LIMITS):
        raise ValueError(f"there are no limits {sorted(unknown)}; there are {list(_LIMITS)}")
    options = (num_threads, check_weights, dict(limits or {}), backend, schedule)
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            if os.fstat(file.fileno()).st_size > 0:
                return Executable(os.fsencode(source), map_file, *options)
            source = file.read()  # A pipe can be opened only once.
    return Executable(np.frombuffer(source, np.uint8), False, *options)


def _unpickle(contents: NDArray[np.uint8], options: tuple[Any, ...], names: list[str]) -> "Executable":
    # Read-only memory, such as an object store's, is shared with the other processes that use it.
    shareable = not contents.flags.writeable and contents.ctypes.data % _ALIGNMENT == 0
    whole = Executable(contents, shareable, *options)
    return whole._narrowed([caller for caller in whole._callers if caller.entry.name in names])


class Executable:
    """A compiled program, from `load`, `compile` or `export`. Any number of threads may call it, and it pickles."""

    def __init__(
        self,
        source: bytes | NDArray[np.uint8],
        in_place: bool,
        num_threads: int,
        check_weights: bool,
        limits: dict[str, int],
        backend: str | None = None,
        schedule: str = "auto",
    ) -> None:
        self._options = (num_threads, check_weights, limits, backend, schedule)
        choices = (num_threads, _BACKENDS[backend], _SCHEDULES[schedule])
        self._program = _runtime.Program(source, in_place, check_weights, limits)
        trees = json.loads(self.metadata(_trees.METADATA_KEY) or "{}")
        self._select(
            [
                Caller(
                    self._program,
                    i,
                    Entry(name, describe_ports(parameters), describe_ports(results)),
                    trees.get(name),
                    choices,
                )
                for i, (name, parameters, results) in enumerate(self._program.entries())
            ]
        )

    def _select(self, callers: list[Caller]) -> None:
        self._callers = callers
        self._parts: dict[str, Executable] = {}
        self._candidates = [caller for caller in callers if caller.function == "main"] or callers
        # The fixed sizes of one function never fit the same arguments, so the first that takes them is the right one.
        functions = {i if caller.is_free else caller.function for i, caller in enumerate(self._candidates)}
        self._sizes = self._candidates if len(functions) == 1 else []

    def _narrowed(self, callers: list[Caller]) -> "Executable":
        narrowed = object.__new__(Executable)
        narrowed.__dict__.update(self.__dict__)
        narrowed._select(callers)
        return narrowed

    @property
    def entries(self) -> dict[str, Entry]:
        return {caller.entry.name: caller.entry for caller in self._callers}

    @overload
    def metadata(self, key: str) -> str | None: ...
    @overload
    def metadata(self) -> dict[str, str]: ...
    def metadata(self, key: str | None = None) -> Any:
        """What a tool or an ONNX model stored in the file under `key`, or all of it."""
        if key is not None:
            return self._program.metadata(key.encode())
        keys = self._program.metadata_keys()
        return {key.decode(errors="backslashreplace"): self._program.metadata(key) for key in keys}

    def __getitem__(self, name: str) -> "Executable":
        """One entry point, or all the sizes of one exported function. It shares this executable's weights."""
        if name not in self._parts:
            callers = [caller for caller in self._callers if name in (caller.entry.name, caller.function)]
            if not callers:
                raise KeyError(f"there is no entry {name!r}; there are {[*self.entries]}")
            self._parts[name] = self._narrowed(callers)
        return self._parts[name]

    def __call__(self, /, *args: Any, donate: Donate = False, timeout: float | None = None, **kwargs: Any) -> Any:
        """Runs the entry point that fits the arguments, without the GIL, and returns new NumPy arrays.

        `donate` lets results take over the memory of the named arguments, or with True of all that were compiled for
        it. A run that lasts over `timeout` seconds raises `Error`. `seed=N` decides the numbers of random operators,
        unless an argument has that name.
        """
        seed = self._take_seed(kwargs) if "seed" in kwargs else None
        timeout_ns = 0 if timeout is None else nanoseconds(timeout)
        for caller in self._sizes:
            results = caller.try_call(args, kwargs, donate, timeout_ns, seed)
            if results is not NotImplemented:
                return results
        caller = self._choose(args, kwargs)
        return caller.run(caller.bind(args, kwargs), caller.donated(donate or False), timeout_ns, seed)

    def state(self, capacity: int = 0) -> State:
        """A new conversation: calls of it carry the model's state, which may grow to a length of `capacity`.

        State is each parameter that has an alias, or a result named as its next value. It starts as zeros. Compile with
        `state=True`, or a cache is copied in each call.
        """
        if len(self._candidates) != 1:
            raise TypeError(f"choose one of the entries {[*self.entries]}, as in executable[name].state()")
        return State(self._candidates[0], capacity)

    def _take_seed(self, kwargs: dict[str, Any]) -> int | None:
        if any(caller.takes_seed for caller in self._candidates) or (given := kwargs.pop("seed")) is None:
            return None
        if not 0 <= (seed := operator.index(given)) < 2**64:
            raise ValueError(f"the seed is {seed}, but must be from 0 to 2**64 - 1")
        return seed

    def _choose(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Caller:
        if len(self._candidates) == 1:
            return self._candidates[0]
        fitting = []
        for caller in self._candidates:
            with suppress(TypeError, ValueError):
                caller.check(caller.bind(args, kwargs))
                fitting.append(caller)
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            names = [caller.entry.name for caller in fitting]
            raise TypeError(f"the arguments fit each of {names}; choose one, as in executable[{names[0]!r}]")
        listed = "".join(f"\n  {caller.entry}" for caller in self._candidates)
        raise ValueError(f"the arguments fit none of these entries:{listed}")

    def to_bytes(self) -> bytes:
        """The whole .thunk file."""
        return self._program.to_bytes()

    def __reduce__(self) -> tuple[Any, ...]:
        contents = np.frombuffer(self.to_bytes(), np.uint8)
        return _unpickle, (contents, self._options, [*self.entries])

    def __repr__(self) -> str:
        return f"<thunkrt.Executable {'; '.join(map(repr, self.entries.values()))}>"
