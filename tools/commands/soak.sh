# Loads, runs and cancels from 16 callers for SECONDS (600), in MODE threads, one-cpu or tbb.
build soak
build/bin/soak "${1:-600}" "${2:-threads}"
