# Shell functions for ./dev and its commands. ROOT is the checkout.

# Checkouts share one cache, so a second clone installs and compiles nothing twice.
CACHE="${THUNKRT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/thunkrt}"
TOOLCHAIN="$CACHE/env"
# Downloads show their progress only on a terminal.
if [[ -t 2 ]]; then QUIET=; else QUIET=--quiet; fi

# install_environment FILE PREFIX: installs the conda packages that FILE lists.
install_environment() {
  local file="$1" prefix="$2" stamp="$2/installed.yml" manager
  cmp -s "$file" "$stamp" && return
  if ! manager="$(type -P micromamba || type -P mamba || type -P conda)"; then
    echo "dev: install micromamba (https://mamba.readthedocs.io), mamba or conda, and put it on PATH" >&2
    exit 2
  fi
  echo "dev: installing ${file#"$ROOT"/} into $prefix" >&2
  local packages verb=create
  mapfile -t packages < <(sed -n '/^dependencies:/,$s/^  - //p' "$file")
  if [[ "$(uname -m)" == aarch64 ]]; then packages=("${packages[@]/linux-64/linux-aarch64}"); fi
  if [[ -d "$prefix/conda-meta" ]]; then verb=install; fi
  "$manager" "$verb" --yes $QUIET --prefix "$prefix" \
    --override-channels --channel conda-forge "${packages[@]}" >&2
  cp "$file" "$stamp"
}

enter_environment() {
  mkdir -p "$CACHE"
  (flock 9 && install_environment "$ROOT/environment.yml" "$TOOLCHAIN") 9>"$CACHE/install.lock"
  export HOST_PATH="${HOST_PATH:-$PATH}"
  export PATH="$TOOLCHAIN/bin:$PATH"
  export CC="$TOOLCHAIN/bin/$(uname -m)-conda-linux-gnu-gcc"
  export CXX="$TOOLCHAIN/bin/$(uname -m)-conda-linux-gnu-g++"
  export CMAKE_PREFIX_PATH="$TOOLCHAIN"
  export CCACHE_DIR="$CACHE/ccache" CCACHE_BASEDIR="$ROOT" CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  export PYTHONDONTWRITEBYTECODE=1
}

# build [TARGET]...: configures if need be, then builds the targets, or everything.
build() {
  [[ -f "$ROOT/build/build.ninja" ]] || cmake -S "$ROOT" --preset dev >&2
  cmake --build "$ROOT/build" --parallel "${THUNKRT_JOBS:-$(nproc)}" ${1:+--target "$@"} >&2
}

# build_instrumented FOLDER FLAGS TARGET...: builds with ASan and UBSan. Clang does it, for libFuzzer's
# sake, and borrows GCC's standard library and system headers.
build_instrumented() {
  local folder="$1" flags="$2" triple
  triple="$(uname -m)-conda-linux-gnu"
  flags+=" --target=$triple --gcc-toolchain=$TOOLCHAIN --sysroot=$TOOLCHAIN/$triple/sysroot -g1 -w -DNDEBUG"
  flags+=" -fsanitize=address,undefined -fno-sanitize-recover=all"
  CC=clang-22 CXX=clang++-22 cmake --preset dev -B "$folder" -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_FLAGS="$flags" \
    -DCMAKE_CXX_FLAGS="$flags -isystem $TOOLCHAIN/include -include $ROOT/cmake/uninstrumented_libraries.h" >&2
  cmake --build "$folder" --parallel "${THUNKRT_JOBS:-$(nproc)}" --target "${@:3}" >&2
  # Tests and inputs ask for more memory than there is, and expect a status.
  export ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
}

# python_with NAME: prints the interpreter of a virtual environment that holds
# tools/requirements/NAME.txt, installing it first.
python_with() {
  local folder="$CACHE/python-$1" requirements="$ROOT/tools/requirements/$1.txt"
  (
    flock 9
    cmp -s "$requirements" "$folder/requirements.txt" && exit
    "$TOOLCHAIN/bin/python" -m venv "$folder" &&
      "$folder/bin/pip" install $QUIET --requirement "$requirements" &&
      cp "$requirements" "$folder/requirements.txt"
  ) 9>"$folder.lock" >&2 || return
  echo "$folder/bin/python"
}

# onnx_cases: prints the folder of ONNX's tests, which are written once for each
# version of the script and of the packages.
onnx_cases() {
  local cases draft python
  cases="$CACHE/onnx-cases-$(cat tests/conformance/onnx_cases.py tools/requirements/peers.txt | sha256sum | cut -c1-12)"
  if [[ ! -d "$cases" ]]; then
    draft="$(mktemp -d "$cases.XXXXXX")" && python="$(python_with peers)" &&
      "$python" tests/conformance/onnx_cases.py "$draft" >&2 && mv -T "$draft" "$cases" || return
  fi
  echo "$cases"
}
