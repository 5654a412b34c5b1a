"""One entry point: its ports, and calling it."""

from collections.abc import Collection, Hashable
from typing import Any, TypeAlias

from thunkrt import _runtime, _trees
from thunkrt._port import Port, fit
from thunkrt.errors import Error

Donate: TypeAlias = bool | Collection[str]

_MISSING = object()
# About the most that the C interface can count.
_MAX_TIMEOUT_SECONDS = 9e9


def nanoseconds(timeout: float | None) -> int:
    """As the C interface takes a timeout: 0 is none, and -1 is over."""
    return 0 if timeout is None else int(max(min(timeout, _MAX_TIMEOUT_SECONDS), 0) * 1e9) or -1


def describe_ports(described: list[tuple[str, str, list[int | str], list[int], int, list[str]]]) -> tuple[Port, ...]:
    return tuple(
        Port(name, element_type, tuple(dims), tuple(layout), alias if alias >= 0 else None, tuple(labels))
        for name, element_type, dims, layout, alias, labels in described
    )


class Entry:
    """An entry point of an executable, with its `name`, `parameters` and `results`."""

    def __init__(self, name: str, parameters: tuple[Port, ...], results: tuple[Port, ...]) -> None:
        self.name = name
        self.parameters = parameters
        self.results = results

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))}) -> ({', '.join(map(str, self.results))})"


class Caller:
    """Calls one entry point, which it prepares on first use. Any number of threads may share it."""

    def __init__(
        self,
        program: _runtime.Program,
        index: int,
        entry: Entry,
        trees: dict[str, Any] | None,
        choices: tuple[int, int, int],
    ) -> None:
        self.entry = entry
        self._program = program
        self._index = index
        self._choices = choices
        self.function: str = trees["function"] if trees else entry.name
        self.arguments: dict[str, _trees.Tree] | None = dict(trees["arguments"]) if trees else None
        self.is_free = any(port.is_free for port in entry.parameters + entry.results)
        self._names = [port.name for port in entry.parameters] if self.arguments is None else [*self.arguments]
        self.takes_seed = "seed" in self._names
        plain_results = 0 if len(entry.results) == 1 else _trees.tuple_of(range(len(entry.results)))
        self._results: _trees.Tree = trees["results"] if trees else plain_results
        self._donations: dict[Hashable, tuple[bool, ...]] = {True: (True,) * len(entry.parameters)}
        self._native: _runtime.Executable | None = None

    def prepare(self) -> _runtime.Executable:
        arguments = range(len(self._names)) if self.arguments is None else self.arguments.values()
        self._native = self._native or _runtime.Executable(
            self._program,
            self._index,
            self._choices,
            [port.dtype for port in self.entry.parameters],
            [port.dtype for port in self.entry.results],
            (_trees.tuple_of(arguments), self._results),
        )
        return self._native

    def try_call(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], donate: Donate, timeout_ns: int, seed: int | None = None
    ) -> Any:
        """The quick way. Returns NotImplemented unless the entry is prepared and the arguments fit as they are."""
        if self._native is None:
            return NotImplemented
        if kwargs:
            rest = self._names[len(args) :]
            if kwargs.keys() != set(rest):
                return NotImplemented
            args = (*args, *map(kwargs.get, rest))
        return self._native.call(args, self.donated(donate) if donate else (), timeout_ns, seed)

    def run(self, leaves: list[Any], donated: tuple[bool, ...], timeout_ns: int, seed: int | None = None) -> Any:
        native = self.prepare()
        results = native.run(leaves, donated, timeout_ns, seed)
        if results is NotImplemented:
            return native.run([*map(fit, leaves, self.entry.parameters)], donated, timeout_ns, seed)
        return results

    def check(self, leaves: list[Any]) -> None:
        """Raises what `run` would, if the values cannot be its arguments."""
        arrays = [fit(leaf, port) for leaf, port in zip(leaves, self.entry.parameters, strict=True)]
        if self.is_free:
            self.prepare().check_sizes(arrays)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The value for each parameter."""
        names = self._names
        if len(args) > len(names):
            raise TypeError(f"{self.entry.name} takes {len(names)} arguments, not {len(args)}")
        values = [*args, *[_MISSING] * (len(names) - len(args))]
        for name, value in kwargs.items():
            position = names.index(name) if name in names else self._find_parameter(name)
            if values[position] is not _MISSING:
                raise TypeError(f"{self.entry.name} is given {names[position]!r} twice")
            values[position] = value
        if missing := [name for name, value in zip(names, values, strict=True) if value is _MISSING]:
            raise TypeError(f"{self.entry.name} is missing the arguments {missing}")
        if self.arguments is None:
            return values
        leaves: list[Any] = [None] * len(self.entry.parameters)
        for (name, tree), value in zip(self.arguments.items(), values, strict=True):
            _trees.flatten(tree, value, name, leaves)
        return leaves

    def _find_parameter(self, name: str) -> int:
        if self.arguments is not None:
            raise TypeError(f"{self.entry.name} has no argument {name!r}; it has {[*self.arguments]}")
        try:
            return self._program.find_parameter(self._index, name)
        except Error as error:
            raise TypeError(str(error)) from None

    def donated(self, donate: Donate) -> tuple[bool, ...]:
        """For each parameter, whether it is among `donate`."""
        names = donate if isinstance(donate, bool) else (donate,) if isinstance(donate, str) else tuple(donate)
        if names not in self._donations:
            self._donations[names] = self._find_donated(names if isinstance(names, tuple) else ())
        return self._donations[names]

    def _find_donated(self, names: tuple[str, ...]) -> tuple[bool, ...]:
        ports = self.entry.parameters
        donated = set[int]()
        for name in names:
            named = [i for i, port in enumerate(ports) if port.name == name or port.name.startswith(name + "[")]
            if all(ports[i].alias is None for i in named):
                raise ValueError(f"{self.entry.name} was not compiled with a parameter {name!r} that can be donated")
            donated.update(named)
        return tuple(i in donated for i in range(len(ports)))
