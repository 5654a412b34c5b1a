# Runs a Python that has JAX, ONNX Runtime and OpenVINO.
python="$(python_with peers)"
exec "$python" "$@"
