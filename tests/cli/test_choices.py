"""Choosing the back end and the schedule."""

import os

import numpy as np
import pytest
from harness import dense, dense_inputs, refusal, report, results_of, thunks_of


def backends(thunks):
    return {thunk["implementation"].split(":")[0] for thunk in thunks}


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


def test_the_task_graph_has_a_task_for_each_thunk():
    def tasks(schedule):
        entry = report("inspect", dense(), "--threads", 2, "--schedule", schedule)["entries"][0]
        return [stage["tasks"] for stage in entry["stages"]]

    assert tasks("task-graph") == [2]
    assert tasks("in-order") == [1]


def test_unknown_and_contrary_choices_are_refused():
    assert "--backend takes auto, onednn or highway, not 'mkl'" in refusal("inspect", dense(), "--backend", "mkl")
    assert "task-graph or in-order, not 'tbb'" in refusal("bench", dense(), "--schedule", "tbb")
    assert "excludes" in refusal("replay", dense(), "--schedule", "task-graph", "--sequential")
    assert "THUNKRT_BACKEND" in refusal("replay", dense(), "--seed", 0, env=os.environ | {"THUNKRT_BACKEND": "mkl"})
