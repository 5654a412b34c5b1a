# Times thunkrt beside other engines. See ./dev bench --help.
build thunkrt_command host_memory
python="$(python_with peers)"
PYTHONPATH="$ROOT/bench:$ROOT/bench/workloads" exec "$python" -m compare --cache "$CACHE" "$@"
