# Makes the pretrained ONNX models, and checks all or the named ones against ONNX Runtime. --make-only [FILE]... checks none.
exporters="$CACHE/exporters"
files=()
if [[ "${1:-}" == --make-only ]]; then files=("${@:2}"); fi
export PYTHONPATH="$ROOT/bench"
(
  flock 9
  install_environment "$ROOT/tools/requirements/exporters.yml" "$exporters"
  "$exporters/bin/pip" install $QUIET --requirement tools/requirements/exporters.txt
  "$exporters/bin/python" -m venv --system-site-packages "$exporters/model_builder"
  "$exporters/model_builder/bin/pip" install $QUIET --requirement tools/requirements/model_builder.txt
  "$exporters/bin/python" tools/models/export.py "$CACHE/models" "${files[@]}"
) 9>"$exporters.lock"
[[ "${1:-}" == --make-only ]] && exit

build thunkrt_command example_speech
python="$(python_with peers)"
exec "$python" tools/models/check.py "$CACHE/models" "$@"
