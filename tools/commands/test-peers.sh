# Checks results against the newest JAX, and exporting against the oldest too. Arguments go to pytest.
build thunkrt_command thunkrt_python example_jax_to_cpp
export THUNKRT="$ROOT/build/bin/thunkrt" PYTHONPATH="$ROOT/build/python"

# pytest_with REQUIREMENTS ARGUMENT...
pytest_with() {
  local python
  python="$(python_with "$1")"
  "$python" -m pytest -q -p no:cacheprovider "${@:2}"
}

if [[ "${1:-}" == tests/peers/libraries* ]]; then
  pytest_with jax_libraries "$@"
else
  pytest_with peers --ignore tests/peers/onnx --ignore tests/peers/libraries "${@:-tests/peers}"
fi
if (($# == 0)); then
  pytest_with jax_libraries tests/peers/libraries
  pytest_with oldest_jax tests/peers/test_{export,jax_callbacks,jax_free_sizes}.py
fi
