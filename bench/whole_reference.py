"""Compares the models of bench/whole_models.py with ONNX Runtime, each compiled once for all its inputs."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx_reference import F32_TOLERANCE, exact_session, largest_difference
from whole_models import WHOLE_MODELS, Inputs

Run = Callable[[Inputs], list[np.ndarray]]
Compile = Callable[[Path], Run]
# What is compared, its error, and the error allowed.
Finding = tuple[str, float, float]

KOKORO_STFT = "/decoder/decoder/generator/STFT_output_0"
# What it transforms are sines of up to 10,000 radians, which magnify an error of 1e-6 in the pitch so much.
STFT_TOLERANCE = 1e-2
SPECTRUM_FRAME = 600
# The difference that ONNX Runtime's own spectrum shows when an input moves by one bit may be exceeded so many times.
SPECTRUM_MARGIN = 2
SEEDED = {"kokoro": "a seeded voice", "ssdlite": "seeded weights", "faster_rcnn": "seeded weights"}


def relative_error(got: list[np.ndarray], expected: list[np.ndarray]) -> float:
    if [array.shape for array in got] != [array.shape for array in expected]:
        return np.inf
    return float(np.max([largest_difference(a, b) / np.abs(b).max() for a, b in zip(got, expected, strict=True)]))


def compare_outputs(path: Path, cases: list[Inputs], compile_model: Compile, _scratch: Path) -> Iterator[Finding]:
    run, session = compile_model(path), exact_session(path)
    for inputs in cases:
        yield "outputs", relative_error(run(inputs), session.run(None, inputs)), F32_TOLERANCE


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


def compare_kokoro(path: Path, cases: list[Inputs], compile_model: Compile, scratch: Path) -> Iterator[Finding]:
    """It reads the phases of STFT bins that hold only rounding errors, so one bit of input changes every sample.

    The whole model must give the same spectrum. Cut in two at the STFT, each half must give the same numbers.
    """
    model = onnx.load(path)
    model.graph.output.append(onnx.ValueInfoProto(name=KOKORO_STFT))
    onnx.save(model, scratch / "open.onnx")
    for node in model.graph.node:
        node.input[:] = ["stft" if name == KOKORO_STFT else name for name in node.input]
    model.graph.input.append(onnx.helper.make_tensor_value_info("stft", onnx.TensorProto.FLOAT, [1, "frames", 11, 2]))
    onnx.save(model, scratch / "cut.onnx")

    session = exact_session(scratch / "open.onnx")
    answers = [session.run(None, inputs) for inputs in cases]
    run = compile_model(path)
    for inputs, (sound, _) in zip(cases, answers, strict=True):
        nudged, _ = session.run(None, inputs | {"style": np.nextafter(inputs["style"], 1)})
        yield "spectrum", spectrum_error(run(inputs)[0], sound), SPECTRUM_MARGIN * spectrum_error(nudged, sound)
    run = compile_model(scratch / "cut.onnx")
    for inputs, (sound, stft) in zip(cases, answers, strict=True):
        got = run(inputs | {"stft": stft})
        yield "up to the STFT", relative_error(got[1:], [stft]), STFT_TOLERANCE
        yield "after it", relative_error(got[:1], [sound]), F32_TOLERANCE


COMPARISONS = {"kokoro": compare_kokoro, "ssdlite": compare_detections, "faster_rcnn": compare_detections}


def compare(name: str, folder: Path, compile_model: Compile, scratch: Path) -> tuple[bool, str]:
    """Whether the model agrees, and a report of the worst case of each comparison."""
    cases = WHOLE_MODELS[name].checked(folder)
    findings = list(COMPARISONS.get(name, compare_outputs)(folder / f"{name}.onnx", cases, compile_model, scratch))
    worst = {what: (error, limit) for what, error, limit in sorted(findings, key=lambda each: each[1] / each[2])}
    report = "; ".join(f"{what} {error:.1e}, allowed {limit:.1e}" for what, (error, limit) in worst.items())
    note = f", {SEEDED[name]}" if name in SEEDED else ""
    return all(error <= limit for _, error, limit in findings), f"{report} ({len(cases)} inputs{note})"
