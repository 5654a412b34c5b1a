"""Files and the schema of every released format version must keep working.

A folder vN holds the schema, every_thunk.json, a `thunkrt replay --record` of it, and custom_call.json compiled.
From version 2 on it also holds free_sizes.json, and recordings of that, of stages.json and of model_parts.json.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import thunkrt

HERE = Path(__file__).parent
SCHEMA = HERE.parents[1] / "serialization" / "program.fbs"
VERSIONS = sorted(HERE.glob("v[0-9]*"))

X = np.float32([[1, -2, 0.5, 3], [0, 4, -1, 2], [-3, 1.5, 2.5, -0.5], [5, -4, 0.25, 1.25]])
STATE = np.float32([1, 2, 3, 4])


def command(*arguments, **environment):
    return subprocess.check_output([os.environ["THUNKRT"], *arguments], text=True, env=os.environ | environment)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def expected_results():
    """What every_thunk.json means for X, row 1 and STATE."""
    w = np.array([[1, -1], [2, 0.5], [-3, 0], [0.25, 4]])
    q = np.array([[1, -2], [3, 4], [-5, 6], [7, 8]])
    scales, spd = np.array([[0.5, 0.25], [2, 1]]), np.array([[4, 2], [2, 10]])
    signal, kernel = np.pad(X.reshape(8, 2), [(1, 0), (0, 0)]), w.reshape(2, 2, 2)
    pooled = X.reshape(2, 2, 2, 2).max((1, 3))
    scattered = X.copy()
    scattered[[3, 1]] += w.reshape(2, 4)
    best_at = np.argsort(-X)[:, :2]
    return {
        "softmax": softmax(X),
        "sum": X + STATE,
        "narrow": X.T,
        "reversed": X.ravel()[::-1],
        "dense": np.maximum(X @ w + [0.5, -0.5], 0),
        "dequantized": X @ ((q - 1) * scales.repeat(2, 0)),
        "convolved": (signal[:-1] @ kernel[0] + signal[1:] @ kernel[1])[None],
        "attended": softmax(X @ X.T * 0.5) @ w,
        "joined": np.hstack([X, w]),
        "row_sums": X.sum(1),
        "pooled": pooled,
        "running": X[:, ::-1].cumsum(1)[:, ::-1],
        "routed": np.kron(scales, np.ones((2, 2))) * (np.kron(pooled, np.ones((2, 2))) == X),
        "gathered": X[[3, 1]],
        "scattered": scattered,
        "sorted": np.sort(X),
        "best": np.take_along_axis(X, best_at, 1),
        "best_at": best_at,
        "spectrum": np.fft.rfft(X),
        "solved": np.linalg.solve(np.tril(spd), X.reshape(2, 8)),
        "factor": np.linalg.cholesky(spd),
        "info": 0,
        "picked": X[1],
        "totals": [1, 2, 5],
        "doubled": 192,
        "next_state": -STATE,
    }


@pytest.mark.parametrize("path", [HERE / "every_thunk.json", *HERE.glob("v*/every_thunk.*")], ids=str)
def test_every_kind_of_thunk_means_what_numpy_says(path):
    executable = thunkrt.load(path) if path.suffix == ".thunk" else thunkrt.compile(path)
    names = [port.name for port in executable.entries["main"].results]
    results, expected = dict(zip(names, executable(X, 1, STATE), strict=True)), expected_results()
    assert results.keys() >= expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(results[name], value, rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("path", [HERE / "free_sizes.json", *HERE.glob("v*/free_sizes.*")], ids=str)
def test_free_sizes_mean_what_numpy_says(path):
    executable = thunkrt.load(path) if path.suffix == ".thunk" else thunkrt.compile(path)
    for x, scale, k, steps in [
        (X, STATE, 3, 7),
        (X.reshape(2, 8), STATE[1:2], 0, 2),
        (X[:3, :0], STATE[:0], 0, 3),
        (X[:1, :2], STATE[:2], 2, 3),
        (X[:1, :2], STATE[:2], 1, -2),
    ]:
        batch, half = len(x), x.shape[1] // 2
        best_at = np.argsort(-x)[:, :k]
        best = np.take_along_axis(x, best_at, 1)
        expected = [x * scale, x[:, half:], -x.ravel()[::-1], best, best_at, [batch, max(half, 3), 7], steps]
        for result, value in zip(executable(x, scale, np.int64(k)), expected, strict=True):
            assert result.shape == np.shape(value) and np.array_equal(result, value)
    with pytest.raises(ValueError, match="rows are cut in two"):
        executable(X[:, :3], STATE[:3], np.int64(1))
    with pytest.raises(ValueError, match=r"batch = 0 .* at least 1"):
        executable(X[:0], STATE, np.int64(1))


@pytest.mark.parametrize("path", [HERE / "model_parts.json", *HERE.glob("v*/model_parts.thunk")], ids=str)
def test_the_parts_of_other_models_mean_what_they_should(path):
    executable = thunkrt.load(path) if path.suffix == ".thunk" else thunkrt.compile(path)
    x = X[:2].reshape(4, 2)
    pooled, *results, reflected, solved, info, _ = executable(x)
    np.testing.assert_allclose(reflected, (np.eye(4) - 0.5) @ x, atol=1e-6)
    np.testing.assert_allclose((4 * np.eye(4) + np.eye(4, k=1) + np.eye(4, k=-1)) @ solved, x, atol=1e-6)
    assert info == 0
    assert pooled.ravel().tolist() == x.reshape(2, 4).max(1).tolist()
    assert [result.tolist() for result in results] == [
        *([[0, 0, 1], [0, 0, 2], [0, 0, 0]], [2]),
        *([1, 6, 0, 0, 0, 0, 0, 0], [2]),
        *([1, 0, 0], [1, 0, 1], [1, 2, 0], [2]),
        np.where(x[:, 1:] > 0, 20, 10).tolist(),
    ]


def test_a_stored_assertion_keeps_its_message():
    with pytest.raises(thunkrt.Error, match="there is no row 7"):
        thunkrt.load(HERE / "v2" / "every_thunk.thunk")(X, 7, STATE)


def test_a_file_asks_only_for_the_version_that_it_needs(tmp_path):
    def oldest_reader(path):
        return int.from_bytes(thunkrt.compile(path).to_bytes()[12:16], "little")

    assert [oldest_reader(version / "every_thunk.json") for version in VERSIONS] == [1, 2]
    listings = [json.loads(command("disassemble", version / "every_thunk.thunk")) for version in VERSIONS]
    assert [listing["version"] for listing in listings] == [1, 2]
    plain, updating = HERE / "custom_call.json", tmp_path / "updating.json"
    updating.write_text(plain.read_text().replace('"target"', '"starts_as": [0], "target"'))
    assert [oldest_reader(plain), oldest_reader(updating)] == [1, 2]


@pytest.mark.parametrize("version", VERSIONS, ids=str)
def test_recordings_give_their_results(version):
    recordings = [path for path in version.glob("*.thunk") if path.stem != "custom_call"]
    assert recordings
    for path in recordings:
        command("replay", path, "--rtol", "1e-4", "--atol", "1e-5")


@pytest.mark.parametrize("version", VERSIONS, ids=str)
def test_a_custom_call_keeps_its_target_and_configuration(version):
    golden, fresh = version / "custom_call.thunk", HERE / "custom_call.json"
    assert command("disassemble", golden) == command("disassemble", fresh)


@pytest.mark.parametrize("version", VERSIONS, ids=str)
def test_a_versions_files_cover_every_kind_that_it_has(version):
    def kinds(node):
        if isinstance(node, dict):
            return {node.get("thunk")} | kinds([*node.values()])
        return set().union(*map(kinds, node)) if isinstance(node, list) else set()

    covered = kinds([json.loads(command("disassemble", path)) for path in version.glob("*.thunk")]) - {None}
    union = (version / "program.fbs").read_text().split("union Spec {")[1].split("}")[0]
    assert {kind.replace("-", "") for kind in covered} == {
        name.split("=")[0].strip().lower() for name in union.split(",")
    }


@pytest.mark.parametrize("version", VERSIONS, ids=str)
def test_the_schema_only_grows(version):
    frozen = version / "program.fbs"
    subprocess.run(["flatc", "--conform", frozen, SCHEMA], check=True)

    # flatc overlooks a renamed field and a dropped last value: each old word must still be there, in order.
    def words(path):
        return " ".join(line.split("//")[0] for line in path.read_text().splitlines()).replace(",", " ").split()

    remaining = iter(words(SCHEMA))
    assert all(word in remaining for word in words(frozen))
