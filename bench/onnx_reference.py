"""What an ONNX model should give, by ONNX Runtime, and how near to that another engine must come."""

from pathlib import Path

import numpy as np
import onnxruntime
from onnx_models import Model

F32_TOLERANCE = 1e-4  # Of an output's largest element.


def exact_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Otherwise its int8 kernels saturate on x86 processors without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options)


def largest_difference(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.abs(a - b).max()) if a.shape == b.shape else np.inf


def reference(model: Model) -> tuple[list[np.ndarray], list[float]]:
    """Each output, and the error allowed in it: for a quantised model, the error that quantising it made."""
    outputs = exact_session(model.path).run(None, model.inputs)
    if model.unquantised is None:
        return outputs, [F32_TOLERANCE * float(np.abs(output).max()) for output in outputs]
    originals = exact_session(model.unquantised).run(None, model.inputs)
    return outputs, [largest_difference(*pair) for pair in zip(outputs, originals, strict=True)]
