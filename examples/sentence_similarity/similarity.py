"""Ranks sentences by how near their meaning is to the first one's, with all-MiniLM-L6-v2 run from a .thunk file."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# An entry point is compiled for each length. A sentence is padded to the shortest that holds it.
LENGTHS = (16, 64, 256)
SENTENCES = [
    "A man is playing a guitar.",
    "The stock market fell sharply on Monday.",
    "Someone is making music on a stringed instrument.",
    "A woman slices onions in the kitchen.",
]


def compile_model(thunkrt: Path, program: Path) -> None:
    dims = [f"--dims=batch_size=1,sequence_length={length}" for length in LENGTHS]
    model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    subprocess.run([thunkrt, "compile", model, "-o", program, *dims], check=True)


def embed(thunkrt: Path, program: Path, tokens: list[int]) -> np.ndarray:
    """The mean of the tokens' vectors, at length 1."""
    length = next(length for length in LENGTHS if length >= len(tokens))
    ids = np.pad(np.array([tokens], np.int64), ((0, 0), (0, length - len(tokens))))
    mask = (np.arange(length) < len(tokens)).astype(np.int64)[None]
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder, "inputs.npz")
        np.savez(inputs, input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
        # The shapes of the inputs choose the entry point.
        subprocess.run(
            [thunkrt, "replay", program, "--input", inputs, "--output", f"{folder}/"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        mean = np.load(Path(folder, "out0.npy"))[0, : len(tokens)].mean(axis=0)
    return mean / np.linalg.norm(mean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--thunkrt", type=Path, default=Path("build/bin/thunkrt"), help="the command")
    parser.add_argument("--program", type=Path, default=Path("build/minilm.thunk"), help="compiled if it is missing")
    options = parser.parse_args()
    if not options.program.exists():
        compile_model(options.thunkrt, options.program)

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max(LENGTHS))
    vectors = [embed(options.thunkrt, options.program, tokenizer.encode(text).ids) for text in options.sentences]
    similarities = [float(vector @ vectors[0]) for vector in vectors]
    for similarity, text in sorted(zip(similarities, options.sentences, strict=True), reverse=True):
        print(f"{similarity:6.3f}  {text}")


if __name__ == "__main__":
    main()
