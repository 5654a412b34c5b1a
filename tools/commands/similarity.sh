# Ranks sentences by their likeness to the first, with a pretrained ONNX model (examples/sentence_similarity).
build thunkrt_command
python="$(python_with similarity)"
exec "$python" examples/sentence_similarity/similarity.py "$@"
