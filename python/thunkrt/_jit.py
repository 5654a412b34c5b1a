"""A stand-in for jax.jit."""

import functools
import operator
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, overload

import numpy as np

from thunkrt import _room
from thunkrt._compile import finish
from thunkrt._export import positional_names, unprovided
from thunkrt._progress import Progress
from thunkrt.errors import Error, ErrorCode

# Those of JAX's settings that change what a function computes.
_settings = operator.attrgetter(
    "jax_enable_x64", "jax_default_matmul_precision", "jax_default_prng_impl", "jax_threefry_partitionable"
)


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Callable[..., Any]: ...
@overload
def jit(function: None = None, /, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Callable[..., Any]:
    """Compiles `function` once for each set of shapes, types and static arguments that it is called with.

    The options are jax.jit's `static_argnums`, `static_argnames`, `donate_argnums` and `donate_argnames`. Results are
    NumPy arrays, in the function's own pytree. Under one of JAX's transformations the function is called as it is.
    """
    if function is None:
        return functools.partial(jit, **options)
    cache = _Cache(function, **options)

    @functools.wraps(function)
    def jitted(*args: Any, **kwargs: Any) -> Any:
        return cache.call({**dict(enumerate(args)), **kwargs})

    return jitted


def _marked(function: Callable[..., Any], numbers: int | Iterable[int], names: str | Iterable[str]) -> set[int | str]:
    """Each marked argument, both by position and by name, since a call may pass it either way."""
    marked: set[int | str] = {*([numbers] if isinstance(numbers, int) else numbers)}
    marked |= {*([names] if isinstance(names, str) else names)}
    for number, name in enumerate(positional_names(function)):
        if number in marked or name in marked:
            marked |= {number, name}
    return marked


class _Cache:
    def __init__(
        self,
        function: Callable[..., Any],
        *,
        static_argnums: int | Iterable[int] = (),
        static_argnames: str | Iterable[str] = (),
        donate_argnums: int | Iterable[int] = (),
        donate_argnames: str | Iterable[str] = (),
    ) -> None:
        self._function = function
        self._static = _marked(function, static_argnums, static_argnames)
        self._donated = _marked(function, donate_argnums, donate_argnames)
        # As with jax.jit, a NumPy array that the caller made outlives its donation. Only our own results are reused.
        self._returned: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._compiled: dict[Hashable, Callable[[list[Any]], Any]] = {}

    def _apply(self, arguments: dict[Any, Any]) -> Any:
        args = [value for key, value in arguments.items() if isinstance(key, int)]
        return self._function(*args, **{key: value for key, value in arguments.items() if isinstance(key, str)})

    def call(self, arguments: dict[Any, Any]) -> Any:
        """`arguments` holds the positional ones by number, then the others by name."""
        import jax

        static = tuple((key, type(value), value) for key, value in arguments.items() if key in self._static)
        dynamic = {key: value for key, value in arguments.items() if key not in self._static}
        leaves, structure = jax.tree.flatten([*dynamic.values()])
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return self._apply(arguments)
        signature = (static, tuple(dynamic), structure, *map(_type_of, leaves), _settings(jax.config))
        if signature not in self._compiled:
            self._compiled[signature] = self._compile(arguments, dynamic)
        return self._compiled[signature](leaves)

    def _compile(self, arguments: dict[Any, Any], dynamic: dict[Any, Any]) -> Callable[[list[Any]], Any]:
        import jax

        _room.check_for("_compiler")
        from thunkrt import _compiler
        from thunkrt._lowering import is_dynamic, lower, with_leaves

        leaves, make_arguments = with_leaves([*dynamic.values()], is_dynamic)
        positions = [i for i, leaf in enumerate(jax.tree.leaves([*dynamic.values()])) if is_dynamic(leaf)]
        donated = tuple(
            key in self._donated for key, value in dynamic.items() for _ in with_leaves(value, is_dynamic)[0]
        )

        keys: dict[int, Any] = {}  # The kind of each result that is a random key.

        def call(inputs: Sequence[Any], _: Sequence[Any]) -> Any:
            results = self._apply(arguments | dict(zip(dynamic, make_arguments(inputs), strict=True)))
            for i, result in enumerate(with_leaves(results, is_dynamic)[0]):
                if jax.dtypes.issubdtype(jax.typeof(result).dtype, jax.dtypes.prng_key):
                    keys[i] = jax.random.key_impl(result)
            return results

        lowered = lower(call, leaves, donated=[i for i, is_donated in enumerate(donated) if is_donated])
        with Progress("compiling") as tick:
            program = _compiler.compile_hlo([lowered.stablehlo], ["main"], [lowered.weights], [], True, tick)
        if calls := program.custom_calls():
            raise Error("; ".join(unprovided(*one) for one in calls.items()), ErrorCode.NOT_FOUND)
        caller = finish(program, None)._callers[0]
        results, make_results = with_leaves(lowered.results, is_dynamic)

        def run(all_leaves: list[Any]) -> Any:
            leaves = [all_leaves[i] for i in positions]
            reused = tuple(asked and id(leaf) in self._returned for asked, leaf in zip(donated, leaves, strict=True))
            returned = caller.run(leaves, reused, 0)
            outputs = [returned] if len(results) == 1 else [*returned]
            if self._donated:
                self._returned.update((id(output), output) for output in outputs)
            for i, impl in keys.items():
                outputs[i] = jax.random.wrap_key_data(outputs[i], impl=impl)
            return make_results(outputs)

        return run


def _type_of(leaf: Any) -> Hashable:
    if isinstance(leaf, np.ndarray | np.generic) or hasattr(leaf, "weak_type"):
        return leaf.shape, leaf.dtype, getattr(leaf, "weak_type", False)
    import jax

    from thunkrt._lowering import is_dynamic

    return jax.typeof(leaf) if is_dynamic(leaf) else (type(leaf), leaf)
