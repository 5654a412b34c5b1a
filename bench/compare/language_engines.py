"""One conversation with a language model, on each engine."""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from language_models import step_inputs

THREADS = len(os.sched_getaffinity(0))


class Conversation(Protocol):
    def feed(self, tokens: np.ndarray) -> np.ndarray:
        """Appends the tokens, and gives the logits of the last."""

    def mark(self) -> Callable[[], None]:
        """Gives a function that goes back to the present length."""


# Starts a conversation with room for so many tokens.
Engine = Callable[[int], Conversation]


class OnThunkrt:
    def __init__(self, executable: Any, capacity: int) -> None:
        self.state = executable.state(capacity)
        self.names = [port.name for port in self.state.entry.parameters]

    def feed(self, tokens: np.ndarray) -> np.ndarray:
        return np.asarray(self.state(**step_inputs(tokens, self.state.length, self.names))[0, -1])

    def mark(self) -> Callable[[], None]:
        length = self.state.length
        return lambda: self.state.cut(length)


class OnOnnxRuntime:
    """With bound buffers. GroupQueryAttention gets one for past and present; other caches go back uncopied."""

    HEAD_SIZE = 64  # For a model that leaves it free.

    def __init__(self, onnxruntime: Any, session: Any, capacity: int) -> None:
        self.session, self.binding, self.length = session, session.io_binding(), 0
        self.names = [port.name for port in session.get_inputs()]
        self.shares = "position_ids" not in self.names
        self.caches = {
            port.name: onnxruntime.OrtValue.ortvalue_from_numpy(
                np.zeros((1, port.shape[1], capacity if self.shares else 0, self.HEAD_SIZE), np.float32)
            )
            for port in session.get_inputs()
            if port.name.startswith("past")
        }
        self.binding.bind_output("logits")
        self.bind_caches()

    def bind_caches(self) -> None:
        for name, cache in self.caches.items():
            self.binding.bind_ortvalue_input(name, cache)
            present = name.replace("past_key_values", "present")
            self.binding.bind_ortvalue_output(present, cache) if self.shares else self.binding.bind_output(present)

    def feed(self, tokens: np.ndarray) -> np.ndarray:
        inputs = step_inputs(tokens, self.length, self.names)
        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        self.binding.bind_output("logits")
        if not self.shares:
            self.bind_caches()
        self.session.run_with_iobinding(self.binding)
        outputs = self.binding.get_outputs_as_ortvaluevector() if self.shares else self.binding.get_outputs()
        if not self.shares:
            self.caches = dict(zip(self.caches, outputs[1:], strict=True))
        self.length += len(tokens)
        return np.asarray(outputs[0].numpy()[0, -1])

    def mark(self) -> Callable[[], None]:
        marked = {"length": self.length, "caches": self.caches}
        return lambda: vars(self).update(marked)


class ModelParams(ctypes.Structure):
    _fields_ = (("untouched", ctypes.c_uint64 * 64),)


class ContextParams(ctypes.Structure):
    """The first fields of llama.h's, and room for the rest."""

    _fields_ = (("first", ctypes.c_int32 * 128),)


class Batch(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int32), ("arrays", ctypes.c_void_p * 6))


class Llama:
    """A model in one build of llama.cpp, with its default settings."""

    def __init__(self, library: Path, model: Path) -> None:
        self.c = ctypes.CDLL(str(library))
        pointers = ("model_load_from_file", "init_from_model", "model_get_vocab", "get_memory")
        for name in pointers:
            getattr(self.c, f"llama_{name}").restype = type("Handle", (ctypes.c_void_p,), {})
        self.c.llama_model_default_params.restype = ModelParams
        self.c.llama_context_default_params.restype = ContextParams
        self.c.llama_batch_get_one.restype = Batch
        self.c.llama_get_logits_ith.restype = ctypes.POINTER(ctypes.c_float)
        self.silence = ctypes.CFUNCTYPE(None)(lambda: None)
        self.c.llama_log_set(self.silence, None)
        self.c.llama_backend_init()
        self.model = self.c.llama_model_load_from_file(bytes(model), self.c.llama_model_default_params())
        if not self.model:
            raise ValueError(f"llama.cpp cannot load {model}")
        self.vocabulary = self.c.llama_vocab_n_tokens(self.c.llama_model_get_vocab(self.model))


class OnLlama:
    def __init__(self, llama: Llama, capacity: int) -> None:
        self.c, self.vocabulary, self.length = llama.c, llama.vocabulary, 0
        params = self.c.llama_context_default_params()
        params.first[0] = capacity
        self.context = self.c.llama_init_from_model(llama.model, params)
        self.c.llama_set_n_threads(self.context, THREADS, THREADS)

    def feed(self, tokens: np.ndarray) -> np.ndarray:
        ids = tokens.astype(np.int32)
        if self.c.llama_decode(self.context, self.c.llama_batch_get_one(ctypes.c_void_p(ids.ctypes.data), len(ids))):
            raise ValueError("llama.cpp could not decode")
        self.length += len(ids)
        return np.ctypeslib.as_array(self.c.llama_get_logits_ith(self.context, -1), (self.vocabulary,))

    def mark(self) -> Callable[[], None]:
        length = self.length

        def go_back() -> None:
            self.c.llama_memory_seq_rm(self.c.llama_get_memory(self.context), 0, length, -1)
            self.length = length

        return go_back


def import_engine(name: str) -> Callable[[Path], Engine]:
    """`name` is thunkrt, onnxruntime or the path of a libllama. Gives the function that loads a model."""
    if name == "thunkrt":
        import thunkrt

        return lambda path: partial(OnThunkrt, thunkrt.load(path))
    if name == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = THREADS, 3
        return lambda path: partial(OnOnnxRuntime, onnxruntime, onnxruntime.InferenceSession(path, options))
    return lambda path: partial(OnLlama, Llama(Path(name), path))
