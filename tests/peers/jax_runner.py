"""Checks a JAX function's StableHLO, and its HLO as lowered and as XLA optimised it, against JAX's own results."""

import sys

import jax
import numpy as np
from thunkrt import generic_form

from tests.testing.hlo_runner import check


def optimized_text(compiled):
    """compiled.as_text(), with its constants in full."""
    (module,) = compiled.runtime_executable().hlo_modules()
    options = sys.modules[type(module).__module__].HloPrintOptions()
    options.print_large_constants = True
    return module.to_string(options)


def check_against_jax(jitted, arguments, tolerance):
    inputs = [np.array(leaf) for leaf in jax.tree.leaves(arguments)]
    lowered = jitted.lower(*arguments)
    compiled = lowered.compile()
    wanted = jax.tree.leaves(compiled(*arguments))
    check(lowered.as_text("hlo"), inputs, wanted, tolerance, levels=["-O0"])
    check(lowered.as_text("hlo", debug_info=True), inputs, wanted, tolerance, levels=["-O1"])
    check(generic_form(lowered.as_text(debug_info=True)), inputs, wanted, tolerance, levels=["-O1"])
    check(optimized_text(compiled), inputs, wanted, tolerance, levels=["-O1"])
