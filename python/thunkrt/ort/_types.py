"""Element types, as ONNX Runtime spells them, as ONNX numbers them, and in NumPy."""

from typing import Any

import numpy as np

from thunkrt._arrays import dtype_of

STRING = "tensor(string)"

# ONNX's name and number for each of our types.
_ELEMENTS = {
    "f32": ("float", 1),
    "u8": ("uint8", 2),
    "s8": ("int8", 3),
    "u16": ("uint16", 4),
    "s16": ("int16", 5),
    "s32": ("int32", 6),
    "s64": ("int64", 7),
    "pred": ("bool", 9),
    "f16": ("float16", 10),
    "f64": ("double", 11),
    "u32": ("uint32", 12),
    "u64": ("uint64", 13),
    "c64": ("complex64", 14),
    "c128": ("complex128", 15),
    "bf16": ("bfloat16", 16),
    "f8e4m3fn": ("float8e4m3fn", 17),
    "f8e5m2": ("float8e5m2", 19),
    "u4": ("uint4", 21),
    "s4": ("int4", 22),
}
SPELLINGS = {ours: f"tensor({name})" for ours, (name, _) in _ELEMENTS.items()}
NUMBERS = {f"tensor({name})": number for name, number in _ELEMENTS.values()} | {STRING: 8}
_OURS = {spelling: ours for ours, spelling in SPELLINGS.items()}


def dtype_for(spelling: str) -> np.dtype[Any] | None:
    """None for what is no tensor of numbers."""
    return dtype_of(_OURS[spelling]) if spelling in _OURS else None


def spell(dtype: np.dtype[Any]) -> str:
    if dtype.kind in "OSU":
        return STRING
    native = dtype if dtype.isnative else dtype.newbyteorder("=")
    return next((spelling for ours, spelling in SPELLINGS.items() if dtype_of(ours) == native), f"tensor({dtype})")


def resolve(element_type: Any) -> tuple[str, np.dtype[Any]]:
    """The spelling and dtype for ONNX's number, or for anything that NumPy takes for a dtype."""
    if isinstance(element_type, int):
        spelling = next((spelling for spelling, number in NUMBERS.items() if number == element_type), "")
    else:
        spelling = spell(np.dtype(element_type))
    if (dtype := dtype_for(spelling)) is None:
        raise RuntimeError(f"only tensors of numbers can be made or bound, not those of {element_type}")
    return spelling, dtype
