# Fuzzes the file readers with libFuzzer, ASan and UBSan: [SECONDS [TARGET]...]; 1200 s each by default.
seconds="${1:-1200}"
targets=("${@:2}")
((${#targets[@]})) || targets=(thunk hlo onnx sequence tensors)

build_instrumented fuzzer mutate
mkdir -p "$INSTRUMENTED/findings"
failed=0
for target in "${targets[@]}"; do
  corpus="$INSTRUMENTED/corpus/$target"
  "$INSTRUMENTED/bin/mutate" "$target" 0 "$corpus"
  THUNKRT_FUZZ_TARGET="$target" "$INSTRUMENTED/bin/fuzzer" -max_total_time="$seconds" -timeout=20 \
    -max_len=65536 -entropic_scale_per_exec_time=1 \
    -artifact_prefix="$INSTRUMENTED/findings/$target-" "$corpus" || failed=1
done
exit "$failed"
