"""Listings and pictures, in which names from a model stay text."""

import csv
import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ODD_NAME, SHOWN_NAME, chain, dense, loop, rendered, report, run, thunks_of, write_hlo


def oddly_named():
    text = run("disassemble", dense(), "-O0").stdout
    Path("odd.json").write_text(text.replace('"hidden"', json.dumps(ODD_NAME)))
    return "odd.json"


def test_inspect_lists_nested_thunks():
    thunks = {thunk["name"]: thunk for thunk in thunks_of(loop(), "-O0")}
    square, stepped = thunks["square"], thunks["stepped"]
    assert (square["parent"], square["sequence"], thunks["more"]["sequence"]) == (thunks["end"]["id"], 1, 0)
    assert square["id"] in stepped["after"] and square["outputs"][0]["extent"] == stepped["inputs"][0]["extent"]
    text = run("inspect", loop(), "-O0", "--expressions", "--values").stdout
    assert f"#{square['id']} matmul square  [{square['implementation']}]" in text
    assert all(word in text for word in ["condition:", "body:", "sine", "values stepped", "device_layout"])


def test_a_listing_shows_the_fields_of_any_operation():
    model = write_hlo("m.hlo", "x = f32[9] parameter(0)\nROOT y = (f32[2], s32[2]) topk(x), k=2, largest=false")
    assert '{"k":2,"largest":false}' in run("inspect", model, "--expressions").stdout


def test_a_program_that_needs_a_custom_call_can_be_inspected():
    model = write_hlo("m.hlo", 'x = f32[2] parameter(0)\nROOT y = f32[2] custom-call(x), custom_call_target="mine"')
    done = run("inspect", model)
    assert "custom-call" in done.stdout and "mine" in done.stderr


def test_names_stay_text():
    assert ODD_NAME in [thunk["name"] for thunk in thunks_of(oddly_named())]
    assert SHOWN_NAME in run("inspect", "odd.json").stdout
    table = run("bench", "odd.json", "--runs", 1, "--warmup", 0, "--profile", "--csv").stdout
    assert "'" + SHOWN_NAME in [row["name"] for row in csv.DictReader(table.splitlines())]


def test_dot_has_each_thunk_and_edge():
    thunks = thunks_of(loop(), "-O0")
    dot = run("inspect", loop(), "-O0", "--dot").stdout
    assert len(re.findall(r"^t\d+ \[label", dot, re.M)) == len(thunks) and dot.count("subgraph") == 2
    edges = {(f"{earlier}", f"{thunk['id']}") for thunk in thunks for earlier in thunk["after"]}
    assert set(re.findall(r"t(\d+) -> t(\d+);", dot)) == edges


def test_graphviz_shows_names_as_they_are():
    graphviz = shutil.which("dot") or pytest.skip("Graphviz is not installed")
    dot = run("inspect", oddly_named(), "--dot").stdout
    svg = subprocess.run([graphviz, "-Tsvg"], input=dot, capture_output=True, text=True, check=True).stdout
    assert SHOWN_NAME in html.unescape(svg)


def test_trace_nests_spans_on_named_lanes():
    run("replay", loop(), "-O0", "-i", "x=0", "-i", "n=3", "-i", "by=1", "--threads", 2, "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [event["args"]["name"] for event in events if event["ph"] == "M"] == ["caller", "worker 1"]
    (whole,) = [event for event in events if event.get("cat") == "while"]
    squares = [event for event in events if event["name"] == "square"]
    assert len(squares) == 3
    assert all(whole["ts"] <= span["ts"] <= span["ts"] + span["dur"] <= whole["ts"] + whole["dur"] for span in squares)


def test_page_shows_names_as_text_and_sorts():
    profile = report("bench", oddly_named(), "--runs", 3, "--warmup", 0, "--profile", "--html", "page.html")["profile"]
    assert not re.search(r"https?:|src=|href=", Path("page.html").read_text())
    page = rendered("page.html", "document.querySelector('th').click()")
    assert re.findall(r'<tr class="\w*"><td class="number">(\d+)', page) == ["2", "1", "0"]
    assert "<b id" not in page and ODD_NAME in html.unescape(page)
    assert f">#{profile['thunks'][0]['id']} {profile['thunks'][0]['kind']} " in page


def test_page_of_thousands_of_thunks_filters():
    run("inspect", chain(5000), "-O0", "--html", "page.html")
    typing = "const box = document.querySelector('input'); box.value = 'v499'; box.oninput()"
    assert len(re.findall(r"<tr class=", rendered("page.html", typing))) == 11
