"""From JAX functions to a .thunk file."""

import inspect
import itertools
import json
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from thunkrt import _room, _trees
from thunkrt._compile import finish
from thunkrt._dimensions import Dimensions, names_in
from thunkrt._executable import Executable, Path
from thunkrt._progress import Progress

if TYPE_CHECKING:
    from jax.export import Exported

    from thunkrt._lowering import Lowered


@dataclass(frozen=True)
class Spec:
    """Stands for an example array. A dimension may be a name, or a formula such as "2*n + 1"."""

    shape: Sequence[int | str]
    dtype: DTypeLike = np.float32


class Function:
    """A function with its example arguments, for `export` to make one of several in a file."""

    def __init__(
        self,
        function: "Callable[..., Any] | Exported",
        /,
        *example_args: Any,
        example_kwargs: Mapping[str, Any] | None = None,
        donate: Collection[str] = (),
    ) -> None:
        self._function: Any = function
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
    function: "Callable[..., Any] | Exported | Mapping[str, Function]",
    /,
    *example_args: Any,
    example_kwargs: Mapping[str, Any] | None = None,
    weights: Any = None,
    path: Path | None = None,
    sizes: Mapping[str, Sequence[int]] | None = None,
    constraints: Sequence[str] = (),
    donate: Collection[str] = (),
    custom_calls: Collection[str] = (),
    optimize: bool = True,
) -> Executable:
    """Compiles a JAX function or export, or several by name, and saves the result to `path` if there is one.

    Example arguments are pytrees of arrays, `jax.ShapeDtypeStruct` or `Spec`; only shapes and types matter. `weights`
    is a pytree that each function takes before its other arguments, and that is stored in the file once. A named
    dimension is free, within `constraints` such as "n >= 2", unless `sizes` lists its values: then each combination
    becomes an entry point. `donate` names the arguments whose memory a call may hand over to results.
    `custom_calls` names the targets that the host will register; any other gets a warning.
    """
    _room.check_for("_compiler")
    from thunkrt import _compiler

    if not isinstance(function, Mapping):
        function = {"main": Function(function, *example_args, example_kwargs=example_kwargs, donate=donate)}
    elif example_args or example_kwargs or donate:
        raise TypeError("with several functions, give each thunkrt.Function its own examples and donations")
    functions = {name: _as_function(one, weights is not None) for name, one in function.items()}
    sizes = sizes or {}
    constraints = [constraints] if isinstance(constraints, str) else constraints
    named = {name: names_in(_dimensions_of(one), sizes) for name, one in functions.items()}
    if unused := {*sizes, *names_in(constraints)}.difference(*named.values()):
        raise ValueError(f"no thunkrt.Spec has the dimensions {sorted(unused)}")
    variants: dict[str, _Variant] = {}
    for name, one in functions.items():
        for bound in _combinations(named[name], sizes):
            entry = "_".join([name, *(f"{dimension}{size}" for dimension, size in bound.items())])
            if entry in variants:
                raise ValueError(f"two entry points would be called {entry}")
            variants[entry] = _lower(name, one, weights, Dimensions(_dimensions_of(one), bound, constraints))
    lowered = [variant.lowered for variant in variants.values()]
    texts, constants = [one.stablehlo for one in lowered], [one.weights for one in lowered]
    with Progress("compiling") as tick:
        program = _compiler.compile_hlo(texts, [*variants], constants, [one.shapes for one in lowered], optimize, tick)
    expected = {custom_calls} if isinstance(custom_calls, str) else set(custom_calls)
    for target, source in program.custom_calls().items():
        if target not in expected:
            remedy = "The file runs only in a C or C++ host that registers it; if yours does, list it in `custom_calls`"
            warnings.warn(f"{unprovided(target, source)}. {remedy}", stacklevel=2)
    for index, variant in enumerate(variants.values()):
        program.name_ports(index, variant.parameters, variant.results)
    program.metadata = {_trees.METADATA_KEY: json.dumps({name: variant.trees for name, variant in variants.items()})}
    return finish(program, path)


def unprovided(target: str, source: str) -> str:
    return f"nothing provides the custom call {target!r}" + (f" at {source}" if source else "")


def _as_function(function: Function, has_weights: bool) -> Function:
    """An export is called as any function is, and has examples of its own."""
    import jax

    exported = function._function
    if not isinstance(exported, jax.export.Exported):
        return function
    args, kwargs = function._args, function._kwargs
    if not args and not kwargs:
        structs = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in exported.in_avals]
        args, kwargs = jax.tree.unflatten(exported.in_tree, structs)
        args = args[1:] if has_weights else args
    return Function(exported.call, *args, example_kwargs=kwargs, donate=function._donate)


def _dimensions_of(function: Function) -> list[Any]:
    import jax

    leaves = jax.tree.leaves((function._args, function._kwargs))
    return [size for leaf in leaves if isinstance(leaf, Spec | jax.ShapeDtypeStruct) for size in leaf.shape]


def _combinations(dimensions: set[str], sizes: Mapping[str, Sequence[int]]) -> Iterator[dict[str, int]]:
    names = [name for name in sizes if name in dimensions]
    if empty := [name for name in names if len(sizes[name]) == 0]:
        raise ValueError(f"`sizes` must list values for the dimensions {empty}")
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


def _lower(name: str, function: Function, weights: Any, dimensions: Dimensions) -> _Variant:
    import jax

    from thunkrt._callbacks import with_errors_thrown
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
    inputs = [dimensions.struct(leaf) if isinstance(leaf, Spec | jax.ShapeDtypeStruct) else leaf for leaf in inputs]
    # Python's own numbers in the weights are settings, such as a count of heads, and stay as they are.
    arrays, make_weights = with_leaves(weights, lambda leaf: hasattr(leaf, "shape"))

    def call(inputs: Sequence[Any], arrays: Sequence[Any]) -> Any:
        values = make_arguments(inputs)
        keywords = dict(zip(function._kwargs, values[count:], strict=True))
        return with_errors_thrown(function._function(*[make_weights(arrays)][:skipped], *values[:count], **keywords))

    lowered = lower(call, inputs, arrays, donated)
    results: list[str] = []
    result_tree = _describe(lowered.results, "result", results, is_dynamic)
    return _Variant(
        lowered, parameters, results, {"function": name, "arguments": argument_trees, "results": result_tree}
    )
