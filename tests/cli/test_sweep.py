"""What bench reports about free sizes. Nothing here depends on how fast the machine is."""

import csv
import html
import re

import pytest
from free_models import compiled, embedding, layer, layer_inputs, layer_sequence
from harness import ODD_NAME, SHOWN_NAME, refusal, rendered, report, run

QUICK = ["--warmup", 0, "--runs", 3]


def test_a_bound_entry_is_measured_and_profiled():
    figures = report("bench", layer(), "--dims", "batch=32", *QUICK, "--callers", 2, "--profile")
    assert (figures["sizes"], figures["runs"], figures["temp_bytes"]) == ({"batch": 32}, 6, 32 * 3 * 4)
    assert figures["bind_us"] > 0 and "sweep" not in figures
    assert {row["shape"] for row in figures["profile"]["thunks"]} == {"f32[32,3]"}


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("8,0,2,8", [0, 2, 8]),
        ("5", [5]),
        ("1..4", [1, 2, 3, 4]),
        ("5..100", [5, *range(8, 100, 8), 100]),
        ("1..10:4,20", [1, 5, 9, 10, 20]),
    ],
)
def test_a_sweep_measures_each_size(text, sizes):
    figures = report("bench", layer(), "--sweep", f"batch={text}", *QUICK)
    assert figures["swept"] == "batch" and [row["sizes"]["batch"] for row in figures["sweep"]] == sizes
    assert [row["temp_bytes"] for row in figures["sweep"]] == [-(-12 * size // 64) * 64 for size in sizes]
    assert all(row["bind_us"] > 0 and row["runs"] == 3 for row in figures["sweep"])


def test_other_sizes_come_from_dims():
    for model, others in [(compiled(embedding()), "batch=2,"), (embedding(), "")]:
        table = run("bench", model, "--dims", "batch=2", "--sweep", "length=1,9", *QUICK, "--csv").stdout
        rows = [(row["size"], row["sizes"]) for row in csv.DictReader(table.splitlines())]
        assert rows == [("1", f"{others}length=1"), ("9", f"{others}length=9")]


def test_the_plot_shows_the_table():
    table, plot = run("bench", layer(), "--sweep", "batch=0,250,1000", *QUICK).stdout.split("\n\n")
    header, *rows = (line.split() for line in table.splitlines())
    assert header[0] == "batch" and "bind_us" in header and [row[0] for row in rows] == ["0", "250", "1000"]
    times = [float(row[header.index("median_us")]) for row in rows]
    lines = [line.split("|")[1] for line in reversed(plot.splitlines()) if "|" in line]
    marks = sorted((mark.start(), row) for row, line in enumerate(lines) for mark in re.finditer(r"\*", line))
    assert [column for column, _ in marks] == [0, 16, 64]
    heights = [time / max(times) * (len(lines) - 1) for time in times]
    assert [row for _, row in marks] == pytest.approx(heights, abs=0.7)
    assert plot.splitlines()[-1].split() == ["0", "1000", "batch"]


def test_each_program_and_thread_count_is_a_series():
    arguments = ["bench", layer(), "--against", "layer.json", "--threads", "1,2", "--sweep", "batch=1,4", *QUICK]
    rows = [(row["threads"], row["sizes"], row["against"]["sizes"]) for row in report(*arguments)["sweep"]]
    assert rows == [(threads, {"batch": size}, {"batch": size}) for threads in [1, 2] for size in [1, 4]]
    assert "x  layer.json, threads=2" in run(*arguments).stdout


def test_a_free_file_is_measured_against_a_fixed_one():
    free, fixed = compiled(embedding()), compiled(embedding(), "--dims", "batch=1,length=8", name="fixed.thunk")
    for first, second in [(free, fixed), (free, embedding())]:
        figures = report("bench", first, "--against", second, "--dims", "batch=1,length=8", *QUICK)
        assert figures["sizes"] == {"batch": 1, "length": 8} and "sizes" not in figures["against"]
    run("bench", embedding(), "--against", fixed, "--dims", "batch=1,length=8", *QUICK)
    assert "no free dimension called n" in refusal("bench", free, "--against", fixed, "--dims", "n=1")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--sweep batch", "--sweep takes NAME="),
        ("--sweep batch=", "--sweep takes NAME="),
        ("--sweep batch=4..", "--sweep takes NAME="),
        ("--sweep batch=9..1", "--sweep takes NAME="),
        ("--sweep batch=1..9:0", "--sweep takes NAME="),
        ("--sweep batch=1..9999999999:1", "at most 10000 sizes"),
        ("--sweep length=1,2", "no free dimension called length"),
        ("--sweep batch=1,2 --dims batch=1", "both give batch"),
        ("--sweep batch=2,3 -i x=x.npy --seed 0", "batch = 3 is asked for, but dimension 0 of 'x' makes it 2"),
        ("--sweep batch=1,1001 --seconds 1000", "batch = 1001 (dimension 0 of 'x') must be at most 1000"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_starts(flags, words):
    layer_inputs(2)
    assert words in refusal("bench", layer(), *flags.split())


def test_the_page_plots_the_sweep_and_names_stay_text():
    arguments = ["bench", layer_sequence(batch=ODD_NAME), f"--sweep={ODD_NAME}=1,2,5", *QUICK]
    assert run(*arguments).stdout.count(SHOWN_NAME) == 2
    assert SHOWN_NAME in run("inspect", "layer.json").stdout
    times = [row["median_us"] for row in report(*arguments, "--html", "page.html")["sweep"]]
    page = rendered("page.html")
    assert "<b id" not in page and f"{ODD_NAME} = 5" in html.unescape(page)
    (x0, _), (x1, _), (x2, _) = dots = [
        (float(x), float(y)) for x, y in re.findall(r'<circle cx="([\d.]+)" cy="([\d.]+)"', page)
    ]
    floor = max(map(float, re.findall(r'<line [^>]*y1="([\d.]+)"', page)))
    assert x2 - x0 == pytest.approx(4 * (x1 - x0)) and x1 > x0
    assert [(floor - y) / (floor - dots[0][1]) for _, y in dots] == pytest.approx([t / times[0] for t in times])
