# Compiles the digit classifier of examples/digits, checks it against JAX's results and times it.
build thunkrt_command
thunkrt=build/bin/thunkrt
example=examples/digits
program=build/digits.thunk

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

show $thunkrt compile $example/digits.hlo --weights $example/weights.safetensors -o $program
show $thunkrt replay $program --input $example/held_out.safetensors --expect $example/held_out.safetensors

# out1 has a digit for each image, and out2 counts those that are right.
results="$($thunkrt replay $program --input $example/held_out.safetensors)"
images="$(sed -n 's/^out1 s32\[\([0-9]*\)\].*/\1/p' <<<"$results")"
correct="$(sed -n 's/^out2 s32\[\][^0-9]*\([0-9]*\).*/\1/p' <<<"$results")"
timing="$($thunkrt bench $program --input $example/held_out.safetensors --json)"
median_us="$(sed -n 's/.*"median_us": *\([0-9.e+]*\).*/\1/p' <<<"$timing")"

awk -v correct="$correct" -v images="$images" -v us="$median_us" 'BEGIN {
  printf "\naccuracy: %d of %d held-out images (%.1f%%)\n", correct, images, 100 * correct / images
  printf "latency:  %.0f us for all of them, %.2f us an image\n", us, us / images
}'
