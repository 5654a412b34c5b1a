"""Checks and prints become thunks; other callbacks and unknown custom calls are reported with their lines."""

import inspect
import os
import subprocess
import sys
import warnings

import equinox
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import thunkrt
from jax.experimental import checkify, io_callback
from thunkrt import Spec

GOOD, BAD = np.float32([1, 4, 9]), np.float32([1, -4, 9])


@pytest.fixture
def lines():
    logged = []
    thunkrt.set_log(logged.append)
    yield logged
    thunkrt.set_log(None)


def root(x):
    return jnp.sqrt(equinox.error_if(x, x < 0, 'no root {here}: "é"\n'))


def checked_root(x):
    checkify.check(jnp.all(x >= 0), 'no root {{here}}: "é"\n')
    return jnp.sqrt(x)


SETTINGS = {
    "plain": lambda f: f,
    "vmap": jax.vmap,
    "grad": lambda f: jax.grad(lambda x: f(x).sum()),
    "scan": lambda f: lambda x: jax.lax.map(f, x),
    "while": lambda f: lambda x: jax.lax.while_loop(lambda y: y.max() > 2, f, x),
    "cond": lambda f: lambda x: jax.lax.cond(x[0] > 0, f, jnp.negative, x),
}


@pytest.mark.parametrize("shape", [3, "n"])
@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("library", ["equinox", "checkify"])
def test_a_check_fails_the_run_with_its_message(library, setting, shape):
    function = SETTINGS[setting](root if library == "equinox" else checked_root)
    executable = thunkrt.export(function, Spec([shape]))
    with pytest.raises(thunkrt.Error, match='no root {here}: "é"\n') as raised:
        executable(BAD)
    assert raised.value.code == thunkrt.ErrorCode.ABORTED
    np.testing.assert_allclose(executable(GOOD), SETTINGS[setting](jnp.sqrt)(GOOD), rtol=1e-6)


def test_a_check_that_is_not_reached_or_not_used_passes():
    def unused(x):
        root(x)
        checkify.debug_check(False, "only under checkify")
        return x + 1

    np.testing.assert_array_equal(thunkrt.jit(SETTINGS["cond"](root))(-GOOD), GOOD)
    for setting in ("plain", "scan", "cond"):
        function = SETTINGS[setting](unused)
        np.testing.assert_array_equal(thunkrt.jit(function)(BAD), jax.jit(function)(BAD))

    def loop(x):
        return jax.lax.while_loop(lambda y: y.min() < 0, unused, x)

    np.testing.assert_array_equal(thunkrt.jit(loop)(BAD), jax.jit(loop)(BAD))


def test_the_index_chooses_the_message():
    f = thunkrt.jit(lambda x, i: equinox.branched_error_if(x, i > 0, i, ["none", "first", "second"]))
    np.testing.assert_array_equal(f(GOOD, 0), GOOD)
    for index, message in [(1, "first"), (2, "second")]:
        with pytest.raises(thunkrt.Error, match=message):
            f(GOOD, index)


def test_checkify_gives_the_first_error_with_its_values():
    def f(x, i):
        checkify.check(i != 1, "{} is at {i:03d}, of {x}", x[1], i=i, x=abs(x).astype(int))
        return jnp.log(x[i]) + 6 // i

    checked = checkify.checkify(f, checkify.all_checks)
    executable = thunkrt.export(checked, GOOD, 0)
    error, value = executable(GOOD, 2)
    assert error is None
    assert value == pytest.approx(np.log(9) + 3)
    for arguments in [(BAD, 1), (GOOD, 5), (-GOOD, 2), (GOOD, 0)]:
        wanted = checked(jnp.asarray(arguments[0]), jnp.int32(arguments[1]))[0].get()
        with pytest.raises(thunkrt.Error) as raised:
            executable(*arguments)
        assert wanted in str(raised.value)
        assert thunkrt.jit(checked)(*arguments)[0].get() == wanted
    with pytest.raises(thunkrt.Error, match=r"test_jax_callbacks.py:\d+\): -4.0 is at 001"):
        thunkrt.export(jax.vmap(checked, (None, 0)), GOOD, Spec([2], np.int32))(BAD, [2, 1])


@pytest.mark.parametrize("shape", [3, "n"])
@pytest.mark.parametrize("ordered", [False, True])
def test_prints_reach_the_log_in_order(lines, ordered, shape):
    def step(total, x):
        jax.debug.print("{x:+.2f} after {}", total, x=x, ordered=ordered)
        jax.lax.cond(x < 0, lambda: jax.debug.print("negative", ordered=ordered), lambda: None)
        return total + x, None

    def f(scale, x):
        jax.debug.print("{0} {1} {0[1]}", x, "is\ttext {}", ordered=ordered)
        total = jax.lax.scan(step, scale, x)[0]
        jax.debug.print("{}", {"positive": x > 0}, ordered=ordered)
        return total * GOOD

    executable = thunkrt.export(f, Spec([shape]), weights=np.float32(0.5))
    np.testing.assert_array_equal(executable(BAD), 6.5 * GOOD)
    assert lines == [
        "[1.0 -4.0 9.0] is\ttext {} -4.0",
        "+1.00 after 0.5",
        "-4.00 after 1.5",
        "negative",
        "+9.00 after -2.5",
        "{'positive': [True False True]}",
    ]


def test_prints_under_transformations_are_jaxs(lines, capsys):
    def f(x):
        jax.debug.print("x is {:.1f}", x)
        return x * x

    function = jax.vmap(jax.grad(f))
    np.testing.assert_array_equal(thunkrt.jit(function)(GOOD), jax.jit(function)(GOOD))
    jax.effects_barrier()
    assert lines == sorted(capsys.readouterr().out.splitlines()) == ["x is 1.0", "x is 4.0", "x is 9.0"]


def test_styles_are_pythons(lines):
    floats = ["", "8.3f", "<9.2e", "*^+12.4g", "010.1f", " .0f", ".1%", ",.2f", "E", "G", "é>14"]
    integers = ["", "5d", "+,", "#x", "#010b", "o", "X", "_d", "<4", ".2f"]
    cases = [
        *((style, np.float32(value)) for style in floats for value in (0, -1.5, 12345.25, np.inf, np.nan)),
        *((style, np.int32(value)) for style in integers for value in (0, -(2**31), 123456)),
    ]

    def f(values):
        for (style, _), value in zip(cases, values, strict=True):
            jax.debug.print(f"{{:{style}}}", value)

    thunkrt.jit(f)([value for _, value in cases])
    assert lines == [format(value.item(), style) for style, value in cases]
    with pytest.raises(thunkrt.Error, match="unknown field"):
        thunkrt.jit(lambda x: jax.debug.print("{:.2q}", x))(1.0)


def test_a_log_that_raises_does_not_stop_the_run(monkeypatch):
    raised = []
    monkeypatch.setattr(sys, "unraisablehook", lambda event: raised.append(event.exc_type))
    thunkrt.set_log(lambda line: 1 / 0)
    try:
        assert thunkrt.jit(lambda x: (jax.debug.print("{}", x), x + 1)[1])(1) == 2
    finally:
        thunkrt.set_log(None)
    assert raised == [ZeroDivisionError]


def test_the_command_prints_and_fails_without_python(tmp_path):
    def f(x):
        jax.debug.print("given {}", x)
        return root(x)

    thunkrt.export(f, GOOD, path=tmp_path / "f.thunk")
    np.save(tmp_path / "x.npy", BAD)
    command = [os.environ["THUNKRT"], "replay", tmp_path / "f.thunk", "--input", f"x={tmp_path / 'x.npy'}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    assert done.stderr.startswith("given [1.0 -4.0 9.0]\n")
    assert "no root {here}" in done.stderr


def place_of(function):
    return f"test_jax_callbacks.py:{inspect.getsourcelines(function)[1]}"


@pytest.mark.parametrize("shape", [3, "n"])
def test_other_callbacks_are_refused_with_their_lines(shape):
    callbacks = [
        lambda x: jax.pure_callback(np.sin, x, x),
        lambda x: io_callback(np.sin, x, x, ordered=True),
        lambda x: jax.debug.callback(print, x),
    ]
    with pytest.raises(thunkrt.Error, match="callback into Python") as raised:
        thunkrt.export(lambda x: [callback(x) for callback in callbacks], Spec([shape]))
    for callback in callbacks:
        assert place_of(callback) in str(raised.value)


def test_a_custom_call_that_nothing_provides_is_reported_with_its_line():
    functions = [
        lambda x: jax.ffi.ffi_call("mine", x)(x),
    ]
    f, report = SETTINGS["cond"](functions[0]), f"'mine' at .*{place_of(functions[0])}"
    with pytest.warns(UserWarning, match=report):
        assert thunkrt.export(f, GOOD).to_bytes()
    with pytest.raises(thunkrt.Error, match=report):
        thunkrt.jit(f)(GOOD)
    with warnings.catch_warnings(action="error"):
        thunkrt.export(f, GOOD, custom_calls=["mine"])
