# Installs the library, its headers and the command under PREFIX; --library-only skips the command.
if [[ "${1:-}" == --library-only ]]; then
  targets=(thunkrt) selection=(--component library)
  shift
else
  targets=(thunkrt thunkrt_command) selection=()
fi
if (($# != 1)); then
  echo "usage: ./dev install [--library-only] PREFIX" >&2
  exit 2
fi
prefix="$(cd "$OLDPWD" && realpath --canonicalize-missing "$1")"
build "${targets[@]}"
cmake --install build --prefix "$prefix" "${selection[@]}"
