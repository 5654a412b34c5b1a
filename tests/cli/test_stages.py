"""The commands on an entry whose sizes depend on data."""

import json
from pathlib import Path

import pytest
from free_models import compiled
from harness import DIFFER, FAILED, ROOT, refusal, report, results_of, run

MODEL = ROOT / "tests/compatibility/stages.json"
X = ["-i", "x=[2,-1,5,3]"]
QUICK = ["--warmup", 0, "--runs", 3]


def edited(old, new):
    text = MODEL.read_text()
    assert old in text
    Path("edited.json").write_text(text.replace(old, new))
    return "edited.json"


def test_results_have_the_sizes_that_they_turn_out_to_have():
    results = [result.tolist() for result in results_of(compiled(MODEL), *X, "--repeat", 2, "--shuffle", 0)]
    assert results == [[5, 3, 2, 5, 3, 5], 3, [[5, 3, 2]] * 2, [5, 3, 2]]
    results = [result.tolist() for result in results_of("m.thunk", "-i", "x=-1", "--dims", "n=2")]
    assert results == [[], 0, [[], []], [-1, -1]]
    assert results_of("m.thunk", "--dims", "n=4", "--seed", 0)[0].shape == (10,)
    assert "--dims n=N" in refusal("replay", "m.thunk", "--seed", 0)


def test_results_are_checked_and_recorded():
    run("replay", MODEL, *X, "--expect", "out0=[5,3,2,5,3,5]", "--expect", "trips=3", "--record", "call.thunk")
    assert "f32[6]" in run("replay", MODEL, *X, "--expect", "out0=[5,3]", status=DIFFER).stdout
    assert "4 of 4 results match, bit for bit" in run("replay", "call.thunk").stdout


def test_values_are_dumped_checked_and_compared_across_stages():
    assert "best f32[1] [5]" in run("replay", MODEL, *X, "--dump", "best").stdout
    assert "stage 1: #0 topk" in run("replay", MODEL, "-i", "x=[inf]", "--check-finite", status=FAILED).stderr
    assert "values match" in run("compare", MODEL, *X).stdout
    other = edited('"k": "k",', '"k": "k", "largest": false,')
    first = run("compare", MODEL, *X, "--reference", other, status=DIFFER).stdout
    assert "first to differ: " in first and "from #0 topk 'best' in stage 1" in first


def test_a_profile_adds_up_each_stages_runs():
    figures = report("bench", MODEL, *X, *QUICK, "--callers", 2, "--profile")
    assert (figures["runs"], figures["sizes"], figures["bind_us"]) == (6, {"n": 4}, None) and figures["temp_bytes"] > 0
    profile = figures["profile"]
    assert [(row["stage"], row["calls"]) for row in profile["stages"]] == [(0, 2), (1, 4)]
    assert {(row["stage"], row["name"], row["calls"]) for row in profile["thunks"]} == {
        (0, "k", 2),
        (1, "best", 4),
        (1, "fewer", 4),
    }
    for part in ["stages", "kinds", "thunks"]:
        assert sum(row["time_us"] for row in profile[part]) == pytest.approx(profile["work_us"])
    assert "the rest goes on binding" in run("bench", MODEL, "--sweep", "n=1,3", *QUICK, "--profile").stdout


def test_one_stage_is_taken_with_its_real_inputs():
    assert results_of(MODEL, *X, "--stage", 1)[0].tolist() == [5, 3, 2]
    run("extract", MODEL, *X, "--stage", 1, "--thunk", "best", "-o", "cut.thunk")
    assert results_of("cut.thunk")[0].tolist() == [5, 3, 2]
    assert "entry main, stage 1 at n=4: 2 thunks" in run("inspect", MODEL, *X, "--stage", 1).stdout
    assert report("bench", MODEL, *X, "--stage", 0, *QUICK, "--trace", "trace.json")["stage"] == 0
    assert "k" in [event["name"] for event in json.loads(Path("trace.json").read_text())["traceEvents"]]
    assert "there is no stage 2: entry 'main' has 2" in refusal("replay", MODEL, *X, "--stage", 2)


@pytest.mark.parametrize(
    "command", ["extract --thunk 0 -o cut.thunk", "bench --html page.html", "replay --trace t.json", "inspect --dot"]
)
def test_what_needs_one_graph_asks_for_a_stage(command):
    assert "give --stage N" in refusal(*command.split(), MODEL, *X)


def test_inspect_lists_the_script_and_the_stages():
    text = run("inspect", MODEL).stdout
    for words in [
        "entry main: 2 stages",
        "f32[2,?]",
        "k, more = run stage 0 (x)  from count",
        "    while (more)\n        best, k, more = run stage 1 (x, k)",
        "    otherwise\n        longest = move (x)",
        "entry main, stage 1: 2 thunks",
        "element 0 of 'count'",
    ]:
        assert words in text


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"kind": "length"', '"kind": "lenght"', "did you mean 'length'"),
        ('"inputs": ["pair"]', '"inputs": ["pear"]', "'pear' may be read before it is assigned"),
        ('"trips: s64[]"', '"trips"', "a script's result needs a shape"),
        ('"script":', '"thunks": [], "script":', 'only stages have "thunks"'),
        ('"k: s64[1]"', '"k: s64[?]"', "only a script's results can have '?'"),
    ],
)
def test_mistakes_in_a_script_have_a_place(old, new, words):
    message = refusal("inspect", edited(old, new))
    assert words in message and message.split("edited.json:")[1][0].isdigit()


def test_json_compiles_back_to_the_same_file():
    run("disassemble", compiled(MODEL), "-o", "again.json")
    assert Path(compiled("again.json", name="again.thunk")).read_bytes() == Path("m.thunk").read_bytes()
