"""From JAX functions to a .thunk file."""

import inspect
import itertools
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from thunkrt import _room, _trees
from thunkrt._compile import finish
from thunkrt._executable import Executable, Path

if TYPE_CHECKING:
    from thunkrt._lowering import Lowered


@dataclass(frozen=True)
class Spec:
    """Stands for an example array. A dimension may be a name, whose values are in `export`'s `sizes`."""

    shape: Sequence[int | str]
    dtype: DTypeLike = np.float32


class Function:
    """A function with its example arguments, for `export` to make one of several in a file."""

    def __init__(
        self,
        function: Callable[..., Any],
        /,
        *example_args: Any,
        example_kwargs: Mapping[str, Any] | None = None,
        donate: Collection[str] = (),
    ) -> None:
        self._function = function
        self._args = example_args
        self._kwargs = dict(example_kwargs or {})
        self._donate = {donate} if isinstance(donate, str) else set(donate)


@dataclass(frozen=True)
class _Variant:
    """One function at one set of sizes."""

    lowered: "Lowered"
    parameters: list[str]
    results: list[str]
    trees: dict[str, Any]


def export(
    function: Callable[..., Any] | Mapping[str, Function],
    /,
    *example_args: Any,
    example_kwargs: Mapping[str, Any] | None = None,
    weights: Any = None,
    path: Path | None = None,
    sizes: Mapping[str, Sequence[int]] | None = None,
    donate: Collection[str] = (),
    optimize: bool = True,
) -> Executable:
    """Compiles a JAX function, or several by name, and saves the result to `path` if there is one.

    Example arguments are pytrees of arrays, `jax.ShapeDtypeStruct` or `Spec`; only shapes and types matter. `weights`
    is a pytree that each function takes before its other arguments, and that is stored in the file once. `sizes` gives
    the values of named dimensions, and each combination becomes an entry point. `donate` names the arguments whose
    memory a call may hand over to results.
    """
    _room.check_for("_compiler")
    from thunkrt import _compiler

    if callable(function):
        function = {"main": Function(function, *example_args, example_kwargs=example_kwargs, donate=donate)}
    elif example_args or example_kwargs or donate:
        raise TypeError("with several functions, give each thunkrt.Function its own examples and donations")
    if unused := set(sizes or ()).difference(*map(_named_dimensions, function.values())):
        raise ValueError(f"no thunkrt.Spec has the dimensions {sorted(unused)}")
    variants: dict[str, _Variant] = {}
    for name, one in function.items():
        for bound in _combinations(_named_dimensions(one), sizes or {}):
            entry = "_".join([name, *(f"{dimension}{size}" for dimension, size in bound.items())])
            if entry in variants:
                raise ValueError(f"two entry points would be called {entry}")
            variants[entry] = _lower(name, one, weights, bound)
    lowered = [variant.lowered for variant in variants.values()]
    program = _compiler.compile_hlo(
        [one.stablehlo for one in lowered], [*variants], [one.weights for one in lowered], [], optimize
    )
    for index, variant in enumerate(variants.values()):
        program.name_ports(index, variant.parameters, variant.results)
    program.metadata = {_trees.METADATA_KEY: json.dumps({name: variant.trees for name, variant in variants.items()})}
    return finish(program, path)


def _named_dimensions(function: Function) -> set[str]:
    import jax

    specs = [leaf for leaf in jax.tree.leaves((function._args, function._kwargs)) if isinstance(leaf, Spec)]
    return {size for spec in specs for size in spec.shape if isinstance(size, str)}


def _combinations(dimensions: set[str], sizes: Mapping[str, Sequence[int]]) -> Iterator[dict[str, int]]:
    if missing := sorted(name for name in dimensions if len(sizes.get(name, ())) == 0):
        raise ValueError(f"`sizes` must list values for the dimensions {missing}")
    names = [name for name in sizes if name in dimensions]
    for values in itertools.product(*(dict.fromkeys(sizes[name]) for name in names)):
        yield dict(zip(names, values, strict=True))


def positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [one.name for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]


def _describe(node: Any, name: str, names: list[str], is_port: Callable[[Any], bool]) -> _trees.Tree:
    """The tree of `node`, whose ports' names are added to `names`."""

    def visit(path: str, leaf: Any) -> _trees.Tree:
        if not is_port(leaf):
            return _trees.fixed(leaf)
        names.append(path)
        return len(names) - 1

    return _trees.describe(node, name, visit)


def _lower(name: str, function: Function, weights: Any, sizes: dict[str, int]) -> _Variant:
    import jax

    from thunkrt._lowering import is_dynamic, lower, with_leaves

    skipped = 0 if weights is None else 1
    count = len(function._args)
    names = dict(enumerate(positional_names(function._function)[skipped:]))
    arguments = {names.get(i, f"arg{i}"): value for i, value in enumerate(function._args)} | function._kwargs
    if unknown := function._donate - set(arguments):
        raise ValueError(f"{name} has no arguments {sorted(unknown)} to donate; it has {[*arguments]}")

    parameters: list[str] = []
    argument_trees, donated = [], list[int]()
    for argument, value in arguments.items():
        first = len(parameters)
        argument_trees.append((argument, _describe(value, argument, parameters, is_dynamic)))
        if argument in function._donate:
            donated += range(first, len(parameters))

    inputs, make_arguments = with_leaves([*arguments.values()], is_dynamic)
    inputs = [
        jax.ShapeDtypeStruct(
            [sizes[size] if isinstance(size, str) else size for size in leaf.shape],
            jax.dtypes.canonicalize_dtype(leaf.dtype),
        )
        if isinstance(leaf, Spec)
        else leaf
        for leaf in inputs
    ]
    # Python's own numbers in the weights are settings, such as a count of heads, and stay as they are.
    arrays, make_weights = with_leaves(weights, lambda leaf: hasattr(leaf, "shape"))

    def call(inputs: Sequence[Any], arrays: Sequence[Any]) -> Any:
        values = make_arguments(inputs)
        keywords = dict(zip(function._kwargs, values[count:], strict=True))
        return function._function(*[make_weights(arrays)][:skipped], *values[:count], **keywords)

    lowered = lower(call, inputs, arrays, donated)
    results: list[str] = []
    result_tree = _describe(lowered.results, "result", results, is_dynamic)
    return _Variant(
        lowered, parameters, results, {"function": name, "arguments": argument_trees, "results": result_tree}
    )
