# Builds the wheel for Python 3.12 and later, in build/. Arguments go to pip.
python="$(python_with packaging)"
"$python" -m pip wheel $QUIET --no-deps --wheel-dir build "$@" . >&2
