"""Runs the built command, and holds the small models that the tests share."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
THUNKRT = Path(os.environ.get("THUNKRT", ROOT / "build/bin/thunkrt")).resolve()
DONE, DIFFER, REFUSED, FAILED = range(4)
ODD_NAME = '=1+1,"</script><b id=bold>\\N&amp;\x1b[2J\n\u00e9'
SHOWN_NAME = ODD_NAME.replace("\x1b", "\\x1b").replace("\n", "\\x0a")


def run(*arguments, status=DONE, **options):
    command = [THUNKRT, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def refusal(*arguments, **options):
    done = run(*arguments, status=REFUSED, **options)
    assert done.stdout == ""
    return done.stderr


def report(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def thunks_of(*arguments):
    return report("inspect", *arguments)["entries"][0]["thunks"]


def results_of(*arguments):
    run("replay", *arguments, "--output", "results.npz")
    with np.load("results.npz") as results:
        return [results[f"out{number}"] for number in range(len(results))]


def rendered(page, script=""):
    """The page as Chromium has it once `script` has run after its own."""
    browser = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    path = Path(page).resolve()
    path.write_text(path.read_text().replace("</body>", f"<script>{script}</script></body>"))
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--enable-logging=stderr",
    ]
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={path.parent / 'browser'}"]
    done = subprocess.run([browser, *flags, *offline, "--dump-dom", path.as_uri()], capture_output=True, timeout=120)
    assert b"Uncaught" not in done.stderr
    return re.sub(r"<script.*?</script>", "", done.stdout.decode(), flags=re.S)


def write_hlo(name, body, header="", before=""):
    Path(name).write_text(f"HloModule m{header}\n{before}\nENTRY main {{\n{body}\n}}\n")
    return name


def identity(shape, name="identity.hlo"):
    return write_hlo(name, f"x = {shape} parameter(0)\nROOT y = {shape} copy(x)")


def dense(name="dense.hlo", activation="tanh"):
    """Two layers: activation(x @ w) @ v."""
    return write_hlo(
        name,
        f"""
        x = f32[4,8] parameter(0)
        w = f32[8,16] parameter(1), metadata={{op_name="params['dense']['kernel']"}}
        v = f32[16,3] parameter(2)
        product = f32[4,16] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
        hidden = f32[4,16] {activation}(product), metadata={{op_name="jit(f)/act" source_file="net.py" source_line=7}}
        ROOT logits = f32[4,3] dot(hidden, v), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
        """,
    )


def dense_inputs():
    """Saves in.npz, and returns its arrays."""
    random = np.random.default_rng(0)
    x, w, v = (random.standard_normal(shape, np.float32) for shape in [(4, 8), (8, 16), (16, 3)])
    np.savez("in.npz", arg0=x, arg1=w, arg2=v)
    return x, w, v


def loop(name="loop.hlo", step="sine"):
    """Applies `step(x @ x)` to a matrix while a counter, which goes up by `by`, is below `n`."""
    state = "(s32[], s32[], s32[], f32[8,8])"
    parts = f"s = {state} parameter(0)\n" + "\n".join(
        f"{part} = s32[] get-tuple-element(s), index={index}" for index, part in enumerate(["i", "limit", "stride"])
    )
    return write_hlo(
        name,
        f"""
        x = f32[8,8] parameter(0)
        n = s32[] parameter(1)
        by = s32[] parameter(2)
        zero = s32[] constant(0)
        start = {state} tuple(zero, n, by, x)
        end = {state} while(start), condition=condition, body=body
        ROOT y = f32[8,8] get-tuple-element(end), index=3
        """,
        before=f"""
        condition {{
          {parts}
          ROOT more = pred[] compare(i, limit), direction=LT
        }}
        body {{
          {parts}
          m = f32[8,8] get-tuple-element(s), index=3
          square = f32[8,8] dot(m, m), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
          stepped = f32[8,8] {step}(square)
          next = s32[] add(i, stride)
          ROOT t = {state} tuple(next, limit, stride, stepped)
        }}
        """,
    )


def endless_loop():
    return [loop(), "--input", "x=0", "--input", "n=1", "--input", "by=0"]


def accumulator():
    """Adds `step` to `total` in place."""
    body = "total = f32[4] parameter(0)\nstep = f32[4] parameter(1)\nROOT sum = f32[4] add(total, step)"
    return write_hlo("accumulator.hlo", body, ", input_output_alias={ {}: (0, {}, may-alias) }")


def chain(length, name="chain.hlo"):
    steps = "\n".join(f"v{i + 1} = f32[16] sine(v{i})" for i in range(length))
    return write_hlo(name, f"v0 = f32[16] parameter(0)\n{steps}\nROOT y = f32[16] negate(v{length})")
