"""Times thunkrt beside other engines, after checking that their results agree."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from compare import free_sizes, language, report, whole
from compare.measure import Result, empty_program_rss, measure
from compare.suites import SUITES

DOCS = Path(__file__).resolve().parents[2] / "docs"
# The suites that write their own tables, given the cache, a folder for this run and the number of rounds.
TABLE_SUITES = {"free-sizes": free_sizes.run, "whole-models": whole.run, "language-models": language.run}
CHARTED = ("jax", "onnx")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", help="only these cases; the docs are then left alone")
    parser.add_argument(
        "--suite", action="append", choices=[*SUITES, *TABLE_SUITES], help="only this suite (repeatable)"
    )
    parser.add_argument("--rounds", type=int, default=5, help="how often each engine takes its turn")
    parser.add_argument("--seconds", type=float, default=0.3, help="how long a turn lasts")
    parser.add_argument("--against", type=Path, help="another build's thunkrt command, which takes turns too")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def run_suite(key: str, options: argparse.Namespace) -> tuple[list[Result], list[str]]:
    """Returns the results, and the cases that failed or disagreed."""
    suite, results, failures = SUITES[key], [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        empty_rss = empty_program_rss(folder)
        for case in suite.cases(options.cache, folder):
            if options.names and case.name not in options.names:
                continue
            if sys.stderr.isatty():  # The row of results is written over this.
                print(f"{case.name}...", end="\r", file=sys.stderr, flush=True)
            try:
                result = measure(case, suite, folder, options.rounds, options.seconds, options.against)
            except subprocess.CalledProcessError:
                failures.append(case.name)
                continue
            result.figures["thunkrt"]["empty_rss_bytes"] = empty_rss
            print(" | ".join(report.row(result).values()), file=sys.stderr, flush=True)
            results.append(result)
    return results, failures


def write_figures(key: str, figures: str) -> None:
    """Suites may be run on different machines, so each names its own."""
    report.replace_block(DOCS / "performance.md", key, f"{figures}\n\nOn {report.hardware()}.")


def publish(key: str, results: list[Result], saved: Path) -> None:
    """The chart shows several suites, so each one's latest results are kept in `saved`."""
    write_figures(key, report.table(SUITES[key], results, brief=SUITES[key].brief))
    saved.mkdir(exist_ok=True)
    (saved / f"{key}.json").write_text(json.dumps([asdict(result) for result in results]))
    files = {SUITES[each].title: saved / f"{each}.json" for each in CHARTED if each in SUITES}
    if all(file.exists() for file in files.values()):
        groups = {title: [Result(**each) for each in json.loads(file.read_text())] for title, file in files.items()}
        (DOCS / "images/speedup.svg").write_text(report.chart(groups))


def publish_tables(key: str, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tables = TABLE_SUITES[key](options.cache, Path(folder), options.rounds)
    print(tables, end="\n\n", flush=True)
    write_figures(key, tables)


def main() -> int:
    options = parse_arguments()
    failed = []
    for key in options.suite or [*SUITES, *TABLE_SUITES]:
        if key in TABLE_SUITES:
            if not options.names:
                publish_tables(key, options)
            continue
        results, failures = run_suite(key, options)
        failed += failures
        if results:
            print(report.table(SUITES[key], results), end="\n\n", flush=True)
        if results and options.against:
            print(report.against(results), end="\n\n", flush=True)
        if not options.names and not failures:
            publish(key, results, options.cache / "bench-results")
    if failed:
        print("failed, or disagreed with the peer:", *failed, file=sys.stderr)
    return 1 if failed else 0


sys.exit(main())
