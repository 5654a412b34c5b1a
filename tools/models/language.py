"""Makes the language models with the usual tools, and writes the same weights for llama.cpp."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gguf
import numpy as np
import onnx
import transformers
from language_models import LANGUAGE_MODELS, PRECISIONS, REPOSITORIES, TEXT, LanguageModel
from onnxruntime.quantization import matmul_nbits_quantizer
from optimum.exporters.onnx import main_export

BUILDER_PYTHON = Path(sys.prefix, "model_builder/bin/python")
BLOCK_SIZE = 32
INT8_ACTIVATIONS = 4  # The accuracy_level that onnxruntime-genai gives models for CPUs.


def export_with_optimum(model: LanguageModel, path: Path) -> None:
    folder = path.with_name("optimum")
    main_export(REPOSITORIES[model.family], folder, task="text-generation-with-past", do_validation=False)
    (folder / "model.onnx").rename(path)


def build_with_genai(model: LanguageModel, path: Path) -> None:
    """Writes the weights beside the model. The embedding is quantised too, and shared with the last product."""
    builder = [str(BUILDER_PYTHON), "-m", "onnxruntime_genai.models.builder", "-m", REPOSITORIES[model.family]]
    places = ["-o", str(path.parent), "-c", str(path.with_name("downloads"))]
    options = [f"filename={path.name}", "hf_token=false", "shared_embeddings=true"]
    # Or its wheel would load the system's C++ library, which is too old for PyTorch.
    environment = os.environ | {"LD_LIBRARY_PATH": str(Path(sys.prefix, "lib"))}
    command = [*builder, *places, "-p", model.precision, "-e", "cpu", "--extra_options", *options]
    subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL)


def quantise(source: Path, model: LanguageModel, path: Path) -> None:
    quantiser = matmul_nbits_quantizer.MatMulNBitsQuantizer(
        str(source),
        bits=int(model.precision.removeprefix("int")),
        block_size=BLOCK_SIZE,
        is_symmetric=True,
        accuracy_level=INT8_ACTIVATIONS,
    )
    quantiser.process()
    onnx.save(quantiser.model.model, path)


def write_tokens(model: LanguageModel, path: Path) -> None:
    np.save(path, transformers.AutoTokenizer.from_pretrained(REPOSITORIES[model.family]).encode(TEXT))


def write_vocabulary(path: Path) -> None:
    """SmolLM2's, for the tokenizer of examples/chat."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORIES["smollm2"])
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    added = tokenizer.get_added_vocab()
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    finish(writer)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def in_llama_order(name: str, weights: np.ndarray, config: transformers.PretrainedConfig) -> np.ndarray:
    """llama.cpp rotates neighbours in a Llama's heads, and keeps a NeoX's queries, keys and values apart."""
    head = config.hidden_size // config.num_attention_heads
    if "attn_q." in name or "attn_k." in name:
        return weights.reshape(-1, 2, head // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    if "attn_qkv." in name:
        return weights.reshape(config.num_attention_heads, 3, -1).swapaxes(0, 1).reshape(weights.shape)
    return weights


def write_gguf(model: LanguageModel, path: Path) -> None:
    """Every matrix gets the precision."""
    network = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORIES[model.family])
    config = network.config
    is_llama = config.model_type == "llama"
    architecture = gguf.MODEL_ARCH.LLAMA if is_llama else gguf.MODEL_ARCH.GPTNEOX
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    head = config.hidden_size // config.num_attention_heads
    if is_llama:
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_theta)
        writer.add_rope_dimension_count(head)
    else:
        writer.add_layer_norm_eps(config.layer_norm_eps)
        writer.add_parallel_residual(config.use_parallel_residual)
        writer.add_rope_dimension_count(int(config.rotary_pct * head))
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for original, parameter in network.named_parameters():
        name = names.get_name(original, try_suffixes=(".weight", ".bias"))
        kind = gguf.GGMLQuantizationType[PRECISIONS[model.precision] if parameter.ndim == 2 else "F32"]
        weights = in_llama_order(name, parameter.detach().float().numpy(), config)
        writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
    finish(writer)


def recipes(folder: Path) -> dict[Path, Callable[[Path], None]]:
    made: dict[Path, Callable[[Path], None]] = {folder / "smollm2_vocabulary.gguf": write_vocabulary}
    for model in LANGUAGE_MODELS:
        if model.precision == "f32":
            made[model.tokens_file(folder)] = partial(write_tokens, model)
            made[model.onnx(folder)] = partial(export_with_optimum, model)
        elif model.family == "smollm2":
            made[model.onnx(folder)] = partial(build_with_genai, model)
        else:  # The builder does not know this architecture.
            made[model.onnx(folder)] = partial(quantise, LanguageModel(model.family, "f32").onnx(folder), model)
        made[model.gguf(folder)] = partial(write_gguf, model)
    return made
