# Fuzzes the file readers with libFuzzer, ASan and UBSan: [SECONDS [TARGET]...]; 1200 s each by default.
seconds="${1:-1200}"
targets=("${@:2}")
((${#targets[@]})) || targets=(thunk hlo onnx sequence tensors)
folder="$ROOT/build/fuzz"

# libFuzzer needs Clang, which borrows GCC's standard library and system headers.
triple="$(uname -m)-conda-linux-gnu"
flags="--target=$triple --gcc-toolchain=$TOOLCHAIN --sysroot=$TOOLCHAIN/$triple/sysroot -g1 -w"
flags+=" -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
CC=clang-22 CXX=clang++-22 cmake --preset dev -B "$folder" \
  -DCMAKE_C_FLAGS="$flags" -DCMAKE_CXX_FLAGS="$flags" >&2
cmake --build "$folder" --parallel "${THUNKRT_JOBS:-$(nproc)}" --target fuzzer mutate >&2

export ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
mkdir -p "$folder/findings"
failed=0
for target in "${targets[@]}"; do
  "$folder/bin/mutate" "$target" 0 "$folder/corpus/$target"
  THUNKRT_FUZZ_TARGET="$target" "$folder/bin/fuzzer" -max_total_time="$seconds" -timeout=20 \
    -max_len=65536 -artifact_prefix="$folder/findings/$target-" "$folder/corpus/$target" || failed=1
done
exit "$failed"
