# Ranks sentences by their likeness to the first, with a pretrained ONNX model (examples/sentence_similarity).
build thunkrt_python
python="$(python_with similarity)"
PYTHONPATH="$ROOT/build/python" exec "$python" examples/sentence_similarity/similarity.py "$@"
