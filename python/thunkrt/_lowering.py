"""From a JAX function to HLO text, with its weights and closed-over arrays kept apart as binary data."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, jaxpr_as_fun, primitives

from thunkrt._compile import as_weight

if TYPE_CHECKING:
    from thunkrt._compiler import Weight


@dataclass(frozen=True)
class Lowered:
    hlo: str
    weights: list["Weight"]
    results: Any
    """A pytree of jax.ShapeDtypeStruct."""


def is_dynamic(leaf: Any) -> bool:
    """Whether a leaf is data, and not something like an Equinox module's activation function."""
    return isinstance(leaf, int | float | complex) or (hasattr(leaf, "shape") and hasattr(leaf, "dtype"))


def with_leaves(tree: Any, chosen: Callable[[Any], bool]) -> tuple[list[Any], Callable[[Sequence[Any]], Any]]:
    """The chosen leaves of a pytree, and a function that makes the tree again with others in their place."""
    leaves, structure = jax.tree.flatten(tree)

    def rebuild(values: Sequence[Any]) -> Any:
        remaining = iter(values)
        return jax.tree.unflatten(structure, [next(remaining) if chosen(leaf) else leaf for leaf in leaves])

    return [leaf for leaf in leaves if chosen(leaf)], rebuild


def lower(
    function: Callable[[Sequence[Any], Sequence[Any]], Any],
    inputs: Sequence[Any],
    weights: Sequence[Any] = (),
    donated: Collection[int] = (),
) -> Lowered:
    """Lowers `function(inputs, weights)`. The module's first parameters are the inputs, used or not."""
    traced, results = jax.make_jaxpr(function, return_shape=True)(inputs, weights)
    traced = _hoist_constants(traced, [*inputs, *weights])
    num_arguments = len(inputs) + len(weights)

    def main(*flat: Any) -> Any:
        return jaxpr_as_fun(ClosedJaxpr(traced.jaxpr, flat[num_arguments:]))(*flat[:num_arguments])

    avals = [*traced.in_avals, *(variable.aval for variable in traced.jaxpr.constvars)]
    structs = [jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type) for aval in avals]
    jitted = jax.jit(main, keep_unused=True, donate_argnums=tuple(donated))
    hlo = jitted.trace(*structs).lower(lowering_platforms=("cpu",)).as_text("hlo", debug_info=True)
    constants = [
        as_weight(f"arg{number}", _with_dtype(value, avals[number].dtype))
        for number, value in enumerate([*weights, *traced.consts], len(inputs))
    ]
    return Lowered(hlo, constants, results)


def _with_dtype(value: Any, dtype: Any) -> Any:
    """Rounds a float64 array to float32, say, as JAX would."""
    return value if getattr(value, "dtype", None) == dtype else np.asarray(value, dtype)


def _hides_constants(equation: Any) -> bool:
    if equation.primitive is not primitives.jit_p:
        return False
    inner = equation.params["jaxpr"]
    return bool(inner.consts) or any(map(_hides_constants, inner.eqns))


def _hoist_constants(traced: ClosedJaxpr, arguments: Sequence[Any]) -> ClosedJaxpr:
    """Inlines the calls of jax.jit that close over arrays, which would otherwise be printed as text."""
    while any(map(_hides_constants, traced.eqns)):
        equations = [
            equation.replace(params={**equation.params, "inline": True}) if _hides_constants(equation) else equation
            for equation in traced.eqns
        ]
        inlining: Jaxpr = traced.jaxpr.replace(eqns=equations)
        traced = jax.make_jaxpr(jaxpr_as_fun(ClosedJaxpr(inlining, traced.consts)))(*arguments)
    return traced
