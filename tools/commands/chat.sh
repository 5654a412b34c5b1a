# Streams SmolLM2-135M-Instruct's answers to the arguments, or to each line of the input (examples/chat).
models="$CACHE/models" llama="$CACHE/llama"
made=(smollm2_int8.onnx smollm2_vocabulary.gguf)
[[ -f "$models/${made[0]}" && -f "$models/${made[1]}" ]] || ./dev models --make-only "${made[@]}" >&2
install_environment "$ROOT/tools/requirements/llama.yml" "$llama"
build thunkrt_command thunkrt

build/bin/thunkrt compile "$models/${made[0]}" --state -o build/chat.thunk
"$CXX" -std=c++20 -O1 examples/chat/*.cc -o build/bin/chat -Iapi/include -isystem "$llama/include" \
  -Lbuild/lib -lthunkrt "$llama/lib/libllama.so" -Wl,-rpath,"$ROOT/build/lib:$llama/lib",--allow-shlib-undefined
exec build/bin/chat build/chat.thunk "$models/${made[1]}" "$@"
