"""Drawn operators, compiled once with their sizes free, and run at the drawn sizes and at others, 0 and 1 included.

Each run must give what the same model gives when it is compiled for those sizes, which other tests check against peers.
A refusal to compile must name a dimension to fix. ONNX_FREE_DRAWS asks for more draws.
"""

import os
import re

import numpy as np
import onnx
import pytest
import test_drawn_runtime_operators as runtime_draws
import thunkrt
from draws import Draw, versions
from onnx import helper, numpy_helper
from recipes import RECIPES
from test_drawn_operators import agree, by_reference, by_runtime

DRAWS = int(os.environ.get("ONNX_FREE_DRAWS", "4"))
RESIZINGS = 5
OTHER_SIZES = (0, 1, 1, 2, 3, 7, 12)
# The operators that need a number for some dimension: of a kernel, a head, an index or packed weights.
MAY_REFUSE = re.compile("Conv|Attention|^GatherND|^ScatterND|MatMulNBits")
# The operators with inputs that must be constant.
KEEP_THEIR_INITIALIZERS = {"Dropout", "ms.MatMulNBits"}


def draw_standard(op, seed):
    return *Draw(op, versions(op), seed).model(RECIPES[op]), {"optimize": seed % 4 != 3}


def draw_runtime(op, seed):
    d = runtime_draws.Draw(op, runtime_draws.find_schema(op), seed)
    model, inputs, _ = d.build(runtime_draws.RECIPES[op][0](d))
    return model, inputs, d.options


def attempt(function, *arguments, **options):
    """What the function gives, or its error."""
    try:
        return function(*arguments, **options)
    except (thunkrt.Error, ValueError) as error:
        return error


def run(executable, arguments, donate):
    if isinstance(executable, Exception):
        return executable
    results = attempt(executable, *(array.copy() for array in arguments.values()), donate=donate)
    return results if isinstance(results, tuple | Exception) else [results]


def free_dimensions(model, random):
    """Names most dimensions of the inputs: each apart, or alike if they are equal. Gives the size of each name."""
    shares_names, sizes = random.random() < 0.5, {}
    for value in model.graph.input:
        for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
            if random.random() < 0.85:
                name = f"n{dimension.dim_value}" if shares_names else f"{value.name}_{axis}"
                sizes[name] = dimension.dim_value
                dimension.dim_param = name
    return sizes


def take_initializers_as_inputs(model):
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    model.graph.input.extend(
        helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in model.graph.initializer
    )
    model.graph.ClearField("initializer")
    return arrays


def resized(model, arguments, sizes):
    def shape(value):
        return [sizes.get(dimension.dim_param, dimension.dim_value) for dimension in value.type.tensor_type.shape.dim]

    return {v.name: np.resize(arguments[v.name], shape(v)) for v in model.graph.input if v.name in arguments}


def other_sizes(sizes, random):
    """Sizes that were equal mostly stay so, or few draws would be valid."""
    changes = {size: random.choice(OTHER_SIZES) for size in sorted(set(sizes.values())) if random.random() < 0.5}
    return {name: int(changes.get(size, size) if random.random() < 0.9 else size) for name, size in sizes.items()}


def is_invalid(model, drawn, given):
    """Whether a peer that takes the drawn arguments refuses the given ones. Fixed sizes let a few of those pass."""

    def takes(peer, arguments):
        try:
            peer(model, arguments)
        except Exception:  # The peers' errors share no narrower base class.
            return False
        return True

    return any(takes(peer, drawn) and not takes(peer, given) for peer in (by_reference, by_runtime))


def check_draw(op, model, arguments, options, random, folder):
    """Returns how many runs gave results."""
    sizes = free_dimensions(model, random)
    is_half = any(t.data_type == onnx.TensorProto.FLOAT16 for t in model.graph.initializer)
    is_half |= any(array.dtype == np.float16 for array in arguments.values())
    onnx.save(model, folder / "fixed.onnx")
    late = take_initializers_as_inputs(model) if op not in KEEP_THEIR_INITIALIZERS and random.random() < 0.4 else {}
    onnx.save(model, folder / "free.onnx")
    pinned = {}
    while isinstance(free := attempt(thunkrt.compile, folder / "free.onnx", dims=pinned, **options), Exception):
        named = re.search(r"the dimension (\w+), which --dims can fix", str(free))
        if not named:
            break
        assert MAY_REFUSE.search(op), free
        pinned[named[1]] = sizes[named[1]]
    compared, donate = 0, "aliases" in options
    for chosen in [sizes, *(other_sizes(sizes, random) | pinned for _ in range(RESIZINGS))]:
        given = resized(model, arguments, chosen)
        want = run(attempt(thunkrt.compile, folder / "fixed.onnx", dims=chosen, **options), given, donate)
        got = run(free, given | late, donate)
        details = f"{onnx.printer.to_text(model)}\n{chosen} {late} {options}\nfree: {got}\nfixed: {want}"
        if isinstance(want, Exception):
            # What has no elements has no wrong ones, and the peers differ in what they let pass.
            assert isinstance(got, Exception) or any(array.size == 0 for array in given.values()), details
            continue
        if isinstance(got, Exception):
            assert is_invalid(model, arguments | late, given | late), details
            continue
        assert all(agree(a, b, is_half) for a, b in zip(got, want, strict=True)), details
        compared += 1
    return compared


@pytest.mark.parametrize(
    ("draw", "op"),
    [*((draw_standard, op) for op in sorted(RECIPES)), *((draw_runtime, op) for op in runtime_draws.RECIPES)],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_free_sizes_give_what_fixed_ones_do(draw, op, tmp_path):
    compared = 0
    for seed in range(DRAWS):
        compared += check_draw(op, *draw(op, seed), np.random.default_rng([seed, *op.encode()]), tmp_path)
    assert compared > 0
