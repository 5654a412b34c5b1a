"""The fourteen programs on which thunkrt is measured beside XLA:CPU. Weights are seeded noise."""

from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from cases import Workload, main
from jax import lax


class Noise:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def __call__(self, *shape: int, scale: float = 1.0) -> np.ndarray:
        return self.rng.standard_normal(shape, dtype=np.float32) * np.float32(scale)

    def dense(self, n_in: int, n_out: int) -> tuple[np.ndarray, np.ndarray]:
        return self(n_in, n_out, scale=n_in**-0.5), self(n_out, scale=0.1)

    def stack(self, *widths: int) -> list[tuple[np.ndarray, np.ndarray]]:
        return [self.dense(a, b) for a, b in pairwise(widths)]

    def norm(self, width: int) -> tuple[np.ndarray, np.ndarray]:
        return 1 + self(width, scale=0.1), self(width, scale=0.1)

    def block(self, width: int) -> dict:
        projections = {name: self.dense(width, width) for name in "qkvo"}
        mlp = {"up": self.dense(width, 4 * width), "down": self.dense(4 * width, width)}
        return projections | mlp | {"norm1": self.norm(width), "norm2": self.norm(width)}


def dense(p: Any, x: Any) -> Any:
    return x @ p[0] + p[1]


def mlp(layers: Any, x: Any) -> Any:
    for layer in layers[:-1]:
        x = jax.nn.relu(dense(layer, x))
    return dense(layers[-1], x)


def layer_norm(p: Any, x: Any) -> Any:
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * p[0] + p[1]


def mlp_b1() -> Workload:
    noise = Noise()
    return Workload(mlp, noise.stack(784, 256, 256, 10), (noise(1, 784),))


def mlp_b256() -> Workload:
    noise = Noise()
    return Workload(mlp, noise.stack(784, 1024, 1024, 10), (noise(256, 784),))


def mlp_bf16() -> Workload:
    noise = Noise()
    arrays = (noise.stack(1024, 4096, 1024), noise(8, 1024))
    layers, x = jax.tree.map(lambda a: a.astype(jnp.bfloat16), arrays)
    return Workload(mlp, layers, (x,), tolerance=5e-2)


def mlp_int8() -> Workload:
    def run(layers: Any, x: Any) -> Any:
        for weight, scale, bias in layers:
            quantized = jnp.clip(jnp.round(x * 32), -128, 127).astype(jnp.int8)
            product = lax.dot(quantized, weight, preferred_element_type=jnp.int32)
            x = jax.nn.relu(product.astype(jnp.float32) * scale + bias)
        return x

    noise = Noise()
    layers = [
        (noise.rng.integers(-127, 128, (1024, 1024), np.int8), np.full(1024, 2.0**-16, np.float32), noise(1024))
        for _ in range(3)
    ]
    return Workload(run, layers, (noise(64, 1024),), tolerance=2e-2)


def encoder() -> Workload:
    """MiniLM's size: 6 layers, width 384, 12 heads, 128 tokens."""

    def run(weights: Any, tokens: Any, mask: Any) -> Any:
        x = weights["embed"][tokens]
        for p in weights["blocks"]:
            q, k, v = (dense(p[name], x).reshape(1, 128, 12, 32) for name in "qkv")
            scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * 32**-0.5
            attention = jax.nn.softmax(jnp.where(mask[:, None, None], scores, -1e9))
            mixed = jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape)
            x = layer_norm(p["norm1"], x + dense(p["o"], mixed))
            x = layer_norm(p["norm2"], x + dense(p["down"], jax.nn.gelu(dense(p["up"], x))))
        return x.mean(1)

    noise = Noise()
    weights = {"embed": noise(4096, 384), "blocks": [noise.block(384) for _ in range(6)]}
    tokens = noise.rng.integers(0, 4096, (1, 128), np.int32)
    return Workload(run, weights, (tokens, np.arange(128)[None] < 100))


def decode_step() -> Workload:
    """One token through distilgpt2's blocks, updating a 256-token cache in place."""

    def run(weights: Any, cache: Any, token: Any, position: Any) -> Any:
        x, updated = weights["embed"][token], []
        for p, (keys, values) in zip(weights["blocks"], cache, strict=True):
            q, k, v = (dense(p[name], layer_norm(p["norm1"], x)).reshape(12, 1, 64) for name in "qkv")
            keys = lax.dynamic_update_slice(keys, k, (0, position, 0))
            values = lax.dynamic_update_slice(values, v, (0, position, 0))
            scores = jnp.where(jnp.arange(256) <= position, q @ keys.mT / 8, -jnp.inf)
            x += dense(p["o"], (jax.nn.softmax(scores) @ values).reshape(768))
            x += dense(p["down"], jax.nn.gelu(dense(p["up"], layer_norm(p["norm2"], x))))
            updated.append((keys, values))
        return updated, weights["embed"] @ x

    noise = Noise()
    weights = {"embed": noise(8192, 768, scale=0.03), "blocks": [noise.block(768) for _ in range(6)]}
    cache = [(noise(12, 256, 64), noise(12, 256, 64)) for _ in range(6)]
    return Workload(run, weights, (cache, np.int32(7), np.int32(200)), donate=(0,))


def resnet18() -> Workload:
    def conv(p: Any, x: Any, stride: Any) -> Any:
        y = lax.conv_general_dilated(x, p[0], (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        return y * p[1] + p[2]

    def run(weights: Any, x: Any) -> Any:
        x = jax.nn.relu(conv(weights["stem"], x, 2))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
        for first, second, *shortcut in weights["blocks"]:
            y = conv(second, jax.nn.relu(conv(first, x, 2 if shortcut else 1)), 1)
            x = jax.nn.relu(y + (conv(shortcut[0], x, 2) if shortcut else x))
        return dense(weights["head"], x.mean((1, 2)))

    noise = Noise()

    def kernel(size: Any, c_in: Any, c_out: Any) -> Any:
        return noise(size, size, c_in, c_out, scale=(size * size * c_in) ** -0.5), *noise.norm(c_out)

    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    blocks = [[kernel(3, a, b), kernel(3, b, b), *([kernel(1, a, b)] if a != b else [])] for a, b in pairwise(widths)]
    weights = {"stem": kernel(7, 3, 64), "blocks": blocks, "head": noise.dense(512, 1000)}
    return Workload(run, weights, (noise(1, 224, 224, 3),))


def towers() -> Workload:
    """A recommender's 24 independent branches, each too small to split across threads."""

    def run(weights: Any, ids: Any) -> Any:
        branches = [mlp(p, table[ids[:, i]].sum(1)) for i, (table, p) in enumerate(weights["towers"])]
        return jax.nn.sigmoid(mlp(weights["top"], jnp.concatenate(branches, -1)))

    noise = Noise()
    branches = [(noise(2000, 48), noise.stack(48, 80 + 4 * i, 64, 16)) for i in range(24)]
    ids = noise.rng.integers(0, 2000, (16, 24, 4), np.int32)
    return Workload(run, {"towers": branches, "top": noise.stack(384, 64, 1)}, (ids,))


def lstm() -> Workload:
    def run(p: Any, xs: Any) -> Any:
        def step(state: Any, x: Any) -> Any:
            i, f, g, o = jnp.split(dense(p, jnp.concatenate([x, state[0]], -1)), 4, -1)
            cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
            return (hidden, cell), hidden

        return lax.scan(step, (jnp.zeros((4, 128)),) * 2, xs)[1]

    noise = Noise()
    return Workload(run, noise.dense(64 + 128, 512), (noise(200, 4, 64),))


def pendulums() -> Workload:
    """2,000 Runge-Kutta steps on 16 numbers: nearly all of the cost is dispatch."""

    def slope(y: Any) -> Any:
        return jnp.stack([y[1], -jnp.sin(y[0]) - 0.1 * y[1]])

    def step(y: Any, _: Any) -> Any:
        k1 = slope(y)
        k2 = slope(y + 0.005 * k1)
        k3 = slope(y + 0.005 * k2)
        k4 = slope(y + 0.01 * k3)
        y += 0.01 / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return y, y[0]

    return Workload(lambda _, y: lax.scan(step, y, length=2000), (), (Noise()(2, 8, scale=0.5),), tolerance=1e-3)


def black_scholes() -> Workload:
    def run(_: Any, spot: Any, strike: Any, years: Any) -> Any:
        spread = 0.3 * jnp.sqrt(years)
        d1 = (jnp.log(spot / strike) + 0.065 * years) / spread
        cdf = lambda z: 0.5 + 0.5 * lax.erf(z * 2**-0.5)  # noqa: E731
        return spot * cdf(d1) - strike * jnp.exp(-0.02 * years) * cdf(d1 - spread)

    rng = np.random.default_rng(0)
    return Workload(run, (), tuple(rng.uniform(0.5, 5, 1 << 21).astype(np.float32) for _ in range(3)))


def image_prep() -> Workload:
    """A reorder: bytes in NHWC to normalised floats in NCHW."""

    def run(p: Any, images: Any) -> Any:
        return ((images.astype(jnp.float32) / 255 - p[1]) / p[0]).transpose(0, 3, 1, 2)

    noise = Noise()
    return Workload(run, noise.norm(3), (noise.rng.integers(0, 256, (16, 224, 224, 3), np.uint8),))


def train_step() -> Workload:
    def loss(layers: Any, x: Any, labels: Any) -> Any:
        return -jnp.take_along_axis(jax.nn.log_softmax(mlp(layers, x)), labels[:, None], 1).mean()

    def run(_: Any, state: Any, x: Any, labels: Any) -> Any:
        layers, first, second = state
        value, grads = jax.value_and_grad(loss)(layers, x, labels)
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, grads)
        second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g + 1e-7, second, grads)
        layers = jax.tree.map(lambda w, m, v: w - 1e-2 * m / jnp.sqrt(v), layers, first, second)
        return (layers, first, second), value

    noise = Noise()
    layers = noise.stack(784, 512, 512, 10)
    state = (layers, jax.tree.map(np.zeros_like, layers), jax.tree.map(lambda w: np.full_like(w, 1e-4), layers))
    inputs = (state, noise(128, 784), noise.rng.integers(0, 10, 128, np.int32))
    return Workload(run, (), inputs, donate=(0,), tolerance=1e-5)


def ilqr() -> Workload:
    """One f64 iLQR iteration for a planar quadrotor over 20 steps, as in a 1 kHz control loop."""

    def move(x: Any, u: Any) -> Any:
        thrust = u.sum() + 9.81
        push = jnp.stack([-thrust * jnp.sin(x[2]), thrust * jnp.cos(x[2]) - 9.81, 5 * (u[0] - u[1])])
        return x + 0.02 * jnp.concatenate([x[3:], push])

    def run(_: Any, start: Any, controls: Any) -> Any:
        end, states = lax.scan(lambda x, u: (move(x, u), x), start, controls)
        jacobians = jax.vmap(jax.jacfwd(move, (0, 1)))(states, controls)

        def backward(value: Any, step: Any) -> Any:
            (v_x, v_xx), (x, u, (a, b)) = value, step
            q_u, q_ux = 0.1 * u + b.T @ v_x, b.T @ v_xx @ a
            factor = jax.scipy.linalg.cho_factor(0.1 * jnp.eye(2) + b.T @ v_xx @ b)
            offset, gain = (-jax.scipy.linalg.cho_solve(factor, q) for q in (q_u, q_ux))
            return (x + a.T @ v_x + gain.T @ q_u, jnp.eye(6) + a.T @ v_xx @ a + gain.T @ q_ux), (offset, gain)

        _, policy = lax.scan(backward, (10 * end, 10 * jnp.eye(6)), (states, controls, jacobians), reverse=True)

        def forward(x: Any, step: Any) -> Any:
            planned, u, (offset, gain) = step
            u += offset + gain @ (x - planned)
            return move(x, u), u

        return lax.scan(forward, start, (states, controls, policy))[1]

    rng = np.random.default_rng(0)
    return Workload(run, (), (rng.normal(0, 0.3, 6), rng.normal(0, 0.1, (20, 2))), tolerance=1e-9, x64=True)


FUNCTIONS = (
    mlp_b1, mlp_b256, mlp_bf16, mlp_int8, encoder, decode_step, resnet18,
    towers, lstm, pendulums, black_scholes, image_prep, train_step, ilqr,
)  # fmt: skip
WORKLOADS = {function.__name__: function for function in FUNCTIONS}

if __name__ == "__main__":
    main(WORKLOADS)
