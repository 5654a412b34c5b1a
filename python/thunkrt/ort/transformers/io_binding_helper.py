"""What Optimum imports to translate types."""

from typing import Any, TypeVar

from thunkrt.ort import InferenceSession, _types

T = TypeVar("T")


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _look_up({port.name: port.type for port in ort_session.get_inputs()}, name)

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _look_up({port.name: port.type for port in ort_session.get_outputs()}, name)

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return _look_up(_types.NUMBERS, ort_type)

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        if (dtype := _types.dtype_for(ort_type)) is None:
            raise ValueError(f"NumPy has no type for {ort_type}")
        return dtype.type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        name = ort_type.removeprefix("tensor(").removesuffix(")").replace("float8", "float8_")
        if not isinstance(dtype := getattr(torch, name, None), torch.dtype):
            raise ValueError(f"PyTorch has no type for {ort_type}")
        return dtype

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        ports = ort_session.get_inputs() + ort_session.get_outputs()
        return {port.name: TypeHelper.ort_type_to_onnx_type(port.type) for port in ports}


def _look_up(table: dict[str, T], key: str) -> T:
    if key not in table:
        raise ValueError(f"{key} is not among {[*table]}")
    return table[key]
