"""Named dimensions, from the user's spelling to JAX's and on to the compiler's."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

# An identifier that is not called, as `mod` is in "mod(n, 2)".
_NAME = re.compile(r"\b[^\W\d]\w*\b(?!\s*\()")
_POLYNOMIAL = re.compile(r"[\w\s+*-]+", re.ASCII)


def names_in(dimensions: Iterable[Any], listed: Collection[str] = ()) -> set[str]:
    """One that is `listed` with its values is a name, however it is spelt."""
    return {name for text in map(str, dimensions) for name in ([text] if text in listed else _NAME.findall(text))}


def spell(dimension: Any) -> str:
    """The compiler learns what is more than a polynomial from the module's own assertions."""
    text = str(dimension)
    return text if text.isidentifier() or _POLYNOMIAL.fullmatch(text) else "?"


class Dimensions:
    """Those of one function's examples, with some names fixed at `values` and the others symbolic."""

    def __init__(self, dimensions: Sequence[Any], values: Mapping[str, int], constraints: Sequence[str]) -> None:
        import jax

        self._values = values
        scopes = [one.scope for one in dimensions if jax.export.is_symbolic_dim(one)]
        if scopes and constraints:
            raise ValueError("JAX's own symbolic dimensions get their constraints from jax.export.symbolic_shape")
        names = names_in(dimensions, values)
        relevant = [one for one in constraints if names_in([one]) <= names and names_in([one]) - {*values}]
        self._scope = scopes[0] if scopes else jax.export.SymbolicScope([*map(self._with_values, relevant)])

    def struct(self, example: Any) -> Any:
        """A `Spec` or a `jax.ShapeDtypeStruct`, as the latter."""
        import jax

        if isinstance(example, jax.ShapeDtypeStruct) and not names_in(example.shape) & {*self._values}:
            return example
        shape = [self._resolve(size) if isinstance(size, str) or names_in([size]) else size for size in example.shape]
        return jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(example.dtype, allow_extended_dtype=True))

    def _with_values(self, text: str) -> str:
        return _NAME.sub(lambda name: str(self._values.get(name[0], name[0])), text)

    def _resolve(self, dimension: Any) -> Any:
        import jax

        if str(dimension) in self._values:
            return self._values[str(dimension)]
        (size,) = jax.export.symbolic_shape(self._with_values(str(dimension)), scope=self._scope)
        return size
