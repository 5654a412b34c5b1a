"""ONNX Runtime's own operators for transformers."""

import numpy as np
import pytest
from against_runtime import check, node

MASKS = {
    "lengths": np.array([5, 3], np.int32),
    "ends and starts": np.array([5, 4, 0, 1], np.int32),
    "keys": np.array([[1, 1, 1, 1, 1], [1, 1, 0, 1, 0]], np.int32),
    "queries and keys": np.tril(np.ones((2, 5, 5), np.int32)),
}


@pytest.mark.parametrize("mask", MASKS)
def test_attention(r, mask):
    attention = node("ms.Attention", "x w b mask _ bias", num_heads=2, qkv_hidden_sizes=[8, 8, 12], scale=0.1)
    inputs = {"x": r.floats(2, 5, 6), "mask": MASKS[mask], "bias": r.floats(1, 2, 5, 5)}
    check(attention, inputs, {"w": r.floats(6, 28), "b": r.floats(28)})


@pytest.mark.parametrize("length", [1, 3])
def test_causal_attention_with_a_past(r, length):
    attention = node("ms.Attention", "x w b _ past", "y present", num_heads=2, unidirectional=1)
    inputs = {"x": r.floats(2, length, 8), "past": r.floats(2, 2, 2, 4, 4)}
    check(attention, inputs, {"w": r.floats(8, 24), "b": r.floats(24)})


@pytest.mark.parametrize("mask", ["lengths", "keys"])
def test_multi_head_attention(r, mask):
    inputs = {"q": r.floats(2, 3, 8), "k": r.floats(2, 5, 8), "v": r.floats(2, 5, 12), "mask": MASKS[mask]}
    attention = node("ms.MultiHeadAttention", "q k v b mask bias", num_heads=2)
    check(attention, inputs | {"bias": r.floats(2, 2, 3, 5)}, {"b": r.floats(28)})


def test_multi_head_attention_to_ready_heads(r):
    inputs = {"q": r.floats(2, 3, 8), "k": r.floats(2, 2, 5, 4), "v": r.floats(2, 2, 5, 4)}
    check(node("ms.MultiHeadAttention", "q k v", num_heads=2), inputs)


@pytest.mark.parametrize("length", [1, 3])
def test_causal_multi_head_attention_with_a_past(r, length):
    inputs = {name: r.floats(2, length, 8) for name in "qkv"} | {name: r.floats(2, 2, 4, 4) for name in ("pk", "pv")}
    check(node("ms.MultiHeadAttention", "q k v _ _ _ pk pv", "y nk nv", num_heads=2, unidirectional=1), inputs)


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1, "scale": 0.3},
        {"local_window_size": 2, "softcap": 1.5},
        {"smooth_softmax": 1},
    ],
)
@pytest.mark.parametrize(("batch", "length", "past"), [(2, 4, 0), (2, 1, 5), (1, 3, 2)])
def test_group_query_attention(r, attributes, batch, length, past):
    inputs = {"q": r.floats(batch, length, 64), "k": r.floats(batch, length, 32), "v": r.floats(batch, length, 32)}
    inputs |= {name: r.floats(batch, 2, past, 16) for name in ("pk", "pv")}
    inputs["last"] = np.full(batch, past + length - 1, np.int32)
    weights = {"total": np.int32(past + length), "cos": r.floats(8, 8), "sin": r.floats(8, 8)}
    names = "q k v pk pv last total cos sin"
    check(node("ms.GroupQueryAttention", names, "y nk nv", num_heads=4, kv_num_heads=2, **attributes), inputs, weights)


def test_packed_group_query_attention_in_a_cache_of_fixed_length(r):
    last = np.array([4, 2], np.int32)
    written = (np.arange(8) < last[:, None])[:, None, :, None]
    inputs = {"qkv": r.floats(2, 1, 64), "last": last} | {n: r.floats(2, 2, 8, 8) * written for n in ("pk", "pv")}
    attention = node(
        "ms.GroupQueryAttention", "qkv _ _ pk pv last total _ _ _ _ sinks", "y nk nv", num_heads=4, kv_num_heads=2
    )
    check(attention, inputs, {"total": np.int32(5), "sinks": r.floats(4)})


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(
    ("shape", "positions", "attributes"),
    [
        ((2, 3, 16), [2], {}),
        ((2, 2, 3, 8), [[0, 1, 2], [5, 4, 1]], {}),
        ((2, 3, 24), [[0, 1, 2], [3, 4, 5]], {"num_heads": 2, "rotary_embedding_dim": 8}),
    ],
)
def test_rotary_embedding(r, interleaved, shape, positions, attributes):
    rotary = node("ms.RotaryEmbedding", "x p cos sin", interleaved=interleaved, **attributes)
    check(rotary, {"x": r.floats(*shape), "p": np.array(positions)}, {"cos": r.floats(6, 4), "sin": r.floats(6, 4)})


@pytest.mark.parametrize(
    ("op", "names"), [("BiasGelu", "x b"), ("FastGelu", "x b"), ("FastGelu", "x"), ("Gelu", "x"), ("QuickGelu", "x")]
)
def test_gelus(r, op, names):
    check(node(f"ms.{op}", names), {"x": r.floats(2, 3, 7)}, {"b": r.floats(7)})


@pytest.mark.parametrize(
    ("op", "names", "outputs"),
    [
        ("ms.SkipLayerNormalization", "x skip gamma beta bias", "y _ _ sum"),
        ("ms.SkipLayerNormalization", "x skip gamma", "y"),
        ("ms.SkipSimplifiedLayerNormalization", "x skip gamma bias", "y _ _ sum"),
        ("SimplifiedLayerNormalization", "x gamma", "y"),
    ],
)
def test_layer_norms(r, op, names, outputs):
    inputs = {"x": r.floats(2, 3, 8), "skip": r.floats(2, 3, 8)}
    check(node(op, names, outputs, epsilon=0.01), inputs, {name: r.floats(8) for name in ("gamma", "beta", "bias")})


def test_embed_layer_norm(r):
    inputs = {"ids": r.integers(np.int32, 2, 4, low=0, high=9), "segments": r.integers(np.int32, 2, 4, low=0, high=2)}
    inputs["mask"] = np.array([[1, 1, 1, 0], [1, 0, 0, 0]], np.int32)
    weights = {
        "words": r.floats(9, 8),
        "places": r.floats(6, 8),
        "kinds": r.floats(2, 8),
        "g": r.floats(8),
        "b": r.floats(8),
    }
    check(
        node("ms.EmbedLayerNormalization", "ids segments words places kinds g b mask", "y lengths sum"), inputs, weights
    )


@pytest.mark.parametrize(
    ("a", "b", "attributes"),
    [
        ((2, 3, 4), (2, 5, 4), {"transB": 1, "alpha": 0.5}),
        ((4, 3), (2, 4, 5), {"transA": 1}),
        ((3, 2, 4), (5, 2, 4), {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
    ],
)
def test_fused_matmul(r, a, b, attributes):
    check(node("ms.FusedMatMul", "a b", **attributes), {"a": r.floats(*a), "b": r.floats(*b)})


def test_fused_gemm_and_conv(r):
    gemm = node("ms.FusedGemm", "x w b", transB=1, activation="LeakyRelu", activation_alpha=0.2)
    check(gemm, {"x": r.floats(3, 4)}, {"w": r.floats(5, 4), "b": r.floats(5)})
    conv = node("ms.FusedConv", "x w b z", activation="Clip", activation_params=[-1.0, 2.0])
    check(conv, {"x": r.floats(1, 3, 5, 5), "z": r.floats(1, 4, 3, 3)}, {"w": r.floats(4, 3, 3, 3), "b": r.floats(4)})
