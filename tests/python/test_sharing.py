"""Compiling, loading, and sharing an executable among threads and processes."""

import json
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import thunkrt
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples" / "digits"
CHAIN = ROOT / "bench" / "sequences" / "chain.json"
X = np.random.default_rng(0).normal(size=(64, 256)).astype(np.float32)


def test_weights_come_from_a_file_or_from_arrays():
    held_out = load_file(DIGITS / "held_out.safetensors")
    weights = DIGITS / "weights.safetensors"
    for source in (weights, {name: np.asfortranarray(array) for name, array in load_file(weights).items()}):
        executable = thunkrt.compile(DIGITS / "digits.hlo", weights=source)
        assert_allclose(executable(held_out["images"], held_out["labels"])[0], held_out["out0"], atol=1e-4)


def test_the_sequence_in_the_manual_runs(compile_sequence):
    text = (ROOT / "docs" / "sequences.md").read_text().split("```json")[1].split("```")[0]
    assert_allclose(compile_sequence(json.loads(text))(np.zeros((64, 512))), np.full((64, 10), 0.1), rtol=1e-6)


@pytest.mark.parametrize(
    ("backend", "on_onednn"), [(None, True), ("onednn", True), ("auto", False), ("highway", False)]
)
def test_the_backend_is_an_option_that_pickles(identity, monkeypatch, backend, on_onednn):
    loaded = thunkrt.load(identity("f32[4]").to_bytes(), backend=backend, schedule="task-graph")
    monkeypatch.setenv("ONEDNN_VERBOSE", "1")
    monkeypatch.setenv("THUNKRT_BACKEND", "highway" if backend == "onednn" else "onednn")
    script = "import pickle, sys; assert pickle.load(sys.stdin.buffer)([1., 2, 3, 4]).tolist() == [1, 2, 3, 4]"
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(loaded), capture_output=True, check=True)
    assert (b"exec,cpu,reorder" in done.stdout) == on_onednn


def test_unknown_choices_are_refused():
    with pytest.raises(ValueError, match="no backend 'mkl'"):
        thunkrt.load(b"", backend="mkl")
    with pytest.raises(ValueError, match="no schedule 'tbb'"):
        thunkrt.load(b"", schedule="tbb")


def test_errors_carry_a_code_and_pickle(tmp_path):
    with pytest.raises(FileNotFoundError):
        thunkrt.load(tmp_path / "missing.thunk")
    with pytest.raises(thunkrt.Error, match="missing.hlo"):
        thunkrt.compile(tmp_path / "missing.hlo")
    with pytest.raises(thunkrt.Error, match="compile it first"):
        thunkrt.load(DIGITS / "digits.hlo")
    contents = bytearray(thunkrt.compile(CHAIN).to_bytes())
    with pytest.raises(thunkrt.Error, match="max_thunks"):
        thunkrt.load(contents, limits={"max_thunks": 2})
    contents[-1] ^= 1
    assert [*thunkrt.load(contents, check_weights=False).entries] == ["main"]
    with pytest.raises(thunkrt.Error, match="weights are damaged") as caught:
        thunkrt.load(contents)
    assert pickle.loads(pickle.dumps(caught.value)).code == thunkrt.ErrorCode.DATA_LOSS


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_holds_the_program_that_was_loaded(tmp_path, protocol):
    path = tmp_path / "model.thunk"
    executable = thunkrt.compile(CHAIN, path=path)
    thunkrt.compile(CHAIN.with_name("diamond.json"), path=path)
    assert_array_equal(pickle.loads(pickle.dumps(executable, protocol))(X), executable(X))


@pytest.mark.parametrize("size", [0, None])
def test_a_file_may_be_cut_short_or_overwritten_once_it_is_loaded(tmp_path, size):
    path = tmp_path / "model.thunk"
    expected = thunkrt.compile(CHAIN, path=path)(X)
    contents = path.read_bytes()
    used, unused = thunkrt.load(path), thunkrt.load(path)
    used(X)
    path.write_bytes(bytes(len(contents))[:size])
    for executable in (used, unused, pickle.loads(pickle.dumps(used))):
        assert_array_equal(executable(X), expected)
        assert executable.to_bytes() == contents


@pytest.mark.parametrize("map_file", [False, True])
def test_a_file_is_mapped_only_on_request(tmp_path, map_file):
    path = tmp_path / "model.thunk"
    expected = thunkrt.compile(CHAIN, path=path)(X)
    executable = thunkrt.load(path, map_file=map_file)
    assert_array_equal(executable(X), expected)
    assert (str(path) in Path("/proc/self/maps").read_text()) == map_file


def test_threads_share_one_executable():
    executable = thunkrt.compile(CHAIN)
    inputs = [X * scale for scale in range(16)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(executable, inputs))
    assert_array_equal(results, [executable(x) for x in inputs])


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_child_gets_the_same_answers():
    executable = thunkrt.compile(CHAIN)
    expected = executable(X)

    def child():
        assert_array_equal(executable(X), expected)
        assert_array_equal(thunkrt.load(executable.to_bytes())(X), expected)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_the_package_carries_the_command():
    assert thunkrt.__version__ in subprocess.check_output([sys.executable, "-m", "thunkrt", "--version"], text=True)


ENDLESS = """
always { x = f32[] parameter(0)  ROOT yes = pred[] constant(true) }
step { x = f32[] parameter(0)  ROOT y = f32[] sine(x) }
ENTRY main { x = f32[] parameter(0)  ROOT y = f32[] while(x), condition=always, body=step }
"""


@pytest.mark.parametrize(
    "work",
    ["chain(x)", "endless(1.0)", "endless(1.0, timeout=0)", "thunkrt.load(contents)(x)", "thunkrt.compile(path)"],
)
def test_the_interpreter_exits_while_daemon_threads_are_at_work(tmp_path, work):
    (tmp_path / "endless.hlo").write_text(ENDLESS)
    script = f"""
import contextlib, os, pathlib, sys, threading, time, numpy, thunkrt
path, x = pathlib.Path({str(CHAIN)!r}), numpy.ones((64, 256), "f")
chain, endless = thunkrt.compile(path), thunkrt.compile("endless.hlo")
contents, started = chain.to_bytes(), threading.Barrier(3)

def work():
    started.wait()
    while True:
        with contextlib.suppress(thunkrt.Error):
            {work}

class Lingering:  # Lets the threads ask for the GIL while the interpreter ends.
    def __del__(self, sleep=time.sleep):
        sleep(0.02)

for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
started.wait()
time.sleep(0.05)
if os.fork() == 0:
    sys.exit()
assert os.wait()[1] == 0
sys.lingering = Lingering()
sys.exit(7)
"""
    command = [sys.executable, "-W", "ignore", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (7, b"")
