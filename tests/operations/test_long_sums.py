"""Sums that stall if they are taken in turn in their own type. The answers are computed in f64."""

import numpy as np
import pytest

from tests.testing.hlo_runner import DTYPES, module, noise, run, shape_of

# Taken in turn, so many equal terms are off by at least ten times the tolerance.
LENGTHS = {"bf16": 3000, "f16": 6000, "f32": 400_000}
TOLERANCES = {"bf16": 2**-8, "f16": 2**-10, "f32": 4e-5}
every_type = pytest.mark.parametrize("name", LENGTHS)


def terms(name, *shape):
    return np.full(shape, 0.1, DTYPES[name])


def check(name, instruction, inputs, want, constants="", levels=("-O1", "-O0")):
    """`instruction` may use `zero`, and the computations `add`, `add_pairs` and `ge`."""
    scalars = "  ".join(f"{letter} = {name}[] parameter({i})" for i, letter in enumerate("abcd"))
    two = scalars[: scalars.index("c =")]
    computations = f"""
      add {{ {two}  ROOT sum = {name}[] add(a, b) }}
      ge {{ {two}  ROOT keep = pred[] compare(a, b), direction=GE }}
      add_pairs {{ {scalars}  x = {name}[] add(a, c)  y = {name}[] add(b, d)
                   ROOT sums = ({name}[], {name}[]) tuple(x, y) }}"""
    wanted = want if isinstance(want, tuple) else (want,)
    shapes = tuple(np.empty(np.shape(one), DTYPES[name]) for one in wanted)
    shape = shape_of(shapes if isinstance(want, tuple) else shapes[0])
    text = module(f"zero = {name}[] constant(0)\n{constants}\nROOT root = {shape} {instruction}", inputs, computations)
    for level in levels:
        for got, one in zip(run(text, inputs, [level]), wanted, strict=True):
            np.testing.assert_allclose(got.view(DTYPES[name]).astype(np.float64), one, TOLERANCES[name], err_msg=level)


@every_type
@pytest.mark.parametrize("columns", [1, 3, 16])
def test_cumulative_sum(name, columns):
    x = terms(name, LENGTHS[name] // 4 if name == "f32" else LENGTHS[name], columns)
    window = f"size={len(x)}x1 pad={len(x) - 1}_0x0_0"
    levels = ["-O1"] if name == "f32" else ["-O1", "-O0"]  # At -O0 it takes quadratic time.
    instruction = f"reduce-window(p0, zero), window={{{window}}}, to_apply=add"
    check(name, instruction, [x], x.astype(np.float64).cumsum(0), levels=levels)


@every_type
@pytest.mark.parametrize("columns", [1, 9])
def test_window_sum(name, columns):
    size = min(LENGTHS[name], 60_000)
    x = terms(name, 2 * size, columns)
    instruction = f"reduce-window(p0, zero), window={{size={size}x1 stride={size // 2}x1}}, to_apply=add"
    check(name, instruction, [x], np.full((3, columns), size * float(x[0, 0])))


@every_type
@pytest.mark.parametrize("columns", [1, 130])
def test_sums_down_columns(name, columns):
    x = terms(name, min(LENGTHS[name], 30_000), columns)
    want = x.astype(np.float64).sum(0)
    check(name, "reduce(p0, zero), dimensions={0}, to_apply=add", [x], want)
    check(name, "reduce(p0, p0, zero, zero), dimensions={0}, to_apply=add_pairs", [x], (want, want))


@every_type
@pytest.mark.parametrize(("rows", "width"), [(3, 1), (3, 5), (900_000, 1)])
def test_scatter_add(name, rows, width):
    updates, operand = terms(name, LENGTHS[name], width), abs(noise(rows, width, dtype=DTYPES[name]))
    indices = np.ones((len(updates), 1), np.int32)
    indices[::7], indices[::11] = 2, rows
    want = operand.astype(np.float64)
    want[1:3] += np.bincount(indices[:, 0])[1:3, None] * float(updates[0, 0])
    numbers = "update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1"
    inputs = [operand, indices, updates]
    check(name, f"scatter(p0, p1, p2), {numbers}, to_apply=add", inputs, want)
    if width > 1:
        check(name, f"scatter(p0, p0, p1, p2, p2), {numbers}, to_apply=add_pairs", inputs, (want, want))


def test_threads_share_a_scatter_of_long_narrow_rows():
    updates, indices = terms("bf16", 3000, 512), (np.arange(3000, dtype=np.int32) % 5 * 2)[:, None]
    want = np.bincount(indices[:, 0])[:, None] * updates[:1].astype(np.float64)
    numbers = "update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1"
    check("bf16", f"scatter(p0, p1, p2), {numbers}, to_apply=add", [0 * updates[:9], indices, updates], want)


@pytest.mark.parametrize(("name", "size"), [("bf16", 1000), ("f16", 3000), ("f32", 9000)])
def test_select_and_scatter(name, size):
    x, source = np.zeros(2 * size - 1, DTYPES[name]), terms(name, size)
    x[size - 1] = 1  # Every window holds it.
    instruction = f"select-and-scatter(p0, p1, zero), window={{size={size}}}, select=ge, scatter=add"
    check(name, instruction, [x, source], x.astype(np.float64) * size * float(source[0]))


def test_sums_that_are_folded():
    constants = "tenth = bf16[] constant(0.1)  x = bf16[600] broadcast(tenth), dimensions={}"
    want = float(terms("bf16")) * np.arange(1, 601)
    check("bf16", "reduce-window(x, zero), window={size=600}, to_apply=add", [], want[-1:], constants)
    check("bf16", "reduce-window(x, zero), window={size=600 pad=599_0}, to_apply=add", [], want, constants)


@pytest.mark.parametrize("backend", ["onednn", "highway"])
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 1), (2, 16), (16, 32)])
@pytest.mark.parametrize("constant", [False, True])
def test_deep_matrix_product(backend, rows, columns, constant, monkeypatch, tmp_path):
    monkeypatch.setenv("THUNKRT_BACKEND", backend)
    depth = 4_000_000 // (rows + columns)
    x, weights = terms("f32", rows, depth), terms("f32", depth, columns)
    x[:, ::2] = 0  # Which may be skipped.
    body = f"ROOT y = f32[{rows},{columns}] dot(p0, p1), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
    np.savez(tmp_path / "weights.npz", arg1=weights)
    inputs, flags = ([x], ["--weights", tmp_path / "weights.npz"]) if constant else ([x, weights], [])
    (got,) = run(module(body, [x, weights]), inputs, flags)
    np.testing.assert_allclose(got, x.astype(np.float64) @ weights, TOLERANCES["f32"])


@pytest.mark.parametrize("backend", ["onednn", "highway"])
@pytest.mark.parametrize("groups", [1, 8])
def test_convolution_with_a_long_window(backend, groups, monkeypatch):
    monkeypatch.setenv("THUNKRT_BACKEND", backend)
    size = 50_000
    x, kernel = terms("f32", 1, size + 2, 8), terms("f32", size, 8 // groups, 8)
    instruction = f"convolution(p0, p1), window={{size={size}}}, dim_labels=b0f_0io->b0f, feature_group_count={groups}"
    check("f32", instruction, [x, kernel], np.full((1, 3, 8), size * 8 // groups * float(x[0, 0, 0]) ** 2))


@pytest.mark.parametrize(("queries", "keys", "width"), [(2, 41, 32), (2, 100_000, 32), (7, 100_000, 5)])
def test_attention_to_equal_keys_is_their_mean(queries, keys, width):
    q, k = np.ones((queries, 2), np.float32), np.ones((2, keys), np.float32)
    v = np.full((keys, width), 1 if keys < 100 else 0.1, np.float32)
    scores, rows = f"f32[{queries},{keys}]", f"f32[{queries}]"
    contract = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    body = f"""zero = f32[] constant(0)  lowest = f32[] constant(-inf)  s = {scores} dot(p0, p1), {contract}
      top = {rows} reduce(s, lowest), dimensions={{1}}, to_apply=maximum
      tops = {scores} broadcast(top), dimensions={{0}}  d = {scores} subtract(s, tops)  e = {scores} exponential(d)
      sum = {rows} reduce(e, zero), dimensions={{1}}, to_apply=add
      sums = {scores} broadcast(sum), dimensions={{0}}  weights = {scores} divide(e, sums)
      ROOT y = f32[{queries},{width}] dot(weights, p2), {contract}"""
    combiners = "".join(
        f"{op} {{ a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] {op}(a, b) }}\n"
        for op in ("add", "maximum")
    )
    (got,) = run(module(body, [q, k, v], combiners), [q, k, v])
    np.testing.assert_allclose(got, v[:queries], 0 if keys < 100 else TOLERANCES["f32"])
