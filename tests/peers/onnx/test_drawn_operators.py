"""Every standard operator, with attributes and optional inputs drawn from its schema.

A draw must agree with ONNX Runtime or with ONNX's reference evaluator, or be refused. ONNX_DRAWS asks for more draws.
"""

import os
import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import thunkrt
from draws import Draw, versions
from onnx.reference import ReferenceEvaluator
from recipes import RECIPES

DRAWS = int(os.environ.get("ONNX_DRAWS", "12"))
MOST_REFUSED = 0.1
MOST_INVALID = 0.35

ATTENTION = {"Attention", "CausalConvWithState", "LinearAttention"}  # They have draws of their own.
RANDOM = "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"  # Tested apart.
UNSUPPORTED = (
    "DequantizePacked ImageDecoder Optional Pack RegexFullMatch StringConcat StringNormalizer StringSplit "
    "TfIdfVectorizer Unpack"
)
# These are in test_stages.py.
SEQUENCES = (
    "ConcatFromSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength "
    "SequenceMap SplitToSequence"
)


def by_runtime(model, arguments):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, arguments)


def by_reference(model, arguments):
    with warnings.catch_warnings(action="ignore"):
        return ReferenceEvaluator(model).run(None, arguments)


def by_thunkrt(model, arguments, folder, optimize=True):
    onnx.save(model, folder / "model.onnx")
    results = thunkrt.compile(folder / "model.onnx", optimize=optimize)(*arguments.values())
    return results if isinstance(results, tuple) else [results]


def agree(got, want, is_half):
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    if want.dtype.kind != "f":
        return np.array_equal(got, want)
    tolerance = 1e-2 if is_half or want.dtype == np.float16 else 1e-4
    largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
    return np.allclose(got.astype(float), want.astype(float), tolerance, tolerance * min(largest + 0.1, 10), True)


def judge(model, arguments, folder, optimize):
    """Returns agreed, invalid, refused or wrong, and the details."""
    try:
        got = by_thunkrt(model, arguments, folder, optimize)
    except thunkrt.Error as error:
        got = error
    types = [array.dtype for array in arguments.values()]
    is_half = np.float16 in types or any(t.data_type == onnx.TensorProto.FLOAT16 for t in model.graph.initializer)
    answers = {}
    for peer in (by_runtime, by_reference):
        try:
            want = answers[peer.__name__] = [np.asarray(array) for array in peer(model, arguments)]
        except Exception:  # The peers' errors share no narrower base class.
            continue
        if not isinstance(got, Exception) and all(agree(a, b, is_half) for a, b in zip(got, want, strict=False)):
            return "agreed", ""
    details = f"{onnx.printer.to_text(model)}\n{arguments}\nthunkrt: {got}\n{answers}"
    return "invalid" if not answers else "refused" if isinstance(got, Exception) else "wrong", details


@pytest.mark.parametrize("op", sorted(RECIPES))
def test_draws_agree_or_are_refused(op, tmp_path):
    opsets, outcomes = versions(op), Counter()
    for seed in range(DRAWS):
        outcome, details = judge(*Draw(op, opsets, seed).model(RECIPES[op]), tmp_path, optimize=seed % 4 != 3)
        assert outcome != "wrong", f"seed {seed}\n{details}"
        outcomes[outcome] += 1
    assert outcomes["refused"] <= MOST_REFUSED * DRAWS, outcomes
    assert outcomes["invalid"] <= MOST_INVALID * DRAWS, outcomes


def test_every_operator_is_drawn_or_unsupported():
    assert {s.name for s in onnx.defs.get_all_schemas() if s.domain == ""} == {
        *RECIPES,
        *ATTENTION,
        *RANDOM.split(),
        *SEQUENCES.split(),
        *UNSUPPORTED.split(),
    }


def one_node(op, opset):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}]> m (float[1] x) => (float[?] y) {{ y = {op}(x) }}'
    )


@pytest.mark.parametrize("op", UNSUPPORTED.split())
def test_an_unsupported_operator_is_refused_by_name(op, tmp_path):
    with pytest.raises(thunkrt.Error, match=f"not supported: {op}$"):
        by_thunkrt(one_node(op, versions(op)[-1]), {}, tmp_path)


def test_the_newest_opset_is_known_and_the_next_is_refused(tmp_path):
    newest = onnx.defs.onnx_opset_version()
    assert by_thunkrt(one_node("Neg", newest), {"x": np.float32([2])}, tmp_path)[0] == -2
    with pytest.raises(thunkrt.Error, match=f"Neg of opset {newest + 1}; the newest opset known is {newest}"):
        by_thunkrt(one_node("Neg", newest + 1), {}, tmp_path)


def test_the_changes_that_the_importer_lists_are_those_of_the_schemas():
    source = (Path(__file__).parents[3] / "compiler/onnx/proto/schemas.cc").read_text()
    table = re.search(r"kChanges\[\] = (.*?);", source, re.DOTALL)[1]
    listed = {
        (int(opset), op)
        for opset, names in re.findall(r"\{(\d+),(.*?)\}", table, re.DOTALL)
        for op in re.findall(r"\w+", names)
    }
    schemas = {(s.since_version, s.name) for s in onnx.defs.get_all_schemas_with_history() if s.domain == ""}
    assert listed == {(opset, op) for opset, op in schemas if opset >= min(listed)[0]}
