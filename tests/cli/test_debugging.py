"""Finding the thunk that is to blame."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import (
    DIFFER,
    FAILED,
    ROOT,
    accumulator,
    dense,
    dense_inputs,
    loop,
    refusal,
    results_of,
    run,
    thunks_of,
    write_hlo,
)  # fmt: skip

DIGITS = ROOT / "examples/digits"


def loop_inputs(trips):
    x = np.random.default_rng(1).uniform(-0.4, 0.4, (8, 8)).astype("f4")
    np.savez("in.npz", x=x, n=np.int32(trips), by=np.int32(1))
    return x


def test_check_finite_names_the_source_line():
    x, w, _ = dense_inputs()
    message = run("replay", dense(activation="log"), "-O0", "-i", "in.npz", "--check-finite", status=FAILED).stderr
    row, column = np.argwhere(x @ w < 0)[0]
    assert all(word in message for word in ["'hidden'", "jit(f)/act", "net.py:7", f"nan at [{row},{column}]"]), message
    assert "inputs were finite" in message
    run("replay", dense(), "-i", "in.npz", "--check-finite")


def test_check_nan_allows_infinities():
    arguments = ["replay", accumulator(), "-i", "total=[0,0,-inf,0]", "-i"]
    assert "input 0 held -inf at [2]" in run(*arguments, "1", "--check-finite", status=FAILED).stderr
    run(*arguments, "1", "--check-nan")
    assert "nan at [2]" in run(*arguments, "inf", "--check-nan", status=FAILED).stderr


def test_any_value_of_a_source_can_be_dumped():
    x, w, _ = dense_inputs()
    run("replay", dense(), "-i", "in.npz", "--dump", "product", "--dump", "h*n", "--dump-to", "values.npz")
    with np.load("values.npz") as values:
        np.testing.assert_allclose(values["product"], x @ w, atol=1e-5)
        np.testing.assert_allclose(values["hidden"], np.tanh(x @ w), atol=1e-5)


def test_a_value_that_was_fused_away_must_be_kept():
    run("compile", dense(), "-o", "m.thunk")
    assert "--keep" in refusal("replay", "m.thunk", "--seed", 0, "--dump", "product")
    run("compile", dense(), "--keep", "product", "-o", "m.thunk")
    assert "product f32[4,16] [[" in run("replay", "m.thunk", "--seed", 0, "--dump", "product").stdout
    assert "'prodct'" in refusal("compile", dense(), "--keep", "prodct", "-o", "m.thunk")


def test_a_dump_in_a_loop_is_the_last_trip():
    x = loop_inputs(trips=2)
    run("replay", loop(), "-i", "in.npz", "--dump", "square", "--dump-to", "values/")
    np.testing.assert_allclose(np.load("values/square.npy"), np.sin(x @ x) @ np.sin(x @ x), atol=1e-5)


def test_compare_with_unoptimised_and_with_another_program():
    dense_inputs()
    assert "values match" in run("compare", dense(), "-i", "in.npz").stdout
    run("compile", dense("wrong.hlo", "sine"), "-o", "wrong.thunk")
    done = run("compare", "wrong.thunk", "-i", "in.npz", "--reference", dense(), status=DIFFER)
    assert done.stdout.startswith("first to differ: hidden f32[4,16], from #0")
    assert "--reference" in refusal("compare", "wrong.thunk", "-i", "in.npz")


def test_compare_follows_values_that_passes_reshape():
    body = """
        x = f32[2,3,8] parameter(0)
        w = f32[8,8] parameter(1)
        product = f32[2,3,8] dot(x, w), lhs_contracting_dims={2}, rhs_contracting_dims={0}
        hidden = f32[2,3,8] STEP(product)
        ROOT y = f32[2,3,8] dot(hidden, w), lhs_contracting_dims={2}, rhs_contracting_dims={0}
        """
    right, wrong = (write_hlo(f"{step}.hlo", body.replace("STEP", step)) for step in ["tanh", "cosine"])
    run("compare", right, "--seed", 0)
    assert "hidden f32[2,3,8]" in run("compare", wrong, "--seed", 0, "--reference", right, status=DIFFER).stdout


def test_compare_goes_trip_by_trip():
    loop_inputs(trips=4)
    run("compare", loop(), "-i", "in.npz")
    done = run("compare", loop("wrong.hlo", "tanh"), "-O0", "-i", "in.npz", "--reference", loop(), status=DIFFER)
    assert "stepped on trip 0" in done.stdout


def test_compare_with_a_file_of_intermediates():
    x, w, v = (array.astype("f8") for array in dense_inputs())
    right = {"out0": np.tanh(x @ w) @ v, "hidden": np.tanh(x @ w), "product": x @ w}
    arguments = ["compare", dense(), "-i", "in.npz", "--reference", "values.npz"]
    np.savez("values.npz", **right)
    assert run(*arguments).stdout == "all 3 values match\n"
    np.savez("values.npz", **{name: value + 0.5 for name, value in right.items()})
    assert "first to differ: product" in run(*arguments, status=DIFFER).stdout
    np.savez("values.npz", unknown=x)
    assert "no value in common" in refusal(*arguments)


def test_a_recording_replays_alone_and_is_checked():
    run("replay", accumulator(), "-i", "[1,2,3,4]", "-i", "10", "--record", "call.thunk")
    assert "bit for bit" in run("replay", "call.thunk").stdout
    assert results_of("call.thunk")[0].tolist() == [11, 12, 13, 14]
    assert results_of("call.thunk", "-i", "1", "-i", "1")[0].tolist() == [2] * 4


def test_a_failed_call_is_recorded_too():
    run("replay", accumulator(), "-i", "inf", "-i", "-inf", "--check-nan", "--record", "call.thunk", status=FAILED)
    assert "no results to check" in run("replay", "call.thunk", "--check-nan", status=FAILED).stderr


def test_an_extracted_thunk_has_its_real_inputs():
    x, w, v = dense_inputs()
    run("extract", dense(), "-O0", "-i", "in.npz", "--thunk", "hidden", "-o", "cut.thunk")
    assert len(thunks_of("cut.thunk")) == 1
    np.testing.assert_allclose(results_of("cut.thunk")[0], np.tanh(x @ w), atol=1e-5)
    run("extract", dense(), "-O0", "-i", "in.npz", "--thunk", "1-2", "-o", "cut.thunk")
    assert any(
        got.shape == (4, 3) and np.allclose(got, np.tanh(x @ w) @ v, atol=1e-5) for got in results_of("cut.thunk")
    )
    assert "has 3" in refusal("extract", dense(), "-O0", "-i", "in.npz", "--thunk", 3, "-o", "cut.thunk")


@pytest.mark.parametrize("model", ["loop", "digits"])
def test_every_thunk_and_the_whole_can_be_extracted(model):
    if model == "loop":
        loop_inputs(trips=3)
        run("compile", loop(), "-o", "m.thunk")
    else:
        run("compile", DIGITS / "digits.hlo", "--weights", DIGITS / "weights.safetensors", "-o", "m.thunk")
    inputs = "in.npz" if model == "loop" else DIGITS / "held_out.safetensors"
    thunks = thunks_of("m.thunk")
    last = max(thunk["id"] for thunk in thunks if thunk["parent"] is None)
    for chosen in [*range(len(thunks)), f"0-{last}"]:
        run("extract", "m.thunk", "-i", inputs, "--thunk", chosen, "-o", "cut.thunk")
        assert "results match" in run("replay", "cut.thunk").stdout


def test_a_thunk_that_does_not_run_cannot_be_extracted():
    loop_inputs(trips=0)
    assert "does not run" in refusal("extract", loop(), "-O0", "-i", "in.npz", "--thunk", "square", "-o", "cut.thunk")


def test_shuffle_is_seeded_and_legal():
    branches = "\n".join(f"a{i} = f32[4] sine(x)\nb{i} = f32[4] negate(a{i})" for i in range(6))
    joined = ", ".join(f"b{i}" for i in range(6))
    body = f"x = f32[4] parameter(0)\n{branches}\nROOT y = f32[24] concatenate({joined}), dimensions={{0}}"
    run("compile", write_hlo("fan.hlo", body), "-O0", "-o", "m.thunk")

    def order(seed):
        (got,) = results_of("m.thunk", "-i", "1", "--shuffle", seed, "--trace", "trace.json")
        np.testing.assert_allclose(got, -np.sin(1), rtol=1e-6)
        events = json.loads(Path("trace.json").read_text())["traceEvents"]
        return [event["args"]["id"] for event in events if event["ph"] == "X"]

    assert order(1) == order(1) != order(2)
