"""What draws against ONNX Runtime cannot show of attention: hidden rows, bad lengths, and that it stays one thunk."""

import subprocess

import numpy as np
import onnx
import pytest
import thunkrt
from against_runtime import THUNKRT, make_model, node

both_levels = pytest.mark.parametrize("optimize", [True, False])
IN_PLACE = {"nk": "pk", "nv": "pv"}
ROWS = 6


def save(folder, attention, inputs, weights=None):
    model = make_model([attention], inputs, weights or {}, 27)
    for output in model.graph.output:
        if output.name in IN_PLACE:
            output.type.CopyFrom(next(i.type for i in model.graph.input if i.name == IN_PLACE[output.name]))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def by_definition(q, k, v):
    scores = q.astype(np.float64) @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


def decoder_step(r, queries=1):
    """Two heads that share one in a cache of ROWS rows. Its total length is known only when running."""
    step = node("ms.GroupQueryAttention", "q k v pk pv last total", "y nk nv", num_heads=2, kv_num_heads=1)
    inputs = {"q": r.floats(1, queries, 16), "k": r.floats(1, queries, 8), "v": r.floats(1, queries, 8)}
    inputs |= {name: r.floats(1, 1, ROWS, 8) for name in ("pk", "pv")}
    return step, inputs | {"last": np.int32([queries - 1]), "total": np.array(queries, np.int32)}


@both_levels
@pytest.mark.parametrize("aliases", [{}, IN_PLACE])
@pytest.mark.parametrize("junk", [np.nan, np.inf, 3e38])
def test_decoding_into_a_cache_of_junk(r, junk, aliases, optimize, tmp_path):
    step, inputs = decoder_step(r)
    run = thunkrt.compile(save(tmp_path, step, inputs), aliases=aliases, optimize=optimize)
    q, k, v = r.floats(ROWS, 2, 8), r.floats(ROWS, 8), r.floats(ROWS, 8)
    caches = [np.full((1, 1, ROWS, 8), junk, np.float32) for _ in "kv"]
    for t in range(ROWS):
        token = [x[t].reshape(1, 1, -1) for x in (q, k, v)]
        y, *caches = run(*token, *caches, np.int32([t]), np.int32(t + 1), donate=True)
        np.testing.assert_allclose(y.reshape(2, 8), by_definition(q[t], k[: t + 1], v[: t + 1]), atol=1e-5)


@both_levels
def test_the_padding_of_a_prompt_may_be_nan(r, optimize, tmp_path):
    step, inputs = decoder_step(r, queries=3)
    inputs["last"][0] = 1
    q, k, v = (inputs[name][0] for name in "qkv")
    q[2] = k[2] = v[2] = np.nan
    y, _, _ = thunkrt.compile(save(tmp_path, step, inputs), optimize=optimize)(**inputs)
    np.testing.assert_allclose(y[0, 1].reshape(2, 8), by_definition(q[1].reshape(2, 8), k[:2], v[:2]), atol=1e-5)


@both_levels
@pytest.mark.parametrize("junk", [np.nan, -np.inf])
def test_rows_beyond_nonpad_kv_seqlen_may_hold_anything(r, junk, optimize, tmp_path):
    q, k, v = r.floats(2, 2, 3, 4), r.floats(2, 1, ROWS, 4), r.floats(2, 1, ROWS, 4)
    k[0, :, 4:] = v[0, :, 4:] = k[1] = v[1] = junk
    inputs = {"q": q, "k": k, "v": v, "lengths": np.int64([4, 0])}
    y = thunkrt.compile(save(tmp_path, node("Attention", "q k v _ _ _ lengths"), inputs), optimize=optimize)(**inputs)
    np.testing.assert_allclose(y[0], by_definition(q[0], k[0, :, :4], v[0, :, :4]), atol=1e-5)
    np.testing.assert_array_equal(y[1], 0)


@both_levels
@pytest.mark.parametrize(("last", "total"), [(ROWS, ROWS + 1), (-1, 1), (3, 2), (2**31 - 1, 1)])
def test_a_token_that_does_not_fit_its_cache_fails_the_run(r, last, total, optimize, tmp_path):
    step, inputs = decoder_step(r)
    run = thunkrt.compile(save(tmp_path, step, inputs), aliases=IN_PLACE, optimize=optimize)
    with pytest.raises(thunkrt.Error, match=f"GroupQueryAttention.*seqlens_k {last} does not fit"):
        run(**inputs | {"last": np.int32([last]), "total": np.int32(total)})


@pytest.mark.parametrize("position", [-1, ROWS])
def test_a_position_beyond_the_rotary_tables_fails_the_run(r, position, tmp_path):
    inputs = {"x": r.floats(1, 2, 8), "p": np.int64([[0, position]])}
    model = save(tmp_path, node("ms.RotaryEmbedding", "x p table table"), inputs, {"table": r.floats(ROWS, 4)})
    with pytest.raises(thunkrt.Error, match=f"the position {position} is outside 0 to {ROWS - 1}"):
        thunkrt.compile(model)(**inputs)


BYTES = np.zeros((1, 1, 8), np.uint8)
LINEAR = node("LinearAttention", "q k v", "y state", q_num_heads=2, kv_num_heads=1, update_rule="linear")
MALFORMED = [
    (node("ms.RotaryEmbedding", "q p table table", num_heads=2, rotary_embedding_dim=4), {}, "cos_cache must be half"),
    (node("ms.RotaryEmbedding", "q p table table", interleaved=2), {}, "interleaved cannot be 2"),
    (node("ms.MatMulNBits", "q b one", K=16, N=1, block_size=16, bits=2), {"b": BYTES}, "weights do not fit"),
    (LINEAR, {"k": np.ones((1, 2, 8), np.float32)}, "differ in batch size or length"),
    (None, {"v": np.ones((1, 0, 8), np.float32)}, "key and value must be alike"),
    (None, {"pv": np.ones((1, 1, 2, 8), np.float32)}, "a past of .* does not fit"),
]


@pytest.mark.parametrize(("malformed", "changed", "message"), MALFORMED)
def test_what_would_give_a_plausible_result_is_refused(r, malformed, changed, message, tmp_path):
    step, inputs = decoder_step(r)
    weights = {"p": np.int64([0]), "table": r.floats(ROWS, 4), "one": r.floats(1)}
    with pytest.raises(thunkrt.Error, match=message):
        thunkrt.compile(save(tmp_path, malformed or step, inputs | changed, weights))


@pytest.mark.parametrize("names", ["qkv", "q kv"])
def test_multi_head_attention_with_the_packing_that_onnx_runtime_has_only_on_gpus(r, names, tmp_path):
    qkv = r.floats(1, 3, 2, 3, 4)
    forms = {"qkv": qkv, "q": qkv[:, :, :, 0].reshape(1, 3, 8), "kv": qkv[:, :, :, 1:]}
    inputs = {name: forms[name] for name in names.split()}
    y = thunkrt.compile(save(tmp_path, node("ms.MultiHeadAttention", names, num_heads=2), inputs))(**inputs)
    expected = by_definition(*qkv.transpose(3, 0, 2, 1, 4))
    np.testing.assert_allclose(y, expected.swapaxes(1, 2).reshape(1, 3, 8), atol=1e-5)


HEADS = {"q_num_heads": 2, "kv_num_heads": 1}
ORDINARY = [
    node("Attention", "q k v", **HEADS),
    node("Attention", "q k v flags", is_causal=1, softcap=30.0, softmax_precision=1, **HEADS),
    node("Attention", "q k v bias", left_window_size=2, **HEADS),
    node("Attention", "q k v _ _ _ lengths", is_causal=1, **HEADS),
    node("ms.Attention", "q w _ last", num_heads=2),
    node("ms.MultiHeadAttention", "q q q _ last bias", num_heads=2, unidirectional=1),
    node("ms.GroupQueryAttention", "q k v pk pv last total", "y nk nv", num_heads=2, kv_num_heads=1, softcap=30.0),
]


@pytest.mark.parametrize("attention", ORDINARY, ids=lambda attention: attention.op_type)
def test_ordinary_attention_is_one_thunk(r, attention, tmp_path):
    inputs = decoder_step(r, queries=3)[1] | {"w": r.floats(16, 48), "lengths": np.int64([2])}
    inputs |= {"bias": r.floats(1, 1, 3, 3), "flags": r.floats(3, 3) > 0}
    flags = [f"--alias={new}={old}" for new, old in IN_PLACE.items() if new in attention.output]
    command = [THUNKRT, "inspect", "--expressions", save(tmp_path, attention, inputs), *flags]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "highway:attention" in listing
    assert "exp(" not in listing
