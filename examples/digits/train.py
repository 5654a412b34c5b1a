"""Trains the digit classifier, and writes the files that ./dev demo runs.

Needs jax, optax, scikit-learn and safetensors. The images are the UCI "Optical Recognition of
Handwritten Digits" data (E. Alpaydin and C. Kaynak, 1998), as scikit-learn ships them.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from safetensors.numpy import save_file
from sklearn.datasets import load_digits

Weights = dict[str, dict[str, jax.Array]]

FOLDER = Path(__file__).parent
HELD_OUT = 360
INK_LEVELS = 16
FILTERS, HIDDEN, CLASSES = 16, 64, 10
STEPS, BATCH = 1000, 64


def initial_weights(key: jax.Array) -> Weights:
    shapes = {
        "conv": (3, 3, 1, FILTERS),
        "hidden": (4 * 4 * FILTERS, HIDDEN),
        "output": (HIDDEN, CLASSES),
    }
    draw = jax.nn.initializers.he_normal()
    return {
        name: {"kernel": draw(jax.random.fold_in(key, i), shape), "bias": jnp.zeros(shape[-1])}
        for i, (name, shape) in enumerate(shapes.items())
    }


def logits(weights: Weights, images: jax.Array) -> jax.Array:
    x = images[..., None].astype(jnp.float32) / INK_LEVELS
    x = jax.lax.conv_general_dilated(
        x, weights["conv"]["kernel"], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    x = jax.nn.relu(x + weights["conv"]["bias"])
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    x = x.reshape(len(images), -1)
    x = jax.nn.relu(x @ weights["hidden"]["kernel"] + weights["hidden"]["bias"])
    return x @ weights["output"]["kernel"] + weights["output"]["bias"]


def classify(weights: Weights, images: jax.Array, labels: jax.Array) -> tuple[jax.Array, ...]:
    """Each image's probabilities, its likeliest digit, and how many of those match the labels."""
    scores = logits(weights, images)
    digits = jnp.argmax(scores, axis=-1)
    return jax.nn.softmax(scores), digits, jnp.sum(digits == labels)


def train(images: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Weights:
    optimizer = optax.adamw(optax.cosine_decay_schedule(5e-3, STEPS))

    def loss(weights: Weights, x: jax.Array, y: jax.Array) -> jax.Array:
        return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(logits(weights, x), y))

    @jax.jit
    def step(weights: Weights, state: optax.OptState, x: jax.Array, y: jax.Array) -> tuple[Weights, optax.OptState]:
        updates, state = optimizer.update(jax.grad(loss)(weights, x, y), state, weights)
        return optax.apply_updates(weights, updates), state

    weights = initial_weights(jax.random.key(0))
    state = optimizer.init(weights)
    for batch in random.integers(len(images), size=(STEPS, BATCH)):
        weights, state = step(weights, state, images[batch], labels[batch])
    return weights


def main() -> None:
    data = load_digits()
    random = np.random.default_rng(0)
    order = random.permutation(len(data.images))
    images, labels = data.images[order].astype(np.uint8), data.target[order].astype(np.int32)
    weights = train(images[HELD_OUT:], labels[HELD_OUT:], random)

    inputs = {"images": images[:HELD_OUT], "labels": labels[:HELD_OUT]}
    jitted = jax.jit(classify, keep_unused=True)
    (FOLDER / "digits.hlo").write_text(jitted.lower(weights, *inputs.values()).as_text("hlo"))
    named_weights = {
        f"weights.{layer}.{part}": np.asarray(array)
        for layer, parts in weights.items()
        for part, array in parts.items()
    }
    save_file(named_weights, FOLDER / "weights.safetensors")
    results = {f"out{i}": np.asarray(x) for i, x in enumerate(jitted(weights, *inputs.values()))}
    save_file(inputs | results, FOLDER / "held_out.safetensors", {"rtol": "1e-4", "atol": "1e-5"})
    print(f"{results['out2']} of {HELD_OUT} held-out images are classified correctly")


if __name__ == "__main__":
    main()
