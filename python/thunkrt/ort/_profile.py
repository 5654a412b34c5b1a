"""The file that `enable_profiling` asks for."""

import json
import os
import threading
import time
from typing import Any

# As ONNX Runtime's, which bounds the memory of a session that never ends its profile.
_MAX_EVENTS = 1_000_000


class Profile:
    """A session's start and its runs, as a Chrome trace. `thunkrt bench --profile` looks inside a run."""

    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_ns // 10**6 % 1000:03}.json"
        self._events: list[dict[str, Any]] = []

    def add(self, name: str, start_ns: int) -> None:
        if len(self._events) < _MAX_EVENTS:
            times = {"ts": (start_ns - self.start_ns) // 1000, "dur": (time.time_ns() - start_ns) // 1000}
            place = {"pid": os.getpid(), "tid": threading.get_native_id()}
            self._events.append({"cat": "Session", "name": name, "ph": "X", **times, **place, "args": {}})

    def write(self) -> str:
        with open(self._path, "w") as file:
            json.dump(self._events, file)
        return self._path
