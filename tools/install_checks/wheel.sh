# Sourced by ./dev test-install. Installs the Python package in a clean environment of the system's
# Python, from a wheel and, if FROM_GIT is 1, from git, and runs the digits model with it.

venv="$WORK/venv"
# The settings of ./dev build, with which ccache already holds all but the two Python modules.
cached=(--config-settings cmake.define.THUNKRT_DEVELOPER=ON)

check_package() {
  local digits="$WORK/digits"
  as_user "$venv/bin/thunkrt" compile "$digits/digits.hlo" --weights "$digits/weights.safetensors" \
    -o "$WORK/digits.thunk"
  as_user "$venv/bin/python" "$WORK/check_package.py" "$digits" "$WORK/digits.thunk"
}

cd "$WORK"
cp -r "$ROOT/examples/digits" "$ROOT/tools/install_checks/check_package.py" .
as_user /usr/bin/python3 -m venv "$venv"
# The oldest JAX, since the system's Python may be too old for the newest.
as_user "$venv/bin/pip" install --quiet --no-compile safetensors "$(grep '^jax=' "$ROOT/tools/requirements/oldest_jax.txt")"

as_user "$venv/bin/pip" wheel --quiet --no-deps "${cached[@]}" --wheel-dir "$WORK/dist" "$ROOT"
as_user "$venv/bin/pip" install --quiet "$WORK"/dist/thunkrt-*.whl
check_package
grep -q Apache "$venv"/lib/python*/site-packages/thunkrt/libs/licenses/onednn/LICENSE
cmp "$ROOT/NOTICE" "$venv"/lib/python*/site-packages/thunkrt-*.dist-info/licenses/NOTICE
echo "the wheel runs the digits model"

if ((FROM_GIT)); then
  as_user "$venv/bin/pip" uninstall --quiet --yes thunkrt
  as_user "$venv/bin/pip" install --quiet "${cached[@]}" "git+$GIT_URL"
  check_package
  echo "the package installed from git runs the digits model"
fi
