"""Standing in for the package `onnxruntime`."""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

from thunkrt.ort._environment import VERSION

_NAME = "onnxruntime"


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
    sys.meta_path.append(_DistributionFinder())


class _DistributionFinder:
    """Answers the libraries that ask `importlib.metadata` whether ONNX Runtime is installed, unless it is."""

    def find_spec(self, *_: object) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        if getattr(context, "name", None) != _NAME:
            return
        from importlib.metadata import Distribution

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                return f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {VERSION}\n" if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        yield StandIn()
