"""The LAPACK calls behind eig, schur and the rest, by their defining identities and against JAX."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import thunkrt
from jax.lax import linalg
from thunkrt import Spec

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
# The last is large enough for reflectors to be applied in blocks.
SIZES = [1, 2, 3, 7, 41]


@pytest.fixture(autouse=True)
def _with_64_bits():
    with jax.enable_x64(True):
        yield


def noise(*shape, dtype, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def assert_near(got, want, scale=1.0):
    """Within a few roundings for each row."""
    roundings = 20 * max(np.shape(got)[-1:], default=1)
    np.testing.assert_allclose(got, want, rtol=0, atol=roundings * np.finfo(got.dtype).eps * scale, equal_nan=False)


def assert_as_jax(function, *arguments, executable=None):
    got = (executable or thunkrt.jit(function))(*arguments)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(jax.jit(function)(*arguments)), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if ours.dtype.kind == "i":
            np.testing.assert_array_equal(ours, theirs)
        else:
            # Each side has its own errors, which a reduction or a solve magnifies.
            assert_near(ours, theirs, 30 * np.abs(theirs).max(initial=1))


def hard_matrices(dtype):
    yield from (noise(n, n, dtype=dtype, seed=n) for n in SIZES)
    a, info = noise(6, 6, dtype=dtype), np.finfo(dtype)
    turn = np.array([[0, -1], [1, 0]])
    jordan = np.eye(30, k=1)
    q = np.linalg.qr(a)[0]
    others = [
        *(np.roll(np.eye(n), 1, axis=0) for n in (2, 3, 4, 9)),  # Ordinary shifts make no progress on these.
        *(np.zeros((4, 4)), np.eye(4), np.ones((5, 5)), np.triu(a), np.tril(a), a + adjoint(a), a - adjoint(a)),
        *(jordan, jordan.T + np.eye(30), q @ (np.eye(6) + jordan[:6, :6]) @ adjoint(q)),
        np.kron(np.eye(3), turn) + np.eye(6, k=2),  # A repeated complex pair with one eigenvector.
        *(a * (info.max / 100), a * (info.tiny / info.eps**2)),
        *(noise(8, 8, dtype=dtype, seed=i) * (noise(8, 8, dtype=float, seed=i + 9) > 0.6) for i in range(8)),
        *np.random.default_rng(0).integers(-1, 2, (60, 4, 4)),
    ]
    yield from (np.asarray(one, dtype) for one in others)


def export_square(function, dtype):
    return thunkrt.export(function, Spec(["n", "n"], dtype))


def test_eigenvectors_satisfy_their_equations(dtype):
    eig = export_square(linalg.eig, dtype)
    for a in hard_matrices(dtype):
        values, left, right = eig(a)
        scale = np.abs(a).max() or 1
        assert_near(a / scale @ right, right * (values / scale))
        assert_near(adjoint(a / scale) @ left, left * (values / scale).conj())
        assert_near(np.linalg.norm([left, right], axis=1), 1)


def test_schur_forms_multiply_back(dtype):
    schur = export_square(linalg.schur, dtype)
    for a in hard_matrices(dtype):
        form, vectors = schur(a)
        scale = np.abs(a).max() or 1
        assert_near(vectors @ (form / scale) @ adjoint(vectors), a / scale)
        assert_near(vectors @ adjoint(vectors), np.eye(len(a)))
        assert not np.tril(form, -1 if np.iscomplexobj(a) else -2).any()
        blocks = np.flatnonzero(np.diag(form, -1))
        assert (np.diff(blocks) > 1).all()
        for i in blocks:
            assert form[i, i] == form[i + 1, i + 1]
            assert np.sign(form[i, i + 1]) == -np.sign(form[i + 1, i])


def in_order(values):
    return jnp.take_along_axis(values, jnp.argsort(values.real + 0.37 * values.imag), -1)


def test_eigenvalues_and_what_is_made_of_them_match_jax(dtype):
    def f(a):
        values, vectors = jnp.linalg.eig(a)
        left = linalg.eig(a, compute_right_eigenvectors=False)[1]
        order = jnp.argsort(values.real + 0.37 * values.imag)[:, None]
        sizes = jnp.take_along_axis(abs(jnp.concatenate([vectors, left], 1)), order, -1)
        root = jax.scipy.linalg.sqrtm(a[0] + 5 * jnp.eye(5, dtype=dtype))
        return in_order(jnp.linalg.eigvals(a)), sizes, root, in_order(jnp.roots(a[0, 0], strip_zeros=False))

    assert_as_jax(f, noise(3, 5, 5, dtype=dtype))


def test_balancing_keeps_the_eigenvalues_of_a_badly_scaled_matrix(dtype):
    a, weights = noise(5, 5, dtype=dtype), 256.0 ** np.arange(5)
    scaled = (a * weights / weights[:, None]).astype(dtype)
    assert_near(np.asarray(in_order(thunkrt.jit(jnp.linalg.eigvals)(scaled))), in_order(np.linalg.eigvals(a)), 10)


def test_reductions_match_jax(dtype):
    def f(a):
        lower, upper = (linalg.tridiagonal(a, lower=lower) for lower in (True, False))
        return linalg.hessenberg(a), lower, upper

    for n in SIZES[1:]:
        a = noise(2, n, n, dtype=dtype)
        assert_as_jax(f, np.where(np.eye(n), a.real, a))  # Either triangle is that of a Hermitian matrix.


def test_hessenberg_multiplies_back(dtype):
    a = noise(41, 41, dtype=dtype)
    h, q = thunkrt.jit(functools.partial(jax.scipy.linalg.hessenberg, calc_q=True))(a)
    assert not np.tril(h, -2).any()
    assert_near(q @ h @ adjoint(q), a)


def test_pivoted_qr(dtype):
    f = functools.partial(jax.scipy.linalg.qr, mode="economic", pivoting=True)
    for shape in [(1, 1), (7, 4), (4, 7), (41, 30)]:
        a = noise(2, *shape, dtype=dtype)
        assert_as_jax(f, a)
    a = noise(9, 2, dtype=dtype) @ noise(2, 6, dtype=dtype)
    q, r, order = thunkrt.jit(f)(a)
    assert_near(q @ r, a[:, order], np.abs(a).max())
    assert_near(r[2:], 0, np.abs(a).max())


@pytest.mark.skipif(not hasattr(linalg, "ormqr"), reason="this JAX has no ormqr")
def test_ormqr_multiplies_by_q(dtype):
    def f(a, taus, c):
        sides = itertools.product([True, False], repeat=2)
        return [linalg.ormqr(a, taus, c if left else c.mT, left=left, transpose=turn) for left, turn in sides]

    specs = Spec([2, "m", "n"], dtype), Spec([2, "n"], dtype), Spec([2, "m", "k"], dtype)
    executable = thunkrt.export(f, *specs, constraints=["m >= n"])
    for m, n, k in [(1, 1, 1), (6, 4, 3), (41, 35, 30)]:
        a, c = noise(2, m, n, dtype=dtype), noise(2, m, k, dtype=dtype, seed=1)
        packed, taus = np.linalg.qr(a, mode="raw")
        q = np.linalg.qr(a, mode="complete")[0]
        wanted = [adjoint(q) @ c, q @ c, c.mT @ adjoint(q), c.mT @ q]
        for got, want in zip(executable(packed.mT, taus, c), wanted, strict=True):
            assert_near(got, want, m)
        assert_as_jax(f, packed.mT, taus, c, executable=executable)


def test_tridiagonal_solve(dtype):
    diagonal = Spec(["b", "n"], dtype)
    solve = thunkrt.export(linalg.tridiagonal_solve, diagonal, diagonal, diagonal, Spec(["b", "n", "k"], dtype))
    for n in SIZES:
        (below, middle, above), b = noise(3, 2, n, dtype=dtype), noise(2, n, 3, dtype=dtype, seed=1)
        middle[:, : n // 2 : 2] = 0  # Rows must be exchanged.
        a = middle[..., None] * np.eye(n) + below[..., None] * np.eye(n, k=-1) + above[..., None] * np.eye(n, k=1)
        x = solve(below, middle, above, b)
        assert_near(a.astype(dtype) @ x, b, np.abs(x).max())
        assert_as_jax(linalg.tridiagonal_solve, below, middle + 4, above, b, executable=solve)
    assert np.isnan(solve(0 * below, middle, 0 * above, b)).all()


def test_a_singular_tridiagonal_matrix_can_be_perturbed(dtype):
    f = functools.partial(linalg.tridiagonal_solve, perturb_singular=True)
    below, middle, above = np.array([[0, 1, 1], [1, 2, 1], [1, 1, 0]], dtype)
    b = noise(3, 2, dtype=dtype)
    assert_as_jax(f, below, middle + 1, above, b)
    x = thunkrt.jit(f)(below, middle, above, b)
    assert_near(x / x[0], np.broadcast_to([[1], [-1], [1]], (3, 2)), 10)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_not_finite_spoils_only_its_own_matrix(dtype, bad):
    def f(a):
        solved = linalg.tridiagonal_solve(a[:, 0], a[:, 2], a[:, 1], a, perturb_singular=True)
        reduced = linalg.hessenberg(a)[0], linalg.tridiagonal(a)[0], linalg.qr(a, pivoting=True)[1], solved
        return (*linalg.eig(a), *linalg.schur(a)), reduced

    a = noise(2, 5, 5, dtype=dtype)
    a[0, 2, 1] = bad
    iterated, reduced = thunkrt.jit(f)(a)
    assert all(np.isnan(result[0]).all() for result in iterated)
    assert all(np.isfinite(result[1]).all() for result in (*iterated, *reduced))


def test_free_sizes_and_empty_batches(dtype):
    def f(a):
        return linalg.tridiagonal(a), linalg.qr(a, pivoting=True), in_order(jnp.linalg.eigvals(a))

    executable = thunkrt.export(f, Spec(["b", "n", "n"], dtype), constraints=["n >= 2"])
    for b, n in [(1, 2), (3, 6)]:
        assert_as_jax(f, noise(b, n, n, dtype=dtype), executable=executable)
    assert_as_jax(f, noise(0, 3, 3, dtype=dtype))


def test_every_routine_of_jaxlib_is_provided(dtype):
    lapack = pytest.importorskip("jaxlib.lapack")
    prefix = "lapack_" + {"f": "s", "d": "d", "F": "c", "D": "z"}[np.dtype(dtype).char]
    targets = [name for name, *_ in lapack.registrations()["cpu"] if name.startswith(prefix)]
    assert len(targets) >= 14
    for target in targets:
        call = jax.ffi.ffi_call(target, jax.ShapeDtypeStruct((), dtype))
        # The compiler's own rule objects to such a call. An unknown target would be left to the host.
        with pytest.raises(thunkrt.Error) as raised:
            thunkrt.jit(call)()
        assert raised.value.code != thunkrt.ErrorCode.NOT_FOUND, target
