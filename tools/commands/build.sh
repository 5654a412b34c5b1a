# Builds build/bin/thunkrt and everything else, or the named CMake targets.
build "$@"
