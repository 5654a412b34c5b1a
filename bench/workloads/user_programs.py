"""Programs as users of Flax, Optax, Equinox and jax.scipy write them. Weights are seeded noise."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
import optax
from cases import Workload, main
from jax import Array, lax
from jax.experimental.ode import odeint

KEY_BITS = np.array([7, 11], np.uint32)


def normal(seed: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def integers(seed: int, limit: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(limit, size=shape, dtype=np.int32)


def filled(shapes: Any) -> Any:
    """Noise for a tree of shapes: scaled by fan-in, and near 1 for scales and variances."""
    random = np.random.default_rng(0)

    def fill(path: tuple[Any, ...], leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        noise = random.standard_normal(leaf.shape)
        if leaf.ndim > 1:
            return (noise * (leaf.size / leaf.shape[-1]) ** -0.5).astype(leaf.dtype)
        centre = any(word in jax.tree_util.keystr(path[-2:]) for word in ("scale", "var"))
        return np.asarray(centre + 0.1 * noise, leaf.dtype)

    return jax.tree.map_with_path(fill, shapes)


def variables_of(module: nn.Module, *inputs: Any) -> Any:
    return filled(jax.eval_shape(module.init, jax.random.key(0), *inputs))


def training(
    loss: Callable[..., Array], params: Any, optimizer: optax.GradientTransformation, *batch: np.ndarray
) -> Workload:
    """One step that donates its parameters and its optimiser's state."""

    def step(_: Any, params: Any, state: Any, *batch: Array) -> tuple[Any, Any, Array]:
        value, gradients = jax.value_and_grad(loss)(params, *batch)
        updates, state = optimizer.update(gradients, state, params)
        return optax.apply_updates(params, updates), state, value

    # A state from mid-training: from zero, Adam's first step is the sign of a gradient, however small.
    state = jax.tree.map(
        lambda leaf: np.full(leaf.shape, 0.01 if leaf.dtype == np.float32 else 10, leaf.dtype),
        jax.eval_shape(optimizer.init, params),
    )
    return Workload(step, (), (params, state, *batch), donate=(0, 1))


class MobileNet(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        def conv(x: Array, width: int, size: int = 1, stride: int = 1, groups: int = 1) -> Array:
            x = nn.Conv(width, (size, size), stride, feature_group_count=groups, use_bias=False)(x)
            return nn.BatchNorm(use_running_average=True)(x)

        x = nn.hard_swish(conv(x, 16, 3, 2))
        for width, size, stride in [(24, 3, 2), (24, 3, 1), (40, 5, 2), (40, 5, 1), (80, 3, 2), (80, 3, 1)]:
            wide = 4 * x.shape[-1]
            y = nn.relu6(conv(nn.relu6(conv(x, wide)), wide, size, stride, groups=wide))
            y *= nn.sigmoid(nn.Dense(wide)(nn.relu(nn.Dense(wide // 4)(y.mean((1, 2), keepdims=True)))))
            y = conv(y, width)
            x = x + y if y.shape == x.shape else y
        return nn.Dense(1000)(nn.hard_swish(conv(x, 480)).mean((1, 2)))


def flax_mobilenet() -> Workload:
    """Depthwise convolutions, batch norm, and squeeze and excitation."""
    image = normal(1, 1, 224, 224, 3)
    return Workload(MobileNet().apply, variables_of(MobileNet(), image), (image,))


class UNet(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        def block(x: Array, width: int, dilation: int = 1) -> Array:
            return nn.silu(nn.GroupNorm(8)(nn.Conv(width, (3, 3), kernel_dilation=dilation)(x)))

        fine = block(x, 32)
        coarse = block(nn.max_pool(fine, (2, 2), (2, 2)), 64)
        x = block(nn.avg_pool(coarse, (2, 2), (2, 2)), 128, dilation=2)
        x = block(jnp.concatenate([nn.ConvTranspose(64, (4, 4), (2, 2))(x), coarse], -1), 64)
        x = jax.image.resize(x, (*fine.shape[:3], 64), "nearest")
        return nn.Conv(3, (1, 1))(block(jnp.concatenate([x, fine], -1), 32))


def flax_unet() -> Workload:
    """Transposed and dilated convolutions, group norm, pooling and skip connections."""
    image = normal(1, 1, 64, 64, 3)
    return Workload(UNet().apply, variables_of(UNet(), image), (image,))


class SmallCnn(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        x = nn.max_pool(nn.gelu(nn.Conv(32, (3, 3))(x)), (2, 2), (2, 2))
        x = nn.gelu(nn.Conv(32, (3, 3), feature_group_count=32)(x))
        x = nn.gelu(nn.Conv(64, (3, 3), strides=2)(x))
        return nn.Dense(10)(nn.avg_pool(x, (2, 2), (2, 2)).reshape(len(x), -1))


def optax_cnn_step() -> Workload:
    """The convolutions and the select-and-scatter that gradients produce, with clipped momentum."""
    images, labels = normal(1, 32, 32, 32, 3), integers(2, 10, 32)

    def loss(params: Any, images: Array, labels: Array) -> Array:
        return optax.softmax_cross_entropy_with_integer_labels(SmallCnn().apply(params, images), labels).mean()

    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.sgd(0.01, momentum=0.9, nesterov=True))
    return training(loss, variables_of(SmallCnn(), images), optimizer, images, labels)


class LanguageModel(nn.Module):
    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        embed = nn.Embed(2000, 128)
        x = embed(tokens)
        for _ in range(2):
            x += nn.MultiHeadDotProductAttention(4)(nn.RMSNorm()(x), mask=nn.make_causal_mask(tokens))
            x += nn.Dense(128)(nn.gelu(nn.Dense(512)(nn.LayerNorm()(x))))
        return embed.attend(nn.LayerNorm()(x))


def optax_transformer_step() -> Workload:
    """AdamW on a schedule; the embedding's gradient is a scatter."""
    tokens = integers(1, 2000, 8, 65)

    def loss(params: Any, tokens: Array) -> Array:
        scores = LanguageModel().apply(params, tokens[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(scores, tokens[:, 1:]).mean()

    optimizer = optax.adamw(optax.warmup_cosine_decay_schedule(0, 1e-3, 100, 1000))
    return training(loss, variables_of(LanguageModel(), tokens), optimizer, tokens)


class Autoencoder(nn.Module):
    @nn.compact
    def __call__(self, x: Array, key: Array) -> Array:
        dropout_key, noise_key = jax.random.split(key)
        hidden = nn.elu(nn.Dense(400)(x))
        hidden = jnp.where(jax.random.bernoulli(dropout_key, 0.9, hidden.shape), hidden / 0.9, 0)
        mean, log_variance = jnp.split(nn.Dense(64)(hidden), 2, axis=-1)
        code = mean + jnp.exp(log_variance / 2) * jax.random.normal(noise_key, mean.shape)
        error = optax.sigmoid_binary_cross_entropy(nn.Dense(784)(nn.softplus(nn.Dense(400)(code))), x)
        return error.mean() + (mean**2 + jnp.exp(log_variance) - log_variance - 1).mean() / 2


def flax_vae_step() -> Workload:
    """Dropout and Gaussian noise inside a gradient."""

    def loss(params: Any, x: Array, bits: Array) -> Array:
        return Autoencoder().apply(params, x, jax.random.wrap_key_data(bits))

    pixels = (normal(1, 128, 784) > 0).astype(np.float32)
    return training(loss, variables_of(Autoencoder(), pixels, jax.random.key(0)), optax.adam(1e-3), pixels, KEY_BITS)


def equinox_gru() -> Workload:
    """A 1-D convolution, channels first, and a scanned GRU under vmap."""

    def build(key: Array) -> tuple[Any, ...]:
        keys = jax.random.split(key, 3)
        return (
            eqx.nn.Conv1d(40, 96, 5, stride=2, padding=2, key=keys[0]),
            eqx.nn.GRUCell(96, 128, key=keys[1]),
            eqx.nn.MLP(128, 12, 64, 2, key=keys[2]),
        )

    weights, static = eqx.partition(build(jax.random.key(0)), eqx.is_array)

    def run(weights: Any, spectrograms: Array) -> Array:
        conv, cell, head = eqx.combine(weights, static)

        def one(x: Array) -> Array:
            state, _ = lax.scan(lambda h, x: (cell(x, h), None), jnp.zeros(128), jax.nn.relu(conv(x)).T)
            return jax.nn.log_softmax(head(state))

        return jax.vmap(one)(spectrograms)

    return Workload(run, weights, (normal(1, 8, 40, 200),))


def graph_attention() -> Workload:
    """Message passing: gathers along edges, and scatters that sum and take maxima."""
    nodes, edges, width = 4000, 32000, 64

    def run(layers: Any, x: Array, senders: Array, receivers: Array) -> Array:
        for kernel, query in layers:
            x = x @ kernel
            scores = jax.nn.leaky_relu((x[senders] + x[receivers]) @ query)
            shares = jnp.exp(scores - jax.ops.segment_max(scores, receivers, nodes)[receivers])
            shares /= jax.ops.segment_sum(shares, receivers, nodes)[receivers]
            x = jax.nn.elu(jax.ops.segment_sum(shares[:, None] * x[senders], receivers, nodes))
        return x

    layers = [(normal(i, width, width) / 8, normal(i + 2, width) / 8) for i in range(2)]
    return Workload(run, layers, (normal(4, nodes, width), integers(5, nodes, edges), integers(6, nodes, edges)))


def kmeans() -> Workload:
    """Lloyd's iterations: argmin, scatter and bincount in a loop."""
    clusters = 32

    def run(_: Any, points: Array, centres: Array) -> tuple[Array, Array]:
        def assign(centres: Array) -> Array:
            return jnp.argmin(jnp.sum((points[:, None] - centres) ** 2, -1), -1)

        def improve(_: Array, centres: Array) -> Array:
            nearest = assign(centres)
            counts = jnp.bincount(nearest, length=clusters)
            return jnp.zeros_like(centres).at[nearest].add(points) / jnp.maximum(counts, 1)[:, None]

        centres = lax.fori_loop(0, 5, improve, centres)
        return centres, assign(centres)

    centres = 3 * normal(1, clusters, 16)
    points = centres[integers(2, clusters, 8192)] + normal(3, 8192, 16)
    return Workload(run, (), (points, centres + normal(4, clusters, 16)))


def nucleus_sampling() -> Workload:
    """Choosing a language model's next tokens: sort, cumulative sum, top-k and Gumbel noise."""

    def run(_: Any, scores: Array, bits: Array) -> tuple[Array, ...]:
        order = jnp.argsort(-scores, axis=-1)
        ranked = jnp.take_along_axis(scores, order, -1) / 0.8
        shares = jax.nn.softmax(ranked)
        ranked = jnp.where(jnp.cumsum(shares, -1) - shares < 0.9, ranked, -jnp.inf)
        choice = jax.random.categorical(jax.random.wrap_key_data(bits), ranked)
        return jnp.take_along_axis(order, choice[:, None], -1), *lax.top_k(jax.nn.log_softmax(scores), 5)

    return Workload(run, (), (3 * normal(1, 4, 32000), KEY_BITS))


def mixture_of_experts() -> Workload:
    """Top-2 routing with a capacity: one-hot masks, cumulative sums and batched einsums."""
    experts, capacity, width = 8, 96, 256

    def run(weights: Any, x: Array) -> Array:
        router, up, down = weights
        gates, chosen = lax.top_k(jax.nn.softmax(x @ router), 2)
        masks = jax.nn.one_hot(chosen, experts, dtype=jnp.int32)
        slots = jnp.cumsum(masks.reshape(-1, experts), 0).reshape(masks.shape) * masks - 1
        places = jax.nn.one_hot(slots, capacity)
        inputs = jnp.einsum("tkec,td->ecd", places, x)
        outputs = jnp.einsum("ech,ehd->ecd", jax.nn.silu(jnp.einsum("ecd,edh->ech", inputs, up)), down)
        return x + jnp.einsum("tk,tkec,ecd->td", gates, places, outputs)

    weights = normal(1, width, experts) / 16, normal(2, experts, width, 512) / 16, normal(3, experts, 512, width) / 22
    return Workload(run, weights, (normal(4, 256, width),))


def gaussian_process() -> Workload:
    """The marginal likelihood, its gradient and a prediction: Cholesky and triangular solves in f64."""

    def kernel(log_scales: Array, a: Array, b: Array) -> Array:
        return jnp.exp(-jnp.sum(((a[:, None] - b) / jnp.exp(log_scales)) ** 2, -1) / 2)

    def run(_: Any, log_scales: Array, x: Array, y: Array, queries: Array) -> tuple[Array, ...]:
        def fit(log_scales: Array) -> tuple[Array, Array]:
            factor = jsp.linalg.cho_factor(kernel(log_scales, x, x) + 0.1 * jnp.eye(len(x)), lower=True)
            coefficients = jsp.linalg.cho_solve(factor, y)
            return y @ coefficients / 2 + jnp.log(jnp.diag(factor[0])).sum(), coefficients

        (value, coefficients), gradient = jax.value_and_grad(fit, has_aux=True)(log_scales)
        return value, gradient, kernel(log_scales, queries, x) @ coefficients

    inputs = normal(1, 4) / 4, normal(2, 256, 4), normal(3, 256), normal(4, 64, 4)
    return Workload(run, (), tuple(x.astype(np.float64) for x in inputs), tolerance=1e-8, x64=True)


def kalman_filters() -> Workload:
    """Many small solves and determinants, in a scan under vmap."""

    def run(model: Any, tracks: Array) -> tuple[Array, Array]:
        dynamics, sensor = model

        def step(belief: tuple[Array, Array], seen: Array) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
            mean, spread = dynamics @ belief[0], dynamics @ belief[1] @ dynamics.T + 0.1 * jnp.eye(6)
            surprise, noise = seen - sensor @ mean, sensor @ spread @ sensor.T + jnp.eye(3)
            gain = jnp.linalg.solve(noise, sensor @ spread).T
            mean += gain @ surprise
            cost = surprise @ jnp.linalg.inv(noise) @ surprise + jnp.linalg.slogdet(noise)[1]
            return (mean, spread - gain @ sensor @ spread), (mean, cost)

        return jax.vmap(lambda track: lax.scan(step, (jnp.zeros(6), jnp.eye(6)), track)[1])(tracks)

    return Workload(run, (normal(1, 6, 6) / 3, normal(2, 3, 6)), (normal(3, 16, 100, 3),))


def poisson_cg() -> Workload:
    """Conjugate gradients on a stencil: a while loop that ends when the data say so."""

    def operator(u: Array) -> Array:
        padded = jnp.pad(u, 1)
        return 4.05 * u - padded[2:, 1:-1] - padded[:-2, 1:-1] - padded[1:-1, 2:] - padded[1:-1, :-2]

    def run(_: Any, source: Array) -> Array:
        return jsp.sparse.linalg.cg(operator, source, tol=1e-6, maxiter=200)[0]

    return Workload(run, (), (normal(1, 128, 128),))


def principal_components() -> Workload:
    """eigh, qr and svd, used in ways that do not depend on the signs of their vectors."""

    def run(_: Any, x: Array, y: Array) -> tuple[Array, ...]:
        values, vectors = jnp.linalg.eigh(jnp.cov(x, rowvar=False))
        q, r = jnp.linalg.qr(x)
        whitened = x @ (vectors * lax.rsqrt(values)) @ vectors.T
        return values, whitened, jsp.linalg.solve_triangular(r, q.T @ y), jnp.linalg.pinv(x) @ y

    return Workload(run, (), (normal(1, 1024, 64), normal(2, 1024)))


def log_mel_spectrogram() -> Workload:
    """An audio front end: framing, a real FFT, a filter bank and a median."""

    def run(bank: Array, audio: Array) -> Array:
        _, _, spectrum = jsp.signal.stft(audio, nperseg=400, noverlap=240, nfft=512)
        energies = jnp.log(jnp.einsum("bft,fm->btm", jnp.abs(spectrum) ** 2, bank) + 1e-6)
        return energies - jnp.median(energies, axis=1, keepdims=True)

    return Workload(run, np.maximum(normal(1, 257, 80), 0), (normal(2, 2, 48000),))


def neural_ode() -> Workload:
    """An adaptive Runge-Kutta solver: a while loop inside a scan."""

    def run(weights: Any, start: Array) -> Array:
        def velocity(y: Array, t: Array) -> Array:
            return jnp.tanh(y @ weights[0] + t) @ weights[1] - y / 2

        return odeint(velocity, start, jnp.linspace(0.0, 2.0, 10), rtol=1e-6, atol=1e-6)

    return Workload(run, (normal(1, 16, 64) / 4, normal(2, 64, 16) / 8), (normal(3, 64, 16),))


def state_space_layer() -> Workload:
    """A linear recurrence over complex numbers, by an associative scan."""

    def run(weights: Any, x: Array) -> Array:
        rates, into, out_of = weights
        decay = jnp.broadcast_to(jnp.exp(-jax.nn.softplus(rates[0]) + 1j * rates[1]), (len(x), 64))
        drive = lax.complex(x @ into[0], x @ into[1])
        _, states = lax.associative_scan(lambda a, b: (a[0] * b[0], b[0] * a[1] + b[1]), (decay, drive))
        return jax.nn.gelu(states.real @ out_of[0] - states.imag @ out_of[1]) + x

    weights = normal(1, 2, 64), normal(2, 2, 128, 64) / 11, normal(3, 2, 64, 128) / 8
    return Workload(run, weights, (normal(4, 1024, 128),))


WORKLOADS: dict[str, Callable[[], Workload]] = {
    program.__name__: program
    for program in (
        flax_mobilenet, flax_unet, optax_cnn_step, optax_transformer_step, flax_vae_step, equinox_gru,
        graph_attention, kmeans, nucleus_sampling, mixture_of_experts, gaussian_process, kalman_filters,
        poisson_cg, principal_components, log_mel_spectrogram, neural_ode, state_space_layer,
    )
}  # fmt: skip

if __name__ == "__main__":
    main(WORKLOADS)
