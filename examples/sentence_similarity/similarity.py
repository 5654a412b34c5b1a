"""Ranks sentences by how near their meaning is to the first one's, with all-MiniLM-L6-v2 run from a .thunk file."""

import argparse
from pathlib import Path

import numpy as np
import thunkrt
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # As many as the model was trained on.
SENTENCES = [
    "A man is playing a guitar.",
    "The stock market fell sharply on Monday.",
    "Someone is making music on a stringed instrument.",
    "A woman slices onions in the kitchen.",
]


def embed(model: thunkrt.Executable, tokens: list[int]) -> np.ndarray:
    """The mean of the tokens' vectors, at length 1."""
    ids = np.array([tokens])
    vectors = model(input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids))
    mean = vectors[0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument(
        "--program", type=Path, default=Path("build/similarity.thunk"), help="compiled if it is missing"
    )
    options = parser.parse_args()
    if not options.program.exists():
        thunkrt.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"), path=options.program)
    model = thunkrt.load(options.program)

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    vectors = [embed(model, tokenizer.encode(text).ids) for text in options.sentences]
    similarities = [float(vector @ vectors[0]) for vector in vectors]
    for similarity, text in sorted(zip(similarities, options.sentences, strict=True), reverse=True):
        print(f"{similarity:6.3f}  {text}")


if __name__ == "__main__":
    main()
