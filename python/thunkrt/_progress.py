"""Showing that long work goes on."""

import sys
import time
from contextlib import suppress

_ERASE_LINE = "\r\033[K"


class Progress:
    """Is called now and then during some work. Once that has lasted a second, a terminal shows its running time."""

    def __init__(self, activity: str) -> None:
        self._activity = "".join(one if one.isprintable() else ascii(one)[1:-1] for one in activity)
        self._start = time.monotonic()
        self._shown_seconds = 0

    def __enter__(self) -> "Progress":
        return self

    def __call__(self) -> None:
        if (seconds := int(time.monotonic() - self._start)) > self._shown_seconds:
            self._shown_seconds = seconds
            _paint(f"thunkrt: {self._activity}... {seconds} s")

    def __exit__(self, *_: object) -> None:
        if self._shown_seconds:
            _paint("")


def _paint(line: str) -> None:
    # Standard error may be None, closed, or an object that only writes.
    with suppress(AttributeError, OSError, ValueError):
        if sys.stderr.isatty():
            sys.stderr.write(_ERASE_LINE + line)
            sys.stderr.flush()
