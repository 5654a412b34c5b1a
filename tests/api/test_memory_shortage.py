"""Under any limit on address space, the outcome is a right result or an error."""

import json
import os
import subprocess
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

THUNKRT = Path(os.environ["THUNKRT"]).resolve()
HOST = [THUNKRT.with_name("c_host"), THUNKRT.parents[1] / "lib/libthunkrt.so"]
REFUSED, NOT_STARTED = 2, 127
# MiB above the least that starts: enough for one worker to be let in, and for seven.
ONE_WORKER, SEVEN_WORKERS = 160, 600

pytestmark = pytest.mark.skipif(b"libasan" in THUNKRT.read_bytes(), reason="sanitizers reserve terabytes")


@pytest.fixture
def model(tmp_path):
    """Eight branches that overlap, then products that split. From zeros, each result is 8 * 64 * 1024 / 8."""
    thunks = [{"thunk": "matmul", "inputs": ["x", "a"], "bias": "one", "outputs": [f"h{i}"]} for i in range(8)]
    branches = [f"h{i}" for i in range(8)]
    thunks += [
        {"thunk": "fusion", "inputs": branches, "expression": " + ".join(branches), "outputs": ["h"]},
        {"thunk": "matmul", "inputs": ["h", "b"], "outputs": ["wide"]},
        {"thunk": "matmul", "inputs": ["wide", "c"], "outputs": ["y"]},
    ]
    fills = {"a": ("64,64", 3), "one": ("64", 1), "b": ("64,1024", 0.5), "c": ("1024,512", 0.25)}
    constants = {name: {"shape": f"f32[{dims}]", "fill": fill} for name, (dims, fill) in fills.items()}
    source, path = tmp_path / "m.json", tmp_path / "m.thunk"
    source.write_text(
        json.dumps({"parameters": ["x: f32[32,64]"], "results": ["y"], "constants": constants, "thunks": thunks})
    )
    subprocess.run([THUNKRT, "compile", source, "-o", path], check=True)
    return path


def run_within(mebibytes, command):
    shell = ["sh", "-c", f'ulimit -v {mebibytes << 10} && exec "$@"', "sh"]
    return subprocess.run([*shell, *command], capture_output=True, text=True, timeout=60)


def sweep(command, has_started, extra_mebibytes):
    """Checks the refusals, and returns the runs that succeeded."""
    least = bisect_left(range(1024), True, lo=16, key=lambda limit: has_started(run_within(limit, command)))
    limits = [least + extra for extra in extra_mebibytes]
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda limit: run_within(limit, command), limits))
    for limit, done in zip(limits, runs, strict=True):
        refused = done.returncode == REFUSED and "out of memory" in done.stderr and "wrong code" not in done.stderr
        assert done.returncode == 0 or refused, (limit, done)
    assert (runs[0].returncode, runs[-1].returncode) == (REFUSED, 0)
    return [done for done in runs if done.returncode == 0]


@pytest.mark.parametrize(("cores", "extra"), [(2, range(ONE_WORKER)), (8, range(0, SEVEN_WORKERS, 7))])
def test_a_c_host(model, cores, extra):
    for done in sweep([*HOST, model, str(cores)], lambda done: "started" in done.stderr, extra):
        assert set(done.stdout.split()) == {"65536"}


def test_a_c_host_on_onednn(model, monkeypatch):
    monkeypatch.setenv("THUNKRT_BACKEND", "onednn")
    test_a_c_host(model, 1, range(64))


def test_the_command(model, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((32, 64), np.float32))
    np.save(tmp_path / "y.npy", np.full((32, 512), 65536, np.float32))
    command = [THUNKRT, "replay", model, "--input", tmp_path / "x.npy", "--expect", tmp_path / "y.npy"]
    sweep(command, lambda done: done.returncode != NOT_STARTED, [*range(40), *range(40, ONE_WORKER, 4)])
