# Runs the C++ tests under ASan and UBSan, and our own synchronisation under TSan: [address|thread]...
kinds=("$@")
((${#kinds[@]})) || kinds=(address thread)

failed=0
for kind in "${kinds[@]}"; do
  case "$kind" in
    address)
      build_instrumented build/sanitized -O1 cpp_tests soak
      printf '%s\n' build/sanitized/bin/*_test | xargs -P "$(nproc)" -I{} env {} --gtest_brief=1 || failed=1
      build/sanitized/bin/soak 5 || failed=1
      ;;
    thread)
      build team_under_tsan
      build/bin/team_under_tsan --gtest_brief=1 --gtest_repeat=10 || failed=1
      ;;
    *) echo "usage: ./dev sanitize [address|thread]..." >&2 && exit 2 ;;
  esac
done
exit "$failed"
