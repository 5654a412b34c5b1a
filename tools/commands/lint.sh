# Runs clang-format, clang-tidy, ruff, mypy and the include rules on everything, or on the named files.
build cmake_object_order_depends_target_thunkrt_serialization  # The generated headers.
python tools/lint.py "$CACHE" "$@"
