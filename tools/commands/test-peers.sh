# Runs the tests that check results against JAX and the other engines. Arguments go to pytest.
build thunkrt_python example_jax_to_cpp
python="$(python_with peers)"
export THUNKRT="$ROOT/build/bin/thunkrt" PYTHONPATH="$ROOT/build/python"
exec "$python" -m pytest -q -p no:cacheprovider "${@:-tests/peers}"
