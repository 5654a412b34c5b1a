"""Ctrl-C, and what a terminal shows meanwhile."""

import io
import os
import signal
import sys
import threading
from types import SimpleNamespace

import pytest
import thunkrt
from thunkrt import _progress

COUNT_DOWN = b"""HloModule m
more { x = s32[] parameter(0)  zero = s32[] constant(0)  ROOT p = pred[] compare(x, zero), direction=NE }
step { x = s32[] parameter(0)  two = s32[] constant(2)  ROOT y = s32[] subtract(x, two) }
ENTRY main { x = s32[] parameter(0)  ROOT y = s32[] while(x), condition=more, body=step }
"""
# Each level calls the one below twice, so that inlining makes a quarter of a million nodes.
SLOW_TO_COMPILE = (
    "HloModule m\nf0 { x = f32[] parameter(0)  ROOT y = f32[] sine(x) }\n"
    + "".join(
        f"{'ENTRY ' * (i == 18)}f{i} {{ x = f32[] parameter(0)  a = f32[] call(x), to_apply=f{i - 1}  "
        f"ROOT b = f32[] call(a), to_apply=f{i - 1} }}\n"
        for i in range(1, 19)
    )
).encode()


def press_ctrl_c_soon():
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    return timer


@pytest.fixture(autouse=True)
def pythons_handler():
    """A shell leaves SIGINT ignored in what it runs in the background."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_a_run_and_leaves_the_executable_usable():
    count_down = thunkrt.compile(COUNT_DOWN)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt) as raised:
            press_ctrl_c_soon()
            count_down(1)  # Which never reaches 0.
        assert raised.value.__context__ is None and count_down(10) == 0
        signal.signal(signal.SIGINT, signal.default_int_handler)  # As a notebook does for each cell.


def test_a_handler_that_returns_lets_the_run_go_on():
    count_down, signals = thunkrt.compile(COUNT_DOWN), []
    count_down(2)
    signal.signal(signal.SIGINT, lambda number, _: signals.append(number))
    timer = press_ctrl_c_soon()
    with pytest.raises(thunkrt.Error) as raised:
        count_down(1, timeout=0.3)
    timer.join()
    assert raised.value.code == thunkrt.ErrorCode.DEADLINE_EXCEEDED and signals == [signal.SIGINT]


def test_ctrl_c_stops_a_compilation(tmp_path):
    with pytest.raises(KeyboardInterrupt) as raised:
        press_ctrl_c_soon()
        thunkrt.compile(SLOW_TO_COMPILE, path=tmp_path / "m.thunk")
    assert raised.traceback[-1].path.name == "_progress.py" and not (tmp_path / "m.thunk").exists()
    assert thunkrt.compile(COUNT_DOWN)(10) == 0


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_shows_progress(monkeypatch, is_terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setattr(sys, "stderr", Stream())
    monkeypatch.setattr(_progress, "time", SimpleNamespace(monotonic=iter([0, 0.5, 1.2, 1.4]).__next__))
    with _progress.Progress("compiling \x1b") as tick:
        tick(), tick(), tick()
    assert sys.stderr.getvalue() == "\r\x1b[Kthunkrt: compiling \\x1b... 1 s\r\x1b[K" * is_terminal
