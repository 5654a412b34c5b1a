# Fuzzes the file readers with libFuzzer, ASan and UBSan: [SECONDS [TARGET]...]; 1200 s each by default.
seconds="${1:-1200}"
targets=("${@:2}")
((${#targets[@]})) || targets=(thunk hlo stablehlo onnx sequence tensors)

folder=build/instrumented
build_instrumented "$folder" "-O2 -fsanitize=fuzzer-no-link" fuzzer mutate
mkdir -p "$folder/findings"
failed=0
for target in "${targets[@]}"; do
  corpus="$folder/corpus/$target"
  "$folder/bin/mutate" "$target" 0 "$corpus"
  THUNKRT_FUZZ_TARGET="$target" "$folder/bin/fuzzer" -max_total_time="$seconds" -timeout=20 \
    -max_len=65536 -entropic_scale_per_exec_time=1 \
    -artifact_prefix="$folder/findings/$target-" "$corpus" || failed=1
done
exit "$failed"
