# Runs the Ray Data example on a local cluster, and checks its score against JAX's.
build thunkrt_python
python="$(python_with ray)"
PYTHONPATH="$ROOT/build/python" exec "$python" -m pytest -q -p no:cacheprovider tests/ray "$@"
