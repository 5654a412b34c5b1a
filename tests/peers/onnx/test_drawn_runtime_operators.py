"""Seeded draws from the schemas of ONNX Runtime's own operators and of the standard's attention.

The schema says which attributes, inputs and outputs a draw may have, and a recipe offers values that fit each other.
RUNTIME_DRAWS multiplies the number of draws.
"""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
import thunkrt
from against_runtime import Random, make_model
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

DRAWS = int(os.environ.get("RUNTIME_DRAWS", "1"))
MOST_REFUSED = 0.25
RECIPES = {}


def recipe(*operators, draws=12, refused=()):
    """`refused` are the only parts of the schemas that need not run."""

    def register(function):
        RECIPES.update({op: (function, draws, set(refused)) for op in operators})
        return function

    return register


def find_schema(op):
    name = op.removeprefix("ms.")
    if op == name and onnx.defs.has(name):
        return onnx.defs.get_schema(name)
    domain = "com.microsoft" if op != name else ""
    return next(s for s in runtime.get_all_operator_schema() if (s.name, s.domain) == (name, domain))


class Draw(Random):
    def __init__(self, op, schema, number):
        self.generator = np.random.default_rng([number, *op.encode()])
        self.op, self.schema = op, schema
        self.kept = {name: a.required or self.chance(0.5) for name, a in schema.attributes.items()}
        for port in [*schema.inputs, *schema.outputs]:
            self.kept[port.name] = port.option.name != "Optional" or self.chance(0.5)
        self.dtype = np.float32
        self.constants = set()  # Inputs that must be initializers.
        self.variables = set()  # And those that must not.
        self.rounds_to_half = False
        self.specified = {}  # For an output, the elements that mean something.
        self.options = {"optimize": self.chance(0.8)}
        self.opset = schema.since_version if isinstance(schema, onnx.defs.OpSchema) else 21

    def chance(self, probability):
        return bool(self.generator.random() < probability)

    def pick(self, *values):
        return values[self.generator.integers(len(values))]

    def keep(self, names, kept=True):
        self.kept.update(dict.fromkeys(names.split(), bool(kept)))
        return kept

    def value(self, name, default, *values):
        return self.pick(*values) if self.kept[name] else default

    def sometimes_half(self):
        self.dtype = self.pick(np.float32, np.float32, np.float32, np.float16)

    def floats(self, *shape):
        return super().floats(*shape).astype(self.dtype)

    def between(self, low, high, *shape, dtype=np.int32):
        return np.array(self.generator.integers(low, high, shape or None, endpoint=True), dtype)

    def weights(self, dtype, *shape):
        """Signed weights stay within 7 bits, where ONNX Runtime cannot saturate."""
        return self.between(-64, 63, *shape, dtype=dtype) if dtype == np.int8 else self.integers(dtype, *shape)

    def build(self, offers):
        """The model, its inputs, and the parts of the schema that it uses."""
        schema = self.schema
        assert offers.keys() == schema.attributes.keys() | {port.name for port in schema.inputs}
        given = {name: value for name, value in offers.items() if self.kept[name] and value is not None}
        arrays, names = {}, []
        for port in schema.inputs:
            value = given.get(port.name)
            values = value if isinstance(value, list) else [value]
            for i, array in enumerate(values):
                names.append("" if array is None else f"{port.name}{i or ''}")
                if array is not None:
                    arrays[names[-1]] = np.asarray(array)
        outputs = [port.name if self.kept[port.name] else "" for port in schema.outputs]
        needs_every_slot = schema.name in ("QLinearSigmoid", "QLinearLeakyRelu")  # Or ONNX Runtime aborts.
        for ports in [outputs] if needs_every_slot else [names, outputs]:
            while not ports[-1]:
                ports.pop()
        attributes = {name: given[name] for name in schema.attributes if name in given}
        node = onnx.helper.make_node(schema.name, names, outputs, domain=schema.domain, **attributes)
        constants = (self.constants | {name for name in arrays if self.chance(0.25)}) - self.variables
        weights = {name: a for name, a in arrays.items() if name in constants}
        inputs = {name: a for name, a in arrays.items() if name not in weights}
        model = make_model([node], inputs, weights, self.opset)
        for output in model.graph.output:
            if output.name == "qk":  # ONNX Runtime cannot infer its type.
                output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        return model, inputs, {*given, *filter(None, outputs)}

    def expect(self, model, inputs):
        if isinstance(self.schema, onnx.defs.OpSchema):
            return ReferenceEvaluator(model).run(None, inputs)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
        if self.op != "ms.GroupQueryAttention":
            return results
        # For a query that sees no key, one of its kernels gives zeros and the other NaN.
        return [np.where(np.isnan(array), 0, array) for array in results]


@recipe("Attention", draws=90)
def standard_attention(d):
    d.sometimes_half()
    d.opset = d.pick(23, 24, 25, 25, 25, 29)
    if d.opset < 25:
        d.keep("left_window_size right_window_size", False)
    batch, groups, queries, keys = d.pick(1, 2), d.pick(1, 2), d.pick(1, 1, 3, 5, 50), d.pick(1, 4, 6, 35)
    heads, size, value_size = groups * d.pick(1, 2), d.pick(4, 8), d.pick(4, 6)
    past = d.pick(0, 3) if d.keep("past_key past_value", d.chance(0.4)) else 0
    d.keep("nonpad_kv_seqlen", d.opset > 23 and not d.kept["past_key"] and d.chance(0.5))
    # The reference gives its outputs in order, with no gaps.
    for i, name in enumerate(["present_key", "present_value", "qk_matmul_output"]):
        d.keep(name, d.chance(0.8) and (i == 0 or d.kept[d.schema.outputs[i].name]))
    flat = d.keep("q_num_heads kv_num_heads", d.chance(0.5))
    mode = d.value("qk_matmul_output_mode", 0, 0, 1, 2, 3)
    if mode == 0 and d.kept["qk_matmul_output"]:  # There the reference caps what the standard calls raw.
        d.keep("softcap", False)
    precision = d.value("softmax_precision", 1, 1, 10, 11)
    d.rounds_to_half = precision == 10

    def tokens(count, length, width):
        return d.floats(batch, length, count * width) if flat else d.floats(batch, count, length, width)

    rows = queries if d.kept["is_causal"] else d.pick(1, queries)  # The reference's triangle has the mask's shape.
    shape = (*d.pick((), (heads,), (batch, 1), (1, heads), (batch, heads)), rows, past + keys - d.pick(0, 0, keys > 1))
    shown = d.generator.random(shape) < d.pick(0.3, 0.8)
    return {
        "Q": tokens(heads, queries, size),
        "K": tokens(groups, keys, size),
        "V": tokens(groups, keys, value_size),
        "attn_mask": d.pick(shown, np.where(shown, d.floats(*shape), -np.inf).astype(d.dtype)),
        "past_key": d.floats(batch, groups, past, size),
        "past_value": d.floats(batch, groups, past, value_size),
        "nonpad_kv_seqlen": d.between(0, keys, batch, dtype=np.int64),
        "is_causal": d.pick(0, 1, 1),
        "q_num_heads": heads,
        "kv_num_heads": groups,
        "left_window_size": d.pick(-1, 0, 1, 2, 2**40),
        "right_window_size": d.pick(-1, 0, 1, 2**40),
        "qk_matmul_output_mode": mode,
        "scale": d.pick(0.0, 0.1, 0.7),
        "softcap": d.pick(0.0, 1.5),
        "softmax_precision": precision,
    }


@recipe("RotaryEmbedding", "ms.RotaryEmbedding", draws=20, refused=["scale", "is_packed_batching"])
def rotary_embedding(d):
    d.sometimes_half()
    batch, heads, length, size = d.pick(1, 2), d.pick(1, 3), d.pick(1, 3), 8
    standard, flat = d.op == "RotaryEmbedding", d.chance(0.5)
    turned = d.value("rotary_embedding_dim", 0, 0, 4, 8)
    if turned or (flat and standard):
        d.keep("num_heads")
    positions = d.between(0, 8, batch, length, dtype=np.int64)
    table = (9,) if d.kept["position_ids"] else (batch, length)
    offers = {
        "X" if standard else "input": d.floats(
            *((batch, length, heads * size) if flat else (batch, heads, length, size))
        ),
        "position_ids": positions if standard else d.pick(positions, np.array([4])),
        "cos_cache": d.floats(*table, (turned or size) // 2),
        "sin_cache": d.floats(*table, (turned or size) // 2),
        "interleaved": d.pick(0, 1),
        "num_heads": heads,
        "rotary_embedding_dim": turned,
    }
    rare = {"scale": d.pick(*[1.0] * 7, 2.0), "is_packed_batching": d.pick(*[0] * 7, 1)}
    return offers if standard else offers | rare


@recipe("LinearAttention", draws=20)
def linear_attention(d):
    d.sometimes_half()
    batch, length, groups, size, value_size = d.pick(1, 2), d.pick(1, 4), d.pick(1, 2), 4, d.pick(3, 4)
    given_states = d.value("v_num_heads", 0, 0, 2 * groups, 2 * groups)
    heads, states = groups * (1 if given_states else d.pick(1, 2)), given_states or groups
    rule = d.value("update_rule", "gated_delta", "linear", "gated", "delta", "gated_delta")
    d.keep("decay", "gated" in rule)
    d.keep("beta", "delta" in rule)
    return {
        "query": d.floats(batch, length, heads * size),
        "key": d.floats(batch, length, groups * size) / 2,
        "value": d.floats(batch, length, states * value_size),
        "past_state": d.floats(batch, states, size, value_size),
        "decay": -abs(d.floats(batch, length, states * d.pick(1, size))),
        "beta": d.floats(batch, length, d.pick(1, states)),
        "chunk_size": 2,
        "q_num_heads": heads,
        "kv_num_heads": groups,
        "v_num_heads": given_states,
        "scale": d.pick(0.0, 0.3),
        "update_rule": rule,
    }


@recipe("CausalConvWithState")
def causal_convolution(d):
    d.sometimes_half()
    taps, dilation = d.pick(1, 2, 4), d.value("dilation", 1, 1, 2, 3)
    return {
        "input": d.floats(2, 3, d.pick(1, 5)),
        "weight": d.floats(3, 1, taps),
        "bias": d.floats(3),
        "past_state": d.floats(2, 3, (taps - 1) * dilation),
        "activation": d.pick("none", "silu", "swish"),
        "dilation": dilation,
    }


def masks(d, batch, queries, keys):
    """Each shows the first key, since the rounding of a row that is all hidden means nothing."""
    ends = d.between(1, keys, batch)
    flags = d.between(0, 1, batch, queries, keys) | (np.arange(keys, dtype=np.int32) == 0)
    return [ends, np.concatenate([ends, np.zeros(2 * batch + 2, np.int32)]), flags[:, 0], flags]


@recipe("ms.Attention", draws=30, refused=["do_rotary", "past_present_share_buffer", "past_sequence_length"])
def packed_attention(d):
    batch, heads, length = d.pick(1, 2), d.pick(1, 2), d.pick(1, 3)
    past = 2 if d.keep("past present", d.chance(0.4)) else 0
    sizes = [4 * heads, 4 * heads, (d.value("qkv_hidden_sizes", 4, 6) if not past else 4) * heads]
    d.keep("past_sequence_length", False)
    d.keep("attention_bias", not past and d.chance(0.5))
    choices = [*masks(d, batch, length, past + length), np.zeros((batch, 1), np.int32)]
    if not d.kept["unidirectional"]:
        choices.append(np.concatenate([choices[0], d.between(0, 9, batch) % choices[0]]))
    return {
        "input": d.floats(batch, length, 5),
        "weights": d.floats(5, sum(sizes)) / 2,
        "bias": d.floats(sum(sizes)),
        "mask_index": d.pick(*choices),
        "past": d.floats(2, batch, heads, past, 4),
        "attention_bias": d.floats(d.pick(1, batch), d.pick(1, heads), length, past + length),
        "past_sequence_length": np.int32([past]),
        "num_heads": heads,
        "qkv_hidden_sizes": sizes,
        "scale": d.pick(0.0, 0.3),
        "mask_filter_value": d.pick(-2.0, -1e9),
        "unidirectional": d.pick(0, 1, 1),
        "do_rotary": 0,
        "rotary_embedding_dim": 32,
        "past_present_share_buffer": 0,
    }


@recipe("ms.MultiHeadAttention", draws=40, refused=["past_sequence_length", "cache_indirection"])
def multi_head_attention(d):
    batch, heads, queries = d.pick(1, 2), d.pick(1, 2), d.pick(1, 3)
    d.keep("key value")
    past = 3 * d.keep("past_key past_value", d.chance(0.5))
    d.keep("present_key present_value", past or d.chance(0.5))
    d.keep("past_sequence_length", past and d.chance(0.1))
    d.keep("cache_indirection", False)
    split = not past and d.chance(0.3)
    keys, value_size = d.pick(queries, 2, 4), 4 if past or split else d.pick(4, 6)

    def tokens(width):
        return d.floats(batch, heads, keys, width) if split else d.floats(batch, keys, heads * width)

    choices = masks(d, batch, queries, past + keys)
    return {
        "query": d.floats(batch, queries, heads * 4),
        "key": tokens(4),
        "value": tokens(value_size),
        "bias": d.floats(heads * (8 + value_size)),
        "key_padding_mask": d.pick(*choices),
        "attention_bias": d.floats(d.pick(1, batch), d.pick(1, heads), queries, past + keys),
        "past_key": d.floats(batch, heads, past, 4),
        "past_value": d.floats(batch, heads, past, 4),
        "past_sequence_length": np.int32([past]),
        "cache_indirection": None,
        "num_heads": heads,
        "scale": d.pick(0.0, 0.3),
        "mask_filter_value": d.pick(-2.0, -1e9),
        "unidirectional": d.pick(0, 1, 1),
    }


QUANTIZED_CACHE = "kv_cache_bit_width k_quant_type v_quant_type k_scale v_scale"


@recipe("ms.GroupQueryAttention", draws=100, refused=["q_norm_weight", "k_norm_weight", *QUANTIZED_CACHE.split()])
def group_query_attention(d):
    d.sometimes_half()
    groups, size, queries = d.pick(1, 2), d.pick(16, 32), d.pick(1, 1, 3, 5)
    heads = groups * d.pick(1, 2)
    cache = d.pick("none", "growing", "fixed", "fixed", "sliding", "borrowed")
    slides = d.keep("sliding_window_cache", cache == "sliding")
    d.keep("past_key past_value", cache != "none")
    d.keep("present_key present_value")
    d.keep("q_norm_weight k_norm_weight", d.chance(0.03))
    split = d.keep("key value", cache == "borrowed" or d.chance(0.6))
    counted = d.keep("query_seqlens", cache in ("growing", "fixed", "sliding") and d.chance(0.3))
    causal = 1 if slides or counted else d.value("causal", 1, 0, 0, 1)
    d.keep("local_window_size", slides or (causal and d.chance(0.4)))
    d.keep("qk_output output_qk", not slides and d.chance(0.3))
    rotary = d.value("do_rotary", 0, 0, 1, 1, 1)
    d.keep("cos_cache sin_cache", rotary or d.chance(0.3))
    quantized = d.keep(QUANTIZED_CACHE, d.chance(0.04))

    first = cache == "none" or d.chance(0.25)
    batch = d.pick(1, 2) if first or counted or queries == 1 else 1
    before = np.zeros(batch, np.int32) if first else d.between(1, 9 if slides else 4, batch)
    padded = counted or (first and not slides)
    counts = d.between(int(first), queries, batch) if padded else np.full(batch, queries, np.int32)
    total = int(before.max()) + queries
    rows = {"growing": total - queries, "sliding": d.pick(3, 5)}.get(cache, total + 2)
    ends = before + counts

    def resident(count):
        at_once = rows - window + 1
        return count - at_once * np.maximum(-((rows - count) // at_once), 0) if slides else count

    def past():
        if quantized:
            return d.integers(np.int8, batch, groups, rows, size)
        used = np.arange(rows)[:, None] < (ends if cache == "borrowed" else resident(before)).reshape(-1, 1, 1, 1)
        return np.where(used, d.floats(batch, groups, rows, size), d.pick(np.nan, np.inf, 7)).astype(d.dtype)

    window = d.pick(1, 2, 3) if slides else d.pick(-1, 1, 2, 3)
    real = np.arange(queries) < counts[:, None]
    d.specified = {"output": real[:, :, None], "output_qk": real[:, None, :, None]}
    in_place = cache == "fixed" and d.chance(0.5)
    if in_place:
        d.options["aliases"] = {"present_key": "past_key", "present_value": "past_value"}
        d.variables = {"past_key", "past_value"}
    if in_place or slides:
        used = np.arange(rows)[:, None] < resident(ends).reshape(-1, 1, 1, 1)
        d.specified |= {"present_key": used, "present_value": used}
    d.constants.add("total_sequence_length")
    bias = d.floats(d.pick(1, batch), d.pick(1, heads), queries, total)
    new_rows, turned = 0 if cache == "borrowed" else queries, d.pick(8, size // 2)
    return {
        "query": d.floats(batch, queries, (heads if split else heads + 2 * groups) * size),
        "key": d.floats(batch, new_rows, groups * size),
        "value": d.floats(batch, new_rows, groups * size),
        "past_key": past(),
        "past_value": past(),
        "seqlens_k": ends - 1,
        "total_sequence_length": np.int32(total),
        "cos_cache": d.floats(20, turned) / 2,
        "sin_cache": d.floats(20, turned) / 2,
        "position_ids": d.between(0, 12, batch, queries, dtype=np.int64),
        "attention_bias": np.where(bias < d.pick(-9, 0), -np.inf, bias).astype(d.dtype),
        "head_sink": d.floats(heads),
        "k_scale": d.scales(1),
        "v_scale": d.scales(1),
        "q_norm_weight": d.floats(size),
        "k_norm_weight": d.floats(size),
        "query_seqlens": counts,
        "num_heads": heads,
        "kv_num_heads": groups,
        "causal": causal,
        "scale": d.pick(0.0, 0.3),
        "softcap": d.pick(0.0, 1.5),
        "smooth_softmax": d.pick(-1, 0, 1),
        "local_window_size": window,
        "sliding_window_cache": 1,
        "do_rotary": rotary,
        "rotary_interleaved": d.pick(0, 1),
        "qk_output": d.pick(1, 2),
        "kv_cache_bit_width": 8,
        "k_quant_type": "PER_TENSOR",
        "v_quant_type": "PER_TENSOR",
    } | dict.fromkeys(["q_norm_epsilon", "k_norm_epsilon", "qk_norm_epsilon"], 0.1)


@recipe("ms.Gelu", "ms.BiasGelu", "ms.FastGelu", "ms.QuickGelu", draws=6)
def gelu(d):
    arrays = [d.floats(*d.pick((5,), (2, 3, 5))) * 3, d.floats(5)]
    return {port.name: array for port, array in zip(d.schema.inputs, arrays, strict=False)} | dict.fromkeys(
        d.schema.attributes, -0.7
    )


@recipe("ms.SkipLayerNormalization", "ms.SkipSimplifiedLayerNormalization")
def skip_layer_norm(d):
    d.sometimes_half()
    shape = d.pick((2, 3, 8), (3, 8))
    vectors = {port.name: d.floats(8) for port in d.schema.inputs[2:]}
    skip = d.floats(*d.pick(shape, (3, 8), (1, 3, 8) if len(shape) == 3 else shape))
    return {"input": d.floats(*shape) + 1, "skip": skip, "epsilon": 0.1} | vectors


@recipe("SimplifiedLayerNormalization")
def simplified_layer_norm(d):
    d.sometimes_half()
    axis = d.value("axis", -1, -2, 0, 1, 2)
    return {"X": d.floats(2, 3, 4), "scale": d.floats(*(2, 3, 4)[axis:]), "axis": axis, "epsilon": 0.1, "stash_type": 1}


@recipe("ms.EmbedLayerNormalization")
def embed_layer_norm(d):
    d.keep("segment_ids segment_embedding", d.chance(0.5))
    d.keep("mask_index", d.kept["mask_index"] or d.value("mask_index_type", 1, 1))
    return {
        "input_ids": d.between(0, 8, 2, 4),
        "segment_ids": d.between(0, 1, 2, 4),
        "word_embedding": d.floats(9, 8),
        "position_embedding": d.floats(6, 8),
        "segment_embedding": d.floats(2, 8),
        "gamma": d.floats(8),
        "beta": d.floats(8),
        "mask": d.between(0, 2, 2, 4),
        "position_ids": d.between(0, 5, d.pick(1, 2), 4),
        "epsilon": 0.1,
        "mask_index_type": d.pick(0, 1),
    }


def matrices(d):
    """Offers for transA and transB, and the shapes of 3 by 5 and 5 by 4 that go with them."""
    flips = {name: d.value(name, 0, 0, 1, 1) for name in ("transA", "transB")}
    return flips, (5, 3) if flips["transA"] else (3, 5), (4, 5) if flips["transB"] else (5, 4)


@recipe("ms.FusedMatMul", draws=20)
def fused_matmul(d):
    flips, a, b = matrices(d)
    flips |= {name: d.value(name, 0, 0, 1) for name in ("transBatchA", "transBatchB")}
    if flips["transBatchA"] or flips["transBatchB"]:
        batch = d.pick((2,), (2, 6))
        a, b = ((x[0], *batch, x[1]) if flips[f"transBatch{n}"] else (*batch, *x) for n, x in (("A", a), ("B", b)))
    else:
        # By a vector, ONNX Runtime reshapes A where it should transpose it.
        a, b = d.pick(a, (2, *a), (5,)), d.pick(b, (6, 1, *b), b if flips["transA"] else (5,))
    return {"A": d.floats(*a), "B": d.floats(*b), "alpha": d.pick(0.5, -2.0)} | flips


@recipe("ms.FusedGemm", draws=24, refused=["activation_gamma", "Selu"])
def fused_gemm(d):
    flips, a, b = matrices(d)
    parameters = dict.fromkeys(["Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"], "")
    parameters |= dict.fromkeys(["Elu", "LeakyRelu", "ThresholdedRelu"], "alpha")
    parameters |= dict.fromkeys(["HardSigmoid", "ScaledTanh"], "alpha beta")
    activation = "Selu" if d.chance(0.05) else d.pick(*parameters)
    offers = {"A": d.floats(*a), "B": d.floats(*b), "C": d.floats(*d.pick((), (4,), (3, 1), (3, 4)))}
    for name, value in (("alpha", 0.3), ("beta", 0.6), ("gamma", 2.0)):
        d.keep(f"activation_{name}", name in parameters.get(activation, "alpha gamma"))
        offers[f"activation_{name}"] = value
    d.keep("activation")
    return offers | flips | {"activation": activation, "alpha": 0.5, "beta": d.pick(0.0, -2.0)}


def window(d, rank):
    mode = d.value("auto_pad", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    d.keep("pads", mode == "NOTSET" and d.chance(0.7))
    offers = {
        "kernel_shape": d.between(2, 3, rank),
        "strides": d.between(1, 2, rank),
        "pads": d.between(0, 1, 2 * rank),
    }
    return {name: tuple(array.tolist()) for name, array in offers.items()} | {"auto_pad": mode}


@recipe("ms.FusedConv", draws=24)
def fused_conv(d):
    rank, groups = d.pick(1, 2), d.value("group", 1, 1, 2, 4)
    offers = window(d, rank)
    same = offers["auto_pad"].startswith("SAME")
    dilations = d.value("dilations", (1,) * rank, (1 if same else 2,) * rank)
    parameters = {"LeakyRelu": (0.2,), "Clip": (-1.0, 2.0), "HardSigmoid": (0.3, 0.4)}
    activation = d.pick("Relu", "Tanh", "Sigmoid", "HardSwish", *parameters)
    d.keep("activation_params", d.kept["activation"] and activation in parameters)
    pads = np.add(*np.reshape(offers["pads"], (2, -1))) * d.kept["pads"]
    extents = 1 if same else (np.array(offers["kernel_shape"]) - 1) * dilations + 1
    places = (7 + pads - extents) // (np.array(offers["strides"]) if d.kept["strides"] else 1) + 1
    return offers | {
        "X": d.floats(2, 4, *[7] * rank),
        "W": d.floats(4, 4 // groups, *offers["kernel_shape"]),
        "B": d.floats(4),
        "Z": d.floats(2, 4, *places),
        "group": groups,
        "dilations": dilations,
        "activation": activation,
        "activation_params": parameters.get(activation),
    }


@recipe("ms.MatMulNBits", draws=24, refused=["g_idx"])
def matmul_n_bits(d):
    d.sometimes_half()
    bits, block, depth = d.value("bits", 4, 2, 4, 8), d.pick(16, 32), d.pick(16, 40, 96)
    blocks = -(-depth // block)
    d.constants |= {"B", "zero_points"}
    d.keep("g_idx", d.chance(0.05))
    packed = d.integers(np.uint8, 6, -(-blocks * bits // 8))
    return {
        "A": d.floats(*d.pick((), (3,), (2, 3)), depth),
        "B": d.integers(np.uint8, 6, blocks, block * bits // 8 * d.chance(0.9)),
        "scales": d.scales(6, blocks).astype(d.dtype),
        "zero_points": d.pick(packed, d.floats(6, blocks) + 4) if bits == 4 else packed,
        "g_idx": d.between(0, blocks - 1, depth),
        "bias": d.floats(6),
        "K": depth,
        "N": 6,
        "bits": bits,
        "block_size": block,
        "accuracy_level": d.pick(0, 1),
        "weight_prepacked": 0,
    }


@recipe("ms.DynamicQuantizeMatMul", "ms.MatMulIntegerToFloat", draws=16)
def integer_matmul(d):
    a_type, b_type = d.pick((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))
    batch = d.pick((), (), (2,))
    columns = d.pick((), (1,), (*batch, 1, 4) if batch else (4,))
    offers = {"B": d.weights(b_type, *batch, 9, 4), "b_scale": d.scales(*columns), "bias": d.floats(4)}
    offers["b_zero_point"] = d.weights(b_type, *columns).reshape(columns)
    shape = (*d.pick((), (2,)), 3, 9)
    if d.op == "ms.DynamicQuantizeMatMul":
        return offers | {"A": d.floats(*shape) + d.pick(0, 5, -5)}
    scale = d.scales(*d.pick((), (1,), (3, 1)))
    if scale.size > 1:  # There ONNX Runtime scales the bias too, unlike the nodes that it fuses into this one.
        d.keep("bias", False)
    elif not batch and d.chance(0.3):  # Its fusion may leave the two scales in each other's place.
        scale, offers["b_scale"] = offers["b_scale"], scale
    return offers | {"A": d.integers(a_type, *shape), "a_scale": scale, "a_zero_point": d.integers(a_type)}


@recipe("ms.QGemm", draws=16)
def quantized_gemm(d):
    a_type, b_type = d.pick((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))
    flips, a, b = matrices(d)
    columns = d.pick((), (4,))
    d.keep("y_scale y_zero_point", d.chance(0.5))
    return flips | {
        "A": d.integers(a_type, *a),
        "a_scale": d.scales(),
        "a_zero_point": d.integers(a_type),
        "B": d.weights(b_type, *b),
        "b_scale": d.scales(*columns),
        "b_zero_point": d.weights(b_type, *columns),
        "C": d.between(-999, 999, *d.pick((4,), (3, 1), (3, 4))),
        "y_scale": d.scales() * 4,
        "y_zero_point": d.integers(a_type),
        "alpha": 0.5,
    }


@recipe("ms.QuantizeLinear", "ms.DequantizeLinear")
def quantize(d):
    dtype, axis = d.pick(np.uint8, np.int8, np.uint16, np.int16), d.value("axis", 1, 0, 2, -1)
    each = d.pick((), ((2, 3, 4)[axis],))
    x = d.floats(2, 3, 4) if d.op == "ms.QuantizeLinear" else d.integers(dtype, 2, 3, 4)
    arrays = [x, d.scales(*each), d.integers(dtype, *each)]
    return {port.name: array for port, array in zip(d.schema.inputs, arrays, strict=True)} | {"axis": axis}


def quantized_ports(d, dtype, *shapes):
    """Offers for the inputs in order, with the `shapes` of those that are neither scales nor zero points."""
    shapes = list(shapes)
    d.keep("A_zero_point B_zero_point x_zero_point")  # ONNX Runtime cannot infer types without them.
    offers = {}
    for port in d.schema.inputs:
        if port.name.endswith("scale"):
            offers[port.name] = d.scales()
        else:
            offers[port.name] = d.integers(dtype, *(() if port.name.endswith("point") else shapes.pop(0)))
    return offers


@recipe("ms.QLinearAdd", "ms.QLinearMul", "ms.QLinearSigmoid", "ms.QLinearLeakyRelu", draws=10)
def quantized_elementwise(d):
    shapes = [d.pick((2, 3, 4), (3, 1), (4,), ()) for _ in range(2)]
    return quantized_ports(d, d.pick(np.uint8, np.int8), *shapes) | dict.fromkeys(d.schema.attributes, 0.3)


@recipe("ms.QLinearConcat", draws=6)
def quantized_concat(d):
    dtype = d.pick(np.uint8, np.int8)
    pieces = [x for _ in range(d.pick(1, 3)) for x in (d.integers(dtype, 2, 3), d.scales(), d.integers(dtype))]
    return {"Y_scale": d.scales(), "Y_zero_point": d.integers(dtype), "inputs": pieces, "axis": d.pick(0, 1, -1)}


@recipe("ms.QLinearAveragePool", "ms.QLinearGlobalAveragePool", draws=20)
def quantized_pool(d):
    rank = d.pick(1, 2, 3)
    offers = quantized_ports(d, d.pick(np.uint8, np.int8), (2, *d.between(4, 7, rank + 1)))
    offers["channels_last"] = d.pick(0, 1, 1)
    if d.op == "ms.QLinearGlobalAveragePool":
        return offers
    d.keep("ceil_mode count_include_pad strides", d.chance(0.8))
    return offers | window(d, rank) | {"ceil_mode": d.pick(0, 1, 1), "count_include_pad": d.pick(0, 1, 1)}


def run(model, inputs, options, folder):
    """The results, or else the message of a refusal."""
    onnx.save(model, folder / "model.onnx")
    try:
        executable = thunkrt.compile(folder / "model.onnx", **options)
    except thunkrt.Error as error:
        return str(error)
    results = executable(*(array.copy() for array in inputs.values()), donate=True)
    return results if isinstance(results, tuple) else [results]


def compare(d, name, got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), name
    relative, absolute = 0, int(want.itemsize < 4)  # A tie in quantizing can fall either way.
    is_float = want.dtype.kind == "f"
    got, want = (np.where(d.specified.get(name, True), x, 0).astype(np.float64) for x in (got, want))
    if is_float:
        relative = 1e-2 if d.dtype == np.float16 or d.rounds_to_half else 1e-4
        absolute = relative * np.abs(want[np.abs(want) < 1e3]).max(initial=0)  # Of the largest, masks aside.
    np.testing.assert_allclose(got, want, rtol=relative, atol=absolute, err_msg=name)


@pytest.mark.parametrize("op", RECIPES)
def test_draws_agree_or_are_refused_by_name(op, tmp_path):
    offer, draws, refused = RECIPES[op]
    schema = find_schema(op)
    agreed, refusals = set(), 0
    for number in range(draws * DRAWS):
        d = Draw(op, schema, number)
        model, inputs, used = d.build(offer(d))
        try:
            results = run(model, inputs, d.options, tmp_path)
            if isinstance(results, str):
                assert any(name in results for name in refused), results
                refusals += 1
                continue
            for output, got, want in zip(model.graph.output, results, d.expect(model, inputs), strict=True):
                compare(d, output.name, got, np.asarray(want))
        except Exception as error:
            shapes = {name: array.shape for name, array in inputs.items()}
            error.add_note(f"draw {number}: {onnx.printer.to_text(model.graph.node[0])} {shapes} {d.options}")
            raise
        agreed.update(used)
    parts = {*schema.attributes, *(port.name for port in [*schema.inputs, *schema.outputs])}
    assert parts - refused <= agreed
    assert refusals <= MOST_REFUSED * draws * DRAWS
