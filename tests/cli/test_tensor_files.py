"""Tensor files as NumPy and safetensors write and read them."""

import io
import json
import pickle
import re
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from harness import chain, identity, refusal, results_of, run, write_hlo

TYPES = {
    "pred": np.bool_, "s8": np.int8, "s16": np.int16, "s32": np.int32, "s64": np.int64, "u8": np.uint8,
    "u16": np.uint16, "u32": np.uint32, "u64": np.uint64, "f16": np.float16, "f32": np.float32, "f64": np.float64,
    "c64": np.complex64, "c128": np.complex128,
}  # fmt: skip
ML_TYPES = {
    "bf16": ml_dtypes.bfloat16, "f8e4m3fn": ml_dtypes.float8_e4m3fn, "f8e5m2": ml_dtypes.float8_e5m2,
    "s4": ml_dtypes.int4, "u4": ml_dtypes.uint4,
}  # fmt: skip
VALUES = np.arange(24).reshape(2, 3, 4)


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("name", TYPES)
def test_big_endian_fortran_order(name):
    values = (VALUES * (1 + 2j) if name.startswith("c") else VALUES).astype(TYPES[name])
    np.save("x.npy", np.asfortranarray(values.astype(values.dtype.newbyteorder(">"))))
    run("replay", identity(f"{name}[2,3,4]"), "--input", "x.npy", "--output", "y.npy")
    assert_same(np.load("y.npy"), values)


@pytest.mark.parametrize("name", sorted(TYPES.keys() - {"c128"}))
def test_safetensors(name):
    values = VALUES.astype(TYPES[name])
    safetensors.numpy.save_file({"x": values}, "x.safetensors")
    run("replay", identity(f"{name}[2,3,4]"), "--input", "x.safetensors", "--output", "y.safetensors")
    assert_same(safetensors.numpy.load_file("y.safetensors")["out0"], values)


@pytest.mark.parametrize("name", ML_TYPES)
def test_types_of_ml_dtypes(name):
    values = np.array([0, 1, 7 if name == "u4" else -3, 6], np.float32)
    np.save("x.npy", values.astype(ML_TYPES[name]))
    model = write_hlo("m.hlo", f"x = {name}[4] parameter(0)\nROOT y = f32[4] convert(x)")
    assert_same(results_of(model, "--input", "x.npy")[0], values)
    run("replay", identity(f"{name}[4]"), "--input", "x.npy", "--output", "y.npy")
    assert_same(np.load("y.npy").view(ML_TYPES[name]).astype(np.float32), values)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dims", [(), (0,), (2, 0, 3), (5,)])
def test_header_versions_scalars_and_empty_arrays(version, dims):
    values = np.full(dims, 2.5, np.float32)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, values, version)
    assert_same(results_of(identity(f"f32{list(dims)}"), "--input", "x.npy")[0], values)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_unnamed_arrays_fill_the_parameters_in_order(save):
    count = 12  # So that arr_10 sorts before arr_2 as text.
    body = "\n".join(f"p{i} = s32[] parameter({i})" for i in range(count))
    names = ", ".join(f"p{i}" for i in range(count))
    model = write_hlo("m.hlo", f"{body}\nROOT t = ({', '.join(['s32[]'] * count)}) tuple({names})")
    save("x.npz", *[np.int32(i) for i in range(count) if i != 3], p3=np.int32(3))
    assert results_of(model, "--input", "x.npz") == list(range(count))


def test_folders_and_pipes():
    model = identity("s64[2,3,4]")
    np.save("x.npy", VALUES)
    run("replay", model, "--input", "x=x.npy", "--output", "new/results/")
    assert_same(np.load("new/results/out0.npy"), VALUES)
    piped = Path("x.npy").read_bytes().decode("latin-1")
    run("replay", model, "--input", "/dev/stdin", "--expect", "new/results", input=piped, encoding="latin-1")


@pytest.mark.parametrize("name", ["f8e5m2", "s4", "u4"])
def test_a_file_that_names_its_type_is_not_taken_for_raw_bytes(name):
    run("replay", identity("f8e4m3fn[2]"), "--input", "x=[1.125, 0.3]", "--output", "x.safetensors")
    assert Path("x.safetensors").read_bytes()[-2:] == np.array([1.125, 0.3], ml_dtypes.float8_e4m3fn).tobytes()
    for flag in ("--input", "--weights"):
        assert "is f8e4m3fn[2]" in refusal("replay", identity(f"{name}[2]"), flag, "x=x.safetensors")


def test_a_folder_takes_values_of_any_names():
    names = ["a/b", "a.b", "/a/b", "..", "../up", "é" * 200, "é" * 200 + "e", "n" * 251]
    run("disassemble", chain(len(names)), "-O0", "-o", "m.json")
    text = Path("m.json").read_text()
    for i, name in enumerate(names, 1):
        text = text.replace(f'"v{i}"', json.dumps(name))
    Path("m.json").write_text(text)
    notes = run("replay", "m.json", "--input", "1", "--dump-to", "values/").stderr
    renamed = dict(re.findall(r"note: (.*) goes to (.*)", notes))
    want = 1
    for name in names:
        want = np.sin(want)
        file = renamed.get(name, name.removeprefix("../") + ".npy")
        np.testing.assert_allclose(np.load(Path("values", file)), want, rtol=1e-5)


def test_an_output_never_replaces_an_input_in_a_folder():
    model = write_hlo("m.hlo", "out0 = f32[] parameter(0)\nROOT y = f32[] negate(out0)")
    run("replay", model, "--input", "out0=2", "--output", "results/")
    for given, written in [("results/out0.npy", "results/"), ("results", "results/out0.npy"), ("results", "results/")]:
        assert "would replace" in refusal("replay", model, "--input", given, "--output", written)
    assert np.load("results/out0.npy") == -2


def test_files_that_disagree_on_a_tolerance_need_the_flag():
    model = write_hlo("m.hlo", "x = f32[1] parameter(0)\nROOT y = (f32[1], f32[1]) tuple(x, x)")
    arguments = ["replay", model, "--input", "x=1"]
    for name, rtol in [("out0", "0.5"), ("out1", "0")]:
        safetensors.numpy.save_file({name: np.float32([1.25])}, name, {"rtol": rtol})
        arguments += ["--expect", name]
    assert "give --rtol" in refusal(*arguments)
    run(*arguments, "--rtol", "0.5")


def test_misaligned_safetensors():
    header = b'{"x":{"dtype":"F64","shape":[2],"data_offsets":[0,16]}}  '
    assert len(header) % 8
    Path("x.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + np.array([1.5, 2]).tobytes())
    assert_same(results_of(identity("f64[2]"), "--input", "x.safetensors")[0], np.array([1.5, 2]))


@pytest.mark.parametrize(
    ("name", "values", "fault"),
    [
        ("f32", [0.1, np.inf], None),
        ("s32", [-(2**31), 7], None),
        ("f32", [1, 2], None),
        ("f32", [0.0, 1e39], "at [1] does not fit in f32"),
        ("s32", [2**31, 0], "2147483648 at [0] does not fit in s32"),
        ("u64", [0, -1], "-1 at [1] does not fit"),
        ("s32", [1.5, 2], "1.5 at [0] does not fit"),
        ("f32", [2**24 + 1, 0], "does not fit"),
        ("f32", [1j, 0], "does not fit"),
        ("f16", [65520.0, 0], "does not fit"),
        ("f8e4m3fn", [np.inf, 0], "does not fit"),
        ("f8e4m3fn", [1.0, 465], "465 at [1] does not fit"),
        ("f8e4m3fn", [1.0, 1e-4], "at [1] does not fit"),
        ("f8e5m2", [9, 0], "does not fit"),
        ("s4", [8, 0], "does not fit"),
    ],
)
def test_numpy_default_types_are_converted_or_refused(name, values, fault):
    np.save("x.npy", np.array(values))
    arguments = ["replay", identity(f"{name}[2]"), "--input", "x.npy", "--output", "y.npy"]
    if fault:
        assert fault in refusal(*arguments)
    else:
        assert f"to {name}" in run(*arguments).stderr
        assert_same(np.load("y.npy"), np.array(values, TYPES[name]))


@pytest.mark.parametrize(
    ("shape", "literal", "want"),
    [
        ("f32[2,2]", "[[1, -2.5], [nan, -inf]]", np.array([[1, -2.5], [np.nan, -np.inf]], np.float32)),
        ("pred[2]", "[true,False]", np.array([True, False])),
        ("u64[]", "18446744073709551615", np.uint64(2**64 - 1)),
        ("s8[3]", "-4", np.full(3, -4, np.int8)),
        ("f32[2,0]", "[[],[]]", np.zeros((2, 0), np.float32)),
    ],
)
def test_literals(shape, literal, want):
    assert_same(results_of(identity(shape), "--input", f"x={literal}")[0], want)


@pytest.mark.parametrize(
    ("literal", "fault"),
    [("[[1,2],[3]]", "differ in length"), ("[1,[2]]", "differ in length"), ("[1 2]", "numbers in lists"),
     ("[1,x]", "expected a number"), ("[1,2]]", "numbers in lists"), ("[" * 99 + "]" * 99, "rank 99"),
     ("1e999", "64 bits"), ("[9007199254740993, 1.0]", "64 bits")],
)  # fmt: skip
def test_bad_literals(literal, fault):
    assert fault in refusal("replay", identity("f32[2]"), "--input", f"x={literal}")


def saved(save, *arrays):
    buffer = io.BytesIO()
    save(buffer, *arrays)
    return buffer.getvalue()


def zipped(buffer, name, contents):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, contents)


BAD_FILES = {
    "pickled Python objects": saved(np.save, np.array([{}], object)),
    "arr_0.npy: the array holds pickled": saved(np.savez, np.array([{}], object)),
    r"starts with '\x80": pickle.dumps(VALUES),
    "PyTorch checkpoint": saved(zipped, "model/data.pkl", b""),
    "record arrays": saved(np.save, np.zeros(2, [("a", "f4")])),
    "dtype '<U1'": saved(np.save, np.array(["a"])),
    "cut short": saved(np.save, VALUES)[:-1],
    "damaged .npz": saved(np.savez, VALUES)[:-30],
    "git-lfs": b"version https://git-lfs.github.com/spec/v1\n",
    "it is empty": b"",
    "not a .safetensors, .npy or .npz": b"1,2\n3,4\n",
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_bad_files_are_named(fault):
    Path("x.bin").write_bytes(BAD_FILES[fault])
    message = refusal("replay", identity("f32[2]"), "--input", "x.bin")
    assert fault in message and "x.bin" in message
