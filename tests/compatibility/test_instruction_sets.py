"""A file holds nothing of the CPU that compiled it."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
DIGITS = HERE.parents[1] / "examples" / "digits"
THUNKRT = Path(os.environ["THUNKRT"])

THIS_CPU = {}
OLDEST_CPU = {"LD_PRELOAD": str(THUNKRT.parents[1] / "lib" / "liboldest_cpu.so"), "ONEDNN_MAX_CPU_ISA": "SSE41"}

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="Arm has one instruction set")


def command(environment, *arguments):
    return subprocess.check_output([THUNKRT, *arguments], text=True, env=os.environ | environment)


def test_the_oldest_cpu_reaches_both_libraries():
    line = command(OLDEST_CPU, "--version").splitlines()[-1]
    assert line.split()[2] in {"SCALAR", "EMU128"}
    assert "sse41" in line


@pytest.mark.parametrize("backend", ["highway", "onednn"])
@pytest.mark.parametrize("cpus", [(THIS_CPU, OLDEST_CPU), (OLDEST_CPU, THIS_CPU)], ids=["down", "up"])
def test_a_model_compiled_on_one_cpu_runs_on_another(cpus, backend, tmp_path):
    compiling, running = cpus
    model, held_out = tmp_path / "digits.thunk", DIGITS / "held_out.safetensors"
    command(compiling, "compile", DIGITS / "digits.hlo", "--weights", DIGITS / "weights.safetensors", "-o", model)
    command(running | {"THUNKRT_BACKEND": backend}, "replay", model, "--input", held_out, "--expect", held_out)


def test_both_cpus_write_the_same_file(tmp_path):
    files = [tmp_path / "this.thunk", tmp_path / "oldest.thunk"]
    for cpu, path in zip([THIS_CPU, OLDEST_CPU], files, strict=True):
        command(cpu, "compile", DIGITS / "digits.hlo", "--weights", DIGITS / "weights.safetensors", "-o", path)
    assert files[0].read_bytes() == files[1].read_bytes()


@pytest.mark.parametrize("backend", ["highway", "onednn"])
@pytest.mark.parametrize("path", sorted(HERE.glob("v*/every_thunk.thunk")), ids=str)
def test_every_kind_of_thunk_gives_its_recorded_results_on_the_oldest_cpu(path, backend):
    command(OLDEST_CPU | {"THUNKRT_BACKEND": backend}, "replay", path, "--rtol", "1e-4", "--atol", "1e-5")
