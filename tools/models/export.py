"""Fetches, exports and quantises the models of bench/*_models.py into a folder, unless they are there already."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import language
import numpy as np
import timm
import torch
import torchvision
import transformers
from detectors import export_faster_rcnn, export_ssdlite
from huggingface_hub import hf_hub_download
from onnx_models import (
    CACHE_LENGTH,
    CONVOLUTIONAL_NETWORKS,
    GPT2_CACHES,
    QUANTISED_NETWORKS,
    WHISPER_CACHES,
    classifier_path,
    image,
    wav2vec2,
    whisper_decoder,
)
from onnxruntime import quantization

OPSET = 17
CALIBRATION_IMAGES = 4
MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER, PIPER_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
SILERO = "silero-vad==6.3"


def download(repository: str, file: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, file), path)


def unpack_silero(path: Path) -> None:
    """From its makers' wheel, which is not installed, since it needs torchaudio."""
    fetch = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", SILERO]
    subprocess.run(fetch, check=True, cwd=path.parent)
    path.write_bytes(zipfile.Path(next(path.parent.glob("*.whl")), "silero_vad/data/silero_vad.onnx").read_bytes())


def export(
    module: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    path: Path,
    free: dict[str, dict[int, str]] | None = None,
) -> None:
    with torch.no_grad():
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            dynamic_axes=free,
            dynamo=False,
        )


def export_classifier(module: torch.nn.Module, path: Path) -> None:
    free = {0: "batch"} | ({} if path.stem == "vit" else {2: "height", 3: "width"})
    export(module, {"image": torch.from_numpy(image())}, ["logits"], path, {"image": free, "logits": {0: "batch"}})


def export_timm(name: str, path: Path) -> None:
    export_classifier(timm.create_model(name, pretrained=True), path)


def export_transformers(name: str, path: Path) -> None:
    export_classifier(transformers.AutoModelForImageClassification.from_pretrained(name), path)


def export_untrained(name: str, path: Path) -> None:
    """Seeded weights, with batch norms fitted to one image so that activations keep a usual size."""
    torch.manual_seed(0)
    options = {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
    module = torchvision.models.get_model(name, **options)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.from_numpy(image(seed=1)))
    export_classifier(module, path)


class DecodeStep(torch.nn.Module):
    """One token of GPT-2. Keys and values go into caches of a fixed length, whose unwritten places are masked."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, token: torch.Tensor, position: torch.Tensor, *caches: torch.Tensor) -> tuple[torch.Tensor, ...]:
        network = self.model.transformer
        x = network.wte(token) + network.wpe(position)
        visible = (torch.arange(CACHE_LENGTH) <= position).view(1, 1, 1, -1)
        updated = []
        for block, keys, values in zip(network.h, caches[::2], caches[1::2], strict=True):
            projected = block.attn.c_attn(block.ln_1(x)).split(block.attn.embed_dim, dim=-1)
            q, k, v = (part.view(1, block.attn.num_heads, 1, -1) for part in projected)
            keys, values = keys.index_copy(2, position, k), values.index_copy(2, position, v)
            attended = torch.nn.functional.scaled_dot_product_attention(q, keys, values, visible)
            x = x + block.attn.c_proj(attended.reshape(1, 1, -1))
            x = x + block.mlp(block.ln_2(x))
            updated += [keys, values]
        return self.model.lm_head(network.ln_f(x)), *updated


def export_decoder(name: str, path: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    inputs = {"token": torch.zeros(1, 1, dtype=torch.int64), "position": torch.zeros(1, dtype=torch.int64)}
    inputs |= {f"past_{cache}": torch.zeros(shape) for cache, shape in GPT2_CACHES.items()}
    export(DecodeStep(model), inputs, ["logits", *(f"present_{cache}" for cache in GPT2_CACHES)], path)


def export_wav2vec2(name: str, path: Path) -> None:
    sound = torch.from_numpy(wav2vec2(path.parent, 2, 4000).inputs["sound"])
    free = {"sound": {0: "batch", 1: "samples"}, "logits": {0: "batch", 1: "frames"}}
    export(transformers.AutoModelForCTC.from_pretrained(name), {"sound": sound}, ["logits"], path, free)


class WhisperStep(torch.nn.Module):
    """Any number of tokens of Whisper's decoder. It takes the caches, which grow, then the audio's keys and values."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, *caches: torch.Tensor) -> tuple[torch.Tensor, ...]:
        decoder = self.model.model.decoder
        batch, count, past = tokens.shape[0], tokens.shape[1], caches[0].shape[2]
        positions = torch.arange(past, past + count)
        visible = torch.arange(past + count) <= positions[:, None]
        x = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[positions]

        def heads(y: torch.Tensor) -> torch.Tensor:
            return y.view(batch, count, self.model.config.decoder_attention_heads, -1).transpose(1, 2)

        def attend(layer: Any, y: torch.Tensor, *keys_values_and_mask: torch.Tensor) -> torch.Tensor:
            attended = torch.nn.functional.scaled_dot_product_attention(heads(layer.q_proj(y)), *keys_values_and_mask)
            return layer.out_proj(attended.transpose(1, 2).reshape(batch, count, -1))

        own, audio = caches[: len(WHISPER_CACHES)], caches[len(WHISPER_CACHES) :]
        grown = []
        for i, block in enumerate(decoder.layers):
            y = block.self_attn_layer_norm(x)
            keys = torch.cat([own[2 * i], heads(block.self_attn.k_proj(y))], 2)
            values = torch.cat([own[2 * i + 1], heads(block.self_attn.v_proj(y))], 2)
            x = x + attend(block.self_attn, y, keys, values, visible)
            x = x + attend(block.encoder_attn, block.encoder_attn_layer_norm(x), audio[2 * i], audio[2 * i + 1])
            x = x + block.fc2(block.activation_fn(block.fc1(block.final_layer_norm(x))))
            grown += [keys, values]
        return self.model.proj_out(decoder.layer_norm(x)), *grown


def export_whisper_decoder(name: str, path: Path) -> None:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    inputs = {key: torch.from_numpy(array) for key, array in whisper_decoder(path.parent, 2, 3, 5, 7).inputs.items()}
    free = {port: {0: "batch", 1: "tokens"} for port in ("tokens", "logits")}
    for prefix, length in (("past", "past"), ("audio", "frames"), ("present", "past + tokens")):
        free |= {f"{prefix}_{cache}": {0: "batch", 2: length} for cache in WHISPER_CACHES}
    export(WhisperStep(model), inputs, ["logits", *(f"present_{cache}" for cache in WHISPER_CACHES)], path, free)


class CalibrationImages(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.seeds = iter(range(1, CALIBRATION_IMAGES + 1))

    def get_next(self) -> dict[str, np.ndarray] | None:
        seed = next(self.seeds, None)
        return None if seed is None else {"image": image(seed)}


def quantise(source: Path, path: Path) -> None:
    """With u8 activations and s8 weights, which ONNX Runtime runs fastest on x86."""
    prepared = path.with_name("prepared.onnx")
    quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    quantization.quantize_static(
        prepared, path, CalibrationImages(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def recipes(folder: Path) -> dict[Path, Callable[[Path], None]]:
    classifiers: dict[str, Callable[[Path], None]] = {
        "resnet18": partial(export_timm, "hf_hub:timm/resnet18.a1_in1k"),
        "resnet50": partial(export_transformers, "microsoft/resnet-50"),
        "resnet50_int8": partial(quantise, classifier_path(folder, "resnet50")),
        "vit": partial(export_transformers, "google/vit-base-patch16-224"),
        **{name: partial(export_untrained, name) for name in CONVOLUTIONAL_NETWORKS},
        **{f"{name}_int8": partial(quantise, classifier_path(folder, name)) for name in QUANTISED_NETWORKS},
    }
    return {
        folder / "minilm.onnx": partial(download, MINILM, "onnx/model.onnx"),
        folder / "minilm_int8.onnx": partial(download, MINILM, "onnx/model_quantized.onnx"),
        folder / "distilgpt2.onnx": partial(export_decoder, "distilbert/distilgpt2"),
        folder / "wav2vec2.onnx": partial(export_wav2vec2, "facebook/wav2vec2-base-960h"),
        folder / "whisper_decoder.onnx": partial(export_whisper_decoder, "openai/whisper-tiny"),
        folder / "piper.onnx": partial(download, PIPER, PIPER_VOICE),
        folder / "piper.onnx.json": partial(download, PIPER, f"{PIPER_VOICE}.json"),
        folder / "kokoro.onnx": partial(download, KOKORO, "onnx/model.onnx"),
        folder / "kokoro.json": partial(download, KOKORO, "tokenizer.json"),
        folder / "ssdlite.onnx": export_ssdlite,
        folder / "faster_rcnn.onnx": export_faster_rcnn,
        folder / "silero_vad.onnx": unpack_silero,
        **{classifier_path(folder, name): make for name, make in classifiers.items()},
        **language.recipes(folder),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", nargs="*", default=["*"], help="make only the files that match these patterns")
    arguments = parser.parse_args()
    folder = arguments.folder
    warnings.simplefilter("ignore")
    for path, make in recipes(folder).items():
        if path.exists() or not any(map(path.match, arguments.files)):
            continue
        print(f"making {path}", flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            make(Path(drafts, path.name))
            # External data first, so that a model which is there is whole.
            for made in sorted(Path(drafts).glob(f"{path.name}*"), reverse=True):
                made.rename(path.with_name(made.name))


if __name__ == "__main__":
    main()
