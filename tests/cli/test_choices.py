"""Choosing the back end and the schedule."""

import os

import numpy as np
import pytest
from harness import dense, dense_inputs, refusal, report, results_of, run, thunks_of, write_hlo


def backends(thunks):
    return {thunk["backend"] for thunk in thunks}


@pytest.mark.parametrize("schedule", ["auto", "task-graph", "in-order"])
@pytest.mark.parametrize("backend", ["auto", "onednn", "highway"])
def test_every_choice_gives_the_result(backend, schedule):
    x, w, v = dense_inputs()
    got = results_of(dense(), "--input", "in.npz", "--threads", 2, "--backend", backend, "--schedule", schedule)
    np.testing.assert_allclose(got[0], np.tanh(x @ w) @ v, atol=1e-5)


def test_the_flag_overrides_the_environment(monkeypatch):
    assert backends(thunks_of(dense(), "--backend", "onednn")) == {"onednn"}
    monkeypatch.setenv("THUNKRT_BACKEND", "onednn")
    assert backends(thunks_of(dense())) == {"onednn"}
    assert backends(thunks_of(dense(), "--backend", "auto")) == {"highway"}


def test_reports_say_what_each_thunk_ran_on():
    model = write_hlo(
        "mixed.hlo",
        """
        x = f32[4,8] parameter(0)
        y = f32[4,8] multiply(x, x)
        ROOT top = (f32[4,2], s32[4,2]) topk(y), k=2, largest=true
        """,
    )
    listing = run("inspect", model, "--backend", "onednn").stdout
    assert "[onednn:" in listing and "[topk:keys on highway]" in listing
    profile = report("bench", model, "--backend", "onednn", "--profile", "--runs", 2)["profile"]
    assert {row["kind"]: row["backend"] for row in profile["thunks"]} == {"fusion": "onednn", "topk": "highway"}


def test_the_task_graph_has_a_task_for_each_thunk():
    def tasks(schedule):
        entry = report("inspect", dense(), "--threads", 2, "--schedule", schedule)["entries"][0]
        return [(stage["schedule"], stage["tasks"]) for stage in entry["stages"]]

    assert tasks("task-graph") == [("task-graph", 2)]
    assert tasks("in-order") == [("in-order", 1)]


def test_unknown_and_contrary_choices_are_refused():
    assert "--backend takes auto, onednn or highway, not 'mkl'" in refusal("inspect", dense(), "--backend", "mkl")
    assert "task-graph or in-order, not 'tbb'" in refusal("bench", dense(), "--schedule", "tbb")
    assert "excludes" in refusal("replay", dense(), "--schedule", "task-graph", "--sequential")
    assert "THUNKRT_BACKEND" in refusal("replay", dense(), "--seed", 0, env=os.environ | {"THUNKRT_BACKEND": "mkl"})
