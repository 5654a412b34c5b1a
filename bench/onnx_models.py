"""The ONNX models that thunkrt is checked and timed on. `./dev models` makes their files."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

# From torchvision, untrained. Between them they have branches, concatenations, groups and depthwise layers.
CONVOLUTIONAL_NETWORKS = (
    "densenet121",
    "efficientnet_b0",
    "googlenet",
    "mobilenet_v2",
    "resnext50_32x4d",
    "shufflenet_v2_x1_0",
    "squeezenet1_1",
)
QUANTISED_NETWORKS = ("mobilenet_v2",)  # Those that are also there in int8.
FURTHER_NETWORKS = (*CONVOLUTIONAL_NETWORKS, *(f"{name}_int8" for name in QUANTISED_NETWORKS))
MINILM_SIZES = ((1, 16), (1, 128), (8, 128))
MINILM_WORDS = (1000, 30000)  # The range of its token numbers that stand for words.
CACHE_LENGTH = 128
GPT2_CACHES = {f"{kind}_{layer}": (1, 12, CACHE_LENGTH, 64) for layer in range(6) for kind in ("key", "value")}
IMAGE_SIDE = 224
WHISPER_HEADS, WHISPER_HEAD_SIZE, WHISPER_WORDS = 6, 64, 50000
WHISPER_CACHES = [f"{kind}_{layer}" for layer in range(4) for kind in ("key", "value")]
# The sizes at which one file with free sizes is checked.
FREE_SENTENCES = ((1, 1), (1, 7), (3, 33), (2, 200), (1, 512))
FREE_IMAGES = ((1, 224, 224), (3, 97, 160), (2, 33, 32), (1, 301, 227))
FREE_SOUNDS = ((1, 400), (1, 16000), (2, 7777), (1, 50001))
FREE_STEPS = ((1, 4, 0, 1500), (1, 1, 1, 1500), (1, 1, 4, 1500), (3, 2, 37, 211), (1, 1, 447, 1500))
LIGHT_MODELS = Path(onnx.__file__).parent / "backend/test/data/light"


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    inputs: dict[str, np.ndarray]
    sizes: dict[str, int] = field(default_factory=dict)  # Of its symbolic dimensions.
    aliases: dict[str, str] = field(default_factory=dict)  # From output to input.
    headline: bool = True  # False for the further convolutional networks.

    @property
    def alias_flags(self) -> list[str]:
        return [f"--alias={new}={old}" for new, old in self.aliases.items()]

    @property
    def compile_flags(self) -> list[str]:
        dims = ",".join(f"{name}={size}" for name, size in self.sizes.items())
        return [*(["--dims", dims] if dims else []), *self.alias_flags]

    @property
    def unquantised(self) -> Path | None:
        """The model that this one was quantised from, if it was."""
        stem = self.path.stem
        return self.path.with_stem(stem.removesuffix("_int8")) if stem.endswith("_int8") else None


def image(seed: int = 0, batch: int = 1, height: int = IMAGE_SIDE, width: int = IMAGE_SIDE) -> np.ndarray:
    """Coloured blocks under noise, in the range of a normalised photograph."""
    random = np.random.default_rng(seed)
    blocks = random.normal(size=(batch, 3, 7, 7))
    blocks = blocks.take(np.arange(height) * 7 // height, axis=2).take(np.arange(width) * 7 // width, axis=3)
    return (blocks + random.normal(scale=0.3, size=blocks.shape)).clip(-2.1, 2.6).astype(np.float32)


def classifier_path(folder: Path, name: str) -> Path:
    return folder / "classifiers" / f"{name}.onnx"


def classifier(folder: Path, name: str, batch: int = 1, height: int = IMAGE_SIDE, width: int = IMAGE_SIDE) -> Model:
    """ViT has learnt its positions, so only its batch is free."""
    sizes = {"batch": batch} | ({} if name == "vit" else {"height": height, "width": width})
    inputs = {"image": image(0, batch, height, width)}
    return Model(name, classifier_path(folder, name), inputs, sizes, headline=name not in FURTHER_NETWORKS)


def wav2vec2(folder: Path, batch: int, samples: int) -> Model:
    """A rising tone under noise."""
    sound = np.sin(np.arange(samples) ** 1.3 / 200) + np.random.default_rng(0).normal(0, 0.3, (batch, samples))
    inputs = {"sound": sound.astype(np.float32)}
    return Model("wav2vec2", folder / "wav2vec2.onnx", inputs, {"batch": batch, "samples": samples})


def whisper_decoder(folder: Path, batch: int, tokens: int, past: int, frames: int) -> Model:
    random = np.random.default_rng(0)
    inputs: dict[str, np.ndarray] = {"tokens": random.integers(WHISPER_WORDS, size=(batch, tokens))}
    for prefix, length in (("past", past), ("audio", frames)):
        shape = (batch, WHISPER_HEADS, length, WHISPER_HEAD_SIZE)
        inputs |= {f"{prefix}_{cache}": random.standard_normal(shape, np.float32) for cache in WHISPER_CACHES}
    sizes = {"batch": batch, "tokens": tokens, "past": past, "frames": frames}
    return Model("whisper_decoder", folder / "whisper_decoder.onnx", inputs, sizes)


def minilm(path: Path, batch: int, length: int) -> Model:
    tokens = np.random.default_rng(0).integers(*MINILM_WORDS, (batch, length))
    mask = np.ones_like(tokens)
    mask[1::2, length * 3 // 4 :] = 0
    return Model(
        f"{path.stem}_{batch}x{length}",
        path,
        {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)},
        {"batch_size": batch, "sequence_length": length},
    )


def decode_step(path: Path) -> Model:
    random = np.random.default_rng(0)
    inputs = {"token": np.array([[464]]), "position": np.array([CACHE_LENGTH // 2])}
    inputs |= {f"past_{cache}": random.standard_normal(shape, np.float32) for cache, shape in GPT2_CACHES.items()}
    return Model(path.stem, path, inputs, aliases={f"present_{cache}": f"past_{cache}" for cache in GPT2_CACHES})


def light_model(path: Path) -> Model:
    """One of the onnx package's own networks, whose weights are all one number."""
    graph = onnx.load(path).graph
    initialized = {tensor.name for tensor in graph.initializer}
    return Model(path.stem, path, {value.name: image() for value in graph.input if value.name not in initialized})


def models(folder: Path) -> list[Model]:
    return [
        *(minilm(folder / f"{name}.onnx", *size) for name in ("minilm", "minilm_int8") for size in MINILM_SIZES),
        *(classifier(folder, name) for name in ("resnet18", "resnet50", "resnet50_int8", "vit")),
        decode_step(folder / "distilgpt2.onnx"),
        light_model(LIGHT_MODELS / "light_inception_v2.onnx"),
        *(classifier(folder, name) for name in FURTHER_NETWORKS),
    ]


def at_several_sizes(folder: Path) -> list[list[Model]]:
    """Each list is of one file."""
    return [
        *([minilm(folder / f"{name}.onnx", *size) for size in FREE_SENTENCES] for name in ("minilm", "minilm_int8")),
        *(
            [classifier(folder, name, *size) for size in FREE_IMAGES]
            for name in ("resnet18", "resnet50", "resnet50_int8", *FURTHER_NETWORKS)
        ),
        [classifier(folder, "vit", batch) for batch in (1, 2)],
        [wav2vec2(folder, *size) for size in FREE_SOUNDS],
        [whisper_decoder(folder, *size) for size in FREE_STEPS],
    ]
