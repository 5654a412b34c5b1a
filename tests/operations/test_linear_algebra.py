"""fft, cholesky, triangular-solve and the LAPACK calls, against NumPy."""

import itertools

import numpy as np
import pytest

from tests.testing.hlo_runner import check_root, module, noise, run, shape_of

REAL, COMPLEX = noise(2, 5, 6), noise(2, 5, 6, dtype=np.complex64)
INFO = np.zeros(2, np.int32)
PRECISIONS = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def definite(dtype):
    a = noise(2, 4, 4, dtype=dtype)
    return a @ adjoint(a) + np.eye(4, dtype=dtype)


def assert_near(got, want):
    np.testing.assert_allclose(got, want, rtol=0, atol=200 * np.finfo(got.dtype).eps)


def test_fft():
    check_root("fft(p0), fft_type=FFT, fft_length={5,6}", [COMPLEX], np.fft.fft2(COMPLEX))
    check_root("fft(p0), fft_type=IFFT, fft_length={6}", [COMPLEX], np.fft.ifft(COMPLEX))
    check_root("fft(p0), fft_type=RFFT, fft_length={2,5,6}", [REAL], np.fft.rfftn(REAL))
    check_root("fft(p0), fft_type=IRFFT, fft_length={11}", [COMPLEX], np.fft.irfft(COMPLEX, 11))


def test_cholesky_gives_nan_for_an_indefinite_matrix():
    a = definite(np.float32)
    factor = np.linalg.cholesky(a)
    check_root("cholesky(p0)", [a], adjoint(factor))
    a[1], factor[1] = -a[1], np.nan
    check_root("cholesky(p0), lower=true", [a], factor)


@pytest.mark.parametrize(("left", "lower", "transpose"), list(itertools.product([True, False], [True, False], "NTC")))
def test_triangular_solves(left, lower, transpose):
    a, b, unit = definite(np.complex128), noise(2, 4, 4, dtype=np.complex128, seed=1), left == lower
    triangle = np.where(np.eye(4) * unit, 1, np.tril(a) if lower else np.triu(a))
    matrix, name = {
        "N": (triangle, "NO_TRANSPOSE"),
        "T": (triangle.swapaxes(1, 2), "TRANSPOSE"),
        "C": (adjoint(triangle), "ADJOINT"),
    }[transpose]
    want = np.linalg.inv(matrix) @ b if left else b @ np.linalg.inv(matrix)
    flags = f"left_side={left}, lower={lower}, unit_diagonal={unit}".lower()
    check_root(f"triangular-solve(p0, p1), {flags}, transpose_a={name}", [a, b], want, tolerance=1e-10)
    letters = {"diag": "NU"[unit], "side": "RL"[left], "trans_x": transpose, "uplo": "UL"[lower]}
    np.testing.assert_allclose(lapack("ztrsm", [a, b], b, **letters)[0], want, rtol=1e-10)


def lapack(routine, inputs, like, **letters):
    config = ", ".join(f"{key} = {ord(letter)} : ui8" for key, letter in letters.items())
    operands = ", ".join(f"p{i}" for i in range(len(inputs)))
    call = f'custom-call({operands}), custom_call_target="lapack_{routine}_ffi", backend_config={{{config}}}'
    return run(module(f"ROOT root = {shape_of(like)} {call}", inputs), inputs)


@pytest.mark.parametrize(("prefix", "dtype"), PRECISIONS.items())
def test_factors_multiply_back(prefix, dtype):
    a, tall, is_real = definite(dtype), noise(2, 6, 4, dtype=dtype), prefix in "sd"
    vector = a[:, 0]

    factor, info = lapack(f"{prefix}potrf", [a], (a, INFO), uplo="U")
    assert_near(np.triu(factor), adjoint(np.linalg.cholesky(a)))
    assert not info.any()

    lu, pivots, _ = lapack(f"{prefix}getrf", [tall], (tall, np.zeros((2, 4), np.int32), INFO))
    swapped = tall.copy()
    for batch, row in np.ndindex(2, 4):
        rows = [row, pivots[batch, row] - 1]
        swapped[batch, rows] = swapped[batch, rows[::-1]]
    assert_near((np.tril(lu, -1) + np.eye(6, 4, dtype=dtype)) @ np.triu(lu[:, :4]), swapped)

    packed, tau = lapack(f"{prefix}geqrf", [tall], (tall, vector))
    (q,) = lapack(prefix + ("orgqr" if is_real else "ungqr"), [packed, tau], tall)
    assert_near(q @ np.triu(packed[:, :4]), tall)

    vectors, values, _ = lapack(prefix + ("syevd" if is_real else "heevd"), [a], (a, vector.real, INFO), uplo="L")
    assert_near(values, np.linalg.eigvalsh(a))
    assert_near(a @ vectors, vectors * values[:, None])

    _, values, u, vt, _ = lapack(f"{prefix}gesdd", [tall], (tall, vector.real, tall, a, INFO), mode="S")
    assert_near(u * values[:, None] @ vt, tall)
    values = lapack(f"{prefix}gesdd", [tall], (tall, vector.real, tall, a, INFO), mode="N")[1]
    assert_near(values, np.linalg.svdvals(tall))


def test_lapack_reports_a_singular_matrix_and_does_not_fail():
    a = np.stack([np.eye(3), np.ones((3, 3))])
    assert lapack("dpotrf", [a], (a, INFO), uplo="L")[1].tolist() == [0, 2]
    assert lapack("dgetrf", [a], (a, np.zeros((2, 3), np.int32), INFO))[2].tolist() == [0, 2]
