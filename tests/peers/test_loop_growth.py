"""Loops that change a slice on each trip, and cumulative sums: ten times the size is about ten times the work."""

import json
import os
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.testing.hlo_runner import check


def loop(trip):
    """`trip(a, i, j)` gets each position, and a wild one."""
    return lambda a, slots: lax.fori_loop(0, slots.size, lambda i, a: trip(a, i, slots[i]), a)


def scan(trip):
    return lambda a, slots: lax.scan(trip, a, slots)


def gradient_of_reads(read):
    return jax.grad(lambda a, slots: lax.scan(lambda total, j: (0.99 * total + read(a, j), None), 0.0, slots)[0])


def maybe_bump(a, i):
    return lax.cond(i % 2 > 0, lambda: a.at[i].add(1), lambda: a)


def bump_a_few(a, j):
    return lax.fori_loop(0, j % 3, lambda k, a: a.at[j + k].add(1), a)


def pair(j):
    return jnp.stack([j, j // 2])


def uneven_lengths(a, slots):
    def count_up(row, length):
        return lax.while_loop(lambda s: s[0] < length, lambda s: (s[0] + 1, s[1].at[s[0]].add(1)), (0, row))[1]

    return jax.vmap(count_up)(a.reshape(2, -1), slots[:2])


PROGRAMS = {
    "select": loop(lambda a, i, j: jnp.where(j % 3 > 0, a.at[j].set(i), a)),
    "select_of_both": loop(lambda a, i, j: jnp.where(j % 3 > 0, a.at[j].set(i).at[i].add(1), a.at[i].mul(0.5))),
    "select_of_scatter": loop(lambda a, i, j: jnp.where(j % 3 > 0, a, a.at[pair(j)].add(1))),
    "select_of_slice": loop(lambda a, i, j: jnp.where(i % 2 > 0, lax.dynamic_update_slice(a, pair(j) / 2, [j]), a)),
    "select_of_rows": loop(lambda a, i, j: jnp.where(i % 2 > 0, a.reshape(-1, 4).at[j // 4].mul(0.5).ravel(), a)),
    "select_by_position": loop(lambda a, i, j: jnp.where(jnp.arange(a.size) == j, i, a)),
    "one_hot": loop(lambda a, i, j: a + jax.nn.one_hot(j, a.size)),
    "swap": loop(lambda a, i, j: a.at[i].set(a[j]).at[j].set(a[i])),
    "nested_branches": loop(lambda a, i, j: lax.cond(j % 3 > 0, lambda: maybe_bump(a, i), lambda: bump_a_few(a, j))),
    "old_element_after_branch": scan(lambda a, j: (b := maybe_bump(a, j), a[j] + b[j])),
    "old_element_after_loop": scan(lambda a, j: (b := bump_a_few(a, j), a[j] + b[j])),
    "gradient_of_reads": gradient_of_reads(lambda a, j: a[j] * a[j // 2] + a[0]),
    "gradient_of_gathers": gradient_of_reads(lambda a, j: jnp.sum(a[pair(j)] ** 2)),
    "gradient_of_rows": gradient_of_reads(lambda a, j: jnp.sum(a.reshape(-1, 4)[j // 4] ** 2)),
    "gradient_of_updates": jax.grad(lambda *xs: jnp.sum(loop(lambda a, i, j: a.at[i].set(jnp.sin(a[j])))(*xs) ** 2)),
    "batched_while": uneven_lengths,
    "cumulative_sum": lambda _, slots: jnp.cumsum(slots),
    "cumulative_maximum": lambda a, _: lax.cummax(a, reverse=True),
}


def arguments(size):
    random = np.random.default_rng(0)
    return [random.standard_normal(size, np.float32), random.integers(-9, size + 9, size, np.int32)]


def most_repeated_work(module, level, folder):
    """Of any thunk in a loop, or for each element if there is no loop. A scatter only seems to touch its array."""
    (folder / "loop.hlo").write_text(module)
    command = [os.environ["THUNKRT"], "inspect", folder / "loop.hlo", level, "--json"]
    thunks = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["entries"][0]["thunks"]
    repeated = [t for t in thunks if t["parent"] is not None and t["kind"] not in ("while", "conditional", "scatter")]
    if not repeated:
        return max(t["flops"] / t["bytes"] for t in thunks)
    sizes = (output["shape"].partition("[")[2].rstrip("]") for t in repeated for output in t["outputs"])
    return max(np.prod(json.loads(f"[{dims}]")) for dims in sizes)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_trip_costs_the_same_at_ten_times_the_size(name, tmp_path):
    jitted = jax.jit(PROGRAMS[name], keep_unused=True)
    small, large = (jitted.lower(*arguments(size)).as_text("hlo") for size in (200, 2000))
    check(small, arguments(200), jax.tree.leaves(jitted(*arguments(200))), 1e-4)
    for level in ("-O0", "-O1"):
        assert most_repeated_work(large, level, tmp_path) <= 1.1 * most_repeated_work(small, level, tmp_path)
