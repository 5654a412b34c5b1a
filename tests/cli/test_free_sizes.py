"""Where the commands get free sizes from, and what they say about bad ones."""

import json
from pathlib import Path

import numpy as np
import pytest
from free_models import (
    EVERY_KIND,
    TABLE,
    W,
    addition,
    compiled,
    embedding,
    layer,
    layer_inputs,
    layer_sequence,
    reshape,
    write_sequence,
)
from harness import DIFFER, FAILED, dense, refusal, report, results_of, run


def entries_of(*arguments):
    return report("inspect", *arguments)["entries"]


@pytest.mark.parametrize("batch", [0, 1, 7])
def test_inputs_give_the_sizes(batch):
    inputs, expected = layer_inputs(batch)
    for arguments in [[layer()], [layer_sequence()], [layer(), "--dims", f"batch={batch}"]]:
        (y,) = results_of(*arguments, *inputs)
        np.testing.assert_allclose(y, expected, atol=1e-5, strict=True)


def test_only_an_input_of_another_type_is_converted():
    inputs, _ = layer_inputs(2)
    assert run("replay", layer(), *inputs).stderr == ""
    np.save("x.npy", np.zeros((2, 4)))
    assert "'x' (arg0) is converted from f64 to f32" in run("replay", layer(), *inputs).stderr


def test_one_input_gives_the_sizes_of_those_that_are_filled_or_seeded():
    layer_inputs(5)
    (y,) = results_of(layer(), "-i", "x=x.npy", "-i", "bias=0.5")
    np.testing.assert_allclose(y, np.tanh(np.load("x.npy") @ W + 0.5), atol=1e-5)
    assert results_of(layer(), "-i", "x=x.npy", "--seed", 1)[0].shape == (5, 3)
    (y,) = results_of(layer(), "-i", "x=1", "-i", "bias=0", "--dims", "batch=2")
    np.testing.assert_allclose(y, np.tanh(np.ones((2, 4)) @ W), atol=1e-5)


def test_a_bound_file_is_seeded_as_the_model_compiled_for_those_sizes():
    flags = ["--dims", "batch=3,length=50", "--seed", 4]
    (bound,), (fixed,) = results_of(compiled(embedding()), *flags), results_of(embedding(), *flags)
    np.testing.assert_allclose(bound, fixed, rtol=1e-6, strict=True)
    assert bound.shape == (3, 50, 2)


def test_a_size_is_solved_from_a_multiple():
    copy = {"thunk": "copy", "inputs": ["x: f32[n]"], "outputs": ["y"]}
    model = write_sequence("m.json", parameters=["x: f32[2*n + 1]", "z: f32[3*n]"], results=["y"], thunks=[copy])
    assert results_of(model, "-i", "x=[1,2,3,4,5]", "--seed", 0)[0].tolist() == [1, 2]
    assert results_of(model, "-i", "z=[1,2,3]", "-i", "x=8")[0].tolist() == [8]
    assert results_of(model, "--dims", "n=3", "--seed", 0)[0].shape == (3,)
    assert "dimension 0 of 'z' makes it 3" in refusal("replay", model, "-i", "z=[1,2,3]", "-i", "x=8", "--dims", "n=2")
    assert "dimension 0" in refusal("replay", model, "-i", "x=[1,2,3,4]", "--seed", 0)


@pytest.mark.parametrize("command", ["replay --seed 0", "bench", "extract --seed 0 --thunk 0 -o cut.thunk"])
def test_a_size_is_never_guessed(command):
    model = compiled(embedding())
    message = refusal(*command.split(), model)
    assert "batch (dimension 0 of 'tokens'), length (dimension 1 of 'tokens')" in message
    assert "--dims batch=N,length=N" in message
    assert "free size length (" in refusal(*command.split(), model, "--dims", "batch=1")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--dims batch=3 -i x=x.npy --seed 0", ["batch = 3", "dimension 0 of 'x' makes it 2"]),
        ("-i x=x.npy -i bias=[[1,2,3]]", ["'bias' must be f32[batch,3], not [1,3]", "batch = 2 (dimension 0 of 'x')"]),
        ("-i x=[[1,2,3]] --seed 0", ["'x' (arg0)", "f32[batch,4] is expected"]),
        ("-i x=[1,2,3,4] --seed 0", ["'x' (arg0)", "f32[batch,4] is expected"]),
        ("-i x=x.npy", ["missing for 'bias' (arg1) f32[batch,3]"]),
        ("--dims batch=1001 --seed 0", ["batch = 1001 (dimension 0 of 'x') must be at most 1000"]),
        ("--dims batch=900 --seed 0 --limit max_context_bytes=1K", ["max_context_bytes", "batch = 900 (dimension 0"]),
        ("--dims batch=900 --seed 0 --limit max_context_bytes=20K", ["max_context_bytes", "batch = 900 (dimension 0"]),
        ("--dims bacth=1 --seed 0", ["no free dimension called bacth", "it has batch"]),
        ("--dims batch=1..4 --seed 0", ["batch a range", "--sweep"]),
        ("--dims batch=1 --dims batch=2 --seed 0", ["gives batch twice"]),
        ("--dims batch=4..1", ["--dims takes"]),
        ("--dims batch=1 --shape x=1,4", ["compiled already"]),
    ],
)
def test_bad_sizes_name_the_dimension_and_the_arguments(flags, words):
    layer_inputs(2)
    message = refusal("replay", layer(), *flags.split())
    assert all(word in message for word in words), message


def test_sizes_that_overflow_are_refused():
    fill = {"thunk": "fusion", "dims": ["n", "n", "n"], "expression": "f32(1)", "outputs": ["y"]}
    model = write_sequence("m.json", parameters=["x: f32[n,0]"], results=["y"], thunks=[fill])
    assert results_of(model, "--dims", "n=2", "--seed", 0)[0].tolist() == np.ones((2, 2, 2)).tolist()
    message = refusal("replay", model, "--dims", "n=2000000000", "--seed", 0)
    assert "overflows" in message and "n = 2000000000 (dimension 0 of 'x')" in message


def test_a_failed_condition_says_why():
    flags = ["--seed", 0, "-i", "k=1", "--dims"]
    message = refusal("replay", EVERY_KIND, *flags, "batch=2,n=3,m=3")
    assert "rows are cut in two" in message and "n = 3 (dimension 1 of 'x')" in message
    message = refusal("replay", EVERY_KIND, *flags, "batch=2,n=4,m=3")
    assert "eltwise thunk at line" in message and "m = 3 (dimension 0 of 'scale')" in message


def test_a_fixed_file_has_no_sizes_to_bind():
    assert "no free dimension called n in m.thunk; it has none" in refusal("bench", compiled(dense()), "--dims", "n=1")
    assert "--dims cannot apply" in refusal("disassemble", layer(), "--dims", "batch=1")


def test_an_input_that_decides_a_shape_must_be_given():
    model = compiled(reshape())
    assert results_of(model, "-i", "x=[1,2,3,4]", "-i", "shape=[-1,2]")[0].tolist() == [[1, 2], [3, 4]]
    assert results_of(model, "--dims", "n=9", "--seed", 0, "-i", "shape=3")[0].shape == (3, 3)
    for command in [["replay", "--seed", 0], ["bench"], ["inspect"]]:
        message = refusal(*command, model, "--dims", "n=4")
        assert "'shape' (arg1) s64[2]: what decides a shape cannot be made up" in message
    assert "'shape'" in refusal("replay", model, "-i", "x=[1,2,3,4]", "-i", "shape=[3,2]")
    assert "give --input k=" in refusal("replay", EVERY_KIND, "--seed", 0, "-i", "k=1", "--dims", "k=1")


def test_ranges_make_entry_points_that_the_sizes_choose_among():
    sets = ["batch=1,length=1..8", "batch=1,length=9..", "batch=1,length=4"]
    model = compiled(embedding(), *(f"--dims={one}" for one in sets), *(f"--entry-name={n}" for n in "abc"))
    ranges = [[(v["name"], v["least"], v["most"]) for v in e.get("variables", [])] for e in entries_of(model)]
    assert ranges == [[("length", 1, 8)], [("length", 9, 2**31 - 1)], []]

    def chosen(*flags):
        return report("bench", model, "--runs", 1, "--warmup", 0, "--seed", 0, *flags)["entry"]

    assert [chosen("--dims", "length=8"), chosen("--dims", "length=9")] == ["a", "b"]
    assert [chosen("-i", "tokens=[[0,1,2]]"), chosen("-i", "tokens=[[0,1,2,0]]")] == ["a", "c"]
    assert "no entry point takes length=0" in refusal("bench", model, "--dims", "length=0")


def test_shape_takes_names_and_formulas():
    def shapes(*flags):
        (entry,) = entries_of(addition(), *(f"--shape={flag}" for flag in flags))
        return [port["shape"] for port in entry["parameters"] + entry["results"]]

    assert shapes("a=x", "b=[x]") == ["f32[x]"] * 3
    assert shapes("a=max_length", "b=1") == ["f32[max_length]", "f32[1]", "f32[max_length]"]
    assert shapes("a=2*k", "b=k + k") == ["f32[2*k]"] * 3
    (entry,) = entries_of(embedding(), "--shape", "tokens=2x3", "--shape", "x=(2, 3, 2)")
    assert entry["results"][0]["shape"] == "f32[2,3,2]"
    assert "--shape takes" in refusal("inspect", addition(), "--shape", "a=2*")


def test_a_recording_keeps_the_sizes_free_and_repeats_its_own():
    inputs, _ = layer_inputs(6)
    run("replay", layer(), *inputs, "--record", "call.thunk")
    assert "bit for bit" in run("replay", "call.thunk").stdout
    assert report("bench", "call.thunk", "--runs", 1, "--warmup", 0)["sizes"] == {"batch": 6}
    assert "without --seed" in refusal("replay", "call.thunk", "--dims", "batch=2")
    assert results_of("call.thunk", "--dims", "batch=2", "--seed", 0)[0].shape == (2, 3)
    assert "f32[6,3]" in run("inspect", "call.thunk", "--dot").stdout


def test_expected_results_have_the_bound_shape():
    inputs, expected = layer_inputs(3)
    np.save("y.npy", expected)
    run("replay", layer(), *inputs, "--expect", "y.npy")
    run("replay", layer(), "-i", "x=0", "-i", "bias=0", "--dims", "batch=4", "--expect", "out0=0")
    assert "f32[3,3]" in run("replay", layer(), "--seed", 0, "--dims=batch=4", "--expect=y.npy", status=DIFFER).stdout


def test_values_can_be_dumped_and_checked():
    inputs, expected = layer_inputs(3)
    run("replay", layer(), *inputs, "--dump", "sum", "--dump-to", "sum.npy", "--shuffle", 1, "--repeat", 2)
    np.testing.assert_allclose(np.tanh(np.load("sum.npy")), expected, atol=1e-5, strict=True)
    planted = ["-i", "x=0", "-i", "bias=[[0,0,0],[0,nan,0]]", "--check-finite"]
    assert "'sum' wrote nan at [1,1] of f32[2,3]" in run("replay", layer(), *planted, status=FAILED).stderr


def test_compare_binds_both_sides():
    tokens = ["-i", "tokens=[[0,2,1],[1,1,0]]", "-i", "x=0"]
    assert "values match" in run("compare", embedding(), *tokens).stdout
    seeded = ["--seed", 0, "--dims", "batch=2,length=5"]
    assert "values match" in run("compare", compiled(embedding()), "--reference", embedding(), *seeded).stdout
    rows = TABLE[[[0, 2, 1], [1, 1, 0]]]
    np.savez("values.npz", rows=rows, raised=np.exp(rows) + 1)
    done = run("compare", embedding(), *tokens, "--reference", "values.npz", status=DIFFER)
    assert "first to differ: raised f32[2,3,2]" in done.stdout


def test_an_excerpt_has_the_sizes_of_its_call():
    inputs, expected = layer_inputs(5)
    run("extract", layer(), *inputs, "--thunk", "y", "-o", "cut.thunk")
    (entry,) = entries_of("cut.thunk")
    assert "variables" not in entry and entry["parameters"][0]["shape"] == "f32[5,3]"
    np.testing.assert_allclose(results_of("cut.thunk")[0], expected, atol=1e-5)


def test_inspect_lists_formulas_without_sizes():
    (entry,) = entries_of(EVERY_KIND)
    origins = {variable["name"]: variable["from"] for variable in entry["variables"]}
    assert origins == {
        "batch": "dimension 0 of 'x'",
        "n": "dimension 1 of 'x'",
        "m": "dimension 0 of 'scale'",
        "k": "element 0 of 'k'",
    }
    assert "temp_bytes" not in entry and "4*batch*n" in [buffer["bytes"] for buffer in entry["buffers"]]
    assert [one["selects_case"] for one in entry["special_cases"][0]["conditions"]] == [True]
    done = run("inspect", EVERY_KIND, "--expressions")
    for words in [
        "1 to 64",
        "(rows are cut in two)",
        "m == 1 or m == n or n == 1  (the eltwise thunk at line 8",
        "f32[batch,n//2] arg0+4*(n//2) strides [n, 1]",
        "arg0+(4*batch*n - 4)",
        '{"trip_count":"batch + k"}',
        "entry main, special case 0: 6 thunks",
        "chosen if\n    k == 1",
    ]:
        assert words in done.stdout
    assert done.stderr == ""


def test_inspect_shows_one_binding():
    (entry,) = entries_of(layer(), "--dims", "batch=64")
    assert (entry["sizes"], entry["special_case"], entry["temp_bytes"]) == ({"batch": 64}, None, 64 * 3 * 4)
    assert entry["thunks"][0]["flops"] >= 2 * 64 * 4 * 3 and entry["thunks"][1]["after"] == [0]
    assert "t0 -> t1" in run("inspect", layer(), "--dims", "batch=2", "--dot").stdout
    assert "--dims batch=N" in refusal("inspect", layer(), "--dot")
    assert "--dims batch=N" in refusal("inspect", layer(), "--html", "page.html")
    text = run("inspect", EVERY_KIND, "-i", "x=[[1,2]]", "-i", "k=1", "--dims", "m=2").stdout
    assert "entry main at batch=1,m=2,n=2, special case 0: 6 thunks" in text


@pytest.mark.parametrize("source", [lambda: EVERY_KIND, layer_sequence, embedding, addition, reshape])
def test_json_compiles_back_to_the_same_file(source):
    run("disassemble", compiled(source()), "-o", "again.json")
    assert json.loads(Path("again.json").read_text())["version"] == 2
    assert Path(compiled("again.json", name="again.thunk")).read_bytes() == Path("m.thunk").read_bytes()
