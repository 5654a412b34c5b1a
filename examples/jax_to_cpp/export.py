"""Exports a JAX function for host.cc: export.py OUTPUT.thunk"""

import sys

import jax
import jax.numpy as jnp
import thunkrt


def classify(weights: dict[str, jax.Array], features: jax.Array) -> dict[str, jax.Array]:
    logits = jnp.tanh(features @ weights["hidden"]) @ weights["output"]
    return {"probabilities": jax.nn.softmax(logits)}


def main(path: str) -> None:
    first, second = jax.random.split(jax.random.key(0))
    weights = {"hidden": jax.random.normal(first, (4, 16)), "output": jax.random.normal(second, (16, 3)) / 4}
    features = jnp.array([0.5, -1.0, 2.0, 0.25])
    thunkrt.export(classify, features, weights=weights, path=path)
    print("JAX:", *classify(weights, features)["probabilities"])


if __name__ == "__main__":
    main(sys.argv[1])
