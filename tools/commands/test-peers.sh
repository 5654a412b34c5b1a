# Checks results against the newest JAX, and exporting against the oldest too. Arguments go to pytest.
build thunkrt_command thunkrt_python example_jax_to_cpp
export THUNKRT="$ROOT/build/bin/thunkrt" PYTHONPATH="$ROOT/build/python"
python="$(python_with peers)"
"$python" -m pytest -q -p no:cacheprovider --ignore tests/peers/onnx "${@:-tests/peers}"
if (($# == 0)); then
  python="$(python_with oldest_jax)"
  "$python" -m pytest -q -p no:cacheprovider tests/peers/test_{export,jax_free_sizes}.py
fi
