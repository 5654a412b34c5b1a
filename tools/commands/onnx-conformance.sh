# Runs the ONNX project's operator tests, and ours against ONNX Runtime. Arguments go to run_cases.py.
build thunkrt_command thunkrt_python
python="$(python_with peers)"
cases="$(onnx_cases)"
"$python" tests/conformance/run_cases.py "$cases"/{static,dynamic,further} "$@"
export THUNKRT="$ROOT/build/bin/thunkrt" PYTHONPATH="$ROOT/build/python"
"$python" -m pytest -q -p no:cacheprovider --ignore tests/peers/onnx/test_trained_models.py tests/peers/onnx
python="$(python_with trees)"
"$python" -m pytest -q -p no:cacheprovider tests/peers/onnx/test_trained_models.py
