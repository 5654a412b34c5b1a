"""What users do with libraries that were written for ONNX Runtime. Nothing here knows of thunkrt.

Each function takes a folder that all share, and gives the call to time and its tolerance, as a share of the largest
element. The call gives arrays, of numbers or of text.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Use: TypeAlias = tuple[Callable[[], list[Any]], float]

ROOT = Path(__file__).resolve().parents[2]
PIPER, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCES = "The kettle had just boiled when the telephone rang. Nobody answered it."


def magika(folder: Path) -> Use:
    from magika import Magika

    identifier = Magika()
    names = ("README.md", "CMakeLists.txt", "dev", "tools/lint.py", "base/file.cc", "docs/images/report.png")
    files = [(ROOT / name).read_bytes() for name in names]

    def identify() -> list[Any]:
        results = [identifier.identify_bytes(contents) for contents in files]
        return [[str(result.output.label) for result in results], [result.score for result in results]]

    return identify, 1e-4


def piper(folder: Path) -> Use:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(hf_hub_download(PIPER, VOICE), hf_hub_download(PIPER, f"{VOICE}.json"))
    # Each engine has its own random numbers.
    config = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)

    def speak() -> list[Any]:
        return [chunk.audio_float_array for chunk in voice.synthesize(SENTENCES, config)]

    if not (folder / "speech.npy").exists():
        speech = np.concatenate([part for sentence in speak() for part in (sentence, np.zeros(22050))])
        at_16_khz = np.interp(np.arange(0, len(speech), 22050 / 16000), np.arange(len(speech)), speech)
        np.save(folder / "speech.npy", at_16_khz.astype(np.float32))
    return speak, 1e-3  # As in `./dev models`: ONNX Runtime's own rounding is above 1e-4.


def silero_vad(folder: Path) -> Use:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model = load_silero_vad(onnx=True)
    speech = torch.from_numpy(np.load(folder / "speech.npy"))

    def detect() -> list[Any]:
        spans = get_speech_timestamps(speech, model)
        assert spans, "no speech was found"
        return [[(span["start"], span["end"]) for span in spans], model.audio_forward(speech, 16000).numpy()]

    return detect, 1e-4


def skl2onnx(folder: Path) -> Use:
    import onnxruntime
    from skl2onnx import to_onnx
    from sklearn.datasets import load_digits
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    images, digits = load_digits(return_X_y=True)
    rows = images.astype(np.float32)
    if not (path := folder / "forest.onnx").exists():
        names = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
        pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(random_state=0))
        path.write_bytes(to_onnx(pipeline.fit(rows[::2], names[digits[::2]]), rows[:1]).SerializeToString())
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    batches = [rows[1:400:2], *np.split(rows[401:441:2], 20)]

    def classify() -> list[Any]:
        labels, scores = zip(*(session.run(None, {name: batch}) for batch in batches), strict=True)
        return [np.concatenate(labels), [*scores[0][0]], [[*row.values()] for maps in scores for row in maps]]

    return classify, 1e-4


# In this order, since Piper speaks what Silero hears.
LIBRARIES = {"magika": magika, "piper-tts": piper, "silero-vad": silero_vad, "skl2onnx": skl2onnx}
