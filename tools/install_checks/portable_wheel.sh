# The wheel that ./dev wheel makes is what its name says, has not grown, and stands in for ONNX Runtime with NumPy alone.

# The aim is the size of ONNX Runtime 1.32's wheel. The whole of oneDNN, as conda builds it, is over half of ours.
readonly aim_bytes=27780211 max_bytes=34000000

tools="$(dirname "$(python_with packaging)")"
peers="$(python_with peers)"
as_user ./dev wheel --config-settings cmake.define.THUNKRT_DEVELOPER=ON --wheel-dir "$WORK"
cd "$WORK"
platform="manylinux_2_28_$(uname -m)"
wheel="$(ls thunkrt-*-cp312-abi3-"$platform".whl)"

# auditwheel names the oldest platform that the wheel suits.
verdict="$("$tools/auditwheel" show "$wheel" | tr '\n' ' ')"
[[ "$verdict" =~ following\ +platform\ +tag:\ +\"manylinux_2_(17|2[4-8])_ ]] || { echo "$verdict" >&2 && exit 1; }
python -m zipfile --extract "$wheel" unpacked
"$tools/abi3audit" --strict --assume-minimum-abi3 3.12 unpacked/thunkrt/*.abi3.so
python "$ROOT/tools/install_checks/check_floor.py" unpacked

bytes="$(stat --format=%s "$wheel")"
echo "$wheel has $bytes bytes, $((100 * bytes / aim_bytes))% of ONNX Runtime's; the limit is $max_bytes"
((bytes <= max_bytes))

python -m venv venv
as_user venv/bin/pip install --quiet --no-compile "$wheel"
"$peers" -c 'import onnx
text = """<ir_version: 10, opset_import: ["": 21]> g (float16[n] x) => (float16[n] y) {y = Add(x, x)}"""
onnx.save(onnx.parser.parse_model(text), "twice.onnx")'
cat >client.py <<'END'
import importlib.metadata, onnxruntime, onnxruntime.transformers.io_binding_helper
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
print(*onnxruntime.InferenceSession("twice.onnx").run(None, {"x": [1.5, 2]})[0])
END
for start in cold warm; do
  [[ "$(as_user THUNKRT_MODEL_CACHE=cache venv/bin/python -m thunkrt.ort client.py)" == "3.0 4.0" ]]
done
echo "the wheel runs a program written for ONNX Runtime"
