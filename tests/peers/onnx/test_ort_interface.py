"""thunkrt.ort beside ONNX Runtime: each scenario must give the same values on both, or raise the same class."""

import json
import os
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
import thunkrt.ort
from text_models import LOOP, classifier, parse, save_with_external_data, scaling

onnxruntime.set_default_logger_severity(4)

SEVERAL = parse("""(float[n,2] x, int64 k, float[?] u, float[2] w) => (float[n,2] y, float[] z, int64 j)
    <float[2] w = {1, 2}> {y = Add(x, w) z = Neg(x) j = Neg(k)}""")
X = np.arange(6, dtype=np.float32).reshape(3, 2)
FEED = {"x": X, "k": np.array(1), "u": X[0]}


def outcome_of(scenario, ort):
    try:
        return scenario(ort)
    except Exception as error:
        return error


def assert_same(got, want):
    if isinstance(got, Exception) and not isinstance(want, Exception):
        raise got
    assert type(got).__name__ == type(want).__name__, (got, want)
    if isinstance(want, np.ndarray):
        assert (got.dtype, got.shape, got.flags.writeable, got.flags.c_contiguous) == (want.dtype, want.shape, 1, 1)
        assert_same(got.tolist(), want.tolist())
    elif isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif isinstance(want, dict):
        assert_same([*got.items()], [*want.items()])
    elif not isinstance(want, Exception):
        assert got == (pytest.approx(want, rel=1e-5, abs=0) if isinstance(want, float) else want)


def agree(scenario, fails=False):
    want = outcome_of(scenario, onnxruntime)
    assert isinstance(want, Exception) == fails, want
    for _ in ("compiled", "cached"):
        assert_same(outcome_of(scenario, thunkrt.ort), want)


def session(ort, model=SEVERAL, configure=lambda options: None):
    options = ort.SessionOptions()
    configure(options)
    return ort.InferenceSession(model.SerializeToString(), options)


def ports(one):
    return [
        (p.name, p.type, p.shape) for p in one.get_inputs() + one.get_outputs() + one.get_overridable_initializers()
    ]


@pytest.mark.parametrize("names", [None, [], ["j"], ("j", "y", "j")])
@pytest.mark.parametrize(
    "change",
    [
        {},
        {"x": [[1, 2], [3, 4.5]]},
        {"x": np.asfortranarray(X)},
        {"x": X[::2]},
        {"x": X[:0]},
        {"x": np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(3, 2)},
        {"k": np.array([1, 2])},
        {"w": X[2]},
    ],
)
def test_runs(names, change):
    def scenario(ort):
        one = session(ort)
        return [one.run(names, feed) for feed in (FEED, FEED | change, FEED)]

    agree(scenario)


@pytest.mark.parametrize(
    ("names", "feed"),
    [
        (None, FEED | {"x": X.astype(np.float64)}),
        (None, FEED | {"k": np.array(1, np.int32)}),
        (None, FEED | {"x": X[0]}),
        (None, FEED | {"x": X.T}),
        (None, FEED | {"x": ((1, 2),)}),
        (None, FEED | {"k": None}),
        (None, FEED | {"other": X}),
        (None, FEED | {"w": X}),
        (None, {"x": X, "k": np.array(1), "other": X[0]}),
        (["other"], FEED),
        (["x"], FEED),
        ("other", FEED),
        ("y", FEED),
    ],
)
def test_bad_runs(names, feed):
    agree(lambda ort: session(ort).run(names, feed), fails=True)


@pytest.mark.parametrize(
    ("graph", "feed"),
    [
        ("(float[n] x, int64[1] i) => (float[1] y) {y = Gather(x, i)}", {"x": X[0], "i": np.array([7])}),
        ("(float[n] x, float[m] w) => (float[] y) {y = Add(x, w)}", {"x": X[0], "w": X[:, 0]}),
        ("(float[n] x, int64[1] s) => (float[] y) {y = Reshape(x, s)}", {"x": X[0], "s": np.array([5])}),
        ("(float[2] x, float[3] w) => (float[] y) {y = Add(x, w)}", {}),
        ("(float[2] x) => (float[] y) {y = Unheard(x)}", {}),
        ("(float[2] x) => (float[] y) {y = mine.Unheard(x)}", {}),
    ],
)
def test_failing_models(graph, feed):
    agree(lambda ort: session(ort, parse(graph)).run(None, feed), fails=True)


@pytest.mark.parametrize("source", ["/no/such.onnx", "/", b"abc", b"", 3, __file__])
def test_bad_sources(source):
    agree(lambda ort: ort.InferenceSession(source), fails=True)


def test_what_we_lack_is_refused_by_name():
    with pytest.raises(thunkrt.ort.capi.onnxruntime_pybind11_state.NotImplemented, match="string"):
        thunkrt.ort.InferenceSession(parse("(string[1] x) => (string[1] y) {y = StringConcat(x, x)}"))


def test_ports_and_metadata():
    model = onnx.ModelProto(domain="d", doc_string="about", producer_name="p")
    model.MergeFrom(SEVERAL)
    model.graph.doc_string = "graph"
    onnx.helper.set_model_props(model, {"characters": "a\n\u4e00\0b", "python.trees": "not JSON", "": ""})

    def scenario(ort):
        one = session(ort, model)
        meta = one.get_modelmeta()
        fields = {name: getattr(meta, name) for name in dir(onnxruntime.ModelMetadata) if name[0] != "_"}
        fields["custom_metadata_map"] = sorted(meta.custom_metadata_map.items())
        return ports(one), str(one.get_inputs()[0]), fields, one.get_providers(), one.get_provider_options()

    agree(scenario)
    model.model_version = 7
    agree(scenario)
    model.ir_version = 3  # Whose initializers cannot be overridden.
    agree(scenario)


@pytest.mark.parametrize("kind", ["bool", "int8", "uint16", "int64", "float16", "double"])
def test_element_types(kind):
    model = parse(f"(float[3,2] x) => ({kind}[3,2] y) {{y = Cast<to = {getattr(onnx.TensorProto, kind.upper())}>(x)}}")
    agree(lambda ort: (ports(one := session(ort, model)), one.run(None, {"x": X})))


@pytest.mark.parametrize(("kind", "labels"), [("int64", "[7, -1, 3]"), ("string", '["7", "cat", "\u00e9"]')])
def test_classifiers_give_text_and_maps(kind, labels):
    def scenario(ort):
        one = session(ort, classifier(kind, labels))
        return ports(one), [one.run(names, {"x": X - 2.2}) for names in (None, ["scores"], ["label"])]

    agree(scenario)


def test_ranks_that_are_open():
    model = parse("(float[] x) => (float[] y) {y = Softmax(x)}")
    agree(lambda ort: [one.run(None, {"x": x}) for one in [session(ort, model)] for x in (X, X[0], X[None], X.T, X)])


def test_dimensions_of_one_name_may_differ():
    model = parse("(float[n,n] x, float[n] v) => (float[?,?] y, float[?] u) {y = Transpose(x) u = Neg(v)}")
    feeds = [{"x": X[:2], "v": X[0]}, {"x": X, "v": X.ravel()}, {"x": X[:2], "v": X[0]}]
    agree(lambda ort: [one.run(None, feed) for one in [session(ort, model)] for feed in feeds])


@pytest.mark.filterwarnings("ignore:thunkrt compiles this model again")
def test_what_the_compiler_needs_fixed():
    convolve = parse("(float[1,1,6] x, float[1,1,k] w) => (float[1,1,?] y) {y = Conv(x, w)}")
    feeds = [{"x": X.reshape(1, 1, 6), "w": np.ones((1, 1, k), np.float32)} for k in (2, 3, 2)]
    agree(lambda ort: [one.run(None, feed) for one in [session(ort, convolve)] for feed in feeds])
    unsqueeze = parse("(float[3,2] x, int64[m] axes) => (float[] y) {y = Unsqueeze(x, axes)}")
    feeds = [{"x": X, "axes": np.array(axes)} for axes in ([0], [0, 3], [2])]
    agree(lambda ort: [one.run(None, feed) for one in [session(ort, unsqueeze)] for feed in feeds])


def test_a_session_outlives_its_file(tmp_path):
    def scenario(ort):
        onnx.save(SEVERAL, path := tmp_path / "model")
        one = ort.InferenceSession(path)
        path.unlink()
        return one._model_path, one.run(None, FEED | {"w": X[1]})

    agree(scenario)


@pytest.mark.parametrize("way", ["name", "denotation"])
@pytest.mark.parametrize("rows", [3, 2])
def test_free_dimension_overrides(way, rows):
    model = scaling(2, size=2)
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"

    def scenario(ort):
        key = "n" if way == "name" else "data_batch"
        one = session(ort, model, lambda options: getattr(options, f"add_free_dimension_override_by_{way}")(key, 3))
        return ports(one), one.run(None, {"x": X[:rows]})

    agree(scenario, fails=rows != 3)


def test_weights_from_the_options(tmp_path):
    external = onnx.load(save_with_external_data(scaling(2, size=2), tmp_path / "m.onnx"), load_external_data=False)
    folder_key = "session.model_external_initializers_file_folder_path"

    def scenario(ort):
        value, contents = ort.OrtValue.ortvalue_from_numpy(X[2]), X[1].tobytes()
        sessions = [
            session(ort, scaling(2, size=2), lambda o: o.add_initializer("w", value)),
            session(ort, external, lambda o: o.add_external_initializers(["w"], [value])),
            session(ort, external, lambda o: o.add_session_config_entry(folder_key, str(tmp_path))),
            session(
                ort,
                external,
                lambda o: o.add_external_initializers_from_files_in_memory(["weights.bin"], [contents], [8]),
            ),
        ]
        return [one.run(None, {"x": X}) for one in sessions]

    agree(scenario)


def test_denormals_are_flushed_on_request():
    def run(value):
        one = session(
            thunkrt.ort, scaling(2, 2), lambda o: o.add_session_config_entry("session.set_denormal_as_zero", value)
        )
        return one.run(None, {"x": np.full((1, 2), 2.0**-140, np.float32)})[0][0, 0]

    assert (run("0"), run("1")) == (2.0**-139, 0)


def test_an_optimised_model_and_a_profile_are_written(tmp_path):
    (tmp_path / "out").mkdir()
    options = thunkrt.ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "out/m.onnx")
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    one = thunkrt.ort.InferenceSession(save_with_external_data(scaling(2, size=2), tmp_path / "m.onnx"), options)
    assert_same(one.run(None, {"x": X}), onnxruntime.InferenceSession(tmp_path / "out/m.onnx").run(None, {"x": X}))
    with open(one.end_profiling()) as file:
        assert [event["name"] for event in json.load(file)] == ["session_initialization", "model_run"]


@pytest.mark.parametrize("kind", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_fields(kind):
    fields = [name for name, value in vars(getattr(onnxruntime, kind)).items() if isinstance(value, property)]
    agree(lambda ort: [getattr(v, "name", v) for v in (getattr(getattr(ort, kind)(), name) for name in fields)])
    agree(lambda ort: setattr(getattr(ort, kind)(), "misspelt", 1), fails=True)
    agree(lambda ort: setattr(getattr(ort, kind)(), "log_severity_level", "high"), fails=True)


def test_another_device_gets_a_warning_and_the_cpu():
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    for ort in (onnxruntime, thunkrt.ort):
        with pytest.warns(UserWarning, match="'CUDAExecutionProvider' is not in available provider names"):
            assert ort.InferenceSession(SEVERAL.SerializeToString(), None, providers).get_providers() == providers[1:]
    agree(lambda ort: ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0), fails=True)


def test_values():
    def scenario(ort):
        array = X.copy()
        value = ort.OrtValue.ortvalue_from_numpy(array)
        value.update_inplace(X + 1)
        made = ort.OrtValue.ortvalue_from_shape_and_type([2, 0], onnx.TensorProto.INT8)
        feed = {name: ort.OrtValue.ortvalue_from_numpy(one) for name, one in FEED.items()}
        results = session(ort).run_with_ort_values(["z"], feed)
        facts = "shape", "data_type", "element_type", "device_name", "is_tensor", "tensor_size_in_bytes", "numpy"
        described = [[getattr(one, fact)() for fact in facts] for one in (value, made, *results)]
        shared = [one.data_ptr() == array.ctypes.data for one in (value, ort.OrtValue.from_dlpack(array))]
        return array, described, shared, session(ort).run(None, feed)

    agree(scenario)


def bound_session(ort, x):
    one = session(ort)
    binding = one.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_cpu_input("k", FEED["k"])
    binding.bind_ortvalue_input("u", ort.OrtValue.ortvalue_from_numpy(X[0]))
    return one, binding


def test_bound_memory_is_read_and_written_at_each_run():
    def scenario(ort):
        x, y, z = X.copy(), np.zeros_like(X), ort.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32)
        one, binding = bound_session(ort, x)
        binding.bind_output("j")
        binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
        binding.bind_ortvalue_output("z", z)
        one.run_with_iobinding(binding)
        first = binding.copy_outputs_to_cpu()
        x += 10
        one.run_with_iobinding(binding)
        return first, y, z.numpy(), [output.numpy() for output in binding.get_outputs()]

    agree(scenario)


@pytest.mark.parametrize("target", [None, X.T, X[:2], X.astype(np.float64)])
def test_bad_bindings(target):
    def scenario(ort):
        one, binding = bound_session(ort, X)
        if target is not None:
            binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(target.copy()))
        one.run_with_iobinding(binding)

    agree(scenario, fails=True)


def test_run_async():
    def scenario(ort):
        answers = queue.Queue()
        one = session(ort, configure=lambda options: setattr(options, "intra_op_num_threads", 2))
        one.run_async(["y"], FEED, lambda *answer: answers.put(answer), "mine")
        return answers.get(timeout=60)

    agree(scenario)


def test_terminate_stops_a_run_until_it_is_cleared():
    one, options = session(thunkrt.ort, parse(LOOP)), thunkrt.ort.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    for trips in (2**62, 1):
        with pytest.raises(thunkrt.ort.capi._pybind_state.Fail, match="terminate flag"):
            one.run(None, {"x": X[0, 1:], "trips": np.array(trips)}, options)
    options.terminate = False
    assert one.run(None, {"x": X[0, 1:], "trips": np.array(1)}, options)[0] == pytest.approx(np.sin(1))


def test_threads_share_a_session():
    one = session(thunkrt.ort, parse("(float[] x) => (float[] y) {y = Neg(x)}"))
    arrays = [np.full((i % 3 + 1,) * (i % 4), i, np.float32) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert_same([*pool.map(lambda x: one.run(None, {"x": x})[0], arrays)], [np.array(-x) for x in arrays])


def test_install_serves_an_unedited_program(tmp_path):
    onnx.save(parse("() => (float[4] y) {y = RandomUniform<shape = [4]>()}"), tmp_path / "random.onnx")
    (tmp_path / "program.py").write_text("""
import importlib.metadata, importlib.util, pickle, sys
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
from thunkrt.ort.transformers.io_binding_helper import TypeHelper

assert "thunkrt" in onnxruntime.get_build_info() and importlib.util.find_spec("onnxruntime")
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
assert TypeHelper.ort_type_to_numpy_type("tensor(float)").__name__ == "float32"
try:
    onnxruntime.InferenceSession("missing.onnx")
except NoSuchFile as error:
    assert type(pickle.loads(pickle.dumps(error))) is onnxruntime.capi._pybind_state.NoSuchFile
    onnxruntime.set_seed(1)
    session = onnxruntime.InferenceSession(sys.argv[1])
    print(*(session.run(None, {})[0].tobytes().hex() for _ in range(2)), "onnx" in sys.modules)
""")
    command = [sys.executable, "-m", "thunkrt.ort", "program.py", "random.onnx"]
    environment = os.environ | {"PYTHONPATH": os.path.dirname(thunkrt.__path__[0])}
    first, second = (subprocess.check_output(command, cwd=tmp_path, env=environment).split() for _ in range(2))
    assert first == second and first[0] != first[1] and first[2] == b"False"


def test_the_quantiser_of_an_installed_runtime_still_works(tmp_path):
    onnx.save(parse("(float[3,2] x) => (float[3,3] y) {y = MatMul(x, w)}", w=X.T), tmp_path / "m.onnx")
    program = """
import sys, thunkrt.ort
thunkrt.ort.install()
from onnxruntime.quantization import quantize_dynamic
quantize_dynamic(sys.argv[1], sys.argv[1])
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "m.onnx"], check=True)
    assert "MatMulInteger" in [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node]
