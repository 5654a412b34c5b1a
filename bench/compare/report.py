"""Turns results into the tables of docs/performance.md and the README's chart."""

import math
import platform
import re
import statistics
from pathlib import Path

from compare.measure import OTHER_BUILD, Result
from compare.suites import Suite

MEGABYTE = 1e6
DRAW = 1.1  # A smaller speed-up is within the drift between runs.


def hardware() -> str:
    info = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(model name|cpu family|flags|Features)\s*: (.*)$", info, re.MULTILINE))
    flags = f"{fields.get('flags')} {fields.get('Features')}".split()
    sets = [name for name in ("avx2", "avx512f", "avx512_vnni", "amx_tile", "asimd") if name in flags]
    family = f", family {fields['cpu family']}" if "cpu family" in fields else ""
    return f"{fields.get('model name', platform.machine())}{family} ({', '.join(sets)})"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def megabytes(*sizes: float) -> str:
    return " / ".join(f"{size / MEGABYTE:.1f}" for size in sizes)


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"


def geometric_mean(results: list[Result]) -> float:
    return statistics.geometric_mean(result.speedup for result in results)


def row(result: Result) -> dict[str, str]:
    peers = [engine for engine in result.figures if engine != "thunkrt"]
    ours, theirs = result.figures["thunkrt"], result.figures[peers[0]]
    cells = {"Program": f"`{result.name}`"}
    cells |= {f"{engine}, µs": number(result.median(engine)) for engine in [*peers, "thunkrt"]}
    cells["Speed-up"] = spread(result.ratios(result.peer, "thunkrt"))
    cells[f"Ready, ms: {peers[0]} / ours"] = f"{number(theirs['ready_ms'])} / {number(ours['ready_ms'])}"
    if "temp_bytes" in theirs:
        cells["Temporaries, MB"] = megabytes(theirs["temp_bytes"], ours["temp_bytes"])
    if "peak_rss_bytes" in theirs:
        peaks = theirs["peak_rss_bytes"], ours["host_rss_bytes"], ours["peak_rss_bytes"]
        cells[f"Peak MB: {peers[0]} / host / command"] = megabytes(*peaks)
    if "error" in theirs:
        cells["Peers' errors"] = " / ".join(f"{result.figures[peer]['error']:.1e}" for peer in peers)
    if "sequential" in result.rounds:
        cells["Over `--sequential`"] = spread(result.ratios("sequential", "thunkrt"))
        cells["The same, 5 ms apart"] = spread(result.ratios("spaced sequential", "spaced"))
        growth = ours["peak_rss_bytes"] - ours["empty_rss_bytes"]
        cells["Memory growth / data, MB"] = f"{growth / MEGABYTE:.0f} / {ours['data_bytes'] / MEGABYTE:.0f}"
    return cells


def table(suite: Suite, results: list[Result], brief: bool = False) -> str:
    worst = min(results, key=lambda result: result.speedup)
    readiness = statistics.geometric_mean(
        next(iter(result.figures.values()))["ready_ms"] / result.figures["thunkrt"]["ready_ms"] for result in results
    )
    summary = (
        f"### {suite.title}\n\nGeometric mean of {len(results)}: **{geometric_mean(results):.2f}**."
        f" Lowest: {worst.speedup:.3g} (`{worst.name}`). Ready {readiness:.1f} times as soon."
    )
    if brief:
        close = [f"`{result.name}` {result.speedup:.3g}" for result in results if result.speedup < DRAW]
        return f"{summary} Below {DRAW}: {', '.join(close) or 'none'}."
    return f"{summary}\n\n{markdown([row(result) for result in results])}"


def markdown(rows: list[dict[str, str]]) -> str:
    columns = list(dict.fromkeys(column for cells in rows for column in cells))
    lines = [columns, ["---", *["---:"] * (len(columns) - 1)], *([cells.get(c, "") for c in columns] for cells in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def against(results: list[Result]) -> str:
    ratios = {result.name: result.ratios(OTHER_BUILD, "thunkrt") for result in results}
    mean = statistics.geometric_mean(map(statistics.median, ratios.values()))
    return "\n".join([f"Speed-up over the other build: {mean:.3f}", *(f"  {k} {spread(v)}" for k, v in ratios.items())])


def chart(groups: dict[str, list[Result]]) -> str:
    """An SVG with a bar for each result, on a logarithmic scale that starts at a tie."""
    line, left, per_doubling = 17, 300, 90
    parts, y = [], 8
    for title, results in groups.items():
        y += line + 8
        heading = f"{title}: {geometric_mean(results):.2f}× as fast as the best peer (geometric mean)"
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{heading}</text>')
        y += 4
        for result in sorted(results, key=lambda result: -result.speedup):
            y += line
            length = max(math.log2(result.speedup), -1.2) * per_doubling
            colour = "#2a7ab0" if length >= 0 else "#c8452c"
            parts += [
                f'<text x="20" y="{y}">{result.name}</text>',
                f'<rect x="{left + min(length, 0):.0f}" y="{y - 11}" width="{abs(length):.0f}" height="13"'
                f' fill="{colour}"/><rect x="{left}" y="{y - 13}" width="1" height="{line}" fill="#444"/>',
                f'<text x="{left + max(length, 0) + 6:.0f}" y="{y}">{result.speedup:.2f}×</text>',
            ]
    size = f'width="700" height="{y + 12}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#222">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def replace_block(page: Path, name: str, text: str) -> None:
    """Replaces what stands between the page's two comments that carry `name`, or else adds them at its end."""
    begin, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    whole = page.read_text()
    before, rest = (whole if begin in whole else f"{whole}\n{begin}{end}\n").split(begin)
    page.write_text(f"{before}{begin}\n{text}\n{end}{rest.split(end)[1]}")
