"""Help, usage errors and the terminal."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import FAILED, ROOT, THUNKRT, endless_loop, identity, refusal, run

COMMANDS = ["compile", "replay", "bench", "inspect", "disassemble", "compare", "extract"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_every_flag_is_in_the_manual(command):
    assert command in run("--help").stdout
    text = run(command, "--help").stdout
    assert f"Examples:\n  thunkrt {command} " in text
    manual = (ROOT / "docs/cli.md").read_text()
    assert set(re.findall(r"--[a-z-]+", text)) <= set(re.findall(r"--[a-z-]+", manual))


def test_version():
    assert re.match(r"thunkrt \d.*\noneDNN 3\..*\ninstruction set \w+", run("--version").stdout, re.S)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("", "a command is needed"),
        ("inspcet m.hlo", "did you mean 'inspect'"),
        ("replay m.hlo --treads=2", "did you mean '--threads'"),
        ("compile m.hlo", "--output is required"),
        ("replay", "MODEL is required"),
        ("replay missing.thunk", "missing.thunk"),
        ("replay m.hlo --input missing.npy", "missing.npy"),
        ("replay m.hlo --input a.npy b.npy", "'b.npy' was not expected"),
        ("replay m.hlo --repeat 0", "--repeat takes a whole number from 1"),
        ("replay m.hlo --threads -1", "--threads takes"),
        ("replay m.hlo --threads 1,2", "only bench"),
        ("replay m.hlo --rtol nan", "--rtol takes"),
        ("replay m.hlo --entry other", "other"),
        ("replay m.hlo --limit max_thunk=1", "max_thunks"),
        ("replay m.hlo --limit max_thunks=lots", "'max_thunks=lots'"),
        ("inspect m.hlo --denormals never", "keep or flush"),
        ("inspect m.hlo --layout x", "NAME={0,1}"),
        ("inspect m.hlo --dims batch=-1", "--dims takes"),
        ("inspect m.hlo --shape x=1 --shape x=2", "--shape gives x twice"),
        ("inspect m.hlo --dims n=1,n=2", "--dims gives n twice"),
        ("inspect m.hlo --layout x={0} --layout x={0}", "--layout gives x twice"),
        ("inspect m.hlo --layout x={0} --layout arg0={0}", "x is given two layouts"),
        ("inspect m.hlo --alias out0=x --alias out0=y", "--alias gives out0 twice"),
        ("inspect m.hlo --metadata a=1 --metadata a=2", "--metadata gives a twice"),
        ("inspect m.hlo --limit max_thunks=9 --limit max_thunks=8", "--limit gives max_thunks twice"),
        ("inspect m.hlo --weights x=[1,2] --weights x=[3,4]", "given twice"),
        ("replay m.hlo --input x=1 --input arg0=2", "given twice"),
        ("replay m.hlo --input x=1 --expect out0=1 --expect out0=2", "given twice"),
        ("replay m.hlo --input x=1 --output y.npz --dump-to ./y.npz", "written twice"),
        ("bench m.hlo --json --csv", "excludes"),
        ("compile m.hlo -o ./m.hlo", "would replace m.hlo"),
        ("replay other.hlo --input x=m.hlo --output m.hlo", "would replace m.hlo"),
    ],
)
def test_usage_errors(line, fault):
    identity("f32[2]", "m.hlo")
    assert fault in refusal(*line.split())


@pytest.mark.parametrize("command", ["replay", "bench", "compare"])
def test_a_flag_of_one_value_cannot_be_repeated(command):
    flags = re.findall(r"^ +(?:-\w, +)?(--[a-z-]+|-O) (?!Excludes)([A-Za-z0]\S*)", run(command, "--help").stdout, re.M)
    lists = {"--entry-name", "--keep", "--from", "--to", "--dump"}
    single = {flag: re.match("[a-z-]*", form)[0] or 1 for flag, form in flags if "=" not in form and flag not in lists}
    assert {"--threads", "-O", "--denormals"} <= single.keys()
    for flag, value in single.items():
        assert re.search(f"{flag}: At Most 1", refusal(command, "m.hlo", flag, value, flag, value), re.I)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_that_windows_saved(encoding):
    run("disassemble", identity("f32[2]", "m.hlo"), "-o", "m.JSON")
    for path in map(Path, ["m.hlo", "m.JSON"]):
        path.write_text("\ufeff" + path.read_text(), encoding, newline="\r\n")
        run("replay", path, "--input", "x=[1,2]", "--expect", "[1,2]")


def test_progress_shows_on_a_terminal_and_ctrl_c_ends_it():
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [THUNKRT, "replay", *endless_loop(), "--output", "y.npy", "--timeout", "60"], stderr=theirs
    ) as process:
        os.close(theirs)
        seen = b""
        while b"running..." not in seen:
            seen += os.read(ours, 100)
        process.send_signal(signal.SIGINT)
        while b"\n" not in seen:
            seen += os.read(ours, 100)
    os.close(ours)
    assert process.returncode == FAILED and b"\r\x1b[Kthunkrt: interrupted" in seen
    assert os.listdir() == ["loop.hlo"]
