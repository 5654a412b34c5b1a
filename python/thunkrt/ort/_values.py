"""`OrtValue`: a NumPy array under another interface."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from thunkrt._arrays import as_array
from thunkrt.ort import _types
from thunkrt.ort._environment import expect_cpu


class OrtValue:
    """A tensor, or the maps that a classifier gives. It shares the memory of a dense array that it is made from."""

    def __init__(self, value: Any, data_type: str) -> None:
        self._value = value
        self._data_type = data_type

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        expect_cpu(device_type)
        spelling, dtype = _types.resolve(numpy_obj.dtype)
        return cls(np.asarray(numpy_obj, dtype, order="C"), spelling)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> Self:
        """Reads the bits of `data` as those of a type that NumPy may lack."""
        spelling, dtype = _types.resolve(onnx_element_type)
        if dtype.itemsize != data.itemsize or spelling.endswith("int4)"):
            raise RuntimeError(f"the elements of a {spelling} are not of the size of {data.dtype}")
        return cls(np.asarray(data, order="C").view(dtype), spelling)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: Any = None,
    ) -> Self:
        expect_cpu(device_type)
        spelling, dtype = _types.resolve(element_type)
        return cls(np.zeros(shape, dtype), spelling)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        array = as_array(data if hasattr(data, "__dlpack__") else _Capsule(data))
        return cls.ortvalue_from_numpy(array)

    def numpy(self) -> NDArray[Any]:
        if not self.is_tensor():
            raise RuntimeError(f"Only OrtValues that are Tensors are convertible to Numpy objects: {self._data_type}")
        array: NDArray[Any] = self._value
        return array.view()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        if not isinstance(data, np.ndarray | OrtValue):
            raise TypeError("data must be a numpy.ndarray or an OrtValue.")
        source, target = np.asarray(data), self.numpy()
        if source.size != target.size or source.dtype != target.dtype:
            raise RuntimeError(f"{source.size} of {source.dtype} do not fill {target.size} of {target.dtype}")
        target[...] = source.reshape(target.shape)

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return [*self.numpy().shape]

    def data_type(self) -> str:
        return self._data_type

    def element_type(self) -> int:
        return _types.NUMBERS[self._data_type]

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False


class _Capsule:
    """A bare DLPack capsule, as NumPy takes one."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_: Any) -> Any:
        return self._capsule


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: Any = None) -> None:
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)
