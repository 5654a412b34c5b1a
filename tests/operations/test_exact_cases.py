"""Cases with one right answer, which a rewrite or a kernel's shortcut could miss. NumPy gives the answers."""

import json
import subprocess

import numpy as np
import pytest

from tests.testing.hlo_runner import DTYPES, THUNKRT, check, check_root, module, noise, run, shape_of


def literal(array):
    return f"{shape_of(array)} constant({str(array.tolist()).replace('[', '{').replace(']', '}')})"


def full(name, like, number):
    """Instructions that define `name` as an array of one number."""
    scalar = literal(np.array(number, like.dtype))
    return f"{name}_scalar = {scalar}\n{name} = {shape_of(like)} broadcast({name}_scalar), dimensions={{}}\n"


def check_bits(body, inputs, want, computations="", flags=()):
    for level in ("-O1", "-O0"):
        (got,) = run(module(body, inputs, computations), inputs, [level, *flags])
        got = got.view(want.dtype).astype(np.float64)
        np.testing.assert_array_equal(got, want.astype(np.float64), level)
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[got == 0]), level)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("divisor", [3, 41, 255, -8, 2.0**127, 2.0**-140])
def test_a_quotient_by_a_constant_is_correctly_rounded(dtype, divisor):
    limits = np.finfo(dtype)
    special = [0, -0.0, np.inf, -np.inf, np.nan, limits.max, limits.tiny, 5 * limits.smallest_subnormal]
    x = np.concatenate([special, np.arange(2000), noise(500)]).astype(dtype)
    with np.errstate(all="ignore"):
        want = x / dtype(divisor)
    check_bits(full("c", x, divisor) + f"ROOT q = {shape_of(x)} divide(p0, c)", [x], want, flags=["--denormals=keep"])


@pytest.mark.parametrize("divisor", [255, 127.5, 7, -3, 1e-37, 1e38, 0])
def test_normalising_bytes_rounds_each_step(divisor):
    pixels = np.arange(256, dtype=np.uint8).repeat(3).reshape(256, 3)
    mean, deviation, x = np.float32([1, 0.456, 0]), np.float32([0.229, 0.224, 1]), pixels.astype(np.float32)
    body = f"""{full("c", x, divisor)}
      mean = {literal(mean)}  means = f32[256,3] broadcast(mean), dimensions={{1}}
      deviation = {literal(deviation)}  deviations = f32[256,3] broadcast(deviation), dimensions={{1}}
      x = f32[256,3] convert(p0)  unit = f32[256,3] divide(x, c)  centred = f32[256,3] subtract(unit, means)
      y = f32[256,3] divide(centred, deviations)
      ROOT planes = f32[3,256] transpose(y), dimensions={{1,0}}"""
    with np.errstate(all="ignore"):
        want = ((x / np.float32(divisor) - mean) / deviation).T
        alone = x / np.float32(divisor)
    check_bits(body, [pixels], want, flags=["--denormals=keep"])
    body = full("c", x, divisor) + "x = f32[256,3] convert(p0)  ROOT y = f32[256,3] divide(x, c)"
    check_bits(body, [pixels], alone, flags=["--denormals=keep"])


def check_product_then(steps, x, weights, want):
    """`steps` are operations on the product, each with a number."""
    shape = shape_of(want)
    body = f"w = {literal(weights)}\ny0 = {shape} dot(p0, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}\n"
    for i, (operation, number) in enumerate(steps):
        body += full(f"c{i}", want, number) + f"y{i + 1} = {shape} {operation}(y{i}, c{i})\n"
    check_bits(body + f"ROOT y = {shape} copy(y{len(steps)})", [x], want)


@pytest.mark.parametrize("operation", ["multiply", "divide"])
def test_an_exact_product_is_scaled_with_one_rounding(operation):
    x, weights = (np.round(4 * noise(*shape)) + 0 for shape in [(40, 24), (24, 20)])
    check_product_then([(operation, 0.1)], x, weights, getattr(np, operation)(x @ weights + 0, np.float32(0.1)))


@pytest.mark.parametrize(("weight", "input_", "scale"), [(1e35, 1e-30, 6e4), (1e-35, 1e30, 1e-9), (1e30, 1e-30, 1e10)])
def test_scales_do_not_take_weights_out_of_range(weight, input_, scale):
    x, weights = np.float32(input_) * np.eye(4, dtype=np.float32), np.float32(weight) * noise(4, 5)
    check_product_then([("multiply", scale)], x, weights, x @ weights * np.float32(scale))


def test_shifts_that_round_do_not_cancel():
    x, weights, rounder = np.eye(4, dtype=np.float32), noise(4, 5), 1.5 * 2**23
    steps = [("multiply", 16), ("add", rounder), ("subtract", rounder)]
    check_product_then(steps, x, weights, np.round(16 * weights) + 0)


@pytest.mark.parametrize("name", ["f8e4m3fn", "bf16", "f32"])
def test_a_cube_that_needs_no_more_bits_than_f32_has_is_rounded_once(name):
    x = (np.arange(-96, 96) / 16).astype(DTYPES[name])
    want = (x.astype(np.float64) ** 3).astype(x.dtype)
    check_bits(f"c = {name}[] constant(3)  e = {name}[192] broadcast(c), dimensions={{}}\n"
               f"ROOT y = {name}[192] power(p0, e)", [x], want)  # fmt: skip


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_separate_rounding_survives_a_listing_and_rounds_each_operation(dtype, tmp_path):
    inputs = [noise(300, dtype=dtype, seed=seed) for seed in range(3)]
    a, b, c = inputs
    shape = shape_of(a)
    body = f"""ab = {shape} multiply(p0, p1)  sum = {shape} add(ab, p2)  bc = {shape} multiply(p1, p2)
      less = {shape} subtract(sum, bc)  scaled = {shape} multiply(less, p0)  ROOT y = {shape} add(scaled, p1)"""
    (tmp_path / "model.hlo").write_text(module(body, inputs))

    def listing(name):
        command = [THUNKRT, "disassemble", tmp_path / name]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    program = json.loads(listing("model.hlo"))
    program.get("entries", [program])[0]["rounding"] = "separate"
    (tmp_path / "model.json").write_text(json.dumps(program))
    (got,) = run(listing("model.json"), inputs, ["--denormals=keep"])
    np.testing.assert_array_equal(got, (a * b + c - b * c) * a + b)


def test_a_running_maximum_keeps_a_finite_initial_value():
    x, lowest = np.float32([-np.inf, -np.inf, 2, 1]), np.array(np.finfo(np.float32).min)
    body = f"c = {literal(lowest)}\nROOT y = f32[4] reduce-window(p0, c), window={{size=4 pad=3_0}}, to_apply=f"
    combiner = "f { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] maximum(a, b) }"
    check_bits(body, [x], np.float32([lowest, lowest, 2, 2]), combiner)


def test_a_window_over_all_that_follows_keeps_its_order():
    body = "c = f32[] constant(0)\nROOT y = f32[5] reduce-window(p0, c), window={size=5 pad=0_4}, to_apply=first"
    first_nonzero = """first { a = f32[] parameter(0)  b = f32[] parameter(1)  zero = f32[] constant(0)
      unset = pred[] compare(a, zero), direction=EQ  ROOT c = f32[] select(unset, b, a) }"""
    check_bits(body, [np.float32([0, 3, 0, 7, 0])], np.float32([3, 3, 7, 7, 0]), first_nonzero)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_read_a_flushed_denormal_as_zero(dtype):
    x = np.finfo(dtype).tiny * np.array([0.5, -0.5, 1e-5, 0.999] * 5, dtype)
    zero, half = np.copysign(0, x).astype(dtype), np.full_like(x, 0.5)
    with np.errstate(all="ignore"):
        wanted = {
            "log(p0)": np.log(zero),
            "power(p0, p1)": np.zeros_like(x),
            "power(p0, p0)": np.ones_like(x),
            "cbrt(p0)": zero,
            "rsqrt(p0)": 1 / zero,
            "atan2(p0, p0)": np.arctan2(zero, zero),
            "remainder(p1, p0)": np.full_like(x, np.nan),
        }
    body = "".join(f"y{i} = {shape_of(x)} {call}\n" for i, call in enumerate(wanted))
    body += f"ROOT all = {shape_of(tuple(wanted.values()))} tuple({', '.join(f'y{i}' for i in range(len(wanted)))})"
    check(module(body, [x, half]), [x, half], wanted.values(), tolerance=0)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("length", [41, 49, 55])
def test_the_inverse_transform_divides_by_its_length(dtype, length):
    spectrum = np.zeros(length, dtype)
    spectrum[0] = length
    check_root(f"fft(p0), fft_type=IFFT, fft_length={{{length}}}", [spectrum], np.ones(length, dtype), tolerance=0)


@pytest.mark.parametrize("scale", [1, 2.0**100, 2.0**-100])
def test_solving_by_a_complex_pivot_is_exact_for_whole_numbers(scale):
    pivot, want = np.complex64([[(5 + 4j) * scale]]), np.round(9 * noise(1, 50, dtype=np.complex64))
    solve = "triangular-solve(p0, p1), left_side=true, lower=true, transpose_a=NO_TRANSPOSE"
    check_root(solve, [pivot, pivot * want], want, tolerance=0)
