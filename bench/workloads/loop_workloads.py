"""Loops of small steps, where the cost of a trip is everything."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from cases import Workload, main
from jax import lax


def noise(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def integers(count: int, below: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).integers(0, below, count, dtype=np.int32)


def running_balance() -> Workload:
    def function(_: Any, a: jax.Array) -> jax.Array:
        return lax.fori_loop(1, a.size, lambda i, a: a.at[i].add(0.5 * a[i - 1]), a)

    return Workload(function, (), (noise(20_000),))


def biquad() -> Workload:
    def step(state: tuple[jax.Array, jax.Array], x: jax.Array) -> Any:
        y = 0.2 * x + state[0]
        return (0.4 * x + 0.37 * y + state[1], 0.2 * x - 0.2 * y), y

    return Workload(lambda _, xs: lax.scan(step, (0.0, 0.0), xs)[1], (), (noise(48_000),))


def guarded_update() -> Workload:
    """The array is chosen whole on each trip, though only one element can differ."""

    def function(_: Any, best: jax.Array, slots: jax.Array, values: jax.Array) -> jax.Array:
        def trip(i: jax.Array, best: jax.Array) -> jax.Array:
            return lax.cond(values[i] > best[slots[i]], lambda: best.at[slots[i]].set(values[i]), lambda: best)

        return lax.fori_loop(0, slots.size, trip, best)

    return Workload(function, (), (noise(50_000), integers(5_000, 50_000), noise(5_000, seed=1)))


def gradient_of_reads() -> Workload:
    """Each trip of the gradient adds a one-hot array to the whole cotangent."""

    def loss(table: jax.Array, slots: jax.Array) -> jax.Array:
        return lax.scan(lambda total, i: (0.99 * total + jnp.sin(table[i]), None), 0.0, slots)[0]

    return Workload(lambda _, table, slots: jax.grad(loss)(table, slots), (), (noise(50_000), integers(2_000, 50_000)))


def collatz() -> Workload:
    def steps(n: jax.Array) -> jax.Array:
        def trip(state: Any) -> Any:
            return jnp.where(state[0] % 2 == 0, state[0] // 2, 3 * state[0] + 1), state[1] + 1

        return lax.while_loop(lambda state: state[0] > 1, trip, (n, 0))[1]

    return Workload(lambda _, ns: lax.map(steps, ns), (), (1 + integers(500, 20_000),))


def cheap_chain() -> Workload:
    def function(_: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        for k in range(12):
            x, y = jnp.abs(x - y) * 0.75 + 0.1 * k, jnp.minimum(x, y) - 0.25 * x
        return x + y

    return Workload(function, (), (noise(100_000), noise(100_000, seed=1)))


LOOPS = (running_balance, biquad, guarded_update, gradient_of_reads, collatz, cheap_chain)
WORKLOADS = {workload.__name__: workload for workload in LOOPS}

if __name__ == "__main__":
    main(WORKLOADS)
