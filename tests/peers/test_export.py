"""thunkrt.export and thunkrt.jit against JAX's own results."""

import dataclasses
import functools
import importlib
import pickle
import subprocess
import sys

import equinox
import flax.linen
import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import optax
import pytest
import thunkrt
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


@pytest.fixture
def nnx():
    if flax.__version__ == "0.12.12" and jax.__version_info__ >= (0, 12, 2):
        pytest.skip("this release of NNX imports a private name that JAX has dropped; the oldest JAX runs the test")
    return importlib.import_module("flax.nnx")


def test_flax_linen():
    model = flax.linen.Sequential([flax.linen.Dense(16), flax.linen.LayerNorm(), flax.linen.gelu, flax.linen.Dense(3)])
    variables = model.init(jax.random.key(0), X)
    assert_trees_close(thunkrt.export(model.apply, X, weights=variables)(X), model.apply(variables, X))


def test_flax_nnx_as_weights_as_an_argument_and_closed_over(nnx):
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


def test_a_module_in_another_mode_is_refused(nnx):
    dropout = nnx.Dropout(0.5, deterministic=True)
    executable = thunkrt.export(lambda dropout, x: dropout(x), dropout, X)
    assert_trees_close(executable(dropout, X), X)
    with pytest.raises(ValueError, match="deterministic"):
        executable(nnx.Dropout(0.5, deterministic=False), X)


def test_typed_random_keys():
    fixed = jax.random.key(7)

    def draw(key):
        key, subkey = jax.random.split(key)
        return key, jax.random.bits(subkey, (5,)) ^ jax.random.bits(fixed, (5,))

    executable = thunkrt.export(draw, jax.random.key(0))
    key, _ = executable(jax.random.key(1))
    assert_array_equal(executable(key)[1], draw(draw(jax.random.key(1))[0])[1])
    assert thunkrt.jit(draw)(fixed)[0] == draw(fixed)[0]


def test_closed_over_arrays_are_not_printed_as_text():
    table = RANDOM.normal(size=(8, 4000))
    inner = jax.jit(lambda x: x @ table)
    outer = jax.jit(lambda x: inner(x) + inner(2 * x) + jnp.asarray(table[0]))
    assert len(lower(lambda inputs, _: outer(*inputs), [X]).stablehlo) < table[0].size * 4
    executable = thunkrt.export(outer, X)
    assert len(executable.to_bytes()) < 1.5 * table.size * 4
    assert_trees_close(executable(X), outer(X))


ROW = np.arange(8) - 3
CLOSED_OVER = {
    "float32": np.float32(ROW),
    "float64": ROW / 3,
    "int64": ROW,
    "bool": ROW > 0,
    "complex": ROW * 1j,
    "bfloat16": ROW.astype(jnp.bfloat16),
    "float8": ROW.astype(jnp.float8_e5m2),
    "int4": ROW.astype(jnp.int4),
    "scalar": np.array(2.5, np.float32),
    "empty": np.zeros((0, 8), np.float32),
    "strided": X.T[::-2],
    "broadcast": np.broadcast_to(X[0], (3, 8)),
    "not finite": np.float32([np.nan, np.inf, -0.0]),
    "jax": jnp.asarray(X),
    "weakly typed": jnp.broadcast_to(2.0, (8,)),
    "keys": jax.random.split(jax.random.key(1), 3),
}


@pytest.mark.parametrize("kind", CLOSED_OVER)
def test_a_jitted_function_closes_over(kind):
    @jax.jit
    def f(x):
        array = CLOSED_OVER[kind]
        values = jax.random.key_data(array) if kind == "keys" else jnp.asarray(array)
        return values.astype(jnp.complex64) * x, values

    for function in (f, jax.jit(f), lambda x: jax.lax.map(f, jnp.stack([x, x + 1]))):
        for got, want in zip(thunkrt.export(function, 2.0)(2.0), function(2.0), strict=True):
            assert got.dtype == want.dtype
            assert_array_equal(got.astype(np.complex64), np.asarray(want).astype(np.complex64))


def test_closed_over_arrays_under_transformations():
    scale = jax.jit(lambda x: jnp.sin(x * X))
    halved = jax.custom_jvp(scale)
    halved.defjvps(lambda tangent, *_: tangent / 2)

    def f(x):
        return (
            jax.grad(lambda x: jax.checkpoint(scale)(x).sum() + halved(x).sum())(x),
            jax.vmap(scale)(x),
            jax.lax.cond(x[0, 0] > 0, scale, halved, x),
            jax.lax.fori_loop(0, 3, lambda _, x: scale(x), x),
        )

    assert_trees_close(thunkrt.export(f, X)(X), f(X))
    assert_trees_close(thunkrt.jit(jax.jit(f))(X), f(X))


def test_matrix_exponential():
    a = X[:, :4]
    assert_trees_close(thunkrt.export(jax.scipy.linalg.expm, a)(a), jax.scipy.linalg.expm(a))


def test_a_closed_over_reference_is_refused():
    total = jax.new_ref(jnp.zeros(()))

    def add(x):
        total[...] += x
        return total[...]

    for function in (add, jax.jit(add)):
        with pytest.raises(TypeError, match="jax.Ref"):
            thunkrt.export(function, 1.0)


def test_weights_that_do_not_fit_jaxs_types_are_refused():
    for weights in (np.array([2**31]), np.array([1e39])):
        with pytest.raises(ValueError, match="out of range for a weight"):
            thunkrt.export(jnp.add, 1, weights=weights)


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Powered:
    x: np.ndarray
    power: int = dataclasses.field(metadata={"static": True})


def test_what_was_fixed_at_export_cannot_change_in_a_call():
    def f(base, mask, how, activation):
        return activation(getattr(jnp, how)(base.x**base.power, where=mask))

    example = {"base": Powered(X, 2), "mask": None, "how": "sum", "activation": jnp.sqrt}
    executable = pickle.loads(pickle.dumps(thunkrt.export(f, *example.values())))
    for arguments in (example, {"base": {"x": X}, "mask": None, "how": None, "activation": None}):
        assert_trees_close(executable(**arguments), f(**example))
    example["base"] = {"x": X}
    for name, other in {"base": Powered(X, 3), "mask": X > 0, "how": "mean", "activation": jnp.sin}.items():
        for rest in (example, {**example, "how": None, "activation": None}):
            with pytest.raises(ValueError, match=f"{name}.* was fixed"):
                executable(**{**rest, name: other})


@jax.tree_util.register_pytree_node_class
class Line:
    def __init__(self, *coefficients):
        self.coefficients = coefficients

    def tree_flatten(self):
        return self.coefficients, None

    @classmethod
    def tree_unflatten(cls, _, coefficients):
        return cls(*coefficients)


def test_numbers_that_are_leaves_are_not_fixed():
    executable = thunkrt.export(lambda line: 2 * line.coefficients[0] + line.coefficients[1], Line(1.0, 2.0))
    assert executable(Line(3.0, 4.0)) == 10


def test_entries_cannot_share_a_name():
    functions = {"f": thunkrt.Function(jnp.sin, thunkrt.Spec(["n"])), "f_n1": thunkrt.Function(jnp.cos, X)}
    with pytest.raises(ValueError, match="f_n1"):
        thunkrt.export(functions, sizes={"n": [1]})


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
        thunkrt.export(functions, weights=weights, sizes={"batch": []})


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


@pytest.mark.parametrize("library", [np, jnp])
def test_jit_reuses_only_the_donated_arrays_that_it_made(library):
    x = library.arange(4, dtype=np.float32)
    step = thunkrt.jit(lambda x: x + 1, donate_argnums=0)
    once = step(x)
    twice = step(once)
    assert np.shares_memory(once, twice)
    assert_array_equal(twice, [2, 3, 4, 5])
    assert_array_equal(x, [0, 1, 2, 3])


def test_jit_follows_jaxs_settings():
    def draw(seed):
        return jax.random.bits(jax.random.key(seed), (5,))

    jitted = thunkrt.jit(draw)
    for partitionable in (True, False):
        with jax.threefry_partitionable(partitionable):
            assert_array_equal(jitted(1), draw(1))


def test_shard_map_with_explicit_shardings():
    mesh, rows = jax.make_mesh((1,), ("a",)), jax.P("a")

    def f(x):
        x = jax.sharding.reshard(x, jax.NamedSharding(mesh, rows))
        return jax.shard_map(lambda part: jax.lax.psum(part * X, "a"), mesh=mesh, in_specs=rows, out_specs=jax.P())(x)

    with jax.set_mesh(mesh):
        assert_trees_close(thunkrt.export(f, X)(X), X * X)


def attend_by_matmuls(q, keys, values, visible):
    return jax.nn.softmax(jnp.where(visible, q[:3, None] @ keys.transpose(1, 2, 0), -1e30)) @ values.swapaxes(0, 1)


def attend_by_einsums(q, keys, values, visible):
    scores = jnp.where(visible, jnp.einsum("hd,thd->ht", q[:3], keys) / 4, -jnp.inf)
    return jnp.einsum("ht,thd->hd", jax.nn.softmax(scores), values)


def attend_in_groups(q, keys, values, visible):
    return jax.nn.dot_product_attention(q[None], keys, values, mask=visible)


@pytest.mark.parametrize("attend", [attend_by_matmuls, attend_by_einsums, attend_in_groups])
def test_a_donated_cache_is_state_of_which_attention_reads_only_the_rows_in_use(attend):
    def step(cache, position, x):
        cache = {name: rows.at[position].set(x[i::2]) for i, (name, rows) in enumerate(sorted(cache.items()))}
        return attend(x, cache["keys"], cache["values"], jnp.arange(256) <= position), cache

    tokens = np.random.default_rng(0).normal(size=(4, 6, 16)).astype(np.float32)
    cache = {name: jnp.zeros((256, 3, 16)) for name in ("keys", "values")}
    executable = thunkrt.export(step, cache, np.int32(0), tokens[0], donate=["cache"])
    state = executable.state()
    unused = {name: np.full(rows.shape, np.nan, np.float32) for name, rows in cache.items()}
    for position, x in enumerate(tokens):
        want, cache = step(cache, position, x)
        got, unused = executable(unused, position, x)
        assert_trees_close((state(position, x=x), got), (want, want))
