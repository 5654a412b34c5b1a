# Checks random programs against the evaluator, and JAX's programs against JAX. Arguments go to pytest.
build thunkrt_command thunkrt_python compiler_test
THUNKRT_PROGRAMS="${THUNKRT_PROGRAMS:-20000}" build/bin/compiler_test --gtest_filter='Differential*'

export THUNKRT="$ROOT/build/bin/thunkrt" PYTHONPATH="$ROOT/build/python"
python="$(python_with peers)"
"$python" -m pytest -q -p no:cacheprovider tests/operations tests/peers/test_jax_{functions,programs}.py "$@"
python="$(python_with oldest_jax)"
"$python" -m pytest -q -p no:cacheprovider tests/peers/test_jax_functions.py "$@"
