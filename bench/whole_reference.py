"""Compares the models of bench/whole_models.py with ONNX Runtime, each compiled once for all its inputs."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx_reference import F32_TOLERANCE, exact_session, largest_difference
from whole_models import WHOLE_MODELS, Inputs

Run = Callable[[Inputs], list[np.ndarray]]
Compile = Callable[[Path], Run]
# What is compared, its error, and the error allowed.
Finding = tuple[str, float, float]

# Either engine is up to 2.5e-4 from the same graph in f64, so they may be twice that apart, and more on other CPUs.
PIPER_TOLERANCE = 1e-3
KOKORO_HOP = 5
# What it transforms are sines of up to 10,000 radians, which magnify an error of 1e-6 in the pitch so much.
STFT_TOLERANCE = 1e-2
SPECTRUM_FRAME = 600
# Our spectrum may differ from ONNX Runtime's by so many times what an exact STFT changes in its own.
SPECTRUM_MARGIN = 1.25
SEEDED = {"kokoro": "a seeded voice", "ssdlite": "seeded weights", "faster_rcnn": "seeded weights"}


def relative_error(got: list[np.ndarray], expected: list[np.ndarray]) -> float:
    if [array.shape for array in got] != [array.shape for array in expected]:
        return np.inf
    return float(np.max([largest_difference(a, b) / np.abs(b).max() for a, b in zip(got, expected, strict=True)]))


def compare_outputs(
    path: Path, cases: list[Inputs], compile_model: Compile, _scratch: Path, tolerance: float = F32_TOLERANCE
) -> Iterator[Finding]:
    run, session = compile_model(path), exact_session(path)
    for inputs in cases:
        yield "outputs", relative_error(run(inputs), session.run(None, inputs)), tolerance


def compare_detections(path: Path, cases: list[Inputs], compile_model: Compile, _scratch: Path) -> Iterator[Finding]:
    """Boxes whose scores differ only by rounding may come in either order."""
    run, session = compile_model(path), exact_session(path)
    for inputs in cases:
        got, expected = np.column_stack(run(inputs)), np.column_stack(session.run(None, inputs))
        if got.shape != expected.shape or len(expected) == 0:
            yield "detections", np.inf, F32_TOLERANCE
            continue
        distances = (np.abs(got[:, None] - expected) / np.abs(expected).max(axis=0)).max(axis=2)
        yield "detections", float(np.max([distances.min(axis=0), distances.min(axis=1)])), F32_TOLERANCE


def spectrum_error(got: np.ndarray, expected: np.ndarray) -> float:
    """The mean difference of the logarithms of short spectra, down to a thousandth of the highest peak."""
    if got.shape != expected.shape:
        return np.inf
    frames = np.stack([got, expected]).reshape(2, -1, SPECTRUM_FRAME) * np.hanning(SPECTRUM_FRAME)
    spectra = np.abs(np.fft.rfft(frames))
    levels = np.log(spectra + 1e-3 * spectra[1].max())
    return float(np.abs(levels[0] - levels[1]).mean())


def exact_stft(signal: np.ndarray, window: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(signal, len(window), axis=1)[:, ::KOKORO_HOP]
    bins = np.fft.rfft(frames.astype(np.float64) * window)
    return np.stack([bins.real, bins.imag], axis=-1).astype(np.float32)


def compare_kokoro(path: Path, cases: list[Inputs], compile_model: Compile, scratch: Path) -> Iterator[Finding]:
    """It reads the phases of STFT bins that hold only rounding errors, so one bit of input changes every sample.

    The whole model must give a like spectrum. Cut in two at the STFT, each half must give the same numbers.
    """
    model = onnx.load(path)
    (transform,) = (node for node in model.graph.node if node.op_type == "STFT")
    (signal, _, window, _), (bins,) = transform.input, transform.output
    (weights,) = (onnx.numpy_helper.to_array(each) for each in model.graph.initializer if each.name == window)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (bins, signal))
    onnx.save(model, scratch / "open.onnx")
    for node in model.graph.node:
        node.input[:] = ["stft" if name == bins else name for name in node.input]
    model.graph.input.append(onnx.helper.make_tensor_value_info("stft", onnx.TensorProto.FLOAT, [1, "frames", 11, 2]))
    onnx.save(model, scratch / "cut.onnx")

    session = exact_session(scratch / "open.onnx")
    answers = [session.run(None, inputs) for inputs in cases]
    run, session = compile_model(path), exact_session(scratch / "cut.onnx")
    for inputs, (sound, _, source) in zip(cases, answers, strict=True):
        exact = session.run(None, inputs | {"stft": exact_stft(source, weights)})[0]
        yield "spectrum", spectrum_error(run(inputs)[0], sound), SPECTRUM_MARGIN * spectrum_error(exact, sound)
    run = compile_model(scratch / "cut.onnx")
    for inputs, (sound, stft, _) in zip(cases, answers, strict=True):
        got = run(inputs | {"stft": stft})
        yield "up to the STFT", relative_error(got[1:2], [stft]), STFT_TOLERANCE
        yield "after it", relative_error(got[:1], [sound]), F32_TOLERANCE


COMPARISONS: dict[str, Callable[[Path, list[Inputs], Compile, Path], Iterator[Finding]]] = {
    "piper": partial(compare_outputs, tolerance=PIPER_TOLERANCE),
    "kokoro": compare_kokoro,
    "ssdlite": compare_detections,
    "faster_rcnn": compare_detections,
    "silero_vad": compare_outputs,
}


def compare(name: str, folder: Path, compile_model: Compile, scratch: Path) -> tuple[bool, str]:
    """Whether the model agrees, and a report of the worst case of each comparison."""
    cases = WHOLE_MODELS[name].checked(folder)
    findings = list(COMPARISONS[name](folder / f"{name}.onnx", cases, compile_model, scratch))
    worst = {what: (error, limit) for what, error, limit in sorted(findings, key=lambda each: each[1] / each[2])}
    report = "; ".join(f"{what} {error:.1e}, allowed {limit:.1e}" for what, (error, limit) in worst.items())
    note = f", {SEEDED[name]}" if name in SEEDED else ""
    return all(error <= limit for _, error, limit in findings), f"{report} ({len(cases)} inputs{note})"
