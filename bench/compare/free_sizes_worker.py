"""The worker for calls whose sizes vary, on either engine through its Python package.

Usage: python -m compare.free_sizes_worker ENGINE FILE stream BATCH, or ENGINE FILE memory.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from onnx_models import MINILM_WORDS

from compare.worker import memory_bytes, serve

Inputs = dict[str, np.ndarray]

SENTENCES = 96
SHORTEST, LONGEST = 5, 200
CALLERS = 8
LARGEST_SIDE = 100  # Every height and width up to this makes 10,000 sizes.
CHECKPOINTS = (2000, 6000, LARGEST_SIDE**2)
CHANNELS = 16


def load(engine: str, file: str) -> Callable[[Inputs], Any]:
    """A new session, which has seen no size."""
    if engine == "thunkrt":
        executable = importlib.import_module("thunkrt").load(file)
        return lambda inputs: executable(**inputs)
    onnxruntime = importlib.import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(file, options)
    return lambda inputs: session.run(None, inputs)[0]


def padded(lengths: np.ndarray, random: np.random.Generator) -> Inputs:
    """Sentences as a tokenizer gives them, each as long as the longest."""
    mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
    tokens = random.integers(*MINILM_WORDS, mask.shape) * mask
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def stream(batch: int) -> list[Inputs]:
    random = np.random.default_rng(0)
    return [padded(lengths, random) for lengths in random.integers(SHORTEST, LONGEST + 1, SENTENCES).reshape(-1, batch)]


def us_per_sentence(engine: str, file: str, calls: list[Inputs]) -> float:
    run = load(engine, file)
    run(padded(np.array([SHORTEST - 1]), np.random.default_rng(0)))  # Starting up is not part of the stream.
    start = time.perf_counter()
    for inputs in calls:
        run(inputs)
    return (time.perf_counter() - start) / SENTENCES * 1e6


def resident_bytes(engine: str, file: str) -> dict[str, float]:
    """After each of the checkpoints, beyond Python's own."""
    sizes = np.random.default_rng(0).permutation(LARGEST_SIDE**2)
    pixels = np.ones(CHANNELS * LARGEST_SIDE**2, np.float32)
    python_bytes = memory_bytes("VmRSS")
    run = load(engine, file)

    def keep_calling(share: np.ndarray) -> None:
        for height, width in zip(1 + share // LARGEST_SIDE, 1 + share % LARGEST_SIDE, strict=True):
            run({"image": pixels[: CHANNELS * height * width].reshape(1, CHANNELS, height, width)})

    figures = {}
    with ThreadPoolExecutor(CALLERS) as pool:
        for begin, end in zip((0, *CHECKPOINTS), CHECKPOINTS, strict=False):
            list(pool.map(keep_calling, np.array_split(sizes[begin:end], CALLERS)))
            figures[str(end)] = float(memory_bytes("VmRSS") - python_bytes)
    return figures


def main(engine: str, file: str, job: str, batch: str = "1") -> None:
    calls = stream(int(batch))
    serve(resident_bytes(engine, file) if job == "memory" else {}, lambda _: us_per_sentence(engine, file, calls))


if __name__ == "__main__":
    main(*sys.argv[1:])
