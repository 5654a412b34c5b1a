"""Where the lines that models print go."""

import atexit
import sys
from collections.abc import Callable

from thunkrt import _runtime

_function: Callable[[str], object] | None = None


def set_log(function: Callable[[str], object] | None) -> None:
    """Gives `function` each line that any model prints, with no newline. `None` restores standard error.

    It may be called on any thread. What it raises goes to `sys.unraisablehook`, and the run goes on.
    """
    global _function
    _function = function
    _runtime.open_log()


def write(line: str) -> None:
    function = _function
    if function is None:
        sys.stderr.write(line + "\n")
    else:
        function(line)


atexit.register(_runtime.close_log)
