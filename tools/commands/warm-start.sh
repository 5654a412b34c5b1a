# Times how soon a new process has its first result, beside ONNX Runtime. Needs the models of `./dev models`.
build thunkrt_python
python="$(python_with peers)"
PYTHONPATH="$ROOT/build/python" exec "$python" bench/warm_start.py "$CACHE/models"
