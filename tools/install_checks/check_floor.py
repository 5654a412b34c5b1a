"""Checks that binaries ask for no more of the system than manylinux_2_28 promises: check_floor.py FOLDER"""

import re
import subprocess
import sys
from pathlib import Path

NEWEST = {"GLIBC": (2, 28), "GCC": (7, 0, 0)}
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|util|gcc_s))\.so\.\d")


def faults_of(binary: Path, bundled: set[str]) -> list[str]:
    text = subprocess.check_output(["objdump", "--private-headers", binary], text=True)
    needed = re.findall(r"NEEDED +(\S+)", text)
    faults = [name for name in needed if name not in bundled and not SYSTEM_LIBRARY.fullmatch(name)]
    for library, lines in re.findall(r"required from (\S+):\n((?: +0x.*\n)+)", text):
        for version in [] if library in bundled else re.findall(r"(\S+)\n", lines):
            family, _, number = version.partition("_")
            if not re.fullmatch(r"[\d.]+", number) or tuple(map(int, number.split("."))) > NEWEST.get(family, ()):
                faults.append(f"{version} of {library}")
    return [f"{binary} needs {fault}" for fault in faults]


def main(folder: Path) -> None:
    binaries = [path for path in folder.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    assert binaries
    if faults := [fault for binary in binaries for fault in faults_of(binary, {path.name for path in binaries})]:
        sys.exit("\n".join(faults))
    print(f"{len(binaries)} binaries need no more than glibc 2.28 and the libgcc_s of GCC 7")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
