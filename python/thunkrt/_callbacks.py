"""Lowers the callbacks that only print or raise to the `log` and `assert` thunks, and marks the others for refusal.

This is done while JAX lowers, not on the jaxpr, since libraries such as Lineax trace parts of themselves only then.
"""

import functools
import inspect
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import checkify, io_callback
from jax.extend import source_info_util
from jax.interpreters import mlir


class _Message:
    """Makes a format for a thunk, by letting Python's own formatting run on stand-ins for the arrays."""

    # No text has these characters, which are not valid Unicode.
    _FIELD = re.compile("\ud800([0-9]+)\ud801")

    def __init__(self) -> None:
        self._fields: list[tuple[Any, str]] = []

    def field(self, array: Any, style: str) -> str:
        self._fields.append((array, style))
        return f"\ud800{len(self._fields) - 1}\ud801"

    def emit(self, target: str, text: str, *first: Any) -> None:
        """Calls `target` on `first` and the arrays of the fields in `text`."""
        parts = self._FIELD.split(text.replace("{", "{{").replace("}", "}}"))
        fields = [self._fields[int(number)] for number in parts[1::2]]
        parts[1::2] = [f"{{:{style}}}" if style else "{}" for _, style in fields]
        config = json.dumps({"format": "".join(parts)})
        call = jax.ffi.ffi_call(
            target, (), has_side_effect=True, custom_call_api_version=2, legacy_backend_config=config
        )
        call(*first, *(array for array, _ in fields))


class _StandIn:
    def __init__(self, message: _Message, array: Any) -> None:
        self._message = message
        is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
        self._array = jax.random.key_data(array) if is_key else array

    def __format__(self, style: str) -> str:
        return self._message.field(self._array, style)

    def __repr__(self) -> str:
        return format(self)

    def __getitem__(self, index: Any) -> "_StandIn":
        return _StandIn(self._message, self._array[index])

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._array, name)
        return _StandIn(self._message, value) if isinstance(value, jax.Array) else value


def _print(*arrays: Any, fmt: str, in_tree: Any, static_args: Any, has_placeholders: bool, **_: Any) -> list[Any]:
    message = _Message()
    static, remaining = dict(static_args), iter(arrays)
    leaves = [static[i] if i in static else _StandIn(message, next(remaining)) for i in range(in_tree.num_leaves)]
    args, kwargs = jax.tree.unflatten(in_tree, leaves)
    message.emit("thunkrt.log", fmt.format(*args, **kwargs) if has_placeholders else " ".join([fmt, *map(str, args)]))
    return []


def _check(*arrays: Any, err_tree: Any, debug: bool) -> list[Any]:
    """Each kind of error has a flag, the code of the check that raised it, and values. The least code comes first."""
    if debug:  # Only checkify.checkify turns on a debug_check.
        return []
    (flags, codes, values), exceptions = jax.tree.unflatten(err_tree, arrays).tree_flatten()
    for code, exception in sorted(exceptions.items()):
        for kind, own in values.items():
            if len(own) == exception.num_leaves and jax.tree.unflatten(exception, own).get_effect_type() == kind:
                message = _Message()
                raised = jax.tree.unflatten(exception, [_StandIn(message, value) for value in own])
                with source_info_util.user_context(raised.traceback_info):
                    message.emit("thunkrt.assert", str(raised), ~(flags[kind] & (codes[kind] == code)))
    return []


def _raise(messages: Sequence[str], index: Any) -> None:
    chosen = index % len(messages)
    for number, text in enumerate(messages):
        _Message().emit("thunkrt.assert_if_used", str(text) or "equinox.error_if failed", chosen != number)


def _lower(function: Callable[..., Sequence[Any]]) -> Callable[..., Any]:
    return mlir.lower_fun(function, multiple_results=True)


def _refused(name: str) -> Callable[..., Any]:
    """The compiler lists such calls, with their lines, among whatever else it cannot compile."""

    def rule(context: Any, *operands: Any, **_: Any) -> Any:
        context.set_tokens_out(context.tokens_in)
        return jax.ffi.ffi_lowering(f"python.{name}", has_side_effect=True)(context, *operands)

    return rule


def _pure_callback(context: Any, *operands: Any, callback: Any, **_: Any) -> Any:
    """Equinox's error_if branches to a callback that raises, and a second that only a TPU reaches."""
    function = getattr(callback, "callback_func", None)
    name = getattr(function, "__name__", None) if getattr(function, "__module__", None) == "equinox._errors" else None
    if name not in ("raises", "tpu_msg"):
        return _refused("pure_callback")(context, *operands)

    def replacement(*arrays: Any) -> list[Any]:
        if name == "raises":
            _raise(inspect.getclosurevars(inspect.unwrap(callback.callback_func)).nonlocals["msgs"], *arrays)
        return [jnp.zeros(result.shape, result.dtype) for result in context.avals_out]

    return _lower(replacement)(context, *operands)


@functools.cache
def lowering_rules() -> tuple[tuple[Any, Any], ...]:
    """Primitives, which JAX does not name in public, and their rules."""
    uses: list[tuple[Callable[[Any], Any], Any]] = [
        (lambda x: jax.debug.print("{}", x), _lower(_print)),
        (lambda x: checkify.check(x, ""), _lower(_check)),
        (lambda x: jax.pure_callback(print, x, x), _pure_callback),
        (lambda x: io_callback(print, x, x), _refused("io_callback")),
        (lambda x: jax.debug.callback(print, x), _refused("debug.callback")),
    ]
    return tuple((jax.make_jaxpr(use)(True).eqns[-1].primitive, rule) for use, rule in uses)


def with_errors_thrown(results: Any) -> Any:
    """`results` with None in the place of each of checkify's errors, which fails the run instead."""

    def is_error(node: Any) -> bool:
        return isinstance(node, checkify.Error)

    leaves, structure = jax.tree.flatten(results, is_error)
    for error in filter(is_error, leaves):
        checkify.check_error(error)
    return jax.tree.unflatten(structure, [None if is_error(leaf) else leaf for leaf in leaves])
