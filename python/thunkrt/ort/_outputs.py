"""A model's outputs, as ONNX Runtime describes and gives them."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from thunkrt._port import Port
from thunkrt.ort import _types
from thunkrt.ort._metadata import Dimension, NodeArg

Conversion: TypeAlias = Callable[[NDArray[Any]], Any]


def describe_output(described: Sequence[Any], port: Port | None, symbols: Collection[Dimension]) -> NodeArg:
    """What the model declares, filled in with the sizes and the inputs' `symbols` that the compiler has found."""
    name, spelling, dims = described
    declared = [symbol or None if size is None else size for size, symbol, _ in dims or ()]
    if port is None or spelling.startswith("seq"):
        return NodeArg(name, spelling, declared)
    found = [size if isinstance(size, int) or size in symbols and size != "?" else None for size in port.shape]
    if dims is None:
        declared = found
    elif len(declared) == len(found):
        declared = [_merge(*pair) for pair in zip(declared, found, strict=True)]
    return NodeArg(name, spelling if spelling in _types.NUMBERS else _types.SPELLINGS[port.element_type], declared)


def _merge(declared: Dimension, found: Dimension) -> Dimension:
    return found if declared is None or isinstance(declared, str) and isinstance(found, int) else declared


def conversion_for(spelling: str, port: Port) -> Conversion | None:
    """Makes a classifier's text or maps from the numbers that stand for them."""
    if not port.labels:
        return None
    if port.dtype.kind == "i":
        texts = np.array(port.labels, object)
        return lambda indices: texts[indices.reshape(-1)].reshape(indices.shape)
    labels: list[Any] = [*map(int, port.labels)] if "map(int64" in spelling else [*port.labels]
    # ONNX Runtime's maps are in the order of their keys.
    columns = np.array(sorted(range(len(labels)), key=labels.__getitem__))
    keys = sorted(labels)
    return lambda scores: [
        dict(zip(keys, row, strict=True)) for row in scores.reshape(-1, len(keys)).take(columns, 1).tolist()
    ]
