"""Versions, devices, providers and what else belongs to no session. thunkrt answers as a build for CPUs does."""

import itertools
import operator
import sys
import warnings
from collections.abc import Iterator, Sequence
from enum import IntEnum
from types import SimpleNamespace
from typing import Any

from thunkrt import _runtime

# The release of ONNX Runtime whose interface this is. Libraries compare it.
VERSION = "1.32.0"
CPU_PROVIDER = "CPUExecutionProvider"

_DEVICE_TYPES = {"cpu": 0, "cuda": 1, "dml": 1, "gpu": 1, "webgpu": 1, "cann": 3, "npu": 3}

_seed: int | None = None


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"thunkrt {_runtime.version()}, with the interface of ONNX Runtime {VERSION}"


def print_debug_info() -> None:
    print(get_build_info(), f"Python {sys.version}", f"Providers: {get_available_providers()}", sep="\n")


def get_device() -> str:
    return "CPU"


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_ep_devices() -> list[SimpleNamespace]:
    return [SimpleNamespace(ep_name=CPU_PROVIDER, ep_vendor="thunkrt", ep_metadata={}, ep_options={})]


def has_collective_ops() -> bool:
    return False


def check_providers(providers: Sequence[Any] | None, options: Sequence[Any] | None) -> None:
    """Any other than the CPU's gets a warning, and the CPU runs the model."""
    if providers is None:
        return
    if not isinstance(providers, Sequence):
        raise ValueError("'providers' should be a sequence.")
    if options is not None and not (isinstance(options, Sequence) and len(options) == len(providers)):
        raise ValueError("'provider_options' should be a sequence of the same length as 'providers'.")
    for provider in [providers] if isinstance(providers, str) else providers:
        is_pair = isinstance(provider, tuple) and len(provider) == 2 and isinstance(provider[1], dict)
        name = provider[0] if is_pair else provider
        if not isinstance(name, str):
            raise ValueError("'providers' values must be either strings or (string, dict) tuples.")
        if name != CPU_PROVIDER:
            message = f"Specified provider '{name}' is not in available provider names."
            warnings.warn(f"{message} Available providers: '{CPU_PROVIDER}'", stacklevel=3)


def set_seed(seed: int) -> None:
    """Makes the random operators of later sessions repeat from process to process."""
    global _seed
    _seed = operator.index(seed)


def seeds_for_session() -> Iterator[int | None]:
    """One for each run."""
    if _seed is None:
        return itertools.repeat(None)
    odd_and_large = 0x9E3779B97F4A7C15
    # Not a generator, which threads could not share.
    return map(lambda count: count % 2**64, itertools.count(_seed * odd_and_large))


def _accept(*args: Any, **kwargs: Any) -> None:
    """Accepted, and without effect: thunkrt has no such log, telemetry, allocator, pool or library."""


set_default_logger_severity = set_default_logger_verbosity = _accept
enable_telemetry_events = disable_telemetry_events = _accept
create_and_register_allocator = create_and_register_allocator_v2 = _accept
set_global_thread_pool_sizes = preload_dlls = _accept


def expect_cpu(device_type: str) -> None:
    if OrtDevice.make(device_type, 0).device_type() != _DEVICE_TYPES["cpu"]:
        raise RuntimeError(f"Can't allocate memory on the {device_type} device: thunkrt runs on the CPU.")


class OrtDevice:
    def __init__(self, device_type: int, device_id: int, vendor_id: int) -> None:
        self._type, self._id, self._vendor_id = device_type, device_id, vendor_id

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        if ort_device_name not in _DEVICE_TYPES:
            raise ValueError(f"Unsupported device type: {ort_device_name}")
        return OrtDevice(_DEVICE_TYPES[ort_device_name], device_id, max(vendor_id, 0))

    def device_type(self) -> int:
        return self._type

    def device_id(self) -> int:
        return self._id

    def device_vendor_id(self) -> int:
        return self._vendor_id


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtMemoryInfo:
    def __init__(self, name: str, allocator_type: OrtAllocatorType, device_id: int, mem_type: OrtMemType) -> None:
        self.name, self.allocator_type, self.device_id, self.mem_type = name, allocator_type, device_id, mem_type


class OrtArenaCfg:
    """Tunes ONNX Runtime's allocator, which thunkrt does not have."""

    def __init__(self, *settings: Any) -> None:
        self.settings = settings
