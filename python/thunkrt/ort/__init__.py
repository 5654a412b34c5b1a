"""ONNX Runtime's Python interface, on thunkrt: `import thunkrt.ort as onnxruntime`.

`install()` makes libraries that import `onnxruntime` get this module. docs/onnx-runtime.md lists what differs.
"""

import importlib
from types import ModuleType

from thunkrt.ort._binding import IOBinding
from thunkrt.ort._environment import (
    VERSION,
    OrtAllocatorType,
    OrtArenaCfg,
    OrtDevice,
    OrtMemoryInfo,
    OrtMemType,
    create_and_register_allocator,
    create_and_register_allocator_v2,
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_ep_devices,
    get_version_string,
    has_collective_ops,
    preload_dlls,
    print_debug_info,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from thunkrt.ort._install import install
from thunkrt.ort._metadata import ModelMetadata, NodeArg
from thunkrt.ort._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from thunkrt.ort._session import InferenceSession
from thunkrt.ort._values import OrtValue, copy_tensors

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "has_collective_ops",
    "install",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
__version__ = version = VERSION
package_name = "onnxruntime"
cuda_version = ""


def __getattr__(name: str) -> ModuleType:
    if name == "capi":
        return importlib.import_module("thunkrt.ort.capi")
    raise AttributeError(f"module {__name__!r}, which stands in for onnxruntime, has no attribute {name!r}")
