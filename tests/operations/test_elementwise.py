"""Every elementwise operation against NumPy, or against Python's own integers."""

import itertools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from tests.testing.hlo_runner import DTYPES, assert_close, check_root, module, noise, run, shape_of

INEXACT = {
    "abs(p0)": np.abs, "negate(p0)": np.negative, "sign(p0)": np.sign, "real(p0)": np.real, "imag(p0)": np.imag,
    "exp2(p0)": np.exp2, "log2(p0)": np.log2,
    "sqrt(p0)": np.sqrt, "rsqrt(p0)": lambda x: 1 / np.sqrt(x), "exponential(p0)": np.exp,
    "exponential-minus-one(p0)": np.expm1, "log(p0)": np.log, "log-plus-one(p0)": np.log1p,
    "logistic(p0)": lambda x: 1 / (1 + np.exp(-x)), "sine(p0)": np.sin, "cosine(p0)": np.cos, "tan(p0)": np.tan,
    "asin(p0)": np.arcsin, "acos(p0)": np.arccos, "sinh(p0)": np.sinh, "cosh(p0)": np.cosh, "tanh(p0)": np.tanh,
    "asinh(p0)": np.arcsinh, "acosh(p0)": np.arccosh, "atanh(p0)": np.arctanh, "add(p0, p1)": np.add,
    "subtract(p0, p1)": np.subtract, "multiply(p0, p1)": np.multiply, "divide(p0, p1)": np.divide,
    "power(p0, p1)": np.power, "compare(p0, p1), direction=EQ": np.equal, "compare(p0, p1), direction=NE": np.not_equal,
}  # fmt: skip
REAL = {
    "floor(p0)": np.floor, "ceil(p0)": np.ceil, "round-nearest-even(p0)": np.rint,
    "round-nearest-afz(p0)": lambda x: np.trunc(x + np.copysign(0.5, x)), "is-finite(p0)": np.isfinite,
    "cbrt(p0)": np.cbrt, "erf(p0)": np.vectorize(math.erf), "remainder(p0, p1)": np.fmod, "atan2(p0, p1)": np.arctan2,
    "maximum(p0, p1)": np.maximum, "minimum(p0, p1)": np.minimum, "compare(p0, p1), direction=LT": np.less,
    "compare(p0, p1), direction=LE": np.less_equal, "compare(p0, p1), direction=GT": np.greater,
    "compare(p0, p1), direction=GE": np.greater_equal,
}  # fmt: skip
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 2.0, np.inf, -np.inf, np.nan]
INTEGER_TYPES = [name for name in DTYPES if name[0] in "su"]


def check_all(wanted, inputs, tolerance=0):
    """`wanted` maps instructions to their results, which one module computes."""
    lines = [f"r{i} = {shape_of(want)} {text}" for i, (text, want) in enumerate(wanted.items())]
    names = ", ".join(f"r{i}" for i in range(len(wanted)))
    text = module("\n".join([*lines, f"ROOT all = {shape_of(tuple(wanted.values()))} tuple({names})"]), inputs)
    for level in ("-O1", "-O0"):
        for got, (instruction, want) in zip(run(text, inputs, [level]), wanted.items(), strict=True):
            assert_close(got, want, tolerance, f"{instruction} at {level}")


@pytest.mark.parametrize("name", [name for name in DTYPES if name[0] in "fbc"])
def test_floats(name):
    dtype, is_complex = DTYPES[name], name[0] == "c"
    inputs = [noise(67, dtype=dtype, seed=seed) for seed in (1, 2)]
    if not is_complex:
        pairs = np.array(list(itertools.product(SPECIAL, SPECIAL))).astype(dtype)
        inputs = [np.concatenate([x, pairs[:, i]]) for i, x in enumerate(inputs)]
    wide = [x.astype(np.complex128 if is_complex else np.float64) for x in inputs]
    wanted = {}
    with np.errstate(all="ignore"):
        for text, function in (INEXACT if is_complex else INEXACT | REAL).items():
            want = function(*wide[: 1 + ("p1" in text)])
            narrow = dtype if want.dtype == wide[0].dtype else inputs[0].real.dtype
            wanted[text] = want if want.dtype == bool else want.astype(narrow)
    ulps = 16 if is_complex else 4 if np.dtype(dtype).itemsize >= 4 else 1
    check_all(wanted, inputs, ulps * float(ml_dtypes.finfo(dtype).eps))


def quotient(x, y):
    return -1 if y == 0 else abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def integer_meanings(bits):
    def unsigned(x):
        return x % 2**bits

    def signed(x):
        return unsigned(x + 2 ** (bits - 1)) - 2 ** (bits - 1)

    def power(x, y):
        return pow(x, y, 2**bits) if y >= 0 else x ** (-y % 2) * (abs(x) == 1)

    return {
        "abs(p0)": lambda x, _: abs(x),
        "negate(p0)": lambda x, _: -x,
        "sign(p0)": lambda x, _: (x > 0) - (x < 0),
        "not(p0)": lambda x, _: ~x,
        "popcnt(p0)": lambda x, _: unsigned(x).bit_count(),
        "count-leading-zeros(p0)": lambda x, _: bits - unsigned(x).bit_length(),
        "add(p0, p1)": lambda x, y: x + y,
        "subtract(p0, p1)": lambda x, y: x - y,
        "multiply(p0, p1)": lambda x, y: x * y,
        "mulhi(p0, p1)": lambda x, y: x * y >> bits,
        "divide(p0, p1)": quotient,
        "remainder(p0, p1)": lambda x, y: x - y * quotient(x, y),
        "power(p0, p1)": power,
        "maximum(p0, p1)": max,
        "minimum(p0, p1)": min,
        "and(p0, p1)": lambda x, y: x & y,
        "or(p0, p1)": lambda x, y: x | y,
        "xor(p0, p1)": lambda x, y: x ^ y,
        "shift-left(p0, p1)": lambda x, y: x << min(unsigned(y), bits),
        "shift-right-logical(p0, p1)": lambda x, y: unsigned(x) >> min(unsigned(y), bits),
        "shift-right-arithmetic(p0, p1)": lambda x, y: signed(x) >> min(unsigned(y), bits),
    }


def wrapped(values, dtype):
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


@pytest.mark.parametrize("name", INTEGER_TYPES)
def test_integers(name):
    dtype = DTYPES[name]
    limits = ml_dtypes.iinfo(dtype)
    edges = [0, 1, -1, 2, 3, -3, limits.bits - 1, limits.bits, int(limits.min), int(limits.max)]
    inputs = [
        np.concatenate([wrapped(column, dtype), noise(33, dtype=dtype, seed=seed)])
        for seed, column in enumerate(zip(*itertools.product(edges, edges), strict=True))
    ]
    xs, ys = ([int(x) for x in array] for array in inputs)
    wanted = {text: wrapped(map(function, xs, ys), dtype) for text, function in integer_meanings(limits.bits).items()}
    wanted["compare(p0, p1), direction=LT"] = np.array([x < y for x, y in zip(xs, ys, strict=True)])
    check_all(wanted, inputs)


def test_predicates():
    x, y = np.array([False, False, True, True]), np.array([False, True, False, True])
    wanted = {"not(p0)": ~x, "and(p0, p1)": x & y, "or(p0, p1)": x | y, "xor(p0, p1)": x ^ y}
    wanted |= {"maximum(p0, p1)": x | y, "add(p0, p1)": x | y, "multiply(p0, p1)": x & y}
    check_all(wanted | {"compare(p0, p1), direction=LT": x < y}, [x, y])


def test_every_conversion_keeps_small_integers():
    values = np.arange(7.0)
    inputs = [values.astype(dtype) for dtype in DTYPES.values()]
    wanted = {
        f"convert(p{i}) /* to {name} */": x.real.astype(np.float64).astype(dtype)
        for i, x in enumerate(inputs)
        for name, dtype in DTYPES.items()
    }
    check_all(wanted, inputs)


@pytest.mark.parametrize("name", INTEGER_TYPES)
def test_conversion_to_integers_truncates_and_saturates(name):
    limits = ml_dtypes.iinfo(DTYPES[name])
    x = np.array([1.9, -1.9, np.nan, np.inf, -np.inf, 1e30, -1e30], np.float32)
    low, high = int(limits.min), int(limits.max)
    check_root("convert(p0)", [x], wrapped([1, max(-1, low), 0, high, low, high, low], DTYPES[name]))


def test_conversion_rounds_even_when_it_is_undone():
    x = 3 * noise(100)
    for name in ("bf16", "f16", "f8e4m3fn", "f8e5m2"):
        text = module(f"narrow = {name}[100] convert(p0)\nROOT wide = f32[100] convert(narrow)", [x])
        assert_close(run(text, [x])[0], x.astype(DTYPES[name]).astype(np.float32), 0, name)


def test_reduce_precision():
    x = np.concatenate([noise(50) + 5, np.float32([1e10, -1e10, np.nan])])
    with np.errstate(over="ignore"):
        want = x.astype(np.float16).astype(np.float32)
    check_root("reduce-precision(p0), exponent_bits=5, mantissa_bits=10", [x], want, tolerance=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fma_gives_the_error_of_a_product(dtype):
    x, y = noise(40, dtype=dtype), noise(40, dtype=dtype, seed=1)
    errors = [Fraction(float(a)) * Fraction(float(b)) - Fraction(float(a * b)) for a, b in zip(x, y, strict=True)]
    check_root("fma(p0, p1, p2)", [x, y, -(x * y)], np.array([float(e) for e in errors], dtype), tolerance=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_of_two_are_exact(dtype):
    exponents = np.arange(-100, 100, dtype=dtype)
    check_all({"exp2(p0)": 2**exponents, "log2(p1)": exponents}, [exponents, 2**exponents])


def test_total_order():
    ranked = np.array([-np.nan, -np.inf, -1, -0.0, 0.0, 1, np.inf, np.nan], np.float32)
    i, j = np.indices((8, 8))
    wanted = {
        "compare(p0, p1), direction=LT, type=TOTALORDER": i < j,
        "compare(p0, p1), direction=EQ, order=TOTAL": i == j,
    }
    check_all(wanted, [ranked[i], ranked[j]])


def test_select_clamp_and_complex():
    x, y, mask, limit = noise(9), noise(9, seed=1), noise(9, dtype=bool), np.array(0.5, np.float32)
    x[0] = np.nan
    wanted = {"select(p2, p0, p1)": np.where(mask, x, y), "complex(p1, p1)": (y + 1j * y).astype(np.complex64)}
    check_all(wanted | {"clamp(p1, p0, p3)": np.minimum(np.maximum(x, y), limit)}, [x, y, mask, limit])


def test_map():
    function = "f { a = f32[] parameter(0)  b = s32[] parameter(1)  c = f32[] convert(b)  ROOT d = f32[] add(a, c) }"
    x, y = noise(2, 3), np.arange(6, dtype=np.int32).reshape(2, 3)
    check_root("map(p0, p1), dimensions={0,1}, to_apply=f", [x, y], x + y.astype(np.float32), function)


def test_log_gamma():
    finite = np.concatenate([10 * noise(200, dtype=np.float64), [1e-300, -1e-300, 1, 2, 8, 1e100, np.inf, np.nan]])
    poles = [0.0, -0.0, -1, -40, -np.inf]
    want = np.array([*map(math.lgamma, finite), *[np.inf] * len(poles)])
    call = 'custom-call(p0), custom_call_target="cpu_lgamma_ffi"'
    check_root(call, [np.concatenate([finite, poles])], want, tolerance=1e-13)


def test_digamma():
    one, half = -np.euler_gamma, -np.euler_gamma - math.log(4)
    quarter = one - math.pi / 2 - math.log(8)
    known = {1: one, 0.5: half, -0.5: half + 2, -0.75: quarter + 4 / 3, 30: one + sum(1 / k for k in range(1, 30))}
    known |= {0: -np.inf, -3: np.nan, np.inf: np.inf}
    call = 'custom-call(p0), custom_call_target="cpu_digamma_ffi"'
    check_root(call, [np.array(list(known))], np.array(list(known.values())), tolerance=1e-13)


@pytest.mark.parametrize("accuracy", ["mode=highest", "tolerance={atol=0,rtol=0,ulps=1}"])
@pytest.mark.parametrize(("name", "function"), [("tanh", np.tanh), ("exponential", np.exp), ("exp2", np.exp2)])
def test_a_result_accuracy_gives_the_nearest_float(accuracy, name, function):
    x = noise(1000)
    check_root(f"{name}(p0), result_accuracy={{{accuracy}}}", [x], np.float32(function(np.float64(x))), tolerance=0)
