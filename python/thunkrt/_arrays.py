"""Element types, and NumPy's view of other libraries' arrays."""

import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thunkrt import _runtime

_DTYPE_NAMES = {
    "pred": "bool",
    **{f"s{bits}": f"int{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
    "bf16": "bfloat16",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}
_ELEMENT_TYPES = {name: element_type for element_type, name in _DTYPE_NAMES.items()}

# The types that DLPack has and NumPy lacks, by DLDataTypeCode and size in bytes.
_DLPACK_TYPES = {(4, 2): "bf16", (10, 1): "f8e4m3fn", (12, 1): "f8e5m2"}


@cache
def dtype_of(element_type: str) -> np.dtype[Any]:
    """A type that NumPy lacks comes from ml_dtypes, or is raw bytes if that is not installed."""
    name = _DTYPE_NAMES[element_type]
    if hasattr(np, name) or name == "bool":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        return np.dtype("V2" if element_type == "bf16" else "V1")
    return np.dtype(getattr(ml_dtypes, name))


def element_type_of(dtype: np.dtype[Any]) -> str:
    if dtype.name not in _ELEMENT_TYPES:
        raise TypeError(f"thunkrt has no element type for {dtype}")
    return _ELEMENT_TYPES[dtype.name]


def as_array(value: Any) -> NDArray[Any]:
    """Shares the memory of an array or DLPack tensor. A typed random key gives its integers."""
    jax = sys.modules.get("jax")
    if jax is not None and isinstance(value, jax.Array):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(value) if is_key else value)
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError("the mask of a masked array would be lost; pass array.filled(value)")
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as refusal:
        try:
            untyped, code = _runtime.view_dlpack(value.__dlpack__())
            return untyped.view(dtype_of(_DLPACK_TYPES[code, untyped.itemsize]))
        except (BufferError, KeyError, TypeError):
            raise refusal from None


def convert(array: NDArray[Any], dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    """Floats may round, though not to zero in 8 bits. Any other change of a value is an error about `what`."""
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        # "safe" alone is not enough: it takes int64 to float64, and int8 to the 8-bit floats.
        if np.can_cast(array.dtype, dtype, "safe") and dtype.itemsize > array.itemsize:
            return converted
        if array.dtype.kind in "fc" and array.itemsize > 1:
            changed = (np.isfinite(converted) != np.isfinite(array)) | (np.isnan(converted) != np.isnan(array))
            if dtype.itemsize == 1:
                changed |= (converted == 0) & (array != 0)
        else:
            # A long double holds every integer and every float.
            before, after = array.astype(np.longdouble), converted.real.astype(np.longdouble)
            changed = (before != after) & ~(np.isnan(before) & np.isnan(after))
    if changed.any():
        raise ValueError(f"the value {array[changed][0]} is out of range for {what}, or is not exact in {dtype}")
    return converted
