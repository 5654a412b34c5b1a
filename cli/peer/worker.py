"""Runs a model in ONNX Runtime for onnx_runtime.cc, which holds this file as a string."""

import sys

# With -c, modules would be looked for in the current folder first.
sys.path[:] = filter(None, sys.path)

import json  # noqa: E402
import os  # noqa: E402
import signal  # noqa: E402
import time  # noqa: E402
from array import array  # noqa: E402
from typing import Any, BinaryIO  # noqa: E402

Fields = dict[str, Any]
Tensors = dict[str, Any]

DTYPES = {
    "pred": "bool",
    **{f"s{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
TYPES = {dtype: name for name, dtype in DTYPES.items()}
# Of ModelProto.graph, GraphProto.output and ValueInfoProto.name.
GRAPH_FIELD, OUTPUT_FIELD, NAME_FIELD = 7, 12, 1


def protobuf_field(number: int, contents: bytes) -> bytes:
    header, size = [number << 3 | 2], len(contents)
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size]) + contents


class Worker:
    def __init__(self, runtime: Any, numpy: Any) -> None:
        self.runtime = runtime
        self.np = numpy

    def open(self, request: Fields, inputs: Tensors) -> tuple[Fields, Tensors]:
        self.inputs, self.outputs = inputs, request["outputs"]
        self.names = [output["name"] for output in self.outputs]
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads = request["threads"]
        options.log_severity_level = 4  # Errors are raised as well.
        start = time.perf_counter()
        model = request["path"]
        if request["adds_outputs"]:
            folder = os.path.dirname(os.path.abspath(model))
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
            # Protobuf merges what is appended to a message.
            added = (protobuf_field(OUTPUT_FIELD, protobuf_field(NAME_FIELD, name.encode())) for name in self.names)
            with open(model, "rb") as file:
                model = file.read() + protobuf_field(GRAPH_FIELD, b"".join(added))
        self.session = self.runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return {"version": self.runtime.__version__, "load_ms": (time.perf_counter() - start) * 1e3}, {}

    def run(self, request: Fields, _: Tensors) -> tuple[Fields, Tensors]:
        results = {}
        for output, value in zip(self.outputs, self.session.run(self.names, self.inputs)):  # noqa: B905 (Python 3.9)
            if output["labels"]:
                value = self.without_labels(value, output["labels"])
            if isinstance(value, self.np.ndarray) and value.dtype.name in TYPES:
                results[output["as"]] = value
        return {}, results

    def without_labels(self, value: Any, labels: list[str]) -> Any:
        """A classifier's maps as a matrix, or its text as indices."""
        np = self.np
        if isinstance(value, list):
            rows = ({str(key): score for key, score in row.items()} for row in value)
            return np.array([[row[label] for label in labels] for row in rows], np.float32).reshape(-1, len(labels))
        indices = {label: index for index, label in enumerate(labels)}
        return np.array([indices.get(text, -1) for text in value.flat], np.int64).reshape(value.shape)

    def time(self, request: Fields, _: Tensors) -> tuple[Fields, Tensors]:
        calls, runs = array("f"), request["runs"]
        begin = end = time.perf_counter()
        while not calls or (end - begin < request["seconds"] if runs is None else len(calls) < runs):
            start = time.perf_counter()
            self.session.run(self.names, self.inputs)
            end = time.perf_counter()
            calls.append((end - start) * 1e6)
        return {"seconds": end - begin}, {"call_us": self.np.asarray(calls)}

    def receive(self, listed: list[Fields]) -> Tensors:
        tensors = {}
        for item in listed:
            if item["type"] not in DTYPES:
                raise TypeError(f"its Python interface cannot take {item['name']}, of {item['type']}")
            tensor = tensors[item["name"]] = self.np.empty(item["dims"], DTYPES[item["type"]])
            sys.stdin.buffer.readinto(tensor.reshape(-1).view("u1"))  # type: ignore[union-attr]
        return tensors


def send(channel: BinaryIO, fields: Fields, tensors: Tensors) -> None:
    listed = [{"name": name, "type": TYPES[one.dtype.name], "dims": one.shape} for name, one in tensors.items()]
    channel.write(json.dumps({**fields, "tensors": listed}).encode() + b"\n")
    for tensor in tensors.values():
        channel.write(tensor.tobytes())
    channel.flush()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # What the libraries print must not mix with the answers.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        import numpy
        import onnxruntime
    except ImportError as error:
        advice = "install onnxruntime there, or set THUNKRT_PYTHON to a Python that has it"
        return send(channel, {"error": f"{sys.executable}: {error}; {advice}"}, {})
    worker = Worker(onnxruntime, numpy)
    try:
        for line in sys.stdin.buffer:
            request = json.loads(line)
            send(channel, *getattr(worker, request["do"])(request, worker.receive(request["tensors"])))
    except Exception as error:
        send(channel, {"error": f"ONNX Runtime failed: {error}"}, {})


if __name__ == "__main__":
    main()
