"""The benchmarks' programs, at their full sizes."""

import sys
from pathlib import Path

import jax
import pytest

from tests.peers.jax_runner import check_against_jax

sys.path.append(str(Path(__file__).parents[2] / "bench" / "workloads"))
import jax_workloads  # noqa: E402
import user_programs  # noqa: E402

WORKLOADS = jax_workloads.WORKLOADS | user_programs.WORKLOADS


@pytest.mark.parametrize("name", WORKLOADS)
def test_program(name):
    workload = WORKLOADS[name]()
    with jax.enable_x64(workload.x64):
        check_against_jax(workload.jitted(), (workload.weights, *workload.inputs), workload.tolerance)
