"""Measures how compiling and loading grow with a model, on chains and fans of 10,000 and 100,000 instructions.

Times are CPU seconds of the whole command, which a busy machine disturbs less than the clock. Growth is the cost of an
instruction in the largest model over that in the smallest: 1 is linear.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

SHAPE = "f32[8,8]"
DOT = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"


def elementwise_chain(size: int) -> Iterator[str]:
    """All of it could fuse."""
    for i in range(1, size):
        yield f"v{i} = {SHAPE} sine(v{i - 1})" if i % 2 else f"v{i} = {SHAPE} add(v{i - 1}, v0)"
    yield f"ROOT y = {SHAPE} negate(v{size - 1})"


def matmul_chain(size: int) -> Iterator[str]:
    """Every other instruction is a thunk."""
    for i in range(1, size):
        yield f"v{i} = {SHAPE} dot(v{i - 1}, v0), {DOT}" if i % 2 else f"v{i} = {SHAPE} tanh(v{i - 1})"
    yield f"ROOT y = {SHAPE} negate(v{size - 1})"


def fan(size: int, branch: str) -> Iterator[str]:
    """Branches that all read one value and are all live at once, until one concatenation joins them."""
    count = size // 4
    for i in range(count):
        yield f"c{i} = f32[] constant({i + 2})"
        yield f"b{i} = {SHAPE} broadcast(c{i}), dimensions={{}}"
        yield f"a{i} = {SHAPE} add(v0, b{i})"
        yield f"d{i} = {SHAPE} " + branch.replace("@", f"a{i}")
    yield f"ROOT y = f32[{8 * count},8] concatenate({', '.join(f'd{i}' for i in range(count))}), dimensions={{0}}"


MODELS: dict[str, Callable[[int], Iterator[str]]] = {
    "elementwise chain": elementwise_chain,
    "matmul chain": matmul_chain,
    "elementwise fan": lambda size: fan(size, "sine(@)"),
    "matmul fan": lambda size: fan(size, f"dot(@, v0), {DOT}"),
}


def cost(*command: str | Path) -> tuple[float, float]:
    """The CPU seconds and peak MiB of a command."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(thunkrt: Path, lines: Iterator[str], flags: list[str]) -> tuple[float, float, float]:
    """Seconds to compile, MiB to compile, and seconds to load, prepare and run once."""
    with tempfile.TemporaryDirectory() as folder:
        model, program = Path(folder, "m.hlo"), Path(folder, "m.thunk")
        model.write_text("\n".join(["HloModule m", "ENTRY main {", f"v0 = {SHAPE} parameter(0)", *lines, "}"]))
        seconds, memory = cost(thunkrt, "compile", model, "-o", program, *flags)
        return seconds, memory, cost(thunkrt, "replay", program, "--seed", "0")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"some of: {', '.join(MODELS)}")
    parser.add_argument("--thunkrt", type=Path, default=Path("build/bin/thunkrt"))
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("-O0", dest="flags", action="append_const", const="-O0", default=[])
    options = parser.parse_args()
    small, large = options.sizes
    print(f"| Model | Compile {small:,} | {large:,} | Growth | MiB | Load and run {small:,} | {large:,} | Growth |")
    print("|---|" + "---:|" * 7)
    for name in options.models:
        first, second = (measure(options.thunkrt, MODELS[name](size), options.flags) for size in options.sizes)
        compiling, loading = (
            f"{first[i]:.2f} | {second[i]:.2f} | {second[i] / first[i] * small / large:.1f}" for i in (0, 2)
        )
        print(f"| {name} | {compiling} | {second[1]:.0f} | {loading} |", flush=True)


if __name__ == "__main__":
    main()
