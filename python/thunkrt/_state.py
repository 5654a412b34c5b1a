"""Calls that carry a model's state, such as a language model's cache, from one to the next."""

import operator
from typing import Any

from thunkrt import _runtime, _trees
from thunkrt._entry import Caller, Entry, describe_ports, nanoseconds
from thunkrt._port import fit


class State:
    """One conversation with a model, from `Executable.state`. It serves one call at a time.

    `entry` has the ports that are not state, which are all that a call takes and gives.
    """

    def __init__(self, caller: Caller, capacity: int) -> None:
        self._native = _runtime.State(caller.prepare(), operator.index(capacity))
        parameters, results = map(describe_ports, self._native.ports())
        self.entry = Entry(caller.entry.name, parameters, results)
        self._dtypes = [port.dtype for port in results]
        # An exported function's arguments are trees. Those that are all state are left out.
        ports = {port.name: i for i, port in enumerate(parameters)}
        numbers = [ports.get(port.name) for port in caller.entry.parameters]
        trees = caller.arguments or {port.name: i for i, port in enumerate(caller.entry.parameters)}
        renumbered = {name: _trees.renumbered(tree, numbers) for name, tree in trees.items()}
        self._arguments = {name: tree for name, tree in renumbered.items() if _trees.has_ports(tree)}

    def __call__(self, /, *args: Any, timeout: float | None = None, seed: int | None = None, **kwargs: Any) -> Any:
        """Returns the result that is not state, or a tuple of them. A call that is refused changes nothing."""
        given = dict(zip(self._arguments, args, strict=False))
        if len(args) + len(kwargs) != len(self._arguments) or {*given, *kwargs} != self._arguments.keys():
            raise TypeError(
                f"beside its state, {self.entry.name} takes {[*self._arguments]},"
                f" but is given {len(args)} by position and {[*kwargs]}"
            )
        leaves: list[Any] = [None] * len(self.entry.parameters)
        for name, value in (given | kwargs).items():
            _trees.flatten(self._arguments[name], value, name, leaves)
        arrays = [*map(fit, leaves, self.entry.parameters)]
        results = self._native.call(arrays, self._dtypes, nanoseconds(timeout), seed)
        return results[0] if len(results) == 1 else tuple(results)

    @property
    def length(self) -> int:
        """How long it has grown: for a language model, the tokens so far."""
        return self._native.length()

    def cut(self, length: int) -> None:
        """Forgets all beyond `length`, in caches that are appended to in place."""
        self._native.cut(operator.index(length))

    def reset(self) -> None:
        self._native.cut(0)
