"""A model's inputs as it declares them, and checking values against them as ONNX Runtime does."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thunkrt.ort import _errors, _types
from thunkrt.ort._metadata import Dimension, NodeArg
from thunkrt.ort._options import SessionOptions
from thunkrt.ort._values import OrtValue

# What some exporters call every dimension that has no name.
_PLACEHOLDERS = ("?", "None", "-1")


class Input:
    def __init__(self, described: Sequence[Any], options: SessionOptions) -> None:
        self.name, self.type, dims = described
        self.dtype = _types.dtype_for(self.type)
        self.has_rank = dims is not None
        self.dims: list[Dimension] = []
        self.is_overridden = False
        for size, symbol, denotation in dims or ():
            chosen = options._by_name.get(symbol, options._by_denotation.get(denotation.lower()))
            if size is not None and chosen not in (None, size):
                raise _errors.InvalidArgument.saying(f"a dimension of {self.name} is {size}, and cannot be {chosen}")
            self.is_overridden |= size is None and chosen is not None
            self.dims.append(next((one for one in (size, chosen) if one is not None), symbol or None))

    def describe(self) -> NodeArg:
        return NodeArg(self.name, self.type, self.dims)

    def accept(self, value: Any) -> NDArray[Any]:
        """A dense array. Lists take the input's type, but arrays must have it."""
        if isinstance(value, OrtValue):
            value = value.numpy()
        elif isinstance(value, list | int | float) and not isinstance(value, np.generic):
            value = np.array(value, self.dtype)
        elif value is None:
            raise _errors.Fail.saying(f"Missing Input: {self.name}")
        elif not isinstance(value, np.ndarray | np.generic):
            raise RuntimeError(f"Input must be a list or a single numpy array for input '{self.name}': {type(value)}")
        if value.dtype != self.dtype and (actual := _types.spell(value.dtype)) != self.type:
            message = f"Unexpected input data type. Actual: ({actual}) , expected: ({self.type})"
            raise _errors.InvalidArgument.saying(f"{message} for input: {self.name}")
        array = np.asarray(value, self.dtype, order="C")
        if self.dims:  # A scalar's shape is not checked, as some exporters declare one for any rank.
            self._check_shape(array.shape)
        return array if array.flags.aligned else array.copy()

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) != len(self.dims):
            fault = f"Invalid rank for input: {self.name} Got: {len(shape)} Expected: {len(self.dims)}"
        elif wrong := [d for d, size in enumerate(self.dims) if isinstance(size, int) and size != shape[d]]:
            listed = "".join(f" index: {d} Got: {shape[d]} Expected: {self.dims[d]}\n" for d in wrong)
            fault = f"Got invalid dimensions for input: {self.name} for the following indices\n{listed}"
        else:
            return
        raise _errors.InvalidArgument.saying(f"{fault} Please fix either the inputs/outputs or the model.")

    def spell(self, rank: int, with_names: bool) -> tuple[str, ...]:
        """Its shape for the compiler, to which "?" is a free size, and "?n" one that is called n."""
        return tuple(
            str(size) if isinstance(size, int) else f"?{size}" if with_names and _is_name(size) else "?"
            for size in self.dims or [None] * rank
        )


def _is_name(size: Dimension) -> bool:
    return isinstance(size, str) and size not in _PLACEHOLDERS


def names_hold(inputs: Iterable[Input], arrays: Mapping[str, NDArray[Any]]) -> bool:
    """Whether dimensions of one name have one size. ONNX Runtime never checks, so many models do not care."""
    sizes: dict[Dimension, int] = {}
    return all(
        sizes.setdefault(name, size) == size
        for one in inputs
        for name, size in zip(one.dims, arrays[one.name].shape, strict=False)
        if _is_name(name)
    )
