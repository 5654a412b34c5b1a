"""Diffrax, Lineax, Optimistix and Equinox at their default settings, against JAX's own results."""

import diffrax
import equinox
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import optax
import optimistix
import pytest
import thunkrt

START = np.float32([2, 0])


def assert_trees_close(got, want, tolerance):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        np.testing.assert_allclose(a, np.asarray(b), rtol=tolerance, atol=tolerance, strict=True)


def oscillator(solver, **options):
    def field(t, y, damping):
        return jnp.stack([y[1], damping * (1 - y[0] ** 2) * y[1] - y[0]])

    def solve(start, damping):
        solution = diffrax.diffeqsolve(
            *(diffrax.ODETerm(field), solver, 0.0, 3.0, None, start, damping),
            saveat=diffrax.SaveAt(ts=jnp.linspace(0, 3, 5)),
            stepsize_controller=diffrax.PIDController(rtol=1e-7, atol=1e-7),
            **options,
        )
        return solution.ys, solution.stats["num_steps"]

    return solve


@pytest.mark.parametrize("solver", [diffrax.Tsit5(), diffrax.Kvaerno5()], ids=["explicit", "implicit"])
def test_an_adaptive_solve_and_its_gradient(solver):
    def loss(start, damping):
        values, steps = oscillator(solver)(start, damping)
        return jnp.sum(values**2), (values, steps)

    # In 64 bits rounding changes no step, so the results agree far beyond the solver's own tolerance.
    with jax.enable_x64(True):
        f = jax.grad(loss, (0, 1), has_aux=True)
        executable, jitted = thunkrt.export(f, np.float64(START), 1.0), jax.jit(f)
        for damping in (0.5, 4.0):
            assert_trees_close(executable(np.float64(START), damping), jitted(np.float64(START), damping), 1e-8)


def test_a_solve_that_runs_out_of_steps_fails_as_in_jax():
    solve = oscillator(diffrax.Tsit5(), max_steps=200)
    executable = thunkrt.export(solve, START, 1.0)
    assert_trees_close(executable(START, 1.0)[0], solve(START, 1.0)[0], 1e-4)
    with pytest.raises(thunkrt.Error, match="maximum number of solver steps was reached"):
        executable(START, 1e4)


def test_a_linear_solve_checks_its_result():
    def solve(a, b):
        return lineax.linear_solve(lineax.MatrixLinearOperator(a), b).value

    a = np.float32([[2, 1], [1, 3]])
    executable = thunkrt.export(solve, a, START)
    assert_trees_close(executable(a, START), solve(a, START), 1e-6)
    with pytest.raises(thunkrt.Error, match="non-finite"):
        executable(0 * a, START)


def test_a_root_is_found_or_reported():
    def root(square):
        return optimistix.root_find(lambda x, _: x * x - square, optimistix.Newton(1e-6, 1e-6), jnp.float32(0.7)).value

    executable = thunkrt.export(root, 2.0)
    assert executable(2.0) == pytest.approx(2**0.5)
    with pytest.raises(thunkrt.Error, match="maximum number of steps"):
        executable(-2.0)


def test_a_training_step_returns_its_module(tmp_path):
    optimizer = optax.adam(0.01)

    def step(model, state, x):
        loss, gradient = equinox.filter_value_and_grad(lambda m: jnp.mean((jax.vmap(m)(x) - x[:, :2]) ** 2))(model)
        updates, state = optimizer.update(gradient, state)
        return equinox.apply_updates(model, updates), state, loss

    model = equinox.nn.MLP(4, 2, 8, 2, activation=jax.nn.gelu, key=jax.random.key(0))
    x = np.random.default_rng(0).normal(size=(16, 4)).astype(np.float32)
    start = (model, optimizer.init(equinox.filter(model, equinox.is_array)))
    thunkrt.export(step, *start, x, path=tmp_path / "step.thunk")

    def train(function):
        carried = start
        for _ in range(3):
            *carried, loss = function(*carried, x)
        return carried[0], loss

    wanted, wanted_loss = train(equinox.filter_jit(step))
    as_dicts, loaded_loss = train(thunkrt.load(tmp_path / "step.thunk"))
    for got, loss in [train(thunkrt.jit(step)), (thunkrt.rebuild(model, as_dicts), loaded_loss)]:
        assert jax.tree.structure(got) == jax.tree.structure(wanted)
        assert got.activation is jax.nn.gelu
        assert_trees_close((got(x[0]), loss), (wanted(x[0]), wanted_loss), 1e-5)
        assert_trees_close(*equinox.filter((got, wanted), equinox.is_array), 1e-5)
