# Times thunkrt beside other engines. See ./dev bench --help.
build thunkrt_command bind_time host_memory memory_bandwidth _runtime
install_environment "$ROOT/tools/requirements/llama.yml" "$CACHE/llama"
python="$(python_with peers)"
PYTHONPATH="$ROOT/bench:$ROOT/bench/workloads:$ROOT/build/python" exec "$python" -m compare --cache "$CACHE" "$@"
