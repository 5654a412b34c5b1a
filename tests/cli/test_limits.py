"""Limits and faults: a clear status, and nothing lost. Each command runs under caps on memory and CPU time."""

import os
import resource
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from harness import (
    FAILED,
    REFUSED,
    THUNKRT,
    chain,
    dense,
    endless_loop,
    identity,
    loop,
    refusal,
    results_of,
    run,
    write_hlo,
)

# Sanitizers reserve terabytes of address space, and are slow.
SANITIZED = b"libasan" in THUNKRT.read_bytes() or b"libtsan" in THUNKRT.read_bytes()
ADD = "add { a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] add(a, b) }"


def capped(file_bytes=resource.RLIM_INFINITY):
    def apply():
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
            resource.setrlimit(resource.RLIMIT_CPU, (1, 2))

    return {"preexec_fn": apply}


def refused_compile(model, *flags):
    message = refusal("compile", model, "-o", "m.thunk", *flags, **capped())
    assert not Path("m.thunk").exists()
    return message


@pytest.mark.parametrize(
    "limit", ["max_nesting=0", "max_instructions=5", "max_thunks=2", "max_file_bytes=100", "max_context_bytes=100"]
)
def test_each_limit_is_named_and_adjustable(limit):
    name = limit.split("=")[0]
    assert name in refused_compile(loop(), "-O0", "--limit", limit)
    run("compile", loop(), "-O0", "--limit", f"{name}=1M", "-o", "m.thunk")
    if name != "max_instructions":
        assert name in refusal("inspect", "m.thunk", "--limit", limit, **capped())


def test_rank():
    assert "32" in refused_compile(identity(f"f32{[1] * 33}"))


def test_deeply_nested_tuples():
    assert "max_nesting" in refused_compile(identity("(" * 100_000 + "f32[]" + ")" * 100_000))


def nested_calls(depth, calls_in_each):
    text = "f0 { p = f32[] parameter(0)\n ROOT r = f32[] sine(p) }\n"
    for level in range(1, depth + 1):
        calls = "\n".join(f"v{i + 1} = f32[] call(v{i}), to_apply=f{level - 1}" for i in range(calls_in_each))
        text += f"f{level} {{ v0 = f32[] parameter(0)\n{calls}\nROOT r = f32[] copy(v{calls_in_each}) }}\n"
    return write_hlo("m.hlo", f"x = f32[] parameter(0)\nROOT y = f32[] call(x), to_apply=f{depth}", before=text)


def test_calls_that_nest_deeply_or_multiply():
    assert "max_nesting" in refused_compile(nested_calls(depth=5000, calls_in_each=1))
    assert "max_instructions" in refused_compile(nested_calls(depth=60, calls_in_each=2))


def test_a_file_that_spells_out_too_many_instructions():
    lines = (f"v{i + 1} = f32[] sine(v{i})\n" for i in range(2_000_000))
    model = write_hlo("m.hlo", f"v0 = f32[] parameter(0)\n{''.join(lines)}")
    assert "max_instructions" in refused_compile(model)


def test_a_terabyte_broadcast_is_never_materialised():
    big = "one = f32[] constant(1.5)\nbig = f32[500000,500000] broadcast(one), dimensions={}\n"
    big += "sines = f32[500000,500000] sine(big)\n"
    model = write_hlo("m.hlo", big + "ROOT corner = f32[1,2] slice(sines), slice={[0:1], [0:2]}")
    assert "max_context_bytes" in refused_compile(model, "-O0")
    assert "[[0.997" in run("replay", model, "--threads", 1, **capped()).stdout
    run("compile", write_hlo("m.hlo", big + "ROOT all = f32[500000,500000] negate(sines)"), "-o", "m.thunk", **capped())
    assert Path("m.thunk").stat().st_size < 1 << 16
    assert "max_context_bytes" in refusal("replay", "m.thunk", **capped())


def test_work_over_the_folding_limit_is_left_for_the_run():
    body = "c = f32[3] constant({3, 1, 2})\nzero = f32[] constant(0)\n"
    model = write_hlo("m.hlo", body + "ROOT y = f32[] reduce(c, zero), dimensions={0}, to_apply=add", before=ADD)
    listings = [run("inspect", model, *flags).stdout for flags in ([], ["--limit", "max_folding_work=0"])]
    assert "f32[3]" not in listings[0] and "f32[3]" in listings[1]
    assert results_of(model, "--limit", "max_folding_work=0") == [6]


def test_decompressed_size():
    np.savez_compressed("x.npz", x=np.zeros(1 << 21, "u1"))
    message = refusal("replay", identity(f"u8[{1 << 21}]"), "-i", "x.npz", "--limit", "max_file_bytes=1M", **capped())
    assert "decompressed" in message and "max_file_bytes" in message


@pytest.mark.skipif(SANITIZED, reason="needs the cap on memory")
def test_running_out_of_memory():
    assert "out of memory" in refusal("replay", identity("f32[1000000000]"), "-i", "0", "--threads", 1, **capped())


@pytest.mark.parametrize("command", ["replay", "bench"])
def test_timeout_ends_an_endless_loop(command):
    assert "--timeout" in run(command, *endless_loop(), "--timeout", 0.1, status=FAILED).stderr


@pytest.mark.parametrize(
    "line",
    [
        "compile dense.hlo -o old.thunk",
        "disassemble dense.hlo -o old.json",
        "replay dense.hlo --seed 0 --threads 1 --output old.safetensors",
        "replay dense.hlo --seed 0 --threads 1 --output old.npz",
        "replay dense.hlo --seed 0 --threads 1 --output old.npy",
        "replay dense.hlo --seed 0 --threads 1 --record old.thunk",
        "inspect dense.hlo --threads 1 --html old.html",
    ],
)
def test_a_full_disk_leaves_the_old_file(line):
    dense()
    old = Path(line.split()[-1])
    old.write_text("precious")
    assert old.name in refusal(*line.split(), **capped(file_bytes=100))
    assert old.read_text() == "precious" and sorted(os.listdir()) == ["dense.hlo", old.name]


def test_output_to_a_full_device_or_a_closed_pipe():
    command = [THUNKRT, "inspect", chain(10), "-O0"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == REFUSED and b"No space left" in done.stderr
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (REFUSED, b"")


def scaler(weights):
    """The arguments that compile `x * weights` to m.thunk."""
    np.save("w.npy", weights)
    shape = f"f32[{weights.size}]"
    body = f"x = {shape} parameter(0)\nw = {shape} parameter(1)\nROOT y = {shape} multiply(x, w)"
    return ["compile", write_hlo("m.hlo", body), "--weights", "w=w.npy", "-o", "m.thunk"]


def has_written(process):
    with suppress(OSError):
        return "wchar: 0\n" not in Path(f"/proc/{process.pid}/io").read_text()
    return False


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_writer_leaves_the_old_file_or_the_whole_new_one(ending):
    arguments = scaler(np.arange(1 << 23, dtype="f4"))
    Path("m.thunk").write_text("precious")
    with subprocess.Popen([THUNKRT, *arguments]) as process:
        while process.poll() is None and not has_written(process):
            pass
        process.send_signal(ending)
    if Path("m.thunk").read_bytes() != b"precious":
        run("inspect", "m.thunk")
    assert process.returncode in (0, -signal.SIGKILL if ending == signal.SIGKILL else FAILED)
    drafts = {path.name for path in Path().glob("m.thunk.*.partial") if ending == signal.SIGKILL}
    assert set(os.listdir()) - drafts == {"m.hlo", "m.thunk", "w.npy"}


def replay_after(disturb, *flags):
    """Has a host load m.thunk, calls `disturb`, and only then lets the host run. Returns its status and messages."""
    weights = np.arange(4096, dtype="f4")
    run(*scaler(weights))
    np.save("x.npy", np.ones_like(weights))
    np.save("want.npy", weights)
    os.mkfifo("pipe")
    command = [THUNKRT, "replay", "m.thunk", "--input", "pipe", "--expect", "want.npy", "--timeout", "60"]
    # The host opens the pipe once it has loaded the program, and runs once the pipe is closed.
    host = subprocess.Popen([*command, *flags], stderr=subprocess.PIPE, text=True)
    with open("pipe", "wb") as pipe:
        assert ("m.thunk" in Path(f"/proc/{host.pid}/maps").read_text()) == ("--map-file" in flags)
        disturb()
        pipe.write(Path("x.npy").read_bytes())
    _, messages = host.communicate()
    return host.returncode, messages


CHANGES = {
    "cut short": lambda path: os.truncate(path, 0),
    "overwritten": lambda path: Path(path).write_bytes(b"\x7f" * os.path.getsize(path)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_program_that_changes_once_it_is_loaded(change):
    assert replay_after(lambda: CHANGES[change]("m.thunk")) == (0, "")


@pytest.mark.parametrize("change", CHANGES)
def test_a_tensor_file_that_changes_once_it_is_read(change):
    weights = np.arange(4096, dtype="f4")
    run(*scaler(weights))
    np.save("x.npy", np.ones_like(weights))
    os.mkfifo("pipe")
    # Inputs are read first, and the program runs once it has what to expect.
    host = subprocess.Popen([THUNKRT, "replay", "m.thunk", "--input", "x.npy", "--expect", "pipe", "--timeout", "60"])
    with open("pipe", "wb") as pipe:
        CHANGES[change]("x.npy")
        pipe.write(Path("w.npy").read_bytes())
    assert host.wait() == 0


def test_compiling_onto_a_mapped_file_does_not_disturb_its_user():
    assert replay_after(lambda: run(*scaler(np.ones(7, "f4"))), "--map-file") == (0, "")


@pytest.mark.skipif(SANITIZED, reason="the sanitizer takes the signal")
def test_a_mapped_file_that_is_cut_short():
    status, messages = replay_after(lambda: os.truncate("m.thunk", 0), "--map-file")
    assert status == FAILED and "cut short" in messages
