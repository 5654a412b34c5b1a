# Runs the ONNX project's operator tests, and ours against ONNX Runtime. Arguments go to run_cases.py.
build thunkrt_command thunkrt_python
python="$(python_with peers)"

# The cases are written once for each version of the script and of the packages.
cases="$CACHE/onnx-cases-$(cat tests/conformance/onnx_cases.py tools/requirements/peers.txt | sha256sum | cut -c1-12)"
if [[ ! -d "$cases" ]]; then
  draft="$(mktemp -d "$cases.XXXXXX")"
  "$python" tests/conformance/onnx_cases.py "$draft"
  mv -T "$draft" "$cases"
fi
"$python" tests/conformance/run_cases.py "$cases/static" "$@"
export THUNKRT="$ROOT/build/bin/thunkrt" PYTHONPATH="$ROOT/build/python"
"$python" -m pytest -q -p no:cacheprovider tests/peers/onnx
