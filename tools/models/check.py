"""Compiles and runs the models of bench/*_models.py, and compares their results with ONNX Runtime's."""

import argparse
import subprocess
import sys
import tempfile
import wave
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from onnx_models import GPT2_CACHES, LIGHT_MODELS, Model, at_several_sizes, light_model, models
from onnx_reference import exact_session, largest_difference, reference
from safetensors.numpy import load_file, save_file
from whole_models import WHOLE_MODELS, piper_inputs, sentence
from whole_reference import compare

THUNKRT = Path(__file__).resolve().parents[2] / "build/bin/thunkrt"
SPEECH_EXAMPLE = THUNKRT.with_name("example_speech")
SPOKEN_WORDS = 8
PROMPT = (464, 3139, 286, 4881, 318)  # "The capital of France is"
NEW_TOKENS = 20

Run = Callable[[dict[str, np.ndarray]], list[np.ndarray]]


def compile_model(model: Model, folder: Path, flags: list[str]) -> Run:
    program, data, results = folder / "model.thunk", folder / "in.safetensors", folder / "out.safetensors"
    command = [THUNKRT, "compile", model.path, "-o", program, *flags]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)

    def run(inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        save_file(inputs, data)
        command = [THUNKRT, "replay", program, "--input", data, "--output", results]
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
        outputs = load_file(results)
        return [outputs[f"out{i}"] for i in range(len(outputs))]

    return run


def greedy_tokens(run: Run) -> list[int]:
    tokens = list(PROMPT)
    caches = [np.zeros(shape, np.float32) for shape in GPT2_CACHES.values()]
    for position in range(len(PROMPT) + NEW_TOKENS - 1):
        inputs = {f"past_{name}": cache for name, cache in zip(GPT2_CACHES, caches, strict=True)}
        logits, *caches = run(inputs | {"token": np.array([[tokens[position]]]), "position": np.array([position])})
        if position + 1 == len(tokens):
            tokens.append(int(logits.argmax()))
    return tokens[len(PROMPT) :]


def check(model: Model, run: Run, label: str) -> bool:
    expected, allowed = reference(model)
    errors = [largest_difference(*pair) for pair in zip(run(model.inputs), expected, strict=True)]
    agrees = all(error <= limit for error, limit in zip(errors, allowed, strict=True))
    scale = np.abs(expected[0]).max()
    report = f"error {errors[0] / scale:.1e} of the output's scale, allowed {allowed[0] / scale:.1e}"
    if model.name == "distilgpt2":
        session = exact_session(model.path)
        same = greedy_tokens(run) == greedy_tokens(lambda inputs: session.run(None, inputs))
        report += f"; {'the same' if same else 'different'} {NEW_TOKENS} greedy tokens"
        agrees &= same
    print(f"{'ok' if agrees else 'WRONG':6}{label:24} {report}", flush=True)
    return agrees


def check_fixed(model: Model, folder: Path) -> bool:
    return check(model, compile_model(model, folder, model.compile_flags), model.name)


def check_free(sized: list[Model], folder: Path) -> bool:
    """One file, compiled with no flags, at each size."""
    run = compile_model(sized[0], folder, [])
    verdicts = [
        check(model, run, f"{model.path.stem}_free {'x'.join(map(str, model.sizes.values()))}") for model in sized
    ]
    return all(verdicts)


def check_whole(name: str, sources: Path, folder: Path) -> bool:
    agrees, report = compare(name, sources, lambda path: compile_model(Model(name, path, {}), folder, []), folder)
    print(f"{'ok' if agrees else 'WRONG':6}{name:24} {report}", flush=True)
    return agrees


def check_speech_example(sources: Path, folder: Path) -> bool:
    """It speaks with noise, so only its length and loudness are like those of ONNX Runtime's sound without."""
    compile_model(Model("piper", sources / "piper.onnx", {}), folder, [])
    command = [SPEECH_EXAMPLE, folder / "model.thunk", sentence(SPOKEN_WORDS), folder / "speech.wav"]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    with wave.open(str(folder / "speech.wav")) as file:
        sound = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15
    (plain,) = exact_session(sources / "piper.onnx").run(None, piper_inputs(sources, SPOKEN_WORDS))
    length, loudness = sound.size / plain.size, sound.std() / plain.std()
    agrees = bool(0.7 < length < 1.4 and 0.5 < loudness < 2)
    print(f"{'ok' if agrees else 'WRONG':6}{'speech_example':24} length {length:.2f}, loudness {loudness:.2f}")
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev models", description=__doc__)
    parser.add_argument("folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", help="only these models")
    options = parser.parse_args()
    light = [light_model(path) for path in sorted(LIGHT_MODELS.glob("*.onnx"))]
    known = {model.name: partial(check_fixed, model) for model in [*models(options.folder), *light]}
    known |= {f"{sized[0].path.stem}_free": partial(check_free, sized) for sized in at_several_sizes(options.folder)}
    known |= {name: partial(check_whole, name, options.folder) for name in WHOLE_MODELS}
    known["speech_example"] = partial(check_speech_example, options.folder)
    if unknown := set(options.names) - known.keys():
        parser.error(f"no model is called {', '.join(unknown)}; there are {', '.join(known)}")
    failed = False
    for name in options.names or known:
        with tempfile.TemporaryDirectory() as folder:
            try:
                failed |= not known[name](Path(folder))
            except subprocess.CalledProcessError as error:
                print(f"FAILED {name}: {error.cmd[1]} ended with status {error.returncode}", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
