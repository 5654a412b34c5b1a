"""`IOBinding`: inputs and outputs that stay bound from run to run."""

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from thunkrt.ort import _types
from thunkrt.ort._environment import expect_cpu
from thunkrt.ort._values import OrtValue

if TYPE_CHECKING:
    from thunkrt.ort._session import InferenceSession


def _value_at(address: int, device_type: str, element_type: Any, shape: Sequence[int]) -> OrtValue:
    expect_cpu(device_type)
    spelling, dtype = _types.resolve(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return OrtValue(np.empty(shape, dtype), spelling)
    if not address:
        raise RuntimeError("the address of the buffer to bind is null")
    memory = (ctypes.c_char * size).from_address(address)
    return OrtValue(np.frombuffer(memory, dtype).reshape(shape), spelling)


class IOBinding:
    """Inputs are read in place at each run. Results are copied to the memory that is bound for them, if any is."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        self._targets: dict[str, OrtValue | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if not self._session._model.has_input(name):
            raise RuntimeError(f"Failed to find NodeArg with name: {name} in the def list")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue.numpy())

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        self.bind_ortvalue_input(name, _value_at(buffer_ptr, device_type, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without a buffer, each run makes a new result, on the CPU whatever device is named."""
        if buffer_ptr is None:
            self._targets[name] = None
            self._results.pop(name, None)
        elif element_type is None or shape is None:
            raise ValueError("`element_type` and `shape` are to be provided if pre-allocated memory is provided")
        else:
            self.bind_ortvalue_output(name, _value_at(buffer_ptr, device_type, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = self._results[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        if missing := [name for name in self._targets if name not in self._results]:
            raise RuntimeError(f"the outputs {missing} have no values until the session has run")
        return [self._results[name] for name in self._targets]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [output._value.copy() for output in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """A CPU has nothing to wait for."""

    synchronize_outputs = synchronize_inputs

    def _deliver(self, results: Sequence[OrtValue]) -> None:
        for (name, target), result in zip(self._targets.items(), results, strict=True):
            if target is None:
                self._results[name] = result
                continue
            bound, made = (f"{value.data_type()} {value.shape()}" for value in (target, result))
            if bound != made:
                raise ValueError(f"the output {name} is {made}, but is bound to {bound}")
            target.update_inplace(result)
