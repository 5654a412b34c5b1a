"""What the draws leave out for detectors' operators, and for those whose sizes depend on data."""

import numpy as np
import onnx
import onnxruntime
import pytest
import thunkrt
from against_runtime import check, make_model, node, run_thunkrt

IMAGE = np.ones((2, 1, 4, 4), np.float32)
BOX = np.float32([[0, 0, 2, 2]])


def compiled(graph, folder):
    """Ours and ONNX Runtime's, with any free sizes left free."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "own": 1]> m {graph}')
    onnx.save(model, folder / "model.onnx")
    return thunkrt.compile(folder / "model.onnx"), onnxruntime.InferenceSession(model.SerializeToString())


def assert_agree(engines, **inputs):
    got = engines[0](**inputs)
    for ours, theirs in zip(got if isinstance(got, tuple) else [got], engines[1].run(None, inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)


def test_a_detectors_head_runs_at_any_size(r, tmp_path):
    engines = compiled(
        """(float[1,5,h,w] x, float[n,4] boxes, float[n] scores) => (float[?,5,2,3] y) {
          zero = Constant<value_ints = [0]>()
          two = Constant<value_int = 2>()
          most = Constant<value_ints = [9223372036854775807]>()
          overlap = Constant<value_floats = [0.3]>()
          least = Constant<value_floats = [0.0]>()
          outer = Constant<value_ints = [0, 1]>()
          batch = Unsqueeze(boxes, zero)
          classes = Unsqueeze(scores, outer)
          rows = NonMaxSuppression(batch, classes, most, overlap, least)
          kept = Gather<axis = 1>(rows, two)
          rois = Gather(boxes, kept)
          images = Sub(kept, kept)
          y = RoiAlign<output_height = 2, output_width = 3>(x, rois, images)
        }""",
        tmp_path,
    )
    for count, height, width in (30, 9, 12), (0, 3, 3), (1, 1, 1), (200, 20, 7):
        boxes = np.sort(np.abs(r.floats(count, 2, 2)) * 6, axis=1).reshape(count, 4)
        assert_agree(engines, x=r.floats(1, 5, height, width), boxes=boxes, scores=r.floats(count))


def test_searches_run_at_any_size(r, tmp_path):
    engines = compiled(
        """(int64[a,b] x, bool[b] keep) => (int64[?,?] found, int64[?,?] kept, int64[?] values, int64[?] counts) {
          found = NonZero(x)
          kept = Compress<axis = -1>(x, keep)
          values, "", "", counts = Unique<sorted = 0>(x)
        }""",
        tmp_path,
    )
    for shape in (4, 9), (1, 1), (0, 3), (3, 0), (50, 2):
        x = r.integers(np.int64, *shape, low=-1, high=3)
        assert_agree(engines, x=x, keep=r.floats(shape[1]) > 0)


def test_a_function_may_pass_on_the_axis(tmp_path):
    engines = compiled(
        """(float[2,3] x) => (float[?,?] y) <bool[3] keep = {1, 0, 1}> { y = own.Pick<along = 1>(x, keep) }
        <domain: "own", opset_import: ["": 21]> Pick <along> (x, keep) => (y) {
          y = Compress<axis: int = @along>(x, keep)
        }""",
        tmp_path,
    )
    assert_agree(engines, x=np.float32([[1, 2, 3], [4, 5, 6]]))


@pytest.mark.parametrize(
    "x", [np.float32([np.nan, 0, -np.inf, -0.0, -np.nan, 1e-30]), np.uint64([2**63, 1, 2**64 - 1, 1])], ids=str
)
def test_unique_orders_awkward_numbers_as_numpy_does(x):
    got = run_thunkrt(make_model([node("Unique", "x", "y i inverse counts")], {"x": x}, {}, 21), {"x": x})
    for ours, theirs in zip(got, np.unique(x, True, True, True), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_deform_conv_runs_at_any_size(r, tmp_path):
    engines = compiled(
        """(float[n,2,h,w] x, float[3,2,3,1] k, float[n,6,h,w] offsets) => (float[n,3,h,w] y) {
          y = DeformConv<pads = [1, 0, 1, 0]>(x, k, offsets)
        }""",
        tmp_path,
    )
    for n, h, w in (2, 5, 4), (1, 1, 1), (0, 2, 3):
        assert_agree(engines, x=r.floats(n, 2, h, w), k=r.floats(3, 2, 3, 1), offsets=r.floats(n, 6, h, w))


@pytest.mark.parametrize("rank", [1, 3])
def test_deform_conv_of_other_ranks_blends_two_convolutions(r, rank):
    """ONNX Runtime has only rank 2. Here every tap moves a quarter of a pixel along the first axis."""
    x, w = r.floats(2, 3, *[4] * rank), r.floats(2, 3, *[2] * rank)
    offsets = np.zeros((2, 2**rank, rank, *[3] * rank), np.float32)
    offsets[:, :, 0] = 0.25
    inputs = {"x": x, "w": w, "offsets": offsets.reshape(2, -1, *[3] * rank)}
    (got,) = run_thunkrt(make_model([node("DeformConv", "x w offsets")], inputs, {}, 22), inputs)
    blended = {"x": 0.75 * x + 0.25 * np.concatenate([x[:, :, 1:], 0 * x[:, :, :1]], axis=2), "w": w}
    plain = make_model([node("Conv", "x w")], blended, {}, 22).SerializeToString()
    np.testing.assert_allclose(got, onnxruntime.InferenceSession(plain).run(None, blended)[0], atol=1e-5)


def test_a_box_may_be_far_larger_than_its_image(r):
    inputs = {"x": r.floats(1, 2, 5, 6), "boxes": np.float32([[-900.3, -20.2, 700.1, 300.9]]), "i": np.int64([0])}
    for mode in ("avg", "max"):
        check(node("RoiAlign", "x boxes i", mode=mode, output_width=2), inputs)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("RoiAlign", [IMAGE, BOX, np.int64([2])], "the batch index 2 is outside 0 to 1"),
        ("RoiAlign", [IMAGE, BOX * np.nan, np.int64([0])], "nan pixels is outside"),
        ("RoiAlign", [IMAGE, BOX * 1e30, np.int64([0])], "pixels is outside"),
        ("MaxRoiPool", [IMAGE, np.float32([[-1, 0, 0, 1, 1]])], "the batch index -1 is outside"),
        ("MaxRoiPool", [IMAGE, np.float32([[np.nan, 0, 0, 1, 1]])], "a batch index is NaN"),
        ("DeformConv", [IMAGE[:1], IMAGE[:1, :, :1, :1], IMAGE.reshape(1, 2, 4, 4) * np.nan], "an offset is NaN"),
        ("DeformConv", [IMAGE[:1], IMAGE[:1, :, :2, :1], IMAGE.reshape(1, 2, 4, 4)], ""),
        ("NonMaxSuppression", [BOX[None], IMAGE[:1, :, 0, :1], np.int64([1]), np.float32([2])], "threshold 2 is"),
        ("NonMaxSuppression", [BOX[None], IMAGE[:1, :, 0]], "the boxes"),
        ("Compress", [IMAGE, IMAGE > 0], "the condition cannot be"),
    ],
)
def test_a_bad_input_names_the_node(op, inputs, message, tmp_path):
    named = {f"x{i}": array for i, array in enumerate(inputs)}
    attributes = {"pooled_shape": [1, 1]} if op == "MaxRoiPool" else {}
    onnx.save(make_model([node(op, " ".join(named), name="culprit", **attributes)], named, {}, 22), tmp_path / "m.onnx")
    with pytest.raises(thunkrt.Error, match=rf"(?<!Padded){op} node culprit.*{message}"):
        thunkrt.compile(tmp_path / "m.onnx")(*inputs)


def test_stft_keeps_what_rounding_would_cancel():
    """The rounded Hann window leaves a constant 1e-8 of itself in each high bin. Kokoro divides by that."""
    window = (0.5 - 0.5 * np.cos(2 * np.pi * np.arange(20) / 20)).astype(np.float32)
    inputs = {"x": np.full((1, 20, 1), -0.03, np.float32)}
    model = make_model([node("STFT", "x step window")], inputs, {"step": np.int64(5), "window": window}, 20)
    exact = np.fft.rfft(window * inputs["x"].ravel().astype(np.float64))
    np.testing.assert_allclose(run_thunkrt(model, inputs)[0][0, 0, :, 0], exact.real, rtol=1e-5)


@pytest.mark.parametrize(("axis", "shape"), [(0, (3, 1, 1)), (1, (3, 2, 1)), (-1, (1, 4)), (0, (1, 1, 4))])
def test_a_scatter_by_broadcast_indices(r, axis, shape):
    inputs = {"x": r.floats(4, 3, 5), "i": r.integers(np.int64, *shape, low=-3, high=3), "u": r.floats(3, 2, 4)}
    nodes = [node("Expand", "i shape", "all"), node("ScatterElements", "x all u", axis=axis, reduction="add")]
    check(nodes, inputs, {"shape": np.int64([3, 2, 4])})
