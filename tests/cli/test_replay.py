"""Compiling, naming inputs, and checking results."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from harness import DIFFER, accumulator, dense, dense_inputs, identity, refusal, report, results_of, run, write_hlo


@pytest.mark.parametrize("flags", [[], ["--sequential"], ["--threads", 1], ["--threads", 5], ["--repeat", 3]])
def test_weights_become_constants_and_numbers_stay(flags):
    x, w, v = dense_inputs()
    safetensors.numpy.save_file({"params.dense.kernel": w}, "w.safetensors")
    np.savez("rest.npz", arg2=v, x=x, out0=x)
    run("compile", dense(), "--weights", "w.safetensors", "-o", "m.thunk")
    np.testing.assert_allclose(results_of("m.thunk", "--input", "rest.npz", *flags)[0], np.tanh(x @ w) @ v, atol=1e-5)


def test_weights_of_default_types_and_literals_are_converted():
    np.save("step.npy", np.arange(4.0))
    assert "from f64 to f32" in run("compile", accumulator(), "--weights", "step=step.npy", "-o", "m.thunk").stderr
    assert results_of("m.thunk", "--input", "10")[0].tolist() == [10, 11, 12, 13]
    assert results_of(accumulator(), "--weights", "step=[2,2,2,2]", "--input", "10")[0].tolist() == [12] * 4


@pytest.mark.parametrize("flag", ["--input", "--weights"])
@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("params.dense.kernal", np.zeros((8, 16), "f4"), ["kernal", "nearest is 'params['dense']['kernel']'"]),
        ("arg3", np.zeros(1, "f4"), ["arg3", "keep_unused=True"]),
        ("x", np.zeros((8, 4), "f4"), ["f32[8,4]", "f32[4,8] is expected"]),
        ("x", np.zeros((4, 8), "i4"), ["s32[4,8]", "f32[4,8] is expected"]),
    ],
)
def test_wrong_tensors_are_explained(flag, name, value, words):
    np.savez("t.npz", **{name: value})
    message = refusal("replay", dense(), flag, "t.npz", "--seed", 0)
    assert all(word in message for word in words), message


def test_missing_inputs_are_listed_or_made_up():
    message = refusal("replay", dense(), "--input", "x=1")
    assert "'v' (arg2) f32[16,3]" in message and "'x'" not in message
    first, again, other = (results_of(dense(), "--seed", seed)[0] for seed in (1, 1, 2))
    assert np.isfinite(first).all() and (first == again).all() and (first != other).any()


def test_made_up_indices_are_valid_and_masks_true():
    model = write_hlo(
        "m.hlo",
        """
        table = f32[50,2] parameter(0)
        ids = s32[400] parameter(1)
        attention_mask = s64[9] parameter(2)
        flags = pred[9] parameter(3)
        rows = f32[400,2] gather(table, ids), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0},
          index_vector_dim=1, slice_sizes={1,2}
        ROOT t = (f32[400,2], s32[400], s64[9], pred[9]) tuple(rows, ids, attention_mask, flags)
        """,
    )
    _, ids, mask, flags = results_of(model, "--seed", 0)
    assert (ids.min(), ids.max()) == (0, 49) and (mask == 1).all() and flags.all()


def test_each_repeat_starts_from_the_same_donated_input():
    np.save("total.npy", np.ones(4, "f4"))
    before = Path("total.npy").read_bytes()
    assert results_of(accumulator(), "--input", "total.npy", "--input", "2", "--repeat", 5)[0].tolist() == [3] * 4
    assert Path("total.npy").read_bytes() == before


def test_files_hold_logical_values_whatever_the_host_layout():
    values = np.arange(24, dtype="f4").reshape(2, 3, 4)
    np.save("x.npy", values)
    run("compile", identity("f32[2,3,4]"), "--layout", "x={1,0,2}", "--layout", "out0={0,2,1}", "-o", "m.thunk")
    entry = report("inspect", "m.thunk")["entries"][0]
    assert (entry["parameters"][0]["host_layout"], entry["results"][0]["host_layout"]) == ("{1,0,2}", "{0,2,1}")
    np.testing.assert_array_equal(results_of("m.thunk", "--input", "x.npy")[0], values)


def test_compile_flags_reach_the_file():
    header = ", entry_computation_layout={(f32[2,3]{0,1})->f32[2,3]{0,1}}"
    model = write_hlo("m.hlo", "x = f32[2,3] parameter(0)\nROOT y = f32[2,3] negate(x)", header)
    flags = ["--host-layouts=module", "--denormals", "keep", "--alias", "out0=x", "--entry-name", "flip"]
    run("compile", model, *flags, "--metadata", "note=a=b", "-o", "m.thunk")
    program = report("inspect", "m.thunk")
    entry = program["entries"][0]
    assert program["metadata"]["note"] == "a=b"
    assert (entry["name"], entry["denormals"], entry["parameters"][0]["host_layout"]) == ("flip", "keep", "{0,1}")
    assert entry["aliases"] == [{"result": 0, "parameter": 0}]
    assert "compiled already" in refusal("replay", "m.thunk", "-O0")


def test_made_up_constants_mark_the_file():
    model = write_hlo("m.hlo", "c = f32[99] constant({...})\nROOT y = f32[99] negate(c)")
    assert "timing only" in run("compile", model, "--fill-elided-constants", "-o", "m.thunk").stderr
    assert "timing only" in run("replay", "m.thunk").stderr


def test_inputs_choose_the_entry_point():
    run("compile", identity("f32[2]", "two.hlo"), identity("f32[3]", "three.hlo"), "-o", "m.thunk")
    assert results_of("m.thunk", "--input", "[1,2,3]")[0].tolist() == [1, 2, 3]
    assert results_of("m.thunk", "--entry", "two", "--input", "5")[0].tolist() == [5, 5]
    assert "--entry" in refusal("replay", "m.thunk", "--input", "5")
    message = refusal("replay", "m.thunk", "--input", "[1]")
    assert "two: 'x' (arg0) f32[2]" in message and "three: 'x' (arg0) f32[3]" in message


def test_results_are_printed_by_default():
    assert run("replay", identity("s32[2,2]"), "--input", "[[1,2],[3,4]]").stdout == "out0 s32[2,2] [[1, 2], [3, 4]]\n"
    np.save("x.npy", np.arange(100))
    assert "[0, 1, 2, ..., 97, 98, 99]" in run("replay", identity("s64[100]"), "--input", "x.npy").stdout


def test_expect_counts_and_finds_the_worst():
    arguments = ["replay", identity("f32[2,3]"), "--input", "[[1,2,3],[4,nan,inf]]", "--expect"]
    assert "bit for bit" in run(*arguments, "out0=[[1,2,3],[4,nan,inf]]").stdout
    wrong = "out0=[[1.1,2,3],[5,nan,inf]]"
    assert (
        "2 of 6 elements differ; the worst, at [1,0], is 4, expected 5" in run(*arguments, wrong, status=DIFFER).stdout
    )
    assert "1 of 6" in run(*arguments, wrong, "--rtol", 0.1, status=DIFFER).stdout
    run(*arguments, wrong, "--atol", 1)
    assert "2 of 6" in run(*arguments, "out0=[[1,2,3],[4,0,-inf]]", "--rtol", 9, status=DIFFER).stdout
    assert "expected s64[2]" in run(*arguments, "out0=[1,2]", status=DIFFER).stdout


def test_expect_takes_tolerances_from_the_file_but_not_for_integers():
    for dtype, shape, status in [("f4", "f32[1]", 0), ("i8", "s64[1]", DIFFER)]:
        tensors = {"arg0": np.array([100], dtype), "out0": np.array([101], dtype)}
        safetensors.numpy.save_file(tensors, "case.safetensors", {"rtol": "0.1", "atol": "0"})
        arguments = ["replay", identity(shape), "--input", "case.safetensors", "--expect", "case.safetensors"]
        run(*arguments, status=status)
        run(*arguments, "--rtol", 0, status=DIFFER)


@pytest.mark.parametrize(("name", "fault"), [("arg0", "no tensor is for a result"), ("out1", "nearest is 'out0'")])
def test_expect_never_passes_by_checking_nothing(name, fault):
    np.savez("want.npz", **{name: np.zeros(1, "f4")})
    assert fault in refusal("replay", identity("f32[1]"), "--input", "0", "--expect", "want.npz")


def test_disassembly_compiles_to_the_same_file():
    dense_inputs()
    run("compile", dense(), "--weights", "arg1=in.npz", "-o", "a.thunk")
    run("disassemble", "a.thunk", "-o", "m.json")
    Path("printed.json").write_text(run("disassemble", "a.thunk").stdout)
    for source in ["m.json", "printed.json"]:
        run("compile", source, "-o", "b.thunk")
        assert Path("a.thunk").read_bytes() == Path("b.thunk").read_bytes()
