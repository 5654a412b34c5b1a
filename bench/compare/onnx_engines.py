"""The worker for ONNX Runtime and OpenVINO.

Usage: python -m compare.onnx_engines ENGINE MODELS NAME DATA CALLERS. It writes the case to DATA, if that is missing.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from onnx_models import Model, models
from safetensors.numpy import load_file, save_file

from compare.worker import median_us, memory_bytes, serve

# Runs the model once, and gives a function that returns the first output.
Call = Callable[[], Callable[[], np.ndarray]]


def onnx_runtime_calls(onnxruntime: Any, model: Model, callers: int) -> list[Call]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = max(len(os.sched_getaffinity(0)) // callers, 1)
    for name, size in model.sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    session = onnxruntime.InferenceSession(model.path, options)

    def caller() -> Call:
        binding = session.io_binding()
        for name, array in model.inputs.items():
            binding.bind_cpu_input(name, array)
        for output in session.get_outputs():
            binding.bind_output(output.name)

        def call() -> Callable[[], np.ndarray]:
            session.run_with_iobinding(binding)
            return lambda: binding.copy_outputs_to_cpu()[0]

        return call

    return [caller() for _ in range(callers)]


def openvino_calls(openvino: Any, model: Model, callers: int) -> list[Call]:
    core = openvino.Core()
    network = core.read_model(model.path)
    network.reshape({name: list(array.shape) for name, array in model.inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY" if callers == 1 else "THROUGHPUT",
        "INFERENCE_PRECISION_HINT": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        "INFERENCE_NUM_THREADS": len(os.sched_getaffinity(0)),
    }
    compiled = core.compile_model(network, "CPU", settings)

    def caller() -> Call:
        request = compiled.create_infer_request()
        for name, array in model.inputs.items():
            request.get_tensor(name).data[...] = array

        def call() -> Callable[[], np.ndarray]:
            request.infer(share_outputs=True)
            return lambda: request.get_output_tensor(0).data

        return call

    return [caller() for _ in range(callers)]


ENGINES = {"ONNX Runtime": ("onnxruntime", onnx_runtime_calls), "OpenVINO": ("openvino", openvino_calls)}


def us_per_call_done(calls: list[Call], seconds: float) -> float:
    start = time.perf_counter()

    def keep_calling(call: Call) -> int:
        count = 0
        while count == 0 or time.perf_counter() - start < seconds:
            call()
            count += 1
        return count

    with ThreadPoolExecutor(len(calls)) as pool:
        done = sum(pool.map(keep_calling, calls))
    return (time.perf_counter() - start) / done * 1e6


def write_case(model: Model, data: Path) -> None:
    # Imported late, so that ONNX Runtime's library counts towards its memory and not towards Python's.
    outputs, tolerances = importlib.import_module("onnx_reference").reference(model)
    results = {f"out{i}": output for i, output in enumerate(outputs)}
    save_file(model.inputs | results, data, metadata={"rtol": "0", "atol": str(max(tolerances))})


def main(engine: str, folder: str, name: str, data: str, callers: str) -> None:
    model = next(model for model in models(Path(folder)) if model.name == name)
    package, make_calls = ENGINES[engine]
    # Otherwise importing OpenVINO reports to its makers.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    python_bytes = memory_bytes("VmRSS")
    library = importlib.import_module(package)
    start = time.perf_counter()
    calls = make_calls(library, model, int(callers))
    first_output = calls[0]()
    figures = {"ready_ms": (time.perf_counter() - start) * 1e3}
    calls[0]()
    figures["peak_rss_bytes"] = memory_bytes("VmHWM") - python_bytes

    if not Path(data).exists():
        write_case(model, Path(data))
    if model.unquantised:
        exact = load_file(data)["out0"]
        figures["error"] = float(np.abs(first_output() - exact).max() / np.abs(exact).max())
    serve(figures, lambda seconds: us_per_call_done(calls, seconds) if calls[1:] else median_us(calls[0], seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
