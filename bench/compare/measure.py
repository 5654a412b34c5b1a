"""Checks one case's results, then times every engine on it in turn."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from compare.suites import Case, Suite
from compare.worker import Worker, pinned_to

THUNKRT = Path(__file__).resolve().parents[2] / "build/bin/thunkrt"
HOST_MEMORY = THUNKRT.with_name("host_memory")

# Long enough for the engine that has just run to put its spinning threads to sleep.
PAUSE_SECONDS = 0.1
IDLE_GAP_US = 5000
OTHER_BUILD = "other build"


@dataclass
class Result:
    """For each engine or variant, the median of each round in microseconds, and figures that are not times of calls."""

    name: str
    rounds: dict[str, list[float]] = field(default_factory=dict)
    figures: dict[str, dict[str, float]] = field(default_factory=dict)

    def median(self, engine: str) -> float:
        return statistics.median(self.rounds[engine])

    @property
    def peer(self) -> str:
        """The fastest other engine."""
        return min((engine for engine in self.figures if engine != "thunkrt"), key=self.median)

    def ratios(self, slower: str, faster: str) -> list[float]:
        return [a / b for a, b in zip(self.rounds[slower], self.rounds[faster], strict=True)]

    @property
    def speedup(self) -> float:
        return statistics.median(self.ratios(self.peer, "thunkrt"))


def thunkrt(cores: Sequence[int], *arguments: str | Path | float, program: Path = THUNKRT) -> str:
    command = [str(program), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, preexec_fn=pinned_to(cores)).stdout


def variants(suite: Suite, back_to_back_us: float) -> dict[str, list[str]]:
    if not suite.in_depth:
        return {}
    spaced = ["--period-us", str(round(back_to_back_us + IDLE_GAP_US))]
    return {"sequential": ["--sequential"], "spaced": spaced, "spaced sequential": [*spaced, "--sequential"]}


def measure(case: Case, suite: Suite, folder: Path, rounds: int, seconds: float, other_build: Path | None) -> Result:
    cores = sorted(os.sched_getaffinity(0))[: suite.cores]
    program = folder / "case.thunk"
    files = {THUNKRT: program} | ({other_build: folder / "other.thunk"} if other_build else {})
    result = Result(case.name)
    reports: list[dict[str, float]] = []

    def bench(*flags: str, command: Path = THUNKRT) -> dict[str, float]:
        time.sleep(PAUSE_SECONDS)
        timing = ["--threads", str(len(cores)), "--callers", str(case.callers), "--seconds", str(seconds), *flags]
        printed = thunkrt(cores, "bench", files[command], "--input", case.data, "--json", *timing, program=command)
        report: dict[str, float] = json.loads(printed)
        # With several callers it is throughput that counts.
        return report | {"us": report["median_us"] if case.callers == 1 else 1e6 / report["calls_per_s"]}

    with ExitStack() as stack:
        peers = {name: stack.enter_context(closing(Worker(command, cores))) for name, command in case.peers.items()}
        weights = ["--weights", str(case.weights)] if case.weights and case.weights.exists() else []
        for command, file in files.items():
            thunkrt(cores, "compile", case.model, "-o", file, *weights, *case.compile_flags, program=command)
        thunkrt(cores, "replay", program, "--input", case.data, "--expect", case.data)
        for turn in range(rounds):
            for name, peer in peers.items():
                time.sleep(PAUSE_SECONDS)
                result.rounds.setdefault(name, []).append(peer.time(seconds))
            # Neither build always follows the peers.
            turns = {command: bench(command=command) for command in list(files)[:: -1 if turn % 2 else 1]}
            reports.append(turns[THUNKRT])
            result.rounds.setdefault("thunkrt", []).append(reports[-1]["us"])
            if other_build:
                result.rounds.setdefault(OTHER_BUILD, []).append(turns[other_build]["us"])
            for name, flags in variants(suite, reports[-1]["us"]).items():
                result.rounds.setdefault(name, []).append(bench(*flags)["us"])
        result.figures = {name: peer.figures for name, peer in peers.items()}
    result.figures["thunkrt"] = {
        "ready_ms": statistics.median(report["load_ms"] + report["first_run_ms"] for report in reports),
        "temp_bytes": reports[0]["temp_bytes"],
        "peak_rss_bytes": max(report["peak_rss_bytes"] for report in reports),
        "data_bytes": program.stat().st_size + case.data.stat().st_size + reports[0]["temp_bytes"],
    }
    if "peak_rss_bytes" in result.figures[result.peer]:
        result.figures["thunkrt"]["host_rss_bytes"] = float(thunkrt(cores, program, program=HOST_MEMORY))
    return result


def empty_program_rss(folder: Path) -> float:
    """The resident memory of the command when its program has nothing to do."""
    (folder / "empty.hlo").write_text("HloModule empty\nENTRY main {\n  ROOT x = f32[] parameter(0)\n}\n")
    cores = sorted(os.sched_getaffinity(0))
    thunkrt(cores, "compile", folder / "empty.hlo", "-o", folder / "empty.thunk")
    report = thunkrt(cores, "bench", folder / "empty.thunk", "--json", "--runs", 10, "--warmup", 0)
    return float(json.loads(report)["peak_rss_bytes"])
