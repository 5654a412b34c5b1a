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


def snippets():
    for page in ("README.md", "docs/embedding.md"):
        blocks = re.findall(r"^```cpp\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
        assert blocks, f"{page} shows no host"
        for number, code in enumerate(blocks):
            yield pytest.param(code, id=f"{page}-{number}")


@pytest.mark.parametrize("code", list(snippets()))
def test_snippet_compiles_and_runs(code, tmp_path):
    host = tmp_path / "host"
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/api/include"]
    link = ["-x", "none", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"]
    output_of(CXX, *flags, "-o", host, "-x", "c++", "-", *link, input=code)
    assert output_of(host, cwd=BUILD / "examples").strip()
