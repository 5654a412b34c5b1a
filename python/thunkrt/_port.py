"""Parameters and results, and making a value fit one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thunkrt._arrays import as_array, convert, dtype_of

# What NumPy makes of Python's numbers, and the element types that each may narrow to, by first letter.
_NARROWING = {"int64": "sufbc", "float64": "fbc", "complex128": "c"}


@dataclass(frozen=True)
class Port:
    """A parameter or result of an entry point."""

    name: str
    element_type: str
    shape: tuple[int | str, ...]
    """A dimension that arrives with the call is its formula, such as "batch". One that depends on data is "?"."""
    layout: tuple[int, ...]
    """Dimension numbers from minor to major: (1, 0) is row-major."""
    alias: int | None
    """The result that can take over this parameter's memory, or the reverse."""
    labels: tuple[str, ...] = ()
    """A classifier's classes. Integer elements are indices into them, and other results have a column for each."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.element_type)

    @property
    def is_free(self) -> bool:
        return any(isinstance(size, str) for size in self.shape)

    def __str__(self) -> str:
        return f"{self.name}: {self.element_type}[{','.join(map(str, self.shape))}]"


def fit(value: Any, port: Port) -> NDArray[Any]:
    """`value` with the port's type and layout. It is copied only if it must be."""
    array = as_array(value)
    if array.shape != port.shape and not _takes(port.shape, array.shape):
        raise ValueError(f"the parameter {port} cannot take an array of shape {array.shape}")
    if array.dtype != port.dtype:
        array = _convert(array, port)
    major_to_minor = port.layout[::-1]
    ordered = array.transpose(major_to_minor)
    if ordered.flags.c_contiguous and ordered.flags.aligned:
        return array
    return ordered.copy().transpose(np.argsort(major_to_minor))


def _takes(dims: tuple[int | str, ...], shape: tuple[int, ...]) -> bool:
    """Free dimensions are checked once they are bound."""
    return len(dims) == len(shape) and all(
        isinstance(dim, str) or dim == size for dim, size in zip(dims, shape, strict=True)
    )


def _convert(array: NDArray[Any], port: Port) -> NDArray[Any]:
    """Widens any array, and narrows those of NumPy's default types, if their values fit."""
    if port.dtype.type is np.void:
        raise TypeError(f"the parameter {port} takes raw {port.dtype} bytes; install ml_dtypes for its own type")
    narrows = port.element_type[0] in _NARROWING.get(array.dtype.name, "")
    if not narrows and not np.can_cast(array.dtype, port.dtype, "safe"):
        raise TypeError(f"the parameter {port} cannot take {array.dtype} elements")
    return convert(array, port.dtype, f"the parameter {port}")
