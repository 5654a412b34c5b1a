# Runs ONNX's cases, and those in any [FOLDER]..., at -O0 and under each back end and schedule.
build thunkrt_command
cases="$(onnx_cases)"
printf '%s\0' \
  --compile-flags=-O0 \
  --replay-flags= \
  --replay-flags='--backend onednn --schedule task-graph --threads 2' \
  --replay-flags='--backend highway --schedule in-order' |
  xargs -0 -n 1 -P "$(nproc)" --verbose python tests/conformance/run_cases.py \
    "$cases"/{static,dynamic,further} "$@"
