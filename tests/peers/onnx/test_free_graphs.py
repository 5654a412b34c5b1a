"""Small graphs as exporters write them, compiled once and run against ONNX Runtime at several sizes."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
import thunkrt
from against_runtime import Random

both_levels = pytest.mark.parametrize("optimize", [True, False])
CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}, int64[1] back = {-1},
    int64[1] end = {9223372036854775807}, float[6] table = {1, 2, 4, 8, 16, 32}, bool yes = {1}>"""


def check(ports, nodes, calls, optimize, folder):
    """In a call, a tuple stands for floats of that shape. The graph gives y."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> m ({ports}) => (y) {CONSTANTS} {{ {nodes} }}'
    )
    onnx.save(model, folder / "model.onnx")
    ours = thunkrt.compile(folder / "model.onnx", optimize=optimize)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    theirs, random = onnxruntime.InferenceSession(model.SerializeToString(), options), Random()
    for call in calls:
        arguments = [random.floats(*x) if isinstance(x, tuple) else np.asarray(x) for x in call]
        (want,) = theirs.run(None, {port.name: x for port, x in zip(model.graph.input, arguments, strict=True)})
        np.testing.assert_allclose(ours(*arguments), want, rtol=1e-4, atol=1e-5, strict=True, err_msg=str(call))
    return ours


def shapes(*sizes):
    return [[shape] for shape in itertools.product(*sizes)]


GRAPHS = {
    "broadcast": (
        "float[a,b] p, float[c,d] q",
        "y = Add(p, q)",
        [[(2, 3), (2, 3)], [(1, 3), (2, 1)], [(0, 1), (1, 4)], [(1, 1), (0, 0)], [(1, 1), (1, 1)]],
    ),
    "a target of 0 copies": (
        "float[a,b] p, float[c] q",
        "s = Shape(q) t = Concat<axis = 0>(s, back) y = Reshape(p, t)",
        [[(4, 3), (6,)], [(4, 3), (0,)], [(4, 3), (1,)], [(0, 3), (2,)]],
    ),
    "squeeze if it can": (
        "float[a,b] x",
        """s = Shape(x) n = Gather(s, one) c = Equal(n, one)
        y = If(c) <then_branch = t () => (p) { p = Squeeze(x, second) },
                   else_branch = e () => (q) { q = Identity(x) }>""",
        shapes([0, 1, 3], [0, 1, 2]),
    ),
    "a branch guards its index": (
        "float[n] x",
        """n = Size(x) c = Greater(n, one)
        y = If(c) <then_branch = t () => (p) { p = Gather(x, one) },
                   else_branch = e () => (q) { q = ReduceSum<keepdims = 0>(x) }>""",
        shapes([0, 1, 2, 5]),
    ),
    "an input chooses the cache": (
        "bool c, float[n] past, float[m] x",
        """y = If(c) <then_branch = t () => (p) { p = Concat<axis = 0>(past, x) },
                      else_branch = e () => (q) { q = Neg(x) }>""",
        [[c, (n,), (2,)] for c in (True, False) for n in (0, 3)],
    ),
    "a branch on data captures sizes": (
        "float[n] x, int64[1] k",
        """s = Shape(x) total = ReduceSum<keepdims = 0>(x) limit = Cast<to = 1>(zero) c = Greater(total, limit)
        y = If(c) <then_branch = t () => (p) { u = Expand(total, s) p = Tile(u, k) },
                   else_branch = e () => (q) { q = Tile(x, k) }>""",
        [[(n,), [k]] for n in (0, 1, 2, 3, 9) for k in (0, 2)],
    ),
    "a loop over a free length": (
        "float[n,m] x",
        """s = Shape(x) n = Gather(s, zero) start = ReduceSum<keepdims = 0>(x, first)
        y = Loop(n, yes, start) <body = b (int64 i, bool goes, v) => (bool more, w) {
            more = Identity(goes) row = Gather(x, i) top = Gather(x, zero) w = Sum(v, v, row, top) }>""",
        shapes([0, 1, 4], [1, 3]),
    ),
    "a loop slides along": (
        "int64 n, bool c, float[1] x",
        """last, y = Loop(n, c, x) <body = b (int64 i, bool goes, float[1] v) => (bool more, float[1] w, float[1] r) {
            more = Identity(goes) j = Add(i, one) low = Unsqueeze(i, first) high = Unsqueeze(j, first)
            part = Slice(table, low, high) w = Add(v, part) r = Identity(w) }>""",
        [[n, c, (1,)] for n in (0, 1, 6) for c in (True, False)],
    ),
    "positions after a past": (
        "float[past] p, float[n] x",
        "a = Size(p) n = Size(x) b = Add(a, n) r = Range(a, b, one) rows = Gather(table, r) y = Add(rows, x)",
        [[(past,), (n,)] for past, n in ((0, 1), (2, 4), (5, 1), (6, 0), (9, 0))],
    ),
    "the ends of a row": (
        "float[n] x",
        "a = Slice(x, second, end) b = Slice(x, back, end) c = Slice(x, first, back) y = Concat<axis = 0>(a, b, c)",
        shapes([0, 1, 2, 5]),
    ),
    "a slice that arrives whole": (
        "float[a,b] x, int64[1] start, int64[1] stop, int64[1] axis, int64[1] step",
        "y = Slice(x, start, stop, axis, step)",
        [
            [shape, [start], [stop], [axis], [step]]
            for shape in ((3, 5), (0, 1))
            for start, stop in itertools.product((-(2**63), -2, 0, 1, 2**63 - 2), repeat=2)
            for axis, step in ((0, 1), (-1, 2), (1, -1), (0, -2), (1, 2**62))
        ],
    ),
    "axes that arrive": (
        "float[a,b,c] x, int64[2] axes",
        "m = ReduceMean<keepdims = 0>(x, axes) y = Unsqueeze(m, axes)",
        [[(2, 3, 4), list(axes)] for axes in ((0, 1), (2, 0), (-1, 1), (-2, -3))],
    ),
    "a size by way of floats": (
        "float[n] x",
        """s = Shape(x) f = Cast<to = 1>(s) share = Constant<value = float {0.7}>() g = Mul(f, share) h = Floor(g)
        k = Cast<to = 7>(h) y = Slice(x, first, k)""",
        shapes([0, 1, 2, 10, 30]),
    ),
    "an image as large as another": (
        "float[1,2,h,w] x, float[1,2,a,b] like",
        's = Shape(like) y = Resize<mode = "linear">(x, , , s)',
        [[(1, 2, 3, 4), (1, 2, a, b)] for a, b in ((3, 4), (1, 1), (7, 4), (2, 9))],
    ),
}


@both_levels
@pytest.mark.parametrize("name", GRAPHS)
def test_one_entry_agrees_at_every_size(name, optimize, tmp_path):
    check(*GRAPHS[name], optimize, tmp_path)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("broadcast", [np.zeros((2, 3), "f4"), np.zeros((4, 3), "f4")], "Add node.*a = 2.*'p'.*c = 4.*'q'"),
        ("axes that arrive", [np.zeros((2, 3, 4), "f4"), np.int64([1, -2])], "ReduceMean node.*repeat"),
        ("axes that arrive", [np.zeros((2, 3, 4), "f4"), np.int64([1, 3])], "'axes'.*has no axis"),
        ("a loop slides along", [7, True, np.zeros(1, "f4")], "Slice node.*start 6 is outside"),
        ("positions after a past", [np.zeros(5, "f4"), np.zeros(2, "f4")], "Gather node.*index 6 is outside"),
    ],
)
def test_bad_sizes_fail_the_call(name, arguments, message, tmp_path):
    ports, nodes, _ = GRAPHS[name]
    executable = check(ports, nodes, [], True, tmp_path)
    with pytest.raises((thunkrt.Error, ValueError), match=message):
        executable(*arguments)
