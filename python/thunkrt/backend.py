"""ONNX's backend interface, which `onnx.backend.test.BackendTest(thunkrt.backend)` can test. It needs `onnx`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from thunkrt import ort


class BackendRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, session: ort.InferenceSession) -> None:
        self._session = session
        self._outputs = base.namedtupledict("Outputs", [output.name for output in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs in order, by name, or the only one. The results go by position or by name."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [port.name for port in self._session.get_inputs()]
            if len(values) != len(names):
                raise ValueError(f"the model takes the inputs {names}, but is given {len(values)}")
            inputs = dict(zip(names, values, strict=True))
        return self._outputs(*self._session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: Any, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the device suits. What a model lacks, `prepare` says."""
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: Any, device: str | None = "CPU", **kwargs: Any) -> BackendRep:
        """Takes a `ModelProto`, its bytes, a path or a session. Keywords set the fields of `ort.SessionOptions`."""
        if not cls.supports_device(device or "CPU"):
            raise ValueError(f"thunkrt runs on the CPU, not on {device}")
        if isinstance(model, ort.InferenceSession):
            return BackendRep(model)
        options = ort.SessionOptions()
        for name, value in kwargs.items():
            if hasattr(options, name):  # ONNX's runner also passes its tolerances.
                setattr(options, name, value)
        return BackendRep(ort.InferenceSession(model, options))

    @classmethod
    def run_model(cls, model: Any, inputs: Any, device: str | None = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls, node: Any, inputs: Sequence[Any], device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Runs a `NodeProto` on a value for each input that it names, under `opset_version` or else the newest."""
        helper = onnx.helper
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feed.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        versions = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}
        versions[node.domain] = kwargs.get("opset_version", versions.get(node.domain, 1))
        opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
        model = helper.make_model(helper.make_graph([node], "node", declared, outputs), opset_imports=opsets)
        return cls.run_model(model, feed, device)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
