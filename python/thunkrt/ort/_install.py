"""Standing in for the package `onnxruntime`."""

import sys
import warnings
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from thunkrt.ort._environment import VERSION

_NAME = "onnxruntime"
# Its parts that are plain Python, and work on thunkrt too.
_TOOLS = {f"{_NAME}.{part}" for part in ("datasets", "quantization", "tools", "transformers")}


def install() -> None:
    """From now on `import onnxruntime` gives `thunkrt.ort`, in this process. Call it before importing its users."""
    ours = sys.modules["thunkrt.ort"]
    if sys.modules.get(_NAME) is ours:
        return
    if sys.modules.get(_NAME) is not None:
        message = "onnxruntime is imported already, and the modules that imported it keep it; call install() earlier"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    for name in [name for name in sys.modules if name.partition(".")[0] == _NAME]:
        del sys.modules[name]
    # Its submodules are then found in our folder. They hold only names, so that a second copy of one does no harm.
    sys.modules[_NAME] = ours
    sys.meta_path.insert(0, _Finder())


class _Finder:
    """Finds the tools of an installed ONNX Runtime, or else tells `importlib.metadata` that one is installed."""

    def __init__(self) -> None:
        self._installed = PathFinder.find_spec(_NAME)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if self._installed is None or name not in _TOOLS:
            return None
        return PathFinder.find_spec(name, self._installed.submodule_search_locations)

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        if self._installed is not None or getattr(context, "name", None) != _NAME:
            return
        from importlib.metadata import Distribution

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                return f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {VERSION}\n" if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        yield StandIn()
