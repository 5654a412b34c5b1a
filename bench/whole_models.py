"""Speech models and detectors, whose sizes depend on their data. `./dev models` makes their files."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Inputs = dict[str, np.ndarray]

# "We went down to the river, and watched the boats go by", in IPA.
WORDS = "wiː wˈɛnt dˈaʊn tə ðə ɹˈɪvɚ, ænd wˈɑːtʃt ðə bˈoʊts ɡˌoʊ bˈaɪ"  # noqa: RUF001
PICTURE_SIZES = ((480, 640), (375, 500), (427, 320))
STYLE_SEED, STYLE_SPREAD = 2, 0.1
# For each rate, the samples in a chunk with its context.
SILERO_SAMPLES = {16000: 576, 8000: 288}


def sentence(words: int) -> str:
    return " ".join(np.random.default_rng(words).permutation(WORDS.split())[:words]).rstrip(",") + "."


def piper_inputs(folder: Path, words: int) -> Inputs:
    numbers = json.loads((folder / "piper.onnx.json").read_text())["phoneme_id_map"]
    ids = [numbers[phoneme][0] for phoneme in "_".join(f"^{sentence(words)}$")]
    without_noise = np.array([0, 1, 0], np.float32)
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": without_noise}


def kokoro_inputs(folder: Path, words: int) -> Inputs:
    """A seeded vector stands for a voice. It gives sound with the rhythm of speech, but much too loud."""
    numbers = json.loads((folder / "kokoro.json").read_text())["model"]["vocab"]
    style = np.random.default_rng(STYLE_SEED).normal(scale=STYLE_SPREAD, size=(1, 256)).astype(np.float32)
    ids = [numbers[phoneme] for phoneme in f"${sentence(words)}$"]
    return {"input_ids": np.array([ids]), "style": style, "speed": np.ones(1, np.float32)}


def picture(height: int, width: int) -> np.ndarray:
    """Coloured blocks under noise, from 0 to 1."""
    random = np.random.default_rng([height, width])
    blocks = random.normal(0.45, 0.2, (3, 7, 7))[:, np.arange(height) * 7 // height][..., np.arange(width) * 7 // width]
    return (blocks + random.normal(scale=0.06, size=blocks.shape)).clip(0, 1).astype(np.float32, order="C")


def detector_inputs(_folder: Path, size: tuple[int, int]) -> Inputs:
    return {"image": picture(*size)}


def silero_inputs(_folder: Path, size: tuple[int, int]) -> Inputs:
    """A chunk of a vowel for each of a batch of streams."""
    rate, batch = size
    random = np.random.default_rng(size)
    phase = 2 * np.pi * random.uniform(100, 200, (batch, 1)) * np.arange(SILERO_SAMPLES[rate]) / rate
    vowel = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
    state = random.normal(scale=0.3, size=(2, batch, 128))
    return {"input": np.asarray(0.2 * vowel, np.float32), "state": state.astype(np.float32), "sr": np.array(rate)}


@dataclass(frozen=True)
class WholeModel:
    inputs: Callable[[Path, Any], Inputs]  # Given the folder that holds NAME.onnx, and a size.
    checked_sizes: Sequence[Any]
    timed_sizes: Sequence[Any]

    def checked(self, folder: Path) -> list[Inputs]:
        return [self.inputs(folder, size) for size in self.checked_sizes]

    def timed(self, folder: Path) -> list[Inputs]:
        return [self.inputs(folder, size) for size in self.timed_sizes]


WHOLE_MODELS = {
    "piper": WholeModel(piper_inputs, (1, 5, 12), (3, 11, 6, 2, 9, 4)),
    "kokoro": WholeModel(kokoro_inputs, (1, 4), (2, 6, 3)),
    "ssdlite": WholeModel(detector_inputs, PICTURE_SIZES, [(300 + 23 * i, 640 - 19 * i) for i in range(12)]),
    "faster_rcnn": WholeModel(detector_inputs, PICTURE_SIZES, ((426, 640), (500, 400), (512, 512))),
    "silero_vad": WholeModel(
        silero_inputs,
        ((16000, 1), (8000, 1), (16000, 4)),
        [size for size in ((16000, 1), (8000, 1), (16000, 2), (8000, 8)) for _ in range(300)],
    ),
}
