"""The cache of compiled models may save time, and must change nothing else."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import thunkrt._compiler
from text_models import parse, save_with_external_data
from thunkrt import ort


def scaling(factor, size=256):
    """Only its last weight is `factor`. The compiler would not store weights that were all the same."""
    weights = np.append(np.zeros(size - 1), factor).astype(np.float32)
    return parse(f"(float[n,{size}] x) => (float[n,{size}] y) {{y = Mul(x, w)}}", w=weights)


def factor_of(model, options=None):
    session = ort.InferenceSession(model, options)
    return session.run(None, {"x": np.ones((1, session.get_inputs()[0].shape[1]), np.float32)})[0][0, -1]


@pytest.fixture
def compilations(monkeypatch):
    calls, compile_sources = [], thunkrt._compiler.compile_sources

    def count(*args, **kwargs):
        calls.append(kwargs)
        return compile_sources(*args, **kwargs)

    monkeypatch.setattr(thunkrt._compiler, "compile_sources", count)
    return calls


def test_the_key_is_the_content_and_the_options(tmp_path, compilations):
    for name in ("a.onnx", "b.onnx"):
        onnx.save(scaling(2), tmp_path / name)
        assert factor_of(tmp_path / name) == 2
    assert factor_of(scaling(2)) == 2 and len(compilations) == 1
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    assert factor_of(scaling(2), options) == 2 and len(compilations) == 1
    options.add_free_dimension_override_by_name("n", 1)
    assert factor_of(scaling(2), options) == 2 and len(compilations) == 2


def test_another_compiler_has_its_own_entries(compilations, monkeypatch):
    factor_of(scaling(2))
    monkeypatch.setattr(thunkrt._runtime, "version", lambda: "99")
    assert factor_of(scaling(2)) == 2 and len(compilations) == 2


@pytest.mark.parametrize("changed", ["m.onnx", "weights.bin"])
def test_a_change_that_keeps_size_and_time_is_seen(tmp_path, changed):
    (onnx.save if changed == "m.onnx" else save_with_external_data)(scaling(2, size=2**21 + 3), tmp_path / "m.onnx")
    assert factor_of(tmp_path / "m.onnx") == 2
    path = tmp_path / changed
    before = path.stat()
    path.write_bytes(np.float32(3).tobytes().join(path.read_bytes().rsplit(np.float32(2).tobytes(), 1)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert factor_of(tmp_path / "m.onnx") == 3


def test_external_data_that_is_gone_is_an_error(tmp_path):
    assert factor_of(save_with_external_data(scaling(2), tmp_path / "m.onnx")) == 2
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(ort.capi._pybind_state.Fail, match="weights.bin"):
        factor_of(tmp_path / "m.onnx")


def flip_middle(contents):
    return (
        contents[: len(contents) // 2] + bytes([contents[len(contents) // 2] ^ 1]) + contents[len(contents) // 2 + 1 :]
    )


@pytest.mark.parametrize("pattern", ["*.thunk", "*.json", "*.key"])
@pytest.mark.parametrize("damage", [flip_middle, lambda b: b[:-1], lambda b: b"", lambda b: bytes(len(b))])
def test_damage_costs_one_compilation(cache_folder, compilations, pattern, damage):
    factor_of(scaling(2, 4096))
    (path,) = cache_folder.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert [factor_of(scaling(2, 4096)) for _ in range(2)] == [2, 2]
    assert len(compilations) == (1 if pattern == "*.json" else 2)


def test_an_entry_under_another_name_is_not_used(cache_folder):
    factor_of(scaling(2)), factor_of(scaling(3, size=4))
    for pattern in ("*.thunk", "*.json"):
        first, second = cache_folder.glob(pattern)
        first.write_bytes(second.read_bytes())
    assert (factor_of(scaling(2)), factor_of(scaling(3, size=4))) == (2, 3)


def test_the_entries_used_last_are_kept(cache_folder, compilations, monkeypatch):
    monkeypatch.setenv("THUNKRT_MODEL_CACHE_SIZE", "1M")
    cache_folder.mkdir(0o700)
    (cache_folder / "notes.json").write_text("not ours")
    (stale := cache_folder / f"{'0' * 32}.draft").touch()
    os.utime(stale, (0, 0))
    for factor in (2, 3, 2, 4, 2, 5, 2):
        assert factor_of(scaling(factor, size=100_000)) == factor
    assert factor_of(scaling(6, size=300_000)) == 6
    assert len(compilations) == 5 and len([*cache_folder.glob("*.thunk")]) == 2
    assert sum(path.stat().st_size for path in cache_folder.iterdir()) <= 2**20
    assert (cache_folder / "notes.json").exists() and not stale.exists()


def test_it_is_private_and_in_the_users_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("THUNKRT_MODEL_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    factor_of(scaling(2))
    folder = tmp_path / "thunkrt/compiled"
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600, 0o600, 0o600]


@pytest.mark.parametrize("state", ["off", "open to others", "a file"])
def test_it_is_optional(cache_folder, compilations, monkeypatch, state):
    monkeypatch.chdir(cache_folder.parent)
    if state == "off":
        monkeypatch.setenv("THUNKRT_MODEL_CACHE", "off")
    elif state == "a file":
        cache_folder.touch()
    else:
        cache_folder.mkdir()
        cache_folder.chmod(0o777)
    before = {*cache_folder.parent.rglob("*")}
    assert [factor_of(scaling(2)) for _ in range(2)] == [2, 2] and len(compilations) == 2
    assert {*cache_folder.parent.rglob("*")} == before


def test_processes_share_it_and_survive_a_full_disk(tmp_path, cache_folder):
    onnx.save(scaling(2, size=100_000), tmp_path / "m.onnx")
    program = """
import resource, sys, numpy, thunkrt.ort
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), -1))
print(thunkrt.ort.InferenceSession(sys.argv[1]).run(None, {"x": numpy.ones((1, 100_000), "f")})[0].sum())
print("thunkrt._compiler" in sys.modules)
"""

    def start(max_file_bytes=-1):
        command = [sys.executable, "-c", program, tmp_path / "m.onnx", str(max_file_bytes)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    assert start(1000).communicate()[0].split() == ["2.0", "True"]
    assert [child.communicate()[0].split()[0] for child in [start() for _ in range(3)]] == ["2.0"] * 3
    assert sorted(path.suffix for path in cache_folder.iterdir()) == [".json", ".key", ".thunk"]
    assert start(0).communicate()[0].split() == ["2.0", "False"]
