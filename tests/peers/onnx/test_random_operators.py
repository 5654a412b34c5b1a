"""Random operators: their distributions, and what decides their bits."""

import subprocess
from statistics import NormalDist

import numpy as np
import onnx
import pytest
import thunkrt
from against_runtime import THUNKRT

COUNT = 100_001
# The runs are seeded. A sound generator fails each test of fit for one seed in 10,000.
MOST_DEVIATIONS = 3.9
MOST_KOLMOGOROV_DISTANCE = 2.23 / COUNT**0.5
X = np.zeros(COUNT, np.float32)


@pytest.fixture
def saved(tmp_path):
    def save(graph):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 22]> m {graph}')
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


def are_uncorrelated(a, b):
    return abs(np.corrcoef(a, b)[0, 1]) < MOST_DEVIATIONS / COUNT**0.5


def has_share(outcomes, share):
    return abs(outcomes.mean() - share) <= MOST_DEVIATIONS * (share * (1 - share) / COUNT) ** 0.5


def one_node(text):
    return f"(float[n] x) => (y) {{ y = {text} }}"


@pytest.mark.parametrize(
    ("text", "dtype", "cdf"),
    [
        ("RandomUniformLike(x)", np.float32, lambda y: y),
        ("RandomUniformLike<low=-2.0, high=3.0, dtype=11>(x)", np.float64, lambda y: (y + 2) / 5),
        (f"RandomUniform<shape=[{COUNT}], dtype=10>()", np.float16, lambda y: y),
        ("RandomNormalLike(x)", np.float32, NormalDist().cdf),
        ("RandomNormalLike<dtype=11>(x)", np.float64, NormalDist().cdf),
        (f"RandomNormal<shape=[{COUNT}], mean=4.0, scale=0.5>()", np.float32, NormalDist(4, 0.5).cdf),
    ],
)
def test_distribution(saved, text, dtype, cdf):
    y = thunkrt.compile(saved(one_node(text)))(X, seed=1)
    assert (y.dtype, y.shape) == (dtype, X.shape)
    y = y.astype(np.float64)
    shares = np.array([cdf(value) for value in np.sort(y).tolist()])
    assert np.abs(shares - np.linspace(0, 1, COUNT)).max() < MOST_KOLMOGOROV_DISTANCE
    assert are_uncorrelated(y[1:], y[:-1])


def test_bernoulli(saved):
    chances = np.repeat(np.float32([0, 0.2, 1]), COUNT)
    never, some, always = thunkrt.compile(saved(one_node("Bernoulli<dtype=9>(x)")))(chances, seed=1).reshape(3, -1)
    assert not never.any()
    assert always.all()
    assert has_share(some, 0.2)


def test_multinomial(saved):
    shares = np.array([[0.1, 0.2, 0.7, 0], [0, 0.5, 0.25, 0.25]])
    logits = np.log(shares, where=shares > 0, out=np.full(shares.shape, -np.inf)) + 200
    model = saved(f"(float[n, 4] x) => (y) {{ y = Multinomial<sample_size={COUNT}>(x) }}")
    drawn = thunkrt.compile(model)(logits.astype(np.float32), seed=1)
    assert drawn.dtype == np.int32
    for row, expected in zip(drawn, shares, strict=True):
        assert all(has_share(row == i, share) for i, share in enumerate(expected))


def test_dropout(saved):
    drop = thunkrt.compile(
        saved("(float[n] x, float ratio, bool trains) => (y, m) { y, m = Dropout(x, ratio, trains) }")
    )
    y, kept = drop(X + 3, np.float32(0.25), np.True_, seed=1)
    np.testing.assert_array_equal(y, kept * 4)
    assert has_share(kept, 0.75)
    np.testing.assert_array_equal(drop(X + 3, np.float32(0.25), np.False_)[0], X + 3)
    with pytest.raises(thunkrt.Error, match=r"Dropout.*the ratio 1"):
        drop(X, np.float32(1), np.True_)


def test_the_callers_seed_decides_the_bits(saved):
    model = saved("(float[n] x) => (y, z) { y = RandomNormalLike(x) z = RandomNormalLike(x) }")
    draw = thunkrt.compile(model)
    y, z = draw(X, seed=2**64 - 1)
    assert are_uncorrelated(y, z)
    for threads in (1, 2, 3):
        np.testing.assert_array_equal(thunkrt.load(draw.to_bytes(), num_threads=threads)(X, seed=2**64 - 1), (y, z))
    np.testing.assert_array_equal(draw(X, seed=0), draw(X, seed=0))
    assert not np.array_equal(draw(X, seed=0), draw(X, seed=1))
    assert not np.array_equal(draw(X), draw(X))


def test_a_nodes_seed_comes_first(saved):
    first, second = (thunkrt.compile(saved(one_node(f"RandomUniformLike<seed={seed}>(x)"))) for seed in (0.0, 0.5))
    np.testing.assert_array_equal(first(X), first(X, seed=7))
    assert not np.array_equal(first(X), second(X))


def test_an_input_called_seed_is_still_an_input(saved):
    assert thunkrt.compile(saved("(int64 seed) => (y) { y = Neg(seed) }"))(seed=3) == -3


@pytest.mark.parametrize("seed", ["", ", seed=1.0"])
@pytest.mark.parametrize("trips", ["five", "n"])
def test_trips_differ(saved, trips, seed):
    model = saved(f"""(int64 n) => (y) <int64 five = {{5}}, bool on = {{1}}> {{
        y = Loop({trips}, on) <body = b (int64 i, bool go) => (bool again, float[3] drawn) {{
            again = Identity(go)
            drawn = RandomUniform<shape=[3]{seed}>() }}> }}""")
    assert len(np.unique(thunkrt.compile(model)(5, seed=1))) == 15


def test_stages_differ(saved):
    draw = thunkrt.compile(
        saved("""(float[n] x) => (y, z) {
            y = RandomUniformLike(x)
            places = NonZero(y)
            z = RandomUniformLike<dtype=1>(places) }""")
    )
    y, z = draw(X[:9], seed=1)
    assert len(np.unique([y, z[0]])) == 18
    np.testing.assert_array_equal(draw(X[:9], seed=1)[1], z)


def test_the_command_takes_a_seed_and_replays_a_recording(saved, tmp_path):
    def run(*arguments):
        subprocess.run([THUNKRT, "replay", *arguments, "--output", tmp_path / "y.npz"], check=True)
        with np.load(tmp_path / "y.npz") as results:
            return results["out0"]

    model = saved(one_node("RandomNormalLike(x)"))
    np.save(tmp_path / "x.npy", X)
    given = [model, "--input", tmp_path / "x.npy"]
    np.testing.assert_array_equal(run(*given, "--seed", "5"), thunkrt.compile(model)(X, seed=5))
    recorded = run(*given, "--record", tmp_path / "call.thunk")
    np.testing.assert_array_equal(run(tmp_path / "call.thunk"), recorded)
    assert not np.array_equal(run(*given), recorded)
