"""Functions that are exported once, with free sizes, against JAX at several sizes."""

import os
import re
import subprocess
from functools import partial

import flax.linen
import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
import pytest
import thunkrt
from jax import lax, nn, random
from thunkrt import Spec

from tests.testing.hlo_runner import THUNKRT, assert_close, noise

FUNCTIONS = []
register = FUNCTIONS.append
SIZES = [(1, 1), (1, 6), (5, 1), (2, 2), (3, 7), (8, 33)]
NHWC = ("NHWC", "HWIO", "NHWC")


def assert_trees_close(got, want, tolerance=1e-4, label=""):
    for i, (a, b) in enumerate(zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True)):
        assert_close(np.asarray(a), np.asarray(b), tolerance, f"result {i} {label}")


def shapes_of(ports):
    return [port.shape for port in ports]


def thunk_kinds(executable, folder):
    path = folder / "listed.thunk"
    path.write_bytes(executable.to_bytes())
    listing = subprocess.check_output([THUNKRT, "inspect", path], text=True)
    return re.findall(r"^\s*#\d+\s+([a-z-]+)", listing, re.MULTILINE)


# Each takes x and y, f32[b,n], and i, s32[b,n] from 0 to 5.
@register
def elementwise(x, y, i):
    return (
        nn.gelu(x, approximate=False), jnp.where(x > y, x, i), jnp.clip(x, -0.5, y), x[:, None] * y[None], i // 2,
        jnp.nextafter(x, y), x.view(jnp.uint8), lax.complex(x, y).conj(), jsp.special.gammaln(x * x + 1), x * x.size,
    )  # fmt: skip


@register
def reductions(x, y, i):
    return (
        x.mean(), x.var(0), x.argmax(1), i.argmin(0), nn.softmax(x, 0), nn.standardize(x), jnp.any(x > 1, 1),
        jsp.special.logsumexp(x), x @ y.T, x.T @ y, jnp.einsum("ab,cb,cd->da", x, y, y), jnp.trace(x @ y.T),
    )  # fmt: skip


@register
def rearranging(x, y, i):
    b, n = x.shape
    return (
        x.ravel(), x.reshape(n, b), jnp.concatenate([x, y], 1), jnp.stack([x, y]).reshape(-1, 2), jnp.tile(x, (2, b)),
        x[::-1, 1:], x[:, ::2], x[:, -1], x[:, : n // 2], x[:, n % 3 :], jnp.pad(x, ((1, n), (0, -n % 4))), jnp.triu(x),
        jnp.eye(n), jnp.arange(b * n), jnp.repeat(x, 2, 1), jnp.roll(x, 2, 1), lax.pad(x, 1.0, ((b, 0, 1), (0, 0, 0))),
        lax.slice(x, (0, n - 1), (b, n)), x[:, :3],
    )  # fmt: skip


@register
def indexing(x, y, i):
    b, n = x.shape
    return (
        x[i[:, 0] % b], jnp.take_along_axis(x, i % n, 1), x.at[i[:, 0]].add(y), x.at[:, 0].set(1.0), nn.one_hot(i, n),
        lax.dynamic_slice(x, (i[0, 0] - 2, 0), (1, n)), lax.dynamic_slice(x, (0, i[0, 0]), (b, (n + 1) // 2)),
        lax.dynamic_update_slice(x, y[:1], (i[0, 0], 0)), jax.grad(lambda x: (x[i % b] ** 2).sum())(x),
    )  # fmt: skip


@register
def ordering(x, y, i):
    n = x.shape[1]
    return (
        jnp.sort(x),
        jnp.argsort(i, 0),
        lax.top_k(x, 1),
        lax.top_k(x, n),
        lax.approx_max_k(x, n),
        lax.approx_min_k(x, 1),
    )


@register
def cumulative(x, y, i):
    return x.cumsum(1), i.cumsum(), jnp.tanh(x).cumprod(0), lax.cummax(x, 1, reverse=True), lax.cumlogsumexp(x, 1)


@register
def windows(x, y, i):
    b, n = x.shape
    return (
        lax.reduce_window(x, -jnp.inf, lax.max, (1, 3), (1, 2), "SAME"),
        lax.reduce_window(x, 0.0, lax.add, (1, n), (1, 1), "VALID"),
        lax.reduce_window(x, 0.0, lax.add, (2, (n + 1) // 2), (b, 1), ((1, 1), (0, 1))),
        jax.grad(lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (1, 2), (1, 2), ((0, 0), (0, 1))).sum())(x),
    )


@register
def convolutions(x, y, i):
    image, kernel = jnp.stack([x, y], -1)[None], noise(3, 3, 1, 4)

    def convolve(image, kernel, strides):
        return lax.conv_general_dilated(image, kernel, strides, "SAME", None, None, NHWC, 2)

    gradients = jax.grad(lambda a, k: jnp.sin(convolve(a, k, (1, 1))).sum(), (0, 1))(image, kernel)
    upsampled = lax.conv_transpose(image, noise(2, 2, 2, 3), (2, 2), "SAME")
    return convolve(image, kernel, (2, 3)), gradients, upsampled, lax.conv(x[None], y[None], (1,), [(2, 1)])


@register
def control_flow(x, y, i):
    def step(h, row):
        h = lax.cond(row[0] > 0, lambda: jnp.tanh(h + row), lambda: h * row + jnp.arange(row.size) / row.size)
        return h, h[: h.size // 2]

    def scanned(x):
        return lax.scan(step, y[0], x, reverse=True)[1].sum()

    return (
        lax.scan(step, y[0], x), jax.value_and_grad(scanned)(x), lax.map(jnp.cumsum, x.T),
        lax.fori_loop(0, x.shape[1], lambda k, a: a.at[:, k].add(a[:, 0]), x),
        lax.while_loop(lambda a: jnp.abs(a).max() > 0.1, lambda a: a / 2, x),
        lax.switch(i[0, 0], [jnp.sin, jnp.zeros_like, lambda a: a.T.reshape(a.shape)], x),
    )  # fmt: skip


@register
def linear_algebra(x, y, i):
    la = jnp.linalg
    a = x @ x.T / x.shape[1] + jnp.eye(x.shape[0])
    batch = jnp.eye(3) * 3 + jnp.tanh(x[0, :, None, None] * noise(3, 3))
    return (
        la.cholesky(a), la.solve(a, y), la.eigvalsh(a), la.qr(a), la.svd(a, compute_uv=False), la.inv(batch),
        jnp.fft.rfft(batch), jsp.linalg.solve_triangular(a, y),
    )  # fmt: skip


@register
def random_numbers(x, y, i):
    key, state = random.key(i[0, 0]), jnp.full(4, i[0, 0], jnp.uint32)
    return (
        random.normal(key, x.shape), random.key_data(random.split(key, x.shape[0])), random.categorical(key, x),
        [lax.rng_bit_generator(state, x.shape, jnp.uint32, algorithm) for algorithm in lax.RandomAlgorithm],
    )  # fmt: skip


@pytest.mark.parametrize("function", FUNCTIONS)
def test_function(function):
    specs = Spec(["b", "n"]), Spec(["b", "n"]), Spec(["b", "n"], np.int32)
    executables = [thunkrt.export(function, *specs, optimize=optimize) for optimize in (True, False)]
    for shape in SIZES:
        arguments = noise(*shape), noise(*shape, seed=1), noise(*shape, dtype=np.int32) % 6
        want = jax.jit(function)(*arguments)
        for level, executable in zip(("-O1", "-O0"), executables, strict=True):
            assert_trees_close(executable(*arguments), want, label=f"of {shape} at {level}")


def test_results_have_plain_formulas():
    def f(x):
        b, n = x.shape
        sizes = n // 2, (n + 1) // 2, n % 3, jax.core.max_dim(n - 4, 0), b * n, (n - 2) // 3 + 1
        return [jnp.zeros(size) for size in sizes]

    entry = thunkrt.export(f, Spec(["b", "n"])).entries["main"]
    assert shapes_of(entry.parameters) == [("b", "n")]
    wanted = ["n//2", "(n + 1)//2", "n - 3*(n//3)", "max(n - 4, 0)", "b*n", "(n + 1)//3"]
    assert [shape[0] for shape in shapes_of(entry.results)] == wanted


def test_dimensions_may_be_formulas():
    def f(pairs, longer, padded):
        return pairs.reshape(-1, 2).sum(1), longer[pairs.size :], padded.reshape(-1, 4)

    executable = thunkrt.export(f, Spec(["2*b"]), Spec(["2*b + m"]), Spec(["4*floordiv(b + 3, 4)"]))
    entry = executable.entries["main"]
    assert shapes_of(entry.parameters) == [("2*b",), ("2*b + m",), ("4*((b + 3)//4)",)]
    arguments = noise(10), noise(13), noise(8)
    assert_trees_close(executable(*arguments), f(*arguments))
    with pytest.raises(ValueError, match=r"'pairs' must be f32\[2\*b\]"):
        executable(noise(9), noise(13), noise(4))
    with pytest.raises(ValueError, match="m = 0 .dimension 0 of 'longer'. must be at least 1"):
        executable(noise(10), noise(10), noise(8))


def test_constraints_keep_jaxs_message():
    executable = thunkrt.export(
        lambda x: lax.top_k(x, 3)[0][: x.shape[0]], Spec(["b", "n"]), constraints=["n >= b + 2"]
    )
    assert_trees_close(executable(noise(2, 4)), lax.top_k(noise(2, 4), 3)[0])
    with pytest.raises(ValueError, match=r"symbolic shape constraint n >= b \+ 2"):
        executable(noise(3, 4))
    with pytest.raises(ValueError, match="'m'"):
        thunkrt.export(jnp.sin, Spec(["n"]), constraints=["m >= 2"])


def test_listed_and_free_sizes_together():
    executable = thunkrt.export(lambda x: x.sum(1), Spec(["b", "2*n"]), sizes={"b": [1, 3]})
    assert {name: shapes_of(entry.parameters) for name, entry in executable.entries.items()} == {
        "main_b1": [(1, "2*n")],
        "main_b3": [(3, "2*n")],
    }
    assert_trees_close(executable(noise(3, 10)), noise(3, 10).sum(1))


def test_donation_keys_and_64_bits():
    def f(state, keys):
        return state + jax.vmap(random.uniform)(keys)[:, None] * (state.shape[1] // 2)

    with jax.enable_x64():
        (b,) = jax.export.symbolic_shape("b")
        examples = Spec(["b", "n"], np.float64), jax.ShapeDtypeStruct([b], random.key(0).dtype)
        executable = thunkrt.export(f, *examples, donate=["state"])
        state, keys = noise(3, 5, dtype=np.float64), random.split(random.key(1), 3)
        want = np.asarray(f(state, keys))
        assert executable(state, keys, donate=True) is state
        assert_trees_close(state, want, 1e-12)


def dense(weights, x, *, scale):
    return {"y": jnp.tanh(x @ weights["w"]) * scale}


@pytest.fixture
def exported():
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 4"), np.float32)
    return jax.export.export(jax.jit(dense), platforms=["tpu", "cpu"])({"w": noise(4, 3)}, x, scale=np.float32(1))


def test_takes_an_export(exported):
    weights, x = {"w": noise(4, 3)}, noise(7, 4)
    want = dense(weights, x, scale=2)
    assert_trees_close(thunkrt.export(exported)(weights, x, scale=2), want)
    executable = thunkrt.export(exported, weights=weights)
    assert shapes_of(executable.entries["main"].parameters) == [("rows", 4), ()]
    assert_trees_close(executable(x, scale=2), want)
    assert [*thunkrt.export(exported, sizes={"rows": [7]}).entries] == ["main_rows7"]


def test_every_form_of_mlir(tmp_path):
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 4"), np.float32)
    weights = {"w": noise(4, 3)}
    exported = jax.export.export(jax.jit(partial(dense, scale=2)), platforms=["cpu"])(weights, x)
    forms = {
        "generic": thunkrt.generic_form(exported.mlir_module()).encode(),
        "pretty form": exported.mlir_module().encode(),
        "bytecode": exported.mlir_module_serialized,
    }
    for form, content in forms.items():
        path = tmp_path / "model"
        path.write_bytes(content)
        executable = thunkrt.compile(path, weights={"weights.w": weights["w"]})
        entry = executable.entries["model"]
        assert [*map(str, [*entry.parameters, *entry.results])] == ["x: f32[rows,4]", "result['y']: f32[rows,3]"]
        assert_trees_close(executable(noise(5, 4)), dense(weights, noise(5, 4), scale=2))
        done = subprocess.run([THUNKRT, "compile", path, "-o", os.devnull], capture_output=True, text=True)
        assert done.returncode == 0 if form == "generic" else f"this is MLIR's {form}" in done.stderr
    fixed = thunkrt.compile(path, dims=[{"rows": 2}, {"rows": (3, 9)}])
    assert [entry.results[0].shape for entry in fixed.entries.values()] == [(2, 3), ("rows", 3)]


class Transformer(flax.linen.Module):
    @flax.linen.compact
    def __call__(self, tokens):
        layers = flax.linen
        x = layers.Embed(50, 64)(tokens) + layers.Embed(512, 64)(jnp.arange(tokens.shape[1]))
        mask = layers.make_causal_mask(tokens)
        for _ in range(2):
            x += layers.MultiHeadDotProductAttention(4)(layers.LayerNorm()(x), mask=mask)
            x += layers.Dense(64)(layers.gelu(layers.Dense(128)(layers.LayerNorm()(x))))
        return layers.Dense(50)(layers.LayerNorm()(x))


def test_flax_transformer(tmp_path):
    model = Transformer()
    variables = jax.jit(model.init)(random.key(0), np.zeros((1, 1), np.int32))
    free = thunkrt.export(model.apply, Spec(["batch", "length"], np.int32), weights=variables)
    assert shapes_of(free.entries["main"].results) == [("batch", "length", 50)]
    for shape in [(1, 1), (1, 37), (3, 1), (4, 128)]:
        tokens = noise(*shape, dtype=np.int32) % 50
        assert_trees_close(free(tokens), jax.jit(model.apply)(variables, tokens))

    kinds = thunk_kinds(free, tmp_path)
    fixed_kinds = thunk_kinds(thunkrt.export(model.apply, tokens, weights=variables), tmp_path)
    # With a fixed length, the mask and the positions' embeddings are folded. The layers are the same.
    layers, fixed_layers = kinds[kinds.index("matmul") :], fixed_kinds[fixed_kinds.index("matmul") :]
    assert layers.pop(layers.index("attention") - 1) == "fusion"
    assert layers == fixed_layers
    assert layers.count("attention") == 2


def test_a_sum_over_a_free_length_is_one_pass(tmp_path):
    assert thunk_kinds(thunkrt.export(partial(jnp.cumsum, axis=1), Spec(["b", "n"])), tmp_path) == ["cumulative"]


def test_slices_of_free_sizes_are_not_copied(tmp_path):
    def f(x):
        return x[:, 1:] - x[:, :-1] * x[-1, : x.shape[1] - 1]

    executable = thunkrt.export(f, Spec(["b", "n"]), constraints=["n >= 2"])
    assert thunk_kinds(executable, tmp_path) == ["fusion"]
    assert_trees_close(executable(noise(3, 9)), f(noise(3, 9)))
