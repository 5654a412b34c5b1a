# Runs any command with the toolchain on PATH.
exec "$@"
