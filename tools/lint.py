"""Runs every linter on the named files, or on the whole project."""

import fcntl
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CLANG = "clang-22"
MACROS = {"-DNDEBUG", "-DABSL_DEFINE_UNQUALIFIED_STATUS_MACROS"}  # Those that every file has.
CPP_SUFFIXES = {".c", ".cc", ".h", ".hpp"}
PYTHON_SUFFIXES = {".py", ".pyi"}
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
THREADED_LIBRARY = re.compile(r'^\s*#\s*include\s+[<"]((?:oneapi/|tbb/|dnnl)[^">]*)', re.MULTILINE)

# The other rooms that each may include, as in docs/architecture.md. "runtime/*" is its top level alone,
# which is what a thunk sees. Rooms that are not listed may include any.
ROOMS = {
    "base": set(),
    "program": {"base"},
    "serialization": {"base", "program"},
    "machine": {"base"},
    "runtime": {"base", "program", "serialization", "machine"},
    "backends": {"base", "program", "machine", "runtime/*"},
    "thunks": {"base", "program", "machine", "runtime/*", "backends"},
    "api": {"base", "program", "serialization", "machine", "runtime"},
    "tensor_io": {"base"},
    "compiler": {"base", "program", "serialization"},
}
WITHOUT_ONEDNN_OR_TBB = {"base", "program", "serialization", "tensor_io", "compiler"}


def run(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


@cache
def includes_of(path: Path) -> list[Path]:
    """The project's own files that `path` includes."""
    names = INCLUDE.findall((ROOT / path).read_text())
    candidates = (folder / name for name in names for folder in (Path(), Path("api/include"), path.parent))
    return [candidate for candidate in candidates if (ROOT / candidate).is_file()]


def forbidden_includes(path: Path) -> list[str]:
    room = path.parts[0]
    allowed = {room, *ROOMS[room]}
    ours = [str(header) for header in includes_of(path) if not {header.parts[0], f"{header.parent}/*"} & allowed]
    return ours + (THREADED_LIBRARY.findall((ROOT / path).read_text()) if room in WITHOUT_ONEDNN_OR_TBB else [])


def check_rooms(files: list[Path]) -> bool:
    faults = [
        f"{path}: {path.parts[0]}/ may not include {header}"
        for path in files
        if path.parts[0] in ROOMS
        for header in forbidden_includes(path)
    ]
    print(*faults, sep="\n", end="\n" if faults else "")
    return not faults


def fingerprint(source: Path) -> str:
    """A hash of all that clang-tidy's verdict on `source` depends on."""
    seen, waiting = {source}, [source]
    while waiting:
        new = set(includes_of(waiting.pop())) - seen
        seen |= new
        waiting += new
    digest = hashlib.sha256()
    for path in [Path(".clang-tidy"), Path("environment.yml"), *sorted(seen)]:
        digest.update(str(path).encode() + (ROOT / path).read_bytes())
    return digest.hexdigest()


def clang_flags(command: str) -> list[str]:
    """What clang needs of a GCC command line: its headers, macros and language."""
    compiler, *words = (word for word in shlex.split(command) if not word.endswith("ccache"))
    toolchain = Path(compiler).parent.parent
    target = Path(compiler).name.rsplit("-", 1)[0]
    flags = ["-w"]
    if (toolchain / target / "sysroot").is_dir():
        flags += [f"--target={target}", f"--gcc-toolchain={toolchain}", f"--sysroot={toolchain / target / 'sysroot'}"]
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word == "-isystem":
            flags += [word, following]
        elif word.startswith(("-I", "-D", "-std=")):
            flags.append(word)
    return flags


def precompiled(command: str, folder: Path) -> list[str]:
    """Flags that stand in for the command's precompiled headers, which halve clang-tidy's time."""
    header = re.search(r"-include (\S+cmake_pch.hxx)", command)
    if header is None:
        return []
    text = Path(header[1]).read_text()
    stem = folder / hashlib.sha256((text + (ROOT / "environment.yml").read_text()).encode()).hexdigest()
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stem.with_suffix(".pch").exists():
            stem.with_suffix(".hpp").write_text(text)
            flags = [flag for flag in clang_flags(command) if not flag.startswith(("-I", "-D")) or flag in MACROS]
            options = ["-xc++-header", "-fpch-instantiate-templates", "-o", f"{stem}.pch"]
            run(CLANG, *flags, *options, stem.with_suffix(".hpp"))
    return ["-include-pch", str(stem.with_suffix(".pch"))]


def check_tidy(files: list[Path], passed: Path) -> bool:
    """`passed` holds an empty file for each fingerprint that is known to be clean."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    passed.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> bool:
        stamp = passed / fingerprint(source)
        if stamp.exists():
            return True
        flags = clang_flags(commands[ROOT / source]) + precompiled(commands[ROOT / source], passed)
        command = ["clang-tidy", "--quiet", str(source), "--", *flags]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print(done.stdout or done.stderr, end="", flush=True)
            return False
        stamp.touch()
        return True

    with ThreadPoolExecutor(int(os.environ.get("THUNKRT_JOBS", len(os.sched_getaffinity(0))))) as pool:
        return all(list(pool.map(check, [path for path in files if ROOT / path in commands])))


def check_types(files: list[Path]) -> bool:
    """Folders are checked one by one, since scripts in different ones may share a name."""
    sources = [path for path in files if path.parts[0] != "tests"]
    groups: dict[tuple[str, ...], list[Path]] = {}
    for path in sources:
        groups.setdefault(path.parts[:2] if path.parts[0] == "examples" else path.parts[:1], []).append(path)
    return all([run("mypy", "--no-error-summary", *group) for group in groups.values()])


def main(cache_folder: Path, names: list[str]) -> int:
    if not names:
        listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
        names = subprocess.run(listing, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()
    files = [Path(name).resolve().relative_to(ROOT) for name in names if Path(name).is_file()]
    cpp = [path for path in files if path.suffix in CPP_SUFFIXES]
    python = [path for path in files if path.suffix in PYTHON_SUFFIXES]
    verdicts = {}
    if python:
        verdicts["ruff check"] = run("ruff", "check", "--quiet", *python)
        verdicts["ruff format"] = run("ruff", "format", "--check", "--quiet", *python)
        verdicts["mypy"] = check_types(python)
    if cpp:
        verdicts["rooms"] = check_rooms(cpp)
        verdicts["clang-format"] = run("clang-format", "--dry-run", "--Werror", *cpp)
        verdicts["clang-tidy"] = check_tidy(cpp, cache_folder / "clang-tidy")
    for linter, clean in verdicts.items():
        print(f"{linter}: {'clean' if clean else 'FAILED'}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
