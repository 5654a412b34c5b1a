"""Calling an executable: what arguments it takes, donation, entries and errors."""

import ctypes
import subprocess
import sys
import threading

import ml_dtypes
import numpy as np
import pytest
import thunkrt
from numpy.testing import assert_array_equal

ACCUMULATE = {
    "parameters": ["state['sum']: f32[4]", "x: f32[4]"],
    "results": ["next"],
    "aliases": [{"parameter": "state['sum']", "result": "next"}],
    "thunks": [{"thunk": "eltwise", "op": "add", "inputs": ["state['sum']", "x"], "outputs": ["next"]}],
}


class Foreign:
    """Another library's tensor, which offers DLPack and nothing else. `code` overrides its DLDataTypeCode."""

    def __init__(self, array, code=None):
        self.array, self.code = array, code

    def __dlpack__(self, **_):
        capsule = self.array.__dlpack__()
        if self.code is not None:
            pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            ctypes.c_uint8.from_address(tensor + 20).value = self.code  # After data, device and ndim.
        return capsule

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize(
    ("element_type", "dtype"),
    [
        ("pred", np.bool_),
        ("s4", ml_dtypes.int4),
        ("u64", np.uint64),
        ("f8e5m2", ml_dtypes.float8_e5m2),
        ("f16", np.float16),
        ("bf16", ml_dtypes.bfloat16),
        ("c128", np.complex128),
    ],
)
def test_types(identity, element_type, dtype):
    x = np.array([0, 1, 3]).astype(dtype)
    assert_array_equal(identity(f"{element_type}[3]")(x), x, strict=True)


@pytest.mark.parametrize("layout", ["{2,1,0}", "{0,2,1}"])
def test_any_order_in_memory_gives_the_logical_values(identity, layout):
    executable = identity(f"f32[2,3,400]{layout}")
    x = np.arange(2400, dtype=np.float32).reshape(2, 3, 400)
    misaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    broadcast = np.broadcast_to(x[0, 0], x.shape)
    for view in (x, np.asfortranarray(x), x[::-1], x.astype(">f4"), misaligned, broadcast):
        assert_array_equal(executable(view), view)


def test_scalars_lists_and_empty_arrays(identity):
    assert_array_equal(identity("f32[]")(0.1), np.float32(0.1), strict=True)
    assert_array_equal(identity("bf16[]")(3), np.array(3, ml_dtypes.bfloat16), strict=True)
    assert_array_equal(identity("u8[2]")([0, 255]), np.uint8([0, 255]), strict=True)
    assert_array_equal(identity("f8e4m3fn[3]")([-448, 0.3, np.nan]).astype(float), [-448, 0.3125, np.nan])
    assert_array_equal(identity("s4[2]")([-8, 7]).astype(int), [-8, 7])
    assert identity("c64[]")(3) == 3
    assert identity("f32[0,3]")(np.zeros((0, 3))).shape == (0, 3)


@pytest.mark.parametrize(
    ("shape", "value", "error", "message"),
    [
        ("f32[2]", np.zeros(3, np.float32), ValueError, r"x: f32\[2\] cannot take an array of shape \(3,\)"),
        ("s32[]", 1.5, TypeError, "float64"),
        ("s32[]", 2**31, ValueError, "out of range"),
        ("u64[]", -1, ValueError, "out of range"),
        ("f32[]", 1e300, ValueError, "out of range"),
        ("f16[]", 65520.0, ValueError, "out of range"),
        ("bf16[]", 257, ValueError, "not exact"),
        ("f32[]", 2**24 + 1, ValueError, "not exact"),
        ("f64[]", 2**53 + 1, ValueError, "not exact"),
        ("f8e4m3fn[]", np.uint8(255), ValueError, "the value 255"),
        ("f8e5m2[]", np.int8(9), ValueError, "not exact"),
        ("f8e5m2[]", ml_dtypes.uint4(9), TypeError, "uint4"),
        ("f8e4m3fn[]", np.inf, ValueError, "out of range"),
        ("f8e4m3fn[]", 17, ValueError, "not exact"),
        ("f32[]", np.ma.array(1, np.float32, mask=True), ValueError, "masked"),
        ("f8e4m3fn[]", 1e-4, ValueError, "not exact"),
        ("f8e5m2[]", ml_dtypes.float8_e4m3fn(1), TypeError, "float8_e4m3fn"),
        ("s4[]", 8, ValueError, "out of range"),
        ("u4[]", -1, ValueError, "out of range"),
        ("f16[]", np.float32(1), TypeError, "float32"),
        ("f32[]", "one", TypeError, "cannot take"),
    ],
)
def test_what_does_not_fit_is_refused(identity, shape, value, error, message):
    with pytest.raises(error, match=message):
        identity(shape)(value)


def test_dlpack(identity):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert_array_equal(identity("f32[3,2]")(Foreign(x.T)), x.T)
    narrow = x.astype(ml_dtypes.bfloat16).T
    assert_array_equal(identity("bf16[3,2]")(Foreign(narrow.view(np.uint16), code=4)), narrow, strict=True)


def test_arguments_by_name(compile_sequence):
    executable = compile_sequence(ACCUMULATE)
    one = np.ones(4, np.float32)
    assert_array_equal(executable(x=one, **{"state.sum": 2 * one}), 3 * one)
    for args, kwargs, message in [
        ((one,), {}, "missing the arguments .'x'."),
        ((one, one, one), {}, "takes 2 arguments"),
        ((one, one), {"x": one}, "twice"),
        ((one,), {"z": one}, "'z'"),
    ]:
        with pytest.raises(TypeError, match=message):
            executable(*args, **kwargs)


def test_donation_happens_only_on_request(compile_sequence):
    executable = compile_sequence(ACCUMULATE)
    state, x = np.zeros(4, np.float32), np.ones(4, np.float32)
    assert_array_equal(executable(state, x), x)
    assert not state.any()
    for donate in (True, ["state"], "state['sum']"):
        assert executable(state, x, donate=donate) is state
    assert_array_equal(state, 3 * x)

    state.flags.writeable = False
    assert_array_equal(executable(state, x, donate=True), 4 * x)
    assert_array_equal(state, 3 * x)
    with pytest.raises(ValueError, match="'x' that can be donated"):
        executable(state, x, donate=["x"])
    with pytest.raises(thunkrt.Error, match="overlap"):
        executable(x, x, donate=True)


def test_entries_are_chosen_by_name_or_by_fit(compile_sequence):
    def entry(name, size, op):
        thunk = {"thunk": "eltwise", "op": op, "inputs": ["x"], "outputs": ["y"]}
        return {"name": name, "parameters": [f"x: f32[{size}]"], "results": ["y"], "thunks": [thunk]}

    entries = [entry("one", 1, "negate"), entry("two", 2, "negate"), entry("root", 2, "sqrt")]
    executable = compile_sequence({"entries": entries, "metadata": {"by": "hand"}})
    assert repr(executable.entries["one"]) == "one(x: f32[1]) -> (y: f32[1])"
    assert (executable.metadata("by"), executable.metadata("other")) == ("hand", None)
    assert_array_equal(executable([4]), [-4])
    assert_array_equal(executable["root"]([4, 9]), [2, 3])
    with pytest.raises(TypeError, match="choose one"):
        executable([4, 9])
    with pytest.raises(ValueError, match=r"root\(x: f32\[2\]\)"):
        executable([1, 2, 3])
    with pytest.raises(KeyError, match="there are"):
        executable["three"]


def test_other_threads_run_meanwhile_and_a_timeout_ends_a_loop(compile_sequence):
    spin = {"thunk": "copy", "inputs": ["go"], "outputs": ["more"]}
    loop = {"thunk": "while", "condition": [spin], "inputs": ["more"]}
    executable = compile_sequence({"parameters": ["go: pred[]"], "thunks": [loop]})
    go = np.array(True)
    with pytest.raises(thunkrt.Error) as caught:
        executable(go, timeout=0.01)
    assert caught.value.code == thunkrt.ErrorCode.DEADLINE_EXCEEDED

    # Only another Python thread, writing to the very array that the loop reads, can end it.
    threading.Timer(0.05, go.fill, [False]).start()
    assert executable(go, timeout=30) == ()


def test_running_needs_only_numpy(identity, tmp_path):
    path = tmp_path / "identity.thunk"
    path.write_bytes(identity("bf16[2]").to_bytes())
    script = f"""
import sys
sys.modules["ml_dtypes"] = sys.modules["jax"] = sys.modules["thunkrt._compiler"] = None
import numpy, thunkrt
print(thunkrt.load({str(path)!r})(numpy.frombuffer(b"abcd", "V2")).tobytes())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "b'abcd'\n"
