# Runs libraries written for ONNX Runtime on thunkrt.ort, checks their results and times both. See --help.
clients="$CACHE/clients" requirements=tools/requirements/clients.txt
(
  flock 9
  install_environment "$ROOT/tools/requirements/clients.yml" "$clients"
  cmp -s "$requirements" "$clients/requirements.txt" && exit
  "$clients/bin/pip" install $QUIET --requirement "$requirements"
  "$clients/bin/pip" uninstall --quiet --yes onnxruntime
  "$clients/bin/pip" install --quiet --no-deps --upgrade --target "$clients/reference" "$(grep '^onnxruntime=' "$requirements")"
  cp "$requirements" "$clients/requirements.txt"
) 9>"$clients.lock" >&2

build thunkrt_python
exec "$clients/bin/python" tools/clients/side_by_side.py "$ROOT/build/python" "$clients/reference" "$@"
