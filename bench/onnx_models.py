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
MINILM_SIZES = ((1, 16), (1, 128), (8, 128))
MINILM_WORDS = (1000, 30000)  # The range of its token numbers that stand for words.
CACHE_LENGTH = 128
GPT2_CACHES = {f"{kind}_{layer}": (1, 12, CACHE_LENGTH, 64) for layer in range(6) for kind in ("key", "value")}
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


def image(seed: int = 0) -> np.ndarray:
    """Coloured blocks under noise, in the range of a normalised photograph."""
    random = np.random.default_rng(seed)
    blocks = random.normal(size=(1, 3, 7, 7)).repeat(32, axis=2).repeat(32, axis=3)
    return (blocks + random.normal(scale=0.3, size=blocks.shape)).clip(-2.1, 2.6).astype(np.float32)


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
    def classifier(name: str, headline: bool = True) -> Model:
        return Model(name, folder / f"{name}.onnx", {"image": image()}, headline=headline)

    return [
        *(minilm(folder / f"{name}.onnx", *size) for name in ("minilm", "minilm_int8") for size in MINILM_SIZES),
        *(classifier(name) for name in ("resnet18", "resnet50", "resnet50_int8", "vit")),
        decode_step(folder / "distilgpt2.onnx"),
        light_model(LIGHT_MODELS / "light_inception_v2.onnx"),
        *(classifier(name, headline=False) for name in CONVOLUTIONAL_NETWORKS),
    ]
