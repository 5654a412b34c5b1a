"""Running a model on whatever ONNX Runtime would take for it.

One program serves nearly every run. Another is compiled, when a run first needs it, for a rank that the model leaves
open, an initializer that is overridden, dimensions that differ in spite of their name, or what the compiler has to
have fixed.
"""

import re
import threading
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from thunkrt import _runtime
from thunkrt._executable import Executable
from thunkrt.errors import Error
from thunkrt.ort import _errors
from thunkrt.ort._environment import seeds_for_session
from thunkrt.ort._inputs import Input, names_hold
from thunkrt.ort._options import SessionOptions
from thunkrt.ort._outputs import conversion_for, describe_output
from thunkrt.ort._source import Source

# Each holds its own weights. Those that are dropped can be loaded from the cache again.
_MAX_PROGRAMS = 8

# How the compiler asks for sizes, and for the elements of an input.
_WANTS_SIZES = ", which --dims can fix"
_WANTS_INPUT = r"the input {}(\[\d+\])?, which --weights can bind"


class _Program:
    def __init__(self, executable: Executable, output_types: Sequence[str]) -> None:
        (caller,) = executable._callers
        self.results = caller.entry.results
        self.names = [port.name for port in caller.entry.parameters]
        self.run = caller.prepare().run
        conversions = enumerate(map(conversion_for, output_types, self.results))
        self.conversions = {i: conversion for i, conversion in conversions if conversion is not None}


class Model:
    """Any number of threads may share it."""

    def __init__(self, source: Source, options: SessionOptions, check: Callable[[], None]) -> None:
        """What `check` raises ends the first compilation."""
        self._source = source
        self._options = options
        description = source.description
        self.required = [Input(one, options) for one in description["inputs"]]
        self.optional = [Input(one, options) for one in description["optional_inputs"]]
        self._inputs = {one.name: one for one in self.required + self.optional}
        self._seeds = seeds_for_session()
        self._lock = threading.Lock()
        self._programs: dict[Hashable, _Program] = {}  # The last to have been used is last.
        self._latest: _Program | None = None
        self._needs_sizes = False
        self._needs_values: set[str] = set()

        if all(one.has_rank or one.dtype is None for one in self.required):
            try:
                self._find({one.name: one.spell(0, True) for one in self.required if one.is_overridden}, {}, check)
            except Error as error:
                if not self._learn_from(error):
                    raise _errors.of_compiling(error, description["undefined_operators"]) from None
        ports = self._latest.results if self._latest else [None] * len(description["outputs"])
        symbols = {size for one in self.required for size in one.dims}
        self.outputs = [describe_output(*pair, symbols) for pair in zip(description["outputs"], ports, strict=True)]
        self._positions = {output.name: i for i, output in enumerate(self.outputs)}

    def has_input(self, name: str) -> bool:
        return name in self._inputs

    def check_required(self, feed: Mapping[str, Any]) -> None:
        if missing := [one.name for one in self.required if one.name not in feed]:
            raise ValueError(f"Required inputs ({missing}) are missing from input feed ({[*feed]}).")

    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any], stopper: _runtime.Stopper | None) -> list[Any]:
        """All the outputs are computed, as they are by ONNX Runtime, and those called `names` are given."""
        if isinstance(names, str):
            raise TypeError(f"the outputs must be a list of names, not the text {names!r}")
        try:
            wanted = [self._positions[name] for name in names] if names else None
        except KeyError as error:
            raise _errors.InvalidArgument.saying(f"Invalid output name:{error.args[0]}") from None
        seed = next(self._seeds)
        program, results = self._latest, NotImplemented
        if program is not None and len(feed) == len(program.names):
            try:
                results = program.run([*map(feed.get, program.names)], (), 0, seed, stopper)
            except ValueError:
                pass  # Another program may take these sizes.
            except Error as error:
                raise _errors.of_running(error) from None
        if results is NotImplemented:
            program, results = self._check_and_run(feed, seed, stopper)
        assert program is not None
        outputs = [*results] if type(results) is tuple else [results]
        for i, convert in program.conversions.items():
            if wanted is None or i in wanted:
                outputs[i] = convert(outputs[i])
        return outputs if wanted is None else [outputs[i] for i in wanted]

    def _check_and_run(
        self, feed: Mapping[str, Any], seed: int | None, stopper: _runtime.Stopper | None
    ) -> tuple[_Program, Any]:
        self.check_required(feed)
        if unknown := [name for name in feed if name not in self._inputs]:
            raise _errors.InvalidArgument.saying(f"Invalid input name: {unknown[0]}")
        # A model that compiles makes no use of its inputs of other types.
        given = [one for one in self._inputs.values() if one.name in feed and one.dtype is not None]
        arrays = {one.name: one.accept(feed[one.name]) for one in given}
        while True:
            with self._lock:
                try:
                    program = self._find(*self._plan(given, arrays), lambda: None)
                    break
                except Error as error:
                    if not self._learn_from(error):
                        raise _errors.of_compiling(error, self._source.description["undefined_operators"]) from None
        try:
            results = program.run([arrays[name] for name in program.names], (), 0, seed, stopper)
        except (Error, ValueError) as error:
            raise _errors.of_running(error) from None
        if results is NotImplemented:
            raise _errors.InvalidArgument.saying(f"the inputs do not fit the model: {[*arrays]}")
        return program, results

    def _plan(
        self, given: list[Input], arrays: dict[str, NDArray[Any]]
    ) -> tuple[dict[str, tuple[str, ...]], dict[str, NDArray[Any]]]:
        """The shapes to compile for, where they are not the declared ones, and the inputs to make constant."""
        values = {name: array for name, array in arrays.items() if name in self._needs_values}
        if self._needs_sizes:
            return {name: tuple(map(str, array.shape)) for name, array in arrays.items() if name not in values}, values
        with_names = names_hold(given, arrays)
        shapes = {}
        for one in given:
            rank = arrays[one.name].ndim
            is_declared = one.has_rank and rank == len(one.dims) and not one.is_overridden and one not in self.optional
            if not (is_declared and with_names) and one.name not in values:
                shapes[one.name] = one.spell(rank, with_names)
        return shapes, values

    def _learn_from(self, refusal: Error) -> bool:
        """Whether the compiler has asked for something new that a run can give it."""
        message = str(refusal)
        wanted = {name for name in self._inputs if re.search(_WANTS_INPUT.format(re.escape(name)), message)}
        if _WANTS_SIZES in message and not self._needs_sizes:
            self._needs_sizes = True
        elif wanted - self._needs_values:
            self._needs_values |= wanted
        else:
            return False
        warnings.warn(
            f"thunkrt compiles this model again whenever this changes: {message}", RuntimeWarning, stacklevel=5
        )
        return True

    def _find(
        self, shapes: dict[str, tuple[str, ...]], values: dict[str, NDArray[Any]], check: Callable[[], None]
    ) -> _Program:
        key = (*shapes.items(), *((name, array.shape, array.tobytes()) for name, array in values.items()))
        program = self._programs.pop(key, None) or self._compile(shapes, values, check)
        self._programs[key] = program
        if len(self._programs) > _MAX_PROGRAMS:
            del self._programs[next(iter(self._programs))]
        self._latest = None if values else program
        return program

    def _compile(
        self, shapes: dict[str, tuple[str, ...]], values: dict[str, NDArray[Any]], check: Callable[[], None]
    ) -> _Program:
        options = self._options
        replaced = {name: array for name, array in options._initializers.items() if name not in shapes}
        executable = self._source.compile(
            replaced | values,
            max(options.intra_op_num_threads, 0),
            check,
            shapes=shapes,
            # To cut the graph at an initializer makes it an input, which a weight can then bind.
            inputs=[*replaced, *(one.name for one in self.required)] if replaced else [],
            flush_denormals=options._entries.get("session.set_denormal_as_zero") == "1",
        )
        return _Program(executable, [spelling for _, spelling, _ in self._source.description["outputs"]])
