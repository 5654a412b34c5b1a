"""scikit-build-core, run in the toolchain that ./dev installs, so that pip needs no compiler or library of its own."""

import os
import platform
import subprocess
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import build_sdist

__all__ = ["build_sdist", "build_wheel"]

# The glibc of environment.yml's sysroot. Every other library comes in the wheel, which ./dev test-install checks.
PLATFORM = "manylinux_2_28"


def build_wheel(*args: Any, **kwargs: Any) -> str:
    # The flags were meant for another compiler.
    for name in ("CFLAGS", "CXXFLAGS", "LDFLAGS"):
        os.environ.pop(name, None)
    environment = subprocess.check_output(["bash", "dev", "exec", "env", "-0"])
    for assignment in environment.rstrip(b"\0").split(b"\0"):
        key, _, value = assignment.partition(b"=")
        os.environb[key] = value
    os.environ["_PYTHON_HOST_PLATFORM"] = f"{PLATFORM}_{platform.machine()}"
    if jobs := os.environ.get("THUNKRT_JOBS"):
        os.environ["CMAKE_BUILD_PARALLEL_LEVEL"] = jobs
    return str(build.build_wheel(*args, **kwargs))
