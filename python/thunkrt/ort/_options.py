"""`SessionOptions` and `RunOptions`. What only tunes ONNX Runtime is kept, and has no effect."""

import copy
import operator
import os
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from thunkrt import _runtime
from thunkrt.ort import _errors
from thunkrt.ort._environment import check_providers
from thunkrt.ort._values import OrtValue


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Options:
    """Fields keep the types of their defaults, and a misspelt one is an error."""

    __slots__ = ("_entries",)
    _DEFAULTS: ClassVar[dict[str, Any]]

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}
        for name, value in self._DEFAULTS.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._DEFAULTS:
            default = self._DEFAULTS[name]
            if isinstance(default, str):
                value = os.fspath(value)
            else:
                value = type(default)(value if isinstance(default, bool) else operator.index(value))
        super().__setattr__(name, value)

    def _add_entry(self, key: str, value: str) -> None:
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(f"the key and value of a configuration entry are text, not {key!r} and {value!r}")
        self._entries[key] = value

    def _get_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"{type(self).__name__} does not have configuration with key: {key}")
        return self._entries[key]


class SessionOptions(_Options):
    """`intra_op_num_threads` caps the threads of each run."""

    _DEFAULTS: ClassVar[dict[str, Any]] = {
        "enable_cpu_mem_arena": True,
        "enable_mem_pattern": True,
        "enable_mem_reuse": True,
        "enable_profiling": False,
        "execution_mode": ExecutionMode.ORT_SEQUENTIAL,
        "execution_order": ExecutionOrder.DEFAULT,
        "graph_optimization_level": GraphOptimizationLevel.ORT_ENABLE_ALL,
        "inter_op_num_threads": 0,
        "intra_op_num_threads": 0,
        "log_severity_level": -1,
        "log_verbosity_level": 0,
        "logid": "",
        "optimized_model_filepath": "",
        "profile_file_prefix": "onnxruntime_profile_",
        "use_deterministic_compute": False,
        "use_per_session_threads": True,
    }
    __slots__ = (*_DEFAULTS, "_by_name", "_by_denotation", "_initializers", "_files", "_is_cancelled", "_providers")
    enable_profiling: bool
    intra_op_num_threads: int
    optimized_model_filepath: str
    profile_file_prefix: str

    def __init__(self) -> None:
        super().__init__()
        self._by_name: dict[str, int] = {}
        self._by_denotation: dict[str, int] = {}
        self._initializers: dict[str, NDArray[Any]] = {}
        self._files: dict[str, NDArray[np.uint8]] = {}
        self._providers: list[Any] = []
        self._is_cancelled = False

    def _snapshot(self) -> "SessionOptions":
        """What a session keeps, since these options may go on to make another."""
        kept = SessionOptions()
        for name in (*_Options.__slots__, *SessionOptions.__slots__):
            setattr(kept, name, copy.copy(getattr(self, name)))
        return kept

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._get_entry

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._by_name[name] = operator.index(size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        self._by_denotation[denotation.lower()] = operator.index(size)

    def add_initializer(self, name: str, value: OrtValue, /) -> None:
        """Takes the place of the model's initializer of that name."""
        self._initializers[name] = value.numpy()

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue], /) -> None:
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._files[name] = np.frombuffer(buffer, np.uint8, length)

    def add_provider(self, name: str, options: dict[str, str], /) -> None:
        check_providers([name], [options])
        self._providers.append(name)

    def add_provider_for_devices(self, devices: Sequence[Any], options: dict[str, str], /) -> None:
        for device in devices:
            self.add_provider(device.ep_name, options)

    def has_providers(self) -> bool:
        return bool(self._providers)

    def set_load_cancellation_flag(self, value: bool, /) -> None:
        self._is_cancelled = bool(value)

    def register_custom_ops_library(self, path: str, /) -> None:
        raise _errors.Fail.saying(f"Failed to load library {path}: thunkrt cannot run ONNX Runtime's custom operators")


class RunOptions(_Options):
    _DEFAULTS: ClassVar[dict[str, Any]] = {
        "log_severity_level": -1,
        "log_verbosity_level": 0,
        "logid": "",
        "only_execute_path_to_fetches": False,
    }
    __slots__ = (*_DEFAULTS, "_stopper")

    def __init__(self) -> None:
        super().__init__()
        self._stopper = _runtime.Stopper()

    @property
    def terminate(self) -> bool:
        """While it is true, the runs that are given these options fail, whether they have begun or not."""
        return self._stopper.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stopper.is_set = bool(value)

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._get_entry
