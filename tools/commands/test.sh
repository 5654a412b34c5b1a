# Builds and runs the tests. Arguments go to ctest.
build
ctest --test-dir build --output-on-failure --parallel "$(nproc)" "$@"
