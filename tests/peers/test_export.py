"""thunkrt.export and thunkrt.jit against JAX's own results."""

import functools
import pickle
import subprocess
import sys

import equinox
import flax.linen
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import thunkrt
from flax import nnx
from numpy.testing import assert_array_equal
from thunkrt._lowering import lower

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4, 8)).astype(np.float32)


def assert_trees_close(got, want):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        np.testing.assert_allclose(a, np.asarray(b), rtol=1e-5, atol=1e-5, strict=True)


def test_keeps_every_argument_and_the_paths_of_pytrees(tmp_path):
    def f(batch, unused, *, scale):
        return {"sum": batch["x"] + batch["more"][1], "parts": (scale * batch["x"], None, [scale])}

    batch = {"x": X, "more": (X, 2 * X)}
    path = tmp_path / "f.thunk"
    executable = thunkrt.export(f, batch, 0, example_kwargs={"scale": 1.0}, path=path)
    entry = executable.entries["main"]
    assert [port.name for port in entry.parameters] == [
        "batch['more'][0]",
        "batch['more'][1]",
        "batch['x']",
        "unused",
        "scale",
    ]
    assert [port.name for port in entry.results] == ["result['parts'][0]", "result['parts'][2][0]", "result['sum']"]
    got, want = executable(batch, scale=3.0, unused=0), jax.jit(f)(batch, 0, scale=3.0)
    assert jax.tree.structure(got) == jax.tree.structure(want)
    assert_trees_close(got, want)
    with pytest.raises(TypeError, match="batch must hold the keys"):
        executable({"x": X}, 0, 1.0)

    script = f"""
import sys
sys.modules["jax"] = None
import numpy, thunkrt
x = numpy.ones((4, 8))
print(thunkrt.load({str(path)!r})(dict(x=x, more=[x, 2 * x]), 0, 1)["sum"].sum())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "96.0\n"


def test_flax_linen():
    model = flax.linen.Sequential([flax.linen.Dense(16), flax.linen.LayerNorm(), flax.linen.gelu, flax.linen.Dense(3)])
    variables = model.init(jax.random.key(0), X)
    assert_trees_close(thunkrt.export(model.apply, X, weights=variables)(X), model.apply(variables, X))


def test_flax_nnx_as_weights_as_an_argument_and_closed_over():
    model = nnx.Linear(8, 3, rngs=nnx.Rngs(0))
    graph, state = nnx.split(model)

    def apply(state, x):
        return nnx.merge(graph, state)(x)

    assert_trees_close(thunkrt.export(lambda model, x: model(x), X, weights=model)(X), model(X))
    assert_trees_close(thunkrt.export(apply, X, weights=state)(X), model(X))
    assert_trees_close(thunkrt.export(apply, state, X)(state, X), model(X))
    assert_trees_close(thunkrt.export(model, X)(X), model(X))


def test_equinox_modules_keep_what_is_not_an_array():
    model = equinox.nn.MLP(8, 3, 16, 2, key=jax.random.key(0))
    assert_trees_close(thunkrt.export(lambda model, x: model(x), model, X[0])(model, X[0]), model(X[0]))


def test_a_training_step_feeds_its_donated_state_back():
    optimizer = optax.adam(0.1)

    def step(state, x):
        w, moments = state
        updates, moments = optimizer.update(jax.grad(lambda w: jnp.sum(jnp.tanh(x @ w)))(w), moments)
        return optax.apply_updates(w, updates), moments

    want = (X.T, optimizer.init(X.T))
    executable = thunkrt.export(step, want, X, donate=["state"])
    got = jax.tree.map(lambda leaf: np.array(leaf, order="C"), want)
    memory = got[0]
    for _ in range(3):
        got, want = executable(got, X, donate=True), step(want, X)
    assert got[0] is memory
    assert got[1][0].count == 3
    assert_trees_close(pickle.loads(pickle.dumps(got)), want)


def test_typed_random_keys():
    fixed = jax.random.key(7)

    def draw(key):
        key, subkey = jax.random.split(key)
        return key, jax.random.bits(subkey, (5,)) ^ jax.random.bits(fixed, (5,))

    executable = thunkrt.export(draw, jax.random.key(0))
    key, _ = executable(jax.random.key(1))
    assert_array_equal(executable(key)[1], draw(draw(jax.random.key(1))[0])[1])
    assert thunkrt.jit(draw)(fixed)[0] == draw(fixed)[0]


def test_closed_over_arrays_are_never_printed_as_text():
    table = RANDOM.normal(size=(8, 4000))
    inner = jax.jit(lambda x: x @ table)
    outer = jax.jit(lambda x: inner(x) + jnp.asarray(table[0]))
    assert len(lower(lambda inputs, _: outer(*inputs), [X]).hlo) < table[0].size * 4
    assert_trees_close(thunkrt.export(outer, X)(X), outer(X))


def test_functions_and_sizes_share_one_copy_of_the_weights():
    weights = {"w": RANDOM.normal(size=(8, 4096)).astype(np.float32)}
    functions = {
        "encode": thunkrt.Function(lambda weights, x: x @ weights["w"], thunkrt.Spec(("batch", 8))),
        "look_up": thunkrt.Function(lambda weights, row: weights["w"][row], 0),
    }
    executable = thunkrt.export(functions, weights=weights, sizes={"batch": [1, 4]})
    assert [*executable.entries] == ["encode_batch1", "encode_batch4", "look_up"]
    assert len(executable.to_bytes()) < 1.1 * weights["w"].nbytes
    encode = pickle.loads(pickle.dumps(executable["encode"]))
    for x in (X, X[:1]):
        assert_trees_close(encode(x), x @ weights["w"])
    assert_array_equal(executable["look_up"](5), weights["w"][5])
    with pytest.raises(ValueError, match="batch"):
        thunkrt.export(functions, weights=weights)


def test_jit_compiles_once_for_each_shape_and_static_value():
    traces = []

    @functools.partial(thunkrt.jit, static_argnames="power")
    def f(x, power=1):
        traces.append(power)
        return {"y": sum(x**i for i in range(1, power + 1))}

    for x in (X, X + 1, X[:2]):
        assert_trees_close(f(x, 2), {"y": x + x**2})
    assert_trees_close(f(jnp.asarray(X), 2), {"y": X + X**2})
    assert_trees_close(f(X, power=1), {"y": X})
    assert traces == [2, 2, 1]
    assert jax.grad(lambda x: f(x, 2)["y"])(3.0) == 7
    assert f(jnp.ones(2, jnp.bfloat16))["y"].dtype == jnp.bfloat16


def test_jit_leaves_a_donated_jax_array_intact():
    x = jnp.arange(4.0)
    assert_array_equal(thunkrt.jit(lambda x: x + 1, donate_argnums=0)(x), [1, 2, 3, 4])
    assert_array_equal(x, [0, 1, 2, 3])
