#!/usr/bin/env python3
"""Prints the coefficients in backends/highway/tile/math_constants.h, with the relative error of each fit."""

import math
from collections.abc import Callable

import numpy as np

Array = np.ndarray
Wide = np.longdouble


def samples(low: float, high: float) -> Array:
    """Points that crowd towards the ends, where a fit's error swings fastest."""
    return (low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, 2000))) / 2).astype(Wide)


def series(x: Array, term: Callable[[int], Wide], count: int = 30) -> Array:
    total = np.zeros_like(x)
    for k in reversed(range(count)):
        total = total * x + term(k)
    return total


def minimax(basis: Array, target: Array, weight: Array) -> tuple[Array, float]:
    """Lawson's reweighted least squares, refined so as to keep extended precision."""
    matrix, goal = basis * weight[:, None], target * weight
    scale = np.abs(matrix).max(0)
    solution = np.zeros(basis.shape[1], Wide)
    emphasis = np.ones(len(goal))
    for _ in range(100):
        root = np.sqrt(emphasis)
        residual = (goal - matrix @ solution).astype(float)
        solution += np.linalg.lstsq((matrix / scale).astype(float) * root[:, None], residual * root)[0] / scale
        error = np.abs(goal - matrix @ solution).astype(float)
        emphasis = emphasis * error / (emphasis * error).max() + 1e-12
    return solution, float(error.max())


def powers(x: Array, first: int, count: int) -> Array:
    return x[:, None] ** np.arange(first, first + count)


def show(name: str, coefficients: Array, error: float, dtype: type) -> None:
    suffix = "f" if dtype is np.float32 else ""
    print(f"{name} ({error:.1e}): {{{', '.join(f'{dtype(c)!s}{suffix}' for c in coefficients)}}}")


def inverse_factorial(n: int) -> Wide:
    return 1 / Wide(math.factorial(n))


def fit_polynomials(dtype: type, sizes: tuple[int, int, int, int]) -> None:
    r = samples(-0.35, 0.35)
    tail = series(r, lambda k: inverse_factorial(k + 2))
    show("exp", *minimax(powers(r, 0, sizes[0]), tail, r / (1 + r * tail)), dtype)
    z = samples(0, 0.0295)
    show("log", *minimax(powers(z, 0, sizes[1]), series(z, lambda k: 2 / Wide(2 * k + 3)), z / 2), dtype)
    z = samples(0, 0.63)
    tail = series(-z, lambda k: -inverse_factorial(2 * k + 3))
    show("sin", *minimax(powers(z, 0, sizes[2]), tail, z / (1 + z * tail)), dtype)
    tail = series(-z, lambda k: -inverse_factorial(2 * k + 2))
    show("cos", *minimax(powers(z, 0, sizes[3]), tail, z / (1 + z * tail)), dtype)


def fit_erf(above: int, below: int) -> None:
    """erf(x) = x P(x^2) / Q(x^2), linearised about the last Q."""
    x = samples(1e-4, 4)
    ratio = np.array([math.erf(point) for point in x]) / x
    numerator, denominator = powers(x * x, 0, above), powers(x * x, 1, below - 1)
    q = np.ones_like(x)
    for _ in range(8):
        solution, error = minimax(np.hstack([numerator, -ratio[:, None] * denominator]), ratio, 1 / (ratio * q))
        q = 1 + denominator @ solution[above:]
    show("erf numerator", solution[:above], error, np.float32)
    show("erf denominator", np.append(1, solution[above:]), error, np.float32)


if __name__ == "__main__":
    fit_polynomials(np.float32, (5, 3, 3, 4))
    fit_polynomials(np.float64, (11, 7, 6, 7))
    fit_erf(6, 6)
