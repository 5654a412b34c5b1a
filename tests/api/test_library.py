"""libthunkrt as a host's compiler and linker see it."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["THUNKRT"]).parents[1]
LIBRARY = BUILD / "lib/libthunkrt.so"
CXX = os.environ.get("CXX", "c++")


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_exports_exactly_the_frozen_c_interface():
    nm = output_of(CXX, "-print-prog-name=nm").strip()
    lines = output_of(nm, "--dynamic", "--defined-only", LIBRARY).splitlines()
    exported = {line.split()[-1] for line in lines} - {"THUNKRT_0"}
    frozen = (Path(__file__).parent / "exported_symbols.txt").read_text().split()
    assert exported == {f"{name}@@THUNKRT_0" for name in frozen}


@pytest.mark.parametrize("page", ["README.md", "docs/embedding.md"])
def test_snippets_compile_and_run(page, tmp_path):
    snippets = re.findall(r"^```cpp\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert snippets
    host = tmp_path / "host"
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/api/include"]
    # A linker with a sysroot does not find the libraries that an uninstalled libthunkrt needs.
    link = ["-x", "none", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent},--allow-shlib-undefined"]
    for code in snippets:
        output_of(CXX, *flags, "-o", host, "-x", "c++", "-", *link, input=code)
        assert output_of(host, cwd=BUILD / "examples").strip()
