"""scikit-build-core, run in the toolchain that ./dev installs, so that pip needs no compiler or library of its own."""

import os
import platform
import subprocess
import sys
from typing import Any

from packaging import tags
from scikit_build_core import build
from scikit_build_core.build import build_sdist

__all__ = ["build_sdist", "build_wheel"]

# The glibc of environment.yml's sysroot. Every other library comes in the wheel, which ./dev test-install checks.
PLATFORM = "manylinux_2_28"


def _tag() -> str:
    own = next(tags.sys_tags())
    # Python 3.11 lacks what nanobind needs of the stable interface, and a free-threaded one has none.
    is_stable = sys.version_info >= (3, 12) and not own.abi.endswith("t")
    python = "cp312-abi3" if is_stable else f"{own.interpreter}-{own.abi}"
    return f"{python}-{PLATFORM}_{platform.machine()}"


def build_wheel(*args: Any, **kwargs: Any) -> str:
    # The flags were meant for another compiler.
    for name in ("CFLAGS", "CXXFLAGS", "LDFLAGS"):
        os.environ.pop(name, None)
    environment = subprocess.check_output(["bash", "dev", "exec", "env", "-0"])
    for assignment in environment.rstrip(b"\0").split(b"\0"):
        key, _, value = assignment.partition(b"=")
        os.environb[key] = value
    os.environ["SKBUILD_WHEEL_TAGS"] = _tag()
    if jobs := os.environ.get("THUNKRT_JOBS"):
        os.environ["CMAKE_BUILD_PARALLEL_LEVEL"] = jobs
    return str(build.build_wheel(*args, **kwargs))
