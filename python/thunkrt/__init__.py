"""Compiles JAX functions and ONNX models to .thunk files, and runs them on NumPy arrays.

Only `export`, `jit`, `rebuild` and `generic_form` need JAX, and they import it when they are called.
"""

from thunkrt import _room, _runtime  # noqa: F401 (_room guards the import after it)
from thunkrt._compile import compile
from thunkrt._entry import Entry
from thunkrt._executable import Executable, load
from thunkrt._export import Function, Spec, export
from thunkrt._jit import jit
from thunkrt._log import set_log
from thunkrt._mlir import generic_form
from thunkrt._port import Port
from thunkrt._state import State
from thunkrt._trees import rebuild
from thunkrt.errors import Error, ErrorCode

__all__ = [
    "Entry",
    "Error",
    "ErrorCode",
    "Executable",
    "Function",
    "Port",
    "Spec",
    "State",
    "compile",
    "export",
    "generic_form",
    "jit",
    "load",
    "rebuild",
    "set_log",
]
__version__ = _runtime.version()
