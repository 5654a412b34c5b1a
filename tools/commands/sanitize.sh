# Runs the C++ tests under ASan and UBSan, and our own synchronisation under TSan: [address|thread]...
kinds=("$@")
((${#kinds[@]})) || kinds=(address thread)

# Tests ask for more memory than there is, and expect a status.
export ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS=allocator_may_return_null=1

for kind in "${kinds[@]}"; do
  case "$kind" in
    address) flags="-fsanitize=address,undefined -fno-sanitize-recover=all" pattern='[a-z_]*_test' filter='*' ;;
    # TSan cannot see oneTBB's own synchronisation, so these tests bring their own threads.
    thread) flags="-fsanitize=thread" pattern=runtime_test filter='TeamTest.*' ;;
    *) echo "usage: ./dev sanitize [address|thread]..." >&2 && exit 2 ;;
  esac
  folder="$ROOT/build/sanitize-$kind"
  # Instrumented code draws false warnings; the ordinary build has the true ones.
  cmake --preset dev -B "$folder" -DCMAKE_C_FLAGS="$flags" -DCMAKE_CXX_FLAGS="$flags -g1 -w" >&2
  mapfile -t tests < <(ninja -C "$folder" -t targets all | sed -n "s|^bin/\($pattern\): .*|\1|p")
  cmake --build "$folder" --parallel "${THUNKRT_JOBS:-$(nproc)}" --target "${tests[@]}" >&2
  for test in "${tests[@]}"; do "$folder/bin/$test" --gtest_brief=1 --gtest_filter="$filter"; done
done
