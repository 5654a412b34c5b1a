"""The two ends of a pipe to a process that times one other engine on one case.

The worker prints a JSON object of figures once it is ready. Then, for each line that gives a number
of seconds, it times calls for that long and prints their median in microseconds.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

MIN_CALLS = 5


def median_us(call: Callable[[], object], seconds: float, min_calls: int = MIN_CALLS) -> float:
    call()
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline or len(samples) < min_calls:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1e6


def memory_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1]) * 1024


def serve(figures: dict[str, float], measure: Callable[[float], float]) -> None:
    """The worker's end. `measure` takes seconds and returns microseconds a call."""
    print(json.dumps(figures), flush=True)
    for line in sys.stdin:
        print(measure(float(line)), flush=True)


def pinned_to(cores: Sequence[int]) -> Callable[[], None]:
    return lambda: os.sched_setaffinity(0, cores)


class Worker:
    """The caller's end: runs `python -m MODULE ARGUMENT...` on some cores."""

    def __init__(self, module_and_arguments: Sequence[str], cores: Sequence[int]) -> None:
        self.command = [sys.executable, "-m", *module_and_arguments]
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, preexec_fn=pinned_to(cores)
        )
        self.figures: dict[str, float] = json.loads(self._read())

    def _read(self) -> str:
        assert self.process.stdout is not None
        if line := self.process.stdout.readline():
            return str(line)
        raise subprocess.CalledProcessError(self.process.wait(), self.command)

    def time(self, seconds: float) -> float:
        print(seconds, file=self.process.stdin, flush=True)
        return float(self._read())

    def close(self) -> None:
        self.process.communicate()
