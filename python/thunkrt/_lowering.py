"""From a JAX function to StableHLO, with its weights and closed-over arrays kept apart as binary data."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, Primitive, jaxpr_as_fun, primitives
from jax.interpreters.mlir import LoweringParameters

from thunkrt._arrays import convert
from thunkrt._callbacks import lowering_rules
from thunkrt._compile import as_weight
from thunkrt._dimensions import spell
from thunkrt._mlir import generic_form

if TYPE_CHECKING:
    from thunkrt._compiler import Weight


@dataclass(frozen=True)
class Lowered:
    stablehlo: str
    weights: list["Weight"]
    shapes: dict[str, list[str]]
    """Those of the inputs that have free sizes."""
    results: Any
    """A pytree of jax.ShapeDtypeStruct, and of the leaves that are not data."""


def is_dynamic(leaf: Any) -> bool:
    """Whether a leaf is data, and not something like an Equinox module's activation function."""
    return isinstance(leaf, int | float | complex) or (hasattr(leaf, "shape") and hasattr(leaf, "dtype"))


def with_leaves(tree: Any, chosen: Callable[[Any], bool]) -> tuple[list[Any], Callable[[Sequence[Any]], Any]]:
    """The chosen leaves of a pytree, and a function that makes the tree again with others in their place."""
    leaves, structure = jax.tree.flatten(tree)
    # The function keeps none of the chosen leaves alive.
    others = {i: leaf for i, leaf in enumerate(leaves) if not chosen(leaf)}
    count = len(leaves)

    def rebuild(values: Sequence[Any]) -> Any:
        remaining = iter(values)
        return jax.tree.unflatten(structure, [others[i] if i in others else next(remaining) for i in range(count)])

    return [leaf for leaf in leaves if chosen(leaf)], rebuild


def lower(
    function: Callable[[Sequence[Any], Sequence[Any]], Any],
    inputs: Sequence[Any],
    weights: Sequence[Any] = (),
    donated: Collection[int] = (),
) -> Lowered:
    """Lowers `function(inputs, weights)`. The module's first parameters are the inputs, used or not."""
    returned = []

    def data_of_function(*arguments: Sequence[Any]) -> list[Any]:
        data, make_results = with_leaves(function(*arguments), is_dynamic)
        returned.append(make_results)
        return data

    traced, data = jax.make_jaxpr(data_of_function, return_shape=True)(inputs, weights)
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
    shapes = {f"arg{i}": [*map(spell, _stored(aval).shape)] for i, aval in enumerate(avals) if _is_free(aval)}
    constants = [
        as_weight(f"arg{number}", _with_dtype(value, avals[number].dtype))
        for number, value in enumerate([*weights, *traced.consts], len(inputs))
    ]
    return Lowered(generic_form(_module(jitted, structs)), constants, shapes, returned[0](data))


def _stored(array: Any) -> Any:
    """The type of an array as the module has it, where a random key is its integers."""
    is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    return jax.eval_shape(jax.random.key_data, array) if is_key else array


def _is_free(array: Any) -> bool:
    return any(map(jax.export.is_symbolic_dim, array.shape))


def _module(jitted: Any, structs: Sequence[Any]) -> str | bytes:
    """Only an export reads and checks free sizes. It keeps to the operations of older releases, which can be slower."""
    # JAX has no public way to lower a primitive differently for one module.
    parameters = LoweringParameters(override_lowering_rules=lowering_rules())
    lowered = jitted.trace(*structs).lower(lowering_platforms=("cpu",), _private_parameters=parameters)
    if not any(map(_is_free, structs)):
        return str(lowered.as_text(debug_info=True))
    # JAX's own promise about a custom call's future is no concern of ours.
    targets = set(re.findall(r'custom_call @"?([^"(]+)', lowered.as_text()))
    unchecked = [*map(jax.export.DisabledSafetyCheck.custom_call, targets)]
    exported = jax.export.export(
        jitted, platforms=["cpu"], disabled_checks=unchecked, _override_lowering_rules=lowering_rules()
    )(*structs)
    return bytes(exported.mlir_module_serialized)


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
