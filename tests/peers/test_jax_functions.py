"""A broad sample of JAX's library. It needs nothing but JAX, so that any release can run it."""

from functools import partial

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
import pytest
from jax import lax, nn, random
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from tests.peers.jax_runner import check_against_jax
from tests.testing.hlo_runner import noise

FUNCTIONS = []
register = FUNCTIONS.append
NHWC = ("NHWC", "HWIO", "NHWC")


# Each takes x and y, f32[6,8]; i, s32[6,8] below 6; and the bits of a key.
@register
def special_functions(x, y, i, bits):
    s, p = jsp.special, jnp.abs(x) + 0.1
    return (
        s.erfc(x), s.erfinv(jnp.tanh(x)), s.gammaln(p), s.digamma(p), s.gammainc(p, jnp.abs(y)), s.i0e(x), s.ndtr(x),
        s.logsumexp(x, 0), s.xlogy(x, p), s.betainc(p, 2.0, nn.sigmoid(y)), jsp.stats.norm.logcdf(x),
    )  # fmt: skip


@register
def elementary_functions(x, y, i, bits):
    t = jnp.tanh(x)
    return (
        jnp.arcsin(t), jnp.arccos(t), jnp.arctan(x), jnp.sinh(x), jnp.cosh(x), jnp.arcsinh(x), jnp.arccosh(2 + t),
        jnp.arctanh(t), jnp.exp2(x), jnp.hypot(x, y), jnp.logaddexp(x, y), jnp.sinc(x), x % y, x // y, x**i,
        jnp.frexp(x), jnp.ldexp(x, i), jnp.nextafter(x, y), jnp.copysign(x, y), jnp.round(x, 1), jnp.square(x),
    )  # fmt: skip


@register
def activations(x, y, i, bits):
    functions = nn.gelu, partial(nn.gelu, approximate=False), nn.selu, nn.mish, nn.softplus, nn.log_sigmoid, nn.glu
    return [(f(x), jax.grad(lambda x, f=f: f(x).sum())(x)) for f in functions], nn.softmax(x, 0, where=y > 0)


@register
def integer_arithmetic(x, y, i, bits):
    n = (x * 1e4).astype(jnp.int32)
    narrow = n.astype(jnp.int8)
    return (
        n // 8, n % 8, n // 1, n % 2, n // 6, n % -4, n.astype(np.int8) // 64,
        n // (i - 2), n % (i - 2), n**i, jnp.gcd(n, 360), lax.clz(n), jnp.bitwise_count(n), n >> i, narrow * narrow,
        jnp.packbits(x > 0), jnp.unpackbits(n.astype(jnp.uint8)), narrow @ narrow.T, (x > 0) @ (y > 0).T,
        i.astype(jnp.int4).astype(jnp.float32), x.view(jnp.uint8), n.prod(0), jnp.bitwise_xor.reduce(n),
    )  # fmt: skip


@register
def statistics(x, y, i, bits):
    holes = jnp.where(y > 1, jnp.nan, x)
    return (
        x.std(0), jnp.nanmean(holes, 1), jnp.nanargmin(holes, 1), holes.argmax(0), holes.max(1), jnp.corrcoef(x),
        jnp.quantile(x, jnp.array([0.1, 0.7]), 1), jnp.histogram(x, 5), jnp.bincount(i.ravel(), length=6),
        jnp.linalg.norm(x, 1), jnp.any(x > 1, 0), jnp.ptp(x),
    )  # fmt: skip


@register
def scans(x, y, i, bits):
    return (
        x.cumsum(0), x.cumprod(1), lax.cummax(x, 1, reverse=True), lax.cumlogsumexp(x, 1), i.cumsum(),
        jnp.tile(x.ravel(), 20).cumsum(), lax.associative_scan(jnp.minimum, x), jnp.diff(x, 2), jnp.unwrap(3 * x),
    )  # fmt: skip


@register
def sorting(x, y, i, bits):
    return (
        jnp.sort(jnp.where(y > 1, jnp.nan, x), 0), jnp.argsort(i, descending=True), jnp.lexsort((x[0], i[0])),
        jnp.searchsorted(jnp.sort(x.ravel()), y), jnp.unique(i, size=7, return_counts=True), lax.top_k(i, 3),
        jnp.nonzero(x > 0, size=30), jnp.isin(i, i[0, :2]), jnp.partition(x, 2), lax.approx_max_k(x, 2),
        jnp.sort(lax.complex(jnp.round(x), y)), jnp.interp(y, jnp.sort(x[0]), x[1]),
    )  # fmt: skip


@register
def indexing(x, y, i, bits):
    rows = i[0]
    return (
        x[i], x[i, i], x[rows, 1:7:2], x[::-2, None, rows], jnp.take_along_axis(x, i, 0), jnp.take(x, 2 * i, 1),
        x.at[rows].add(1.0), x.at[i, i].max(y), x.at[:, 3 * rows].mul(2.0, mode="drop"), x.at[i[0, 0], 2:].set(0.0),
        jax.vmap(lambda r, k: lax.dynamic_slice(r, (k[0],), (3,)))(x, i),
        jax.vmap(lambda r, k: lax.dynamic_update_slice(r, r[:3], (k[0],)))(x, i),
        jax.grad(lambda x: (x[i] ** 2).sum())(x), jnp.roll(x, i[0, 1], 1), jnp.diag(x[0]), jnp.diagonal(x, 1),
    )  # fmt: skip


@register
def rearranging(x, y, i, bits):
    return (
        [jnp.pad(x, ((1, 2), (3, 0)), mode) for mode in ("constant", "reflect", "wrap", "edge", "mean")],
        jnp.kron(x[:2], y[:3]), jnp.repeat(x, 3, 1), jnp.rot90(x), jnp.triu(x, 1), jnp.block([[x, y], [y, x]]),
        jnp.cross(x[:, :3], y[:, :3]), jnp.vander(x[0]), jnp.meshgrid(x[0], y[0]), jnp.zeros((0, 3)) + x[:0, :3],
        jnp.empty(3).at[:].set(1.0), lax.optimization_barrier(x), x + np.arange(48.0).reshape(6, 8),
    )  # fmt: skip


@register
def images(x, y, i, bits):
    return (
        [jax.image.resize(x, (9, 5), method) for method in ("nearest", "linear", "cubic")],
        jsp.ndimage.map_coordinates(x, [jnp.abs(y), 3 + x], 1), jsp.signal.convolve2d(x, y[:3, :2], "same"),
        jsp.signal.fftconvolve(x, y[:3]), jnp.correlate(x[0], y[0], "full"),
        lax.conv_general_dilated_patches(x[None, None], (2, 3), (1, 2), "SAME"),
    )  # fmt: skip


@register
def convolution_gradients(x, y, i, bits):
    image, kernel = x.reshape(2, 3, 2, 4), y.reshape(2, 3, 2, 4)

    def convolve(image, kernel):
        return lax.conv_general_dilated(image, kernel, (2, 1), "SAME", None, (1, 2), NHWC, 2)

    def pool(image):
        return lax.reduce_window(image, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 1, 1, 1), "SAME")

    gradient = jax.grad(lambda a, b: jnp.sin(pool(convolve(a, b))).sum(), (0, 1))
    volume = lax.conv_transpose(x.reshape(1, 2, 3, 4, 2), y.reshape(2, 2, 2, 2, 3), (2, 1, 2), "SAME")
    per_example = jax.vmap(gradient, (0, None))(image[:, None], kernel)
    return gradient(image, kernel), per_example, volume, jax.jvp(pool, (image,), (kernel,))


@register
def attention(x, y, i, bits):
    q, kv = x.reshape(1, 6, 4, 2), y.reshape(1, 12, 2, 2)
    attend = partial(nn.dot_product_attention, is_causal=True)
    return attend(q, kv, kv), jax.grad(lambda q: attend(q, q, q, local_window_size=2).var())(q)


@register
def products(x, y, i, bits):
    half = x.astype(jnp.bfloat16)
    return (
        jnp.einsum("ab,cb,cd->da", x, y, y), jnp.matmul(half, half.T, preferred_element_type=jnp.float32),
        lax.dot(half, half.T, precision=lax.DotAlgorithmPreset.BF16_BF16_F32, preferred_element_type=jnp.float32),
        jnp.dot(x, y.T, precision="highest"),
        lax.ragged_dot(x, y.reshape(2, 8, 3), jnp.array([2, 4])), x.astype(jnp.float8_e4m3fn), x.astype(jnp.float16),
    )  # fmt: skip


@register
def complex_numbers(x, y, i, bits):
    z = lax.complex(x, y)
    return (
        jnp.fft.fft2(z), jnp.fft.irfft2(z), jnp.fft.hfft(z), jsp.fft.dct(x), jnp.angle(z), z**1.5, z @ z.conj().T,
        jnp.arcsin(z), jnp.tanh(z), z.prod(0), z.cumsum(1), z.max(0), jax.grad(lambda x: abs(jnp.fft.rfft(x)).sum())(x),
    )  # fmt: skip


@register
def linear_algebra(x, y, i, bits):
    la, a = jnp.linalg, x @ x.T + jnp.eye(6)
    h = a + 1j * (y[:, :6] - y[:, :6].T) / 4
    return (
        la.solve(a, y), la.inv(h), la.det(a / 8), la.cholesky(h), la.cholesky(-a), la.qr(x.T, "complete"), la.qr(h),
        la.eigvalsh(h), la.svdvals(x), la.pinv(x), la.lstsq(x.T, y[0])[0], jsp.linalg.lu(x), jsp.linalg.expm(a / 16),
        jax.grad(lambda a: la.eigh(a)[0].var())(a), jax.vmap(la.inv)(jnp.stack([a, a.T + 1])),
    )  # fmt: skip


@register
def control_flow(x, y, i, bits):
    def step(h, row):
        h = lax.cond(row[0] > 0, lambda: jnp.tanh(h + row), lambda: h * row)
        return h, h.sum()

    def halvings(v):
        return lax.while_loop(lambda s: abs(s[0]) > 0.1, lambda s: (s[0] / 2, s[1] + 1), (v, 0))

    def scanned(x, f=step):
        return lax.scan(f, y[0], x, reverse=True, unroll=2)[1].sum()

    return (
        jax.value_and_grad(scanned)(x), jax.grad(partial(scanned, f=jax.checkpoint(step)))(x), jax.vmap(halvings)(x[0]),
        lax.map(lambda k: lax.switch(k, [jnp.sin, jnp.cos, jnp.negative], x[0]), i[0]),
        lax.fori_loop(0, i[0, 0], lambda k, a: a.at[k].set(a[k + 1] + a[0]), x), jax.hessian(lambda v: v.prod())(x[0]),
        lax.reduce((x, y), (0.0, 1.0), lambda a, b: (a[0] + b[0], a[1] * b[1]), (1,)),
    )  # fmt: skip


@register
def random_numbers(x, y, i, bits):
    key = random.wrap_key_data(bits[:2])
    return (
        random.normal(key, (5, 7)), random.randint(key, (9,), -5, 1000), random.permutation(key, 20),
        random.gamma(key, jnp.abs(x[0]) + 0.5), random.poisson(key, 3.0, (6,)), random.bits(key, (5,), jnp.uint8),
        random.choice(key, 8, (4,), p=nn.softmax(x[0])), random.uniform(random.fold_in(key, 3), (4,), jnp.bfloat16),
    )  # fmt: skip


@register
def bit_generators(x, y, i, bits):
    return [
        lax.rng_bit_generator(bits, shape, dtype, algorithm)
        for algorithm in lax.RandomAlgorithm
        for shape, dtype in [((), jnp.uint32), ((3, 7, 5), jnp.uint32), ((3, 4, 2), jnp.uint16), ((9,), jnp.uint8)]
    ]


@register
def one_device_meshes(x, y, i, bits):
    mesh, rows = Mesh(jax.devices()[:1], "a"), PartitionSpec("a")

    @partial(jax.shard_map, mesh=mesh, in_specs=rows, out_specs=rows)
    def exchange(x):
        return lax.psum(x, "a") + lax.all_gather(x, "a")[0] + lax.ppermute(x, "a", [(0, 0)]) + lax.axis_index("a")

    return exchange(x), lax.with_sharding_constraint(y * 2, NamedSharding(mesh, rows))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_function(function):
    arguments = noise(6, 8), noise(6, 8, seed=1), noise(6, 8, dtype=np.int32) % 6, noise(4, dtype=np.uint32)
    check_against_jax(jax.jit(function, keep_unused=True), arguments, 1e-4)


def test_64_bits():
    def function(x, bits):
        wide = [lax.rng_bit_generator(bits, (3, 5), jnp.uint64, algorithm) for algorithm in lax.RandomAlgorithm]
        return wide, jnp.linalg.inv(x), jsp.special.gammaln(x), random.normal(random.key(bits[0]), (9,)), x.argsort()

    with jax.enable_x64():
        check_against_jax(jax.jit(function), (noise(5, 5, dtype=np.float64), noise(4, dtype=np.uint32)), 1e-10)
