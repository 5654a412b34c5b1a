"""Fetches, exports and quantises the models of bench/onnx_models.py into a folder, unless they are there already."""

import argparse
import shutil
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from onnx_models import CACHE_LENGTH, CONVOLUTIONAL_NETWORKS, GPT2_CACHES, image
from onnxruntime import quantization

OPSET = 17
CALIBRATION_IMAGES = 4


def download(file: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), path)


def export(module: torch.nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str], path: Path) -> None:
    with torch.no_grad():
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            dynamo=False,
        )


def export_classifier(module: torch.nn.Module, path: Path) -> None:
    export(module, {"image": torch.from_numpy(image())}, ["logits"], path)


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


def recipes(folder: Path) -> dict[str, Callable[[Path], None]]:
    return {
        "minilm.onnx": partial(download, "onnx/model.onnx"),
        "minilm_int8.onnx": partial(download, "onnx/model_quantized.onnx"),
        "resnet18.onnx": partial(export_timm, "hf_hub:timm/resnet18.a1_in1k"),
        "resnet50.onnx": partial(export_transformers, "microsoft/resnet-50"),
        "resnet50_int8.onnx": partial(quantise, folder / "resnet50.onnx"),
        "vit.onnx": partial(export_transformers, "google/vit-base-patch16-224"),
        "distilgpt2.onnx": partial(export_decoder, "distilbert/distilgpt2"),
        **{f"{name}.onnx": partial(export_untrained, name) for name in CONVOLUTIONAL_NETWORKS},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for file, make in recipes(folder).items():
        if (folder / file).exists():
            continue
        print(f"making {folder / file}", flush=True)
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            make(Path(drafts, file))
            Path(drafts, file).rename(folder / file)


if __name__ == "__main__":
    main()
