"""Single operations in the forms that JAX programs commonly give them. Inputs are seeded noise."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from cases import Workload, main
from jax import lax

Input = Callable[[np.random.Generator], np.ndarray]


def normal(*shape: int) -> Input:
    return lambda rng: rng.standard_normal(shape, dtype=np.float32)


def below(limit: int, *shape: int) -> Input:
    return lambda rng: rng.integers(0, limit, shape, dtype=np.int32)


def distinct(limit: int, count: int) -> Input:
    return lambda rng: rng.permutation(limit)[:count].astype(np.int32)


def key(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(0, 2**32, 2, dtype=np.uint32)


def matrices(*shape: int, symmetric: bool = False, dtype: type = np.float32) -> Input:
    """Singular values evenly spaced from 1 to 3, so that solutions and vectors are well determined."""

    def make(rng: np.random.Generator) -> np.ndarray:
        *batch, rows, columns = shape
        left = np.linalg.qr(rng.standard_normal(shape)).Q
        right = left if symmetric else np.linalg.qr(rng.standard_normal((*batch, columns, columns))).Q
        return np.asarray(left * np.linspace(1, 3, min(rows, columns)) @ right.mT, dtype)

    return make


positive = partial(matrices, symmetric=True)


def case(function: Callable[..., Any], *inputs: Input, tolerance: float = 1e-4) -> Callable[[], Workload]:
    def make() -> Workload:
        rng = np.random.default_rng(0)
        arrays = tuple(each(rng) for each in inputs)
        x64 = any(array.dtype == np.float64 for array in arrays)
        return Workload(lambda _, *xs: function(*xs), (), arrays, tolerance=tolerance, x64=x64)

    return make


def max_pool(x: jax.Array, size: int = 3, channels_last: bool = True) -> jax.Array:
    window, strides = ((1, n, n, 1) if channels_last else (1, 1, n, n) for n in (size, 2))
    return lax.reduce_window(x, -jnp.inf, lax.max, window, strides, "SAME")


def average_pool(x: jax.Array) -> jax.Array:
    return lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 2, 2, 1), "VALID") / 4


def gradient(pool: Callable[[jax.Array], jax.Array]) -> Callable[[jax.Array], jax.Array]:
    return jax.grad(lambda x: jnp.sum(pool(x) ** 2))


def unsigned(decompose: Callable[[jax.Array], Any]) -> Callable[[jax.Array], list[jax.Array]]:
    """The signs of singular vectors and eigenvectors are arbitrary."""
    return lambda a: [jnp.abs(part) for part in decompose(a)]


def parts(transform: Callable[[jax.Array], jax.Array]) -> Callable[[jax.Array], tuple[jax.Array, jax.Array]]:
    def split(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        spectrum = transform(x)
        return spectrum.real, spectrum.imag

    return split


def lowpass(x: jax.Array) -> jax.Array:
    return jnp.fft.irfft(jnp.fft.rfft(x) / (1 + jnp.arange(x.shape[-1] // 2 + 1)))


thin_svd = unsigned(partial(jnp.linalg.svd, full_matrices=False))
MILLION = 1 << 20

WORKLOADS = {
    "gather_rows": case(lambda x, i: x[i], normal(8192, 256), below(8192, 32, 128)),
    "gather_elements": case(lambda x, i: x[i], normal(50_000), below(50_000, 200_000)),
    "gather_points": case(lambda x, i, j: x[i, j], normal(256, 256, 3), below(256, 65536), below(256, 65536)),
    "take_along_axis": case(partial(jnp.take_along_axis, axis=1), normal(512, 1000), below(1000, 512, 100)),
    "scatter_add_rows": case(lambda x, i, u: x.at[i].add(u), normal(2048, 256), below(2048, 4096), normal(4096, 256)),
    "scatter_set": case(lambda x, i, u: x.at[i].set(u), normal(200_000), distinct(200_000, 50_000), normal(50_000)),
    "scatter_max": case(lambda x, i, u: x.at[i].max(u), normal(1000), below(1000, 100_000), normal(100_000)),
    "segment_sum": case(partial(jax.ops.segment_sum, num_segments=2000), normal(20_000, 32), below(2000, 20_000)),
    "histogram": case(partial(jnp.bincount, length=256), below(256, 250_000)),
    "argmin_rows": case(partial(jnp.argmin, axis=1), normal(4096, 64)),
    "argmin_columns": case(partial(jnp.argmin, axis=0), normal(512, 512)),
    "sort": case(jnp.sort, normal(50_000)),
    "sort_short_rows": case(jnp.sort, normal(4096, 9)),
    "argsort_rows": case(jnp.argsort, normal(64, 1000)),
    "top_k_logits": case(partial(lax.top_k, k=50), normal(8, 50_000)),
    "top_k_experts": case(partial(lax.top_k, k=2), normal(4096, 16)),
    "cumsum": case(jnp.cumsum, below(10, MILLION)),
    "cumsum_rows": case(partial(jnp.cumsum, axis=1), normal(512, 512)),
    "cumsum_columns": case(partial(jnp.cumsum, axis=0), normal(512, 512)),
    "cumlogsumexp": case(partial(lax.cumlogsumexp, axis=1), normal(64, 1000)),
    "random_uniform": case(partial(jax.random.uniform, shape=(512, 512)), key),
    "random_normal": case(partial(jax.random.normal, shape=(512, 512)), key),
    "random_permutation": case(lambda k: jax.random.permutation(k, 10_000), key),
    "max_pool": case(max_pool, normal(1, 112, 112, 64)),
    "max_pool_channels_first": case(partial(max_pool, channels_last=False), normal(1, 64, 112, 112)),
    "average_pool": case(average_pool, normal(32, 28, 28, 32)),
    "max_pool_gradient": case(gradient(partial(max_pool, size=2)), normal(32, 28, 28, 32)),
    "max_pool_gradient_overlapping": case(gradient(max_pool), normal(4, 56, 56, 64)),
    "average_pool_gradient": case(gradient(average_pool), normal(32, 28, 28, 32)),
    "fft_rows": case(parts(jnp.fft.fft), normal(128, 1024)),
    "fft_prime": case(parts(jnp.fft.fft), normal(16, 1009)),
    "fft_2d": case(parts(jnp.fft.fft2), normal(256, 256), tolerance=1e-3),
    "rfft_frames": case(parts(jnp.fft.rfft), normal(1000, 400)),
    "rfft_filter": case(lowpass, normal(1 << 17)),
    "solve_batch": case(jnp.linalg.solve, matrices(1000, 6, 6), normal(1000, 6, 1)),
    "solve_64": case(jnp.linalg.solve, matrices(64, 64), normal(64)),
    "solve_512": case(jnp.linalg.solve, matrices(512, 512, dtype=np.float64), normal(512)),
    "inverse_256": case(jnp.linalg.inv, matrices(256, 256)),
    "cholesky_batch": case(jnp.linalg.cholesky, positive(256, 16, 16)),
    "cholesky_512": case(jnp.linalg.cholesky, positive(512, 512)),
    "qr_batch": case(jnp.linalg.qr, matrices(128, 16, 16)),
    "qr_512": case(jnp.linalg.qr, matrices(512, 256)),
    "eigh_batch": case(unsigned(jnp.linalg.eigh), positive(1000, 3, 3)),
    "eigh_64": case(unsigned(jnp.linalg.eigh), positive(64, 64), tolerance=1e-3),
    "eigh_512": case(unsigned(jnp.linalg.eigh), positive(512, 512), tolerance=1e-3),
    "svd_batch": case(thin_svd, matrices(64, 16, 16)),
    "svd_256": case(thin_svd, matrices(256, 256), tolerance=1e-3),
}

if __name__ == "__main__":
    main(WORKLOADS)
