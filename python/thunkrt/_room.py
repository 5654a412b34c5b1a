"""Guards the import of the native modules, whose libraries end the process if memory runs out while they start."""

import mmap
import sys

# More than each one's libraries take, with all that they allocate.
_MEBIBYTES = {"_runtime": 96, "_compiler": 48}


def check_for(module: str) -> None:
    if f"thunkrt.{module}" not in sys.modules:
        try:
            mmap.mmap(-1, _MEBIBYTES[module] << 20, mmap.MAP_PRIVATE).close()
        except OSError:
            raise MemoryError(f"there is no room to import thunkrt.{module}") from None


check_for("_runtime")
