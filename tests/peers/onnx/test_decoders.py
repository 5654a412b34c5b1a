"""Small decoders, spelt as the usual exporters spell them, in conversation beside ONNX Runtime."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import thunkrt
from against_runtime import THUNKRT, Random, check, node
from onnx import numpy_helper

HEADS, GROUPS, HEAD, WIDTH, WORDS = 4, 2, 16, 64, 1024
CACHES = ("key", "value")

# Keys are concatenated, repeated for each head of a group and scaled, and the softmax has a guard against NaN.
CONCATENATING = """
    q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
    q1 = Reshape(q, split)  k1 = Reshape(k, split)  v1 = Reshape(v, split)
    q2 = Transpose<perm = [0, 2, 1, 3]>(q1)  k2 = Transpose<perm = [0, 2, 1, 3]>(k1)
    v2 = Transpose<perm = [0, 2, 1, 3]>(v1)
    present_key = Concat<axis = 2>(past_key, k2)  present_value = Concat<axis = 2>(past_value, v2)
    k3 = Unsqueeze(present_key, two)  v3 = Unsqueeze(present_value, two)
    k4 = Expand(k3, repeats)  v4 = Expand(v3, repeats)  k5 = Reshape(k4, heads)  v5 = Reshape(v4, heads)
    k6 = Transpose<perm = [0, 1, 3, 2]>(k5)  q3 = Mul(q2, half)  k7 = Mul(k6, half)  product = MatMul(q3, k7)
    before = Shape<start = 2, end = 3>(past_key)  after = Shape<start = 2, end = 3>(present_key)
    first = Squeeze(before)  end = Squeeze(after)  keys = Range(zero, end, one)  own = Range(first, end, one)
    queries = Unsqueeze(own, last)  causal = LessOrEqual(keys, queries)
    real = Cast<to = 9>(attention_mask)  real4 = Unsqueeze(real, middle)  visible = And(causal, real4)
    bias = Where(visible, nothing, hidden)  scores = Add(product, bias)  weights = Softmax(scores)
    bad = IsNaN(weights)  guarded = Where(bad, nothing, weights)  mixed = MatMul(guarded, v5)
    rows = Transpose<perm = [0, 2, 1, 3]>(mixed)  y = Reshape(rows, merge)
"""
GROUPED = f"""
    q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
    counts = ReduceSum<keepdims = 0>(attention_mask, last)  lasts = Sub(counts, one)  seqlens = Cast<to = 6>(lasts)
    shape = Shape(attention_mask)  length = Gather(shape, one)  total = Cast<to = 6>(length)
    y, present_key, present_value = com.microsoft.GroupQueryAttention<num_heads = {HEADS}, kv_num_heads = {GROUPS}>(
        q, k, v, past_key, past_value, seqlens, total)
"""


def decoder(attention):
    """Its weights were trained in bf16, and the last product has a transposed copy of the embedding."""
    cache = f"float[batch, {GROUPS}, past, {HEAD}]"
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        m (int64[batch, length] input_ids, int64[batch, total] attention_mask, {cache} past_key, {cache} past_value)
            => (logits, present_key, present_value)
        {{ x = Gather(table, input_ids) {attention} logits = MatMul(y, tied) }}"""
    )
    r = Random()
    table = r.floats(WORDS, WIDTH).astype(ml_dtypes.bfloat16).astype(np.float32)
    integers = {"split": [0, 0, -1, HEAD], "merge": [0, 0, WIDTH], "heads": [0, HEADS, -1, HEAD], "two": [2]}
    integers |= {"repeats": [1, 1, HEADS // GROUPS, 1, 1], "middle": [1, 2], "last": [-1], "zero": 0, "one": 1}
    weights = {"table": table, "tied": table.T.copy(), "wq": r.floats(WIDTH, WIDTH) / 8}
    weights |= {name: r.floats(WIDTH, GROUPS * HEAD) / 8 for name in ("wk", "wv")}
    weights |= {name: np.float32(value) for name, value in {"half": 0.5, "nothing": 0, "hidden": -np.inf}.items()}
    for name, value in (weights | integers).items():
        if any(name in each.input for each in model.graph.node):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


class Reference:
    def __init__(self, model, batch):
        self.session = onnxruntime.InferenceSession(model.SerializeToString())
        self.caches = [np.zeros((batch, GROUPS, 0, HEAD), np.float32)] * 2

    def __call__(self, input_ids, attention_mask):
        past = {f"past_{name}": cache for name, cache in zip(CACHES, self.caches, strict=True)}
        logits, *self.caches = self.session.run(None, {"input_ids": input_ids, "attention_mask": attention_mask} | past)
        return logits


def converse(model, state, seed, batch=1, prompt=13, steps=20, pad=None):
    """`pad` hides tokens of the first sequence's prompt. Returns the logits of the steps."""
    random, reference, mask = np.random.default_rng(seed), Reference(model, batch), np.ones((batch, 0), np.int64)
    all_logits = []
    for count in [prompt, *[1] * steps]:
        mask = np.concatenate([mask, np.ones((batch, count), np.int64)], 1)
        if pad:
            mask[0, pad] = 0
        tokens = random.integers(0, WORDS, (batch, count))
        got, want = state(tokens, mask), reference(tokens, mask)
        real = mask[:, -count:] == 1
        np.testing.assert_allclose(got[real], want[real], rtol=0, atol=1e-4 * np.abs(want[real]).max())
        all_logits.append(got)
    return np.concatenate(all_logits[1:])


@pytest.mark.parametrize("attention", [CONCATENATING, GROUPED], ids=["concatenating", "grouped"])
@pytest.mark.parametrize("options", [{"state": True}, {"state": True, "optimize": False}, {}], ids=str)
def test_conversations_agree(attention, options):
    model = decoder(attention)
    state = thunkrt.compile(model, **options).state(200)
    converse(model, state, seed=0, steps=150)
    assert state.length == 163
    state.reset()
    converse(model, state, seed=1, batch=3, pad=slice(9, 13) if attention == GROUPED else slice(0, 4))


@pytest.mark.parametrize("attention", [CONCATENATING, GROUPED], ids=["concatenating", "grouped"])
def test_no_thunk_copies_the_cache_and_the_embedding_is_stored_once_in_16_bits(attention, tmp_path):
    thunkrt.compile(decoder(attention), state=True, path=(file := tmp_path / "m.thunk"))
    assert file.stat().st_size < 1.9 * 2 * WORDS * WIDTH
    past = np.zeros((1, GROUPS, 999, HEAD), np.float32)
    inputs = {"input_ids": [[1]], "attention_mask": np.ones((1, 1000), np.int64), "past_key": past, "past_value": past}
    np.savez(tmp_path / "in.npz", **inputs)
    command = [THUNKRT, "bench", file, "--input", tmp_path / "in.npz", "--runs", "1", "--json"]
    assert json.loads(subprocess.check_output(command))["temp_bytes"] < past.nbytes / 4


def test_two_conversations_on_two_threads_give_the_bits_that_each_gives_alone():
    model = decoder(GROUPED)
    executable = thunkrt.compile(model, state=True)

    def talk(seed):
        return converse(model, executable.state(200), seed, batch=1 + seed, prompt=3 + 20 * seed, steps=100)

    alone = [talk(seed) for seed in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        for got, want in zip(pool.map(talk, (0, 1)), alone, strict=True):
            np.testing.assert_array_equal(got, want)


def test_a_shared_buffer_that_is_full_refuses_the_call_and_stays_usable():
    model = decoder(GROUPED)
    state = thunkrt.compile(model, dims={"past": 8}, state=True).state()
    reference, tokens, mask = Reference(model, 1), np.arange(9)[None], np.ones((1, 9), np.int64)
    state(tokens[:, :7], mask[:, :7])
    with pytest.raises(ValueError, match="the cache is full"):
        state(tokens[:, 7:], mask)
    want = reference(tokens[:, :8], mask[:, :8])[:, -1:]
    np.testing.assert_allclose(state(tokens[:, 7:8], mask[:, :8]), want, rtol=0, atol=1e-4 * np.abs(want).max())


def test_a_recurrent_state_takes_the_batch_that_it_meets_though_that_has_no_name():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21]> m (float[?, 2] x, float[?, 2] state) => (y, stateN)
        { stateN = Add(x, state)  y = Neg(stateN) }"""
    )
    state, x = thunkrt.compile(model, state=True).state(), np.arange(6, dtype=np.float32).reshape(3, 2)
    np.testing.assert_array_equal([state(x), state(x)], [-x, -2 * x])


def test_a_model_without_state_is_refused():
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> m (float[2] x) => (y) { y = Neg(x) }')
    with pytest.raises(thunkrt.Error, match="the model has no state"):
        thunkrt.compile(model, state=True)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("rows", [1, 5, 40])
def test_accuracy_level_4_rounds_activations_as_onnx_runtime_does(bits, rows):
    r = Random()
    weights = {"b": r.integers(np.uint8, 70, 3, 4 * bits), "scales": r.scales(70, 3)}
    product = node("ms.MatMulNBits", "x b scales", K=96, N=70, bits=bits, block_size=32, accuracy_level=4)
    # Away from ties, which may fall either way. Each block's step is 1, and exact products would be far off.
    x = r.integers(np.int8, rows, 96, low=-20, high=20) + np.float32(0.3)
    x[:, ::32] = 127
    check(product, {"x": x}, weights)
