"""Runs HLO text through the thunkrt command, and compares the results with NumPy arrays."""

import os
import subprocess
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np

THUNKRT = os.environ.get("THUNKRT", "build/bin/thunkrt")
DTYPES = {
    "pred": np.bool_,
    "s4": ml_dtypes.int4, "s8": np.int8, "s16": np.int16, "s32": np.int32, "s64": np.int64,
    "u4": ml_dtypes.uint4, "u8": np.uint8, "u16": np.uint16, "u32": np.uint32, "u64": np.uint64,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn, "f8e5m2": ml_dtypes.float8_e5m2, "f16": np.float16,
    "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64, "c64": np.complex64, "c128": np.complex128,
}  # fmt: skip
TYPE_NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


def shape_of(value):
    if isinstance(value, tuple):
        return "(" + ", ".join(map(shape_of, value)) + ")"
    return f"{TYPE_NAMES[value.dtype]}[{','.join(map(str, value.shape))}]"


def module(body, inputs, computations=""):
    """A module whose entry has the parameters p0, p1 and so on before `body`."""
    parameters = "\n".join(f"p{i} = {shape_of(x)} parameter({i})" for i, x in enumerate(inputs))
    return f"HloModule test\n{computations}\nENTRY main {{\n{parameters}\n{body}\n}}\n"


def run(text, inputs, flags=()):
    """Types that NumPy lacks come back as raw bytes."""
    with tempfile.TemporaryDirectory() as name:
        model, arguments, results = (Path(name, file) for file in ("model.hlo", "in.npz", "out.npz"))
        model.write_text(text)
        np.savez(arguments, **{f"arg{i}": x for i, x in enumerate(inputs)})
        command = [THUNKRT, "replay", model, "--output", results, "--repeat", "2", *flags]
        done = subprocess.run(command + ["--input", arguments] * bool(inputs), capture_output=True, text=True)
        assert done.returncode == 0, f"exit status {done.returncode}: {done.stderr}"
        with np.load(results) as loaded:
            return [*loaded.values()]


def assert_close(got, want, tolerance, label=""):
    """Integers must be equal, and floats within `tolerance`, absolute and relative."""
    if got.dtype.kind == "V":
        got = got.view(want.dtype)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    kind = TYPE_NAMES[want.dtype][0]
    if kind in "psu":
        np.testing.assert_array_equal(got, want, label)
    else:
        wide = np.complex128 if kind == "c" else np.float64
        np.testing.assert_allclose(got.astype(wide), want.astype(wide), tolerance, tolerance, err_msg=label)


def check(text, inputs, wanted, tolerance=1e-5, levels=("-O1", "-O0")):
    for level in levels:
        results = run(text, inputs, [level])
        for i, (got, want) in enumerate(zip(results, wanted, strict=True)):
            assert_close(got, np.asarray(want), tolerance, f"out{i} at {level}")


def check_root(instruction, inputs, want, computations="", tolerance=1e-5):
    """Checks one instruction, such as "add(p0, p1)", which takes its shape from `want`."""
    text = module(f"ROOT root = {shape_of(want)} {instruction}", inputs, computations)
    check(text, inputs, want if isinstance(want, tuple) else [want], tolerance)


def noise(*shape, dtype=np.float32, seed=0):
    """Normal floats, or integers over their whole range."""
    random = np.random.default_rng([seed, *shape])
    kind = TYPE_NAMES[np.dtype(dtype)][0]
    if kind == "p":
        return np.asarray(random.random(shape) < 0.5)
    if kind in "su":
        return np.asarray(random.integers(-(2**63), 2**63, shape)).astype(dtype)
    imaginary = 1j * random.standard_normal(shape) if kind == "c" else 0
    return np.asarray(random.standard_normal(shape) + imaginary).astype(dtype)
