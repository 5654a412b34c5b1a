"""What bench reports. Nothing here depends on how fast the machine is."""

import csv

import pytest
from harness import FAILED, accumulator, dense, loop, report, run, thunks_of, write_hlo

QUICK = ["--warmup", 0, "--runs", 12]


def test_json_has_the_promised_figures():
    run("compile", dense(), "-O0", "-o", "m.thunk")
    figures = report("bench", "m.thunk", "--seconds", 0.02)
    ordered = [figures[f"{name}_us"] for name in ["min", "median", "p90", "p99", "p999", "max"]]
    assert ordered == sorted(ordered) and ordered[0] > 0
    assert all(figures[key] > 0 for key in ["load_ms", "first_run_ms", "calls_per_s", "peak_rss_bytes"])
    assert figures["temp_bytes"] >= 2 * 4 * 16 * 4 and figures["scratch_bytes"] >= 0
    assert figures["compile_ms"] is None


def test_donated_results_are_fed_back():
    """The state counts the calls, and the loop never ends once it has reached 3."""
    model = write_hlo(
        "m.hlo",
        """
        calls = s32[] parameter(0)
        same = s32[] while(calls), condition=reached, body=stay
        one = s32[] constant(1)
        ROOT next = s32[] add(same, one)
        """,
        ", input_output_alias={ {}: (0, {}, may-alias) }",
        """
        reached { n = s32[] parameter(0)
          three = s32[] constant(3)
          ROOT r = pred[] compare(n, three), direction=GE }
        stay { m = s32[] parameter(0)
          ROOT k = s32[] abs(m) }
        """,
    )
    arguments = ["bench", model, "-O0", "-i", "0", "--warmup", 0]
    run(*arguments, "--runs", 2)
    run(*arguments, "--runs", 3, "--timeout", 0.3, status=FAILED)


def test_callers_period_and_cold_caches():
    assert report("bench", accumulator(), *QUICK, "--callers", 3)["runs"] == 36
    paced = report("bench", dense(), *QUICK, "--period-us", 2000)
    assert paced["calls_per_s"] <= 500.001 and 0 <= paced["overruns"] <= 12
    assert report("bench", dense(), "--warmup", 0, "--runs", 2, "--cold")["runs"] == 2


def test_a_sweep_as_json_csv_and_text():
    arguments = ["bench", dense(), *QUICK, "--threads", "1,3"]
    assert [row["threads"] for row in report(*arguments)["sweep"]] == [1, 3]
    rows = csv.DictReader(run(*arguments, "--csv").stdout.splitlines())
    assert [(row["threads"], row["runs"]) for row in rows] == [("1", "12"), ("3", "12")]
    assert ["threads", "1", "3"] in [line.split() for line in run(*arguments).stdout.splitlines()]


def test_a_comparison_has_an_interval():
    run("compile", dense(), "-O0", "-o", "plain.thunk")
    arguments = ["bench", dense(), "--against", "plain.thunk", "--warmup", 0, "--runs", 50]
    figures = report(*arguments)
    assert figures["speedup_low"] <= figures["speedup"] <= figures["speedup_high"]
    assert (figures["runs"], figures["against"]["runs"], figures["against"]["file"]) == (50, 50, "plain.thunk")
    assert "times as fast as plain.thunk (95% interval" in run(*arguments).stdout


def test_profile_counts_nested_calls_and_follows_the_dependencies():
    profile = report("bench", loop(), "-O0", "-i", "x=0.1", "-i", "n=5", "-i", "by=1", *QUICK, "--profile")["profile"]
    rows = {row["name"]: row for row in profile["thunks"]}
    square = rows["square"]
    assert (square["calls"], rows["more"]["calls"], square["kind"]) == (5, 6, "matmul") and square["implementation"]
    assert square["gflops"] * square["time_us"] * 1e3 == pytest.approx(5 * 2 * 8**3)
    assert sum(row["percent"] for row in profile["thunks"]) == pytest.approx(100)
    on_path = [row["time_us"] for row in profile["thunks"] if row["id"] in profile["critical_path"]]
    assert sum(on_path) == pytest.approx(profile["critical_path_us"])
    assert len(on_path) < len(thunks_of(loop(), "-O0"))
    assert 1 <= profile["max_speedup_2x_cores"] <= 2 and profile["peak_gflops"] > 0 and profile["peak_gb_per_s"] > 0
