"""Language models with a cache that grows, and how a host feeds them. `./dev models` makes their files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

REPOSITORIES = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "pythia": "EleutherAI/pythia-160m"}
# Each precision, and the type of llama.cpp that is nearest to it.
PRECISIONS = {"f32": "F32", "int8": "Q8_0", "int4": "Q4_0"}

TEXT = (
    "The ferry left the harbour a little after dawn. Most of the passengers went below to find some breakfast, but an"
    " old surveyor stayed at the rail, and explained to anyone who would listen how the coast had first been mapped."
    " Two men would climb neighbouring hills, he said, and each would measure the angle between the other and a distant"
    " rock. From one known length and two angles they could work out the rest of the triangle, and its sides became the"
    " known lengths of the next. In this way a whole country was measured, although only a few miles of it were ever"
    " walked with a chain."
)


@dataclass(frozen=True)
class LanguageModel:
    family: str
    precision: str

    @property
    def name(self) -> str:
        return self.family if self.precision == "f32" else f"{self.family}_{self.precision}"

    def onnx(self, folder: Path) -> Path:
        return folder / f"{self.name}.onnx"

    def gguf(self, folder: Path) -> Path:
        return folder / f"{self.name}.gguf"

    def tokens_file(self, folder: Path) -> Path:
        """TEXT, as this family's tokenizer cuts it."""
        return folder / f"{self.family}_tokens.npy"

    def tokens(self, folder: Path) -> np.ndarray:
        return np.asarray(np.load(self.tokens_file(folder)), np.int64)


LANGUAGE_MODELS = [LanguageModel(family, precision) for family in REPOSITORIES for precision in PRECISIONS]


def step_inputs(tokens: np.ndarray, past: int, names: list[str]) -> dict[str, np.ndarray]:
    """Those of `names` that are not caches, for one sequence whose `tokens` follow `past` others."""
    end = past + len(tokens)
    usual = {
        "input_ids": tokens[None],
        "attention_mask": np.ones((1, end), np.int64),
        "position_ids": np.arange(past, end)[None],
    }
    return {name: array for name, array in usual.items() if name in names}
