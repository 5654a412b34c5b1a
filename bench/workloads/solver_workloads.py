#!/usr/bin/env python3
"""Differential equations of a few states, and a sampler: long loops whose arrays have a few elements."""

import os
from collections.abc import Callable
from typing import Any

# Equinox otherwise reports errors by calling Python, which a case's HLO text cannot do. Both engines run without that.
os.environ["EQX_ON_ERROR"] = "nan"

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from cases import Workload, main
from jax import lax

Field = Callable[[Any, jax.Array, jax.Array], jax.Array]


def predators(_: Any, y: jax.Array, rates: jax.Array) -> jax.Array:
    meetings = y[0] * y[1]
    return jnp.stack([rates[0] * y[0] - rates[1] * meetings, rates[2] * meetings - rates[3] * y[1]])


def lorenz(_: Any, y: jax.Array, p: jax.Array) -> jax.Array:
    return jnp.stack([p[0] * (y[1] - y[0]), y[0] * (p[1] - y[2]) - y[1], y[0] * y[1] - p[2] * y[2]])


def robertson(_: Any, y: jax.Array, k: jax.Array) -> jax.Array:
    slow, fast, back = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
    return jnp.stack([back - slow, slow - fast - back, fast])


def pendulum(t: Any, y: jax.Array, p: jax.Array) -> jax.Array:
    return jnp.stack([y[1], p[0] * jnp.cos(t) - p[1] * y[1] - jnp.sin(y[0])])


def solve(field: Field, solver: Any, end: float, step: float | None = None) -> Callable[..., jax.Array]:
    """Without a `step`, the solver chooses its own."""

    def function(_: Any, start: jax.Array, parameters: jax.Array) -> jax.Array:
        controller = diffrax.ConstantStepSize() if step else diffrax.PIDController(rtol=1e-8, atol=1e-8)
        saveat = diffrax.SaveAt(ts=jnp.linspace(0, end, 20))
        term = diffrax.ODETerm(field)
        return diffrax.diffeqsolve(
            term, solver, 0.0, end, step, start, parameters, saveat=saveat, stepsize_controller=controller
        ).ys

    return function


def gradient(function: Callable[..., jax.Array]) -> Callable[..., Any]:
    return jax.grad(lambda *arguments: jnp.sum(function(*arguments) ** 2), (1, 2))


PREDATORS = (np.array([10.0, 5.0]), np.array([1.1, 0.4, 0.1, 0.4]))
LORENZ = (np.array([1.0, 1.0, 1.0]), np.array([10, 28, 8 / 3]))


def predators_tsit5() -> Workload:
    return Workload(solve(predators, diffrax.Tsit5(), 30), (), PREDATORS, x64=True)


def predators_gradient() -> Workload:
    return Workload(gradient(solve(predators, diffrax.Tsit5(), 30)), (), PREDATORS, x64=True)


def lorenz_dopri5() -> Workload:
    return Workload(solve(lorenz, diffrax.Dopri5(), 5), (), LORENZ, x64=True)


def lorenz_gradient() -> Workload:
    return Workload(gradient(solve(lorenz, diffrax.Dopri5(), 2)), (), LORENZ, x64=True)


def robertson_kvaerno5() -> Workload:
    inputs = (np.array([1.0, 0.0, 0.0]), np.array([0.04, 3e7, 1e4]))
    return Workload(solve(robertson, diffrax.Kvaerno5(), 100), (), inputs, x64=True)


def pendulum_heun() -> Workload:
    inputs = (np.array([1, 0], np.float32), np.array([0.3, 0.5], np.float32))
    return Workload(solve(pendulum, diffrax.Heun(), 10, step=1 / 128), (), inputs, tolerance=1e-3)


def hamiltonian_sampler() -> Workload:
    """200 draws of 10 leapfrog steps, for the eight schools: a mean, a log scale and eight effects."""
    effects = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

    def energy(q: jax.Array) -> jax.Array:
        misfit = (effects - q[0] - jnp.exp(q[1]) * q[2:]) / errors
        return 0.5 * ((q[0] / 5) ** 2 + q[1] ** 2 + jnp.sum(q[2:] ** 2) + jnp.sum(misfit**2))

    def leapfrog(_: jax.Array, state: Any) -> Any:
        q, p = state
        p -= 0.05 * jax.grad(energy)(q)
        q += 0.1 * p
        return q, p - 0.05 * jax.grad(energy)(q)

    def draw(q: jax.Array, key: jax.Array) -> Any:
        kick, coin = jax.random.split(key)
        p = jax.random.normal(kick, q.shape)
        new_q, new_p = lax.fori_loop(0, 10, leapfrog, (q, p))
        gain = energy(q) - energy(new_q) + 0.5 * (p @ p - new_p @ new_p)
        q = jnp.where(jnp.log(jax.random.uniform(coin)) < gain, new_q, q)
        return q, q

    def function(_: Any, start: jax.Array, seed: jax.Array) -> jax.Array:
        return lax.scan(draw, start, jax.random.split(jax.random.key(seed), 200))[1]

    return Workload(function, (), (np.zeros(10), np.uint32(0)), x64=True)


SOLVERS = (
    predators_tsit5,
    predators_gradient,
    lorenz_dopri5,
    lorenz_gradient,
    robertson_kvaerno5,
    pendulum_heun,
    hamiltonian_sampler,
)
WORKLOADS = {workload.__name__: workload for workload in SOLVERS}

if __name__ == "__main__":
    main(WORKLOADS)
