"""From a JAX function to StableHLO, with its weights and closed-over arrays kept apart as binary data."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, Primitive, jaxpr_as_fun, primitives

from thunkrt._arrays import convert
from thunkrt._compile import as_weight
from thunkrt._mlir import generic_form

if TYPE_CHECKING:
    from thunkrt._compiler import Weight


@dataclass(frozen=True)
class Lowered:
    stablehlo: str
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
    if any(map(_hides_constants, traced.eqns)):
        traced = jax.make_jaxpr(_with_constants_exposed(traced))(*inputs, *weights)
    if any(isinstance(constant, jax.Ref) for constant in traced.consts):
        raise TypeError("the function closes over a jax.Ref, whose changes would be lost; pass and return an array")
    num_arguments = len(inputs) + len(weights)

    def main(*flat: Any) -> Any:
        return jaxpr_as_fun(ClosedJaxpr(traced.jaxpr, flat[num_arguments:]))(*flat[:num_arguments])

    avals = [*traced.in_avals, *(variable.aval for variable in traced.jaxpr.constvars)]
    structs = [jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type) for aval in avals]
    jitted = jax.jit(main, keep_unused=True, donate_argnums=tuple(donated))
    module = jitted.trace(*structs).lower(lowering_platforms=("cpu",)).as_text(debug_info=True)
    constants = [
        as_weight(f"arg{number}", _with_dtype(value, avals[number].dtype))
        for number, value in enumerate([*weights, *traced.consts], len(inputs))
    ]
    return Lowered(generic_form(module), constants, results)


def _with_dtype(value: Any, dtype: Any) -> Any:
    """Rounds a float64 array to float32, say, as JAX would, but lets no value overflow."""
    return value if getattr(value, "dtype", None) == dtype else convert(np.asarray(value), dtype, "a weight")


def _hides_constants(equation: JaxprEqn) -> bool:
    """Whether this is a call of jax.jit that closes over arrays, which JAX would print as text."""
    if equation.primitive is not primitives.jit_p:
        return False
    inner = equation.params["jaxpr"]
    return bool(inner.consts) or any(map(_hides_constants, inner.eqns))


class _InlinedCall(Primitive):
    """Takes the place of such a call, and traces its body into the caller."""

    multiple_results = True

    def bind(self, *arguments: Any, jaxpr: ClosedJaxpr, **_: Any) -> Any:
        return _with_constants_exposed(jaxpr)(*arguments)


def _with_constants_exposed(traced: ClosedJaxpr) -> Any:
    """`traced` as a function that itself closes over the arrays of the calls in it."""
    inlined = _InlinedCall("inlined_call")
    equations = [one.replace(primitive=inlined) if _hides_constants(one) else one for one in traced.eqns]
    return jaxpr_as_fun(ClosedJaxpr(traced.jaxpr.replace(eqns=equations), traced.consts))
