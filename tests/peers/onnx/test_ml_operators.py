"""The operators of ai.onnx.ml, with the attributes that converters seldom write."""

import numpy as np
import onnx
import pytest
import thunkrt
from against_runtime import check, make_model, node, run_thunkrt
from onnx import numpy_helper

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
EDGES = [-np.inf, -1, -0.0, 0, 0.5, 1, 2, np.inf]
FEATURES = 4
FORKS = 7  # Of a full tree, whose node i has the children 2i + 1 and 2i + 2.


def awkward_rows(r, dtype=np.float32):
    """They land on the thresholds, or are missing."""
    return {"x": r.generator.choice([*EDGES, np.nan], (70, FEATURES)).astype(dtype)}


def numbered_trees(r, prefix, targets, low=-0.2, trees=5):
    """Each leaf has a weight for one of `targets`, so some rows leave a target without any."""
    size, pick = 2 * FORKS + 1, r.generator.choice
    ids = np.tile(np.arange(size), trees)
    tree_ids = np.repeat(np.arange(trees), size)
    is_leaf = ids >= FORKS
    attributes = {
        "nodes_treeids": tree_ids,
        "nodes_nodeids": ids,
        "nodes_modes": np.where(is_leaf, "LEAF", pick(MODES, len(ids))),
        "nodes_featureids": pick(FEATURES, len(ids)),
        "nodes_values": pick(EDGES, len(ids)),
        "nodes_missing_value_tracks_true": pick(2, len(ids)),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * ids + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * ids + 2),
        f"{prefix}_treeids": tree_ids[is_leaf],
        f"{prefix}_nodeids": ids[is_leaf],
        f"{prefix}_ids": pick(targets, is_leaf.sum()),
        f"{prefix}_weights": r.generator.uniform(low, 0.19, is_leaf.sum()),
    }
    return {name: values.tolist() for name, values in attributes.items()}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressor(r, aggregate, targets, dtype):
    attributes = {"n_targets": targets, "aggregate_function": aggregate}
    # ONNX Runtime drops the base of a target that a row leaves without a weight.
    attributes |= {"base_values": [0.7]} if targets == 1 else {}
    trees = node("ml.TreeEnsembleRegressor", "x", **attributes, **numbered_trees(r, "target", targets))
    check(trees, awkward_rows(r, dtype))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_tree_classifier(r, transform):
    is_probability = transform == "PROBIT"
    attributes = numbered_trees(r, "class", 4, low=0 if is_probability else -0.9)
    attributes |= {"base_values": [0.01] * 4} if is_probability else {}
    attributes |= {"classlabels_int64s": [9, 2, 5, 4], "post_transform": transform}
    check(node("ml.TreeEnsembleClassifier", "x", "c y", **attributes), awkward_rows(r))


@pytest.mark.parametrize("base", [{}, {"base_values": [0.1]}, {"base_values": [0.1, 0.2]}])
@pytest.mark.parametrize(("low", "transform"), [(0, "NONE"), (-0.2, "NONE"), (-0.2, "LOGISTIC")])
def test_two_classes_by_one_score(r, low, transform, base):
    attributes = {"classlabels_int64s": [4, 8], "post_transform": transform} | base | numbered_trees(r, "class", 1, low)
    check(node("ml.TreeEnsembleClassifier", "x", "c y", **attributes), awkward_rows(r))


@pytest.mark.parametrize(("classes", "transform"), [(1, "LOGISTIC"), (2, "NONE")])
def test_the_likelier_of_two_classes_wins(r, classes, transform):
    """ONNX Runtime's labels contradict its own scores here."""
    attributes = {"classlabels_int64s": [4, 8], "post_transform": transform} | numbered_trees(r, "class", classes, 0)
    trees, inputs = node("ml.TreeEnsembleClassifier", "x", "c y", **attributes), awkward_rows(r)
    labels, scores = run_thunkrt(make_model([trees], inputs, {}, 21), inputs)
    np.testing.assert_array_equal(labels, np.array([4, 8])[scores.argmax(1)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("aggregate", range(4))
def test_tree_ensemble(r, aggregate, dtype):
    trees, pick = 5, r.generator.choice
    ids, first = np.tile(np.arange(FORKS), trees), np.repeat(np.arange(trees), FORKS)
    modes = pick(7, len(ids)).astype(np.uint8)
    members = [value for _ in range((modes == 6).sum()) for value in [*pick([-1, 0, 1, 2, 40], 3), np.nan]]
    attributes = {}
    for outcome, child in (("true", 2 * ids + 1), ("false", 2 * ids + 2)):
        is_leaf = child >= FORKS
        attributes[f"nodes_{outcome}leafs"] = is_leaf.astype(int)
        attributes[f"nodes_{outcome}nodeids"] = np.where(is_leaf, first * (FORKS + 1) - FORKS, first * FORKS) + child
    attributes |= {
        "tree_roots": np.arange(trees) * FORKS,
        "nodes_featureids": pick(FEATURES, len(ids)),
        "nodes_missing_value_tracks_true": pick(2, len(ids)),
        "leaf_targetids": pick(2, trees * (FORKS + 1)),
    }
    tensors = {
        "nodes_modes": modes,
        "nodes_splits": pick(EDGES, len(ids)).astype(dtype),
        "membership_values": np.array(members, dtype),
        "leaf_weights": r.floats(trees * (FORKS + 1)).astype(dtype),
    }
    attributes = {name: values.tolist() for name, values in attributes.items()}
    attributes |= {name: numpy_helper.from_array(values) for name, values in tensors.items()}
    # ONNX Runtime drops a number's fraction before it looks for it in a set.
    rows = {"x": np.ceil(awkward_rows(r, dtype)["x"])}
    check(node("ml.TreeEnsemble", "x", n_targets=2, aggregate_function=aggregate, **attributes), rows)


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("nodes_truenodeids", 1, 0, "a tree has a cycle"),
        ("nodes_falsenodeids", 0, 99, "tree 0 has no node 99"),
        ("nodes_nodeids", 1, 0, "two nodes numbered 0"),
        ("nodes_featureids", 0, FEATURES, "tests feature 4"),
        ("nodes_modes", 0, "BRANCH_ODD", "the mode BRANCH_ODD"),
        ("target_ids", 0, 2, "class or target 2 of 2"),
    ],
)
def test_bad_trees_are_refused(r, name, index, value, message):
    attributes = numbered_trees(r, "target", 2)
    attributes[name][index] = value
    inputs = awkward_rows(r)
    with pytest.raises(AssertionError, match=f"TreeEnsembleRegressor node that gives y.*{message}"):
        run_thunkrt(
            make_model([node("ml.TreeEnsembleRegressor", "x", n_targets=2, **attributes)], inputs, {}, 21), inputs
        )


@pytest.mark.parametrize("transform", TRANSFORMS[:4])
def test_linear_models(r, transform):
    plane = {"coefficients": r.floats(12).tolist(), "intercepts": r.floats(3).tolist(), "post_transform": transform}
    check(node("ml.LinearRegressor", "x", targets=3, **plane), {"x": r.floats(5, 4)})
    check(node("ml.LinearClassifier", "x", "c y", classlabels_ints=[5, 1, 3], **plane), {"x": r.floats(4)})


def test_one_plane(r):
    x, plane = {"x": r.floats(9, 4)}, {"coefficients": r.floats(4).tolist()}
    check(node("ml.LinearClassifier", "x", "c y", classlabels_ints=[5, 1], intercepts=[0.2], **plane), x)
    check(node("ml.SVMRegressor", "x", n_supports=0, rho=[0.2], kernel_params=[0.0] * 3, one_class=1, **plane), x)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("probabilities", [False, True])
def test_support_vectors(r, kernel, probabilities):
    sizes = {"support_vectors": 7 * 3, "coefficients": 3 * 7, "rho": 6} | (
        {"prob_a": 6, "prob_b": 6} if probabilities else {}
    )
    attributes = {name: r.floats(size).tolist() for name, size in sizes.items()}
    attributes |= {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "vectors_per_class": [2, 1, 3, 1]}
    check(node("ml.SVMClassifier", "x", "c y", classlabels_ints=[7, 1, 2, 9], **attributes), {"x": r.floats(20, 3)})


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize(
    "operator",
    [
        node("ml.Scaler", "x", offset=[1.0, 2.0, 0.5], scale=[2.0, -1.0, 0.25]),
        node("ml.Scaler", "x", offset=[1.5], scale=[3.0]),
        *(node("ml.Normalizer", "x", norm=norm) for norm in ("MAX", "L1", "L2")),
        node("ml.OneHotEncoder", "x", cats_int64s=[2, 0, -1]),
        node("ml.FeatureVectorizer", "x x", inputdimensions=[2, 5]),
    ],
    ids=lambda operator: operator.op_type,
)
def test_features(operator, dtype):
    check(operator, {"x": np.array([[0, 0, 0], [2.5, -1, 7], [-3, -1, -2]]).astype(dtype)})


def test_imputer():
    floats, integers = {"x": np.array([[np.nan, 1], [0, np.nan]], np.float32)}, {"x": np.array([[3, 1], [0, 3]])}
    check(node("ml.Imputer", "x", imputed_value_floats=[5.0, 6.0], replaced_value_float=np.nan), floats)
    check(node("ml.Imputer", "x", imputed_value_int64s=[8], replaced_value_int64=3), integers)


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_label_encoder(r, count):
    keys = r.generator.permutation(120)[:count] + 2**60
    encoder = node("ml.LabelEncoder", "x", keys_int64s=keys.tolist(), values_floats=r.floats(count).tolist())
    check(encoder, {"x": np.arange(-2, 122) + 2**60})
    floats = [*(keys - 2**60).astype(float), np.nan]
    encoder = node("ml.LabelEncoder", "x", keys_floats=floats, values_int64s=range(count + 1), default_int64=-7)
    check(encoder, {"x": np.array([np.nan, np.inf, *range(-2, 122)], np.float32)})


def test_text_between_encoders():
    to_text = node("ml.CategoryMapper", "x", "t", cats_int64s=[4, 2, 9], cats_strings=list("abc"), default_string="d")
    back = node("ml.LabelEncoder", "t", keys_strings=list("dcea"), values_int64s=[10, 20, 30, 40])
    check([to_text, back], {"x": np.arange(10)})


def test_python_reads_labels(tmp_path):
    names, inputs = ["ash", "élan", "fir"], {"x": np.eye(3, dtype=np.float32)[::-1]}
    planes = {"coefficients": np.eye(3).ravel().tolist(), "intercepts": [0.0] * 3}
    classifier = node("ml.LinearClassifier", "x", "c y", classlabels_strings=names, **planes)
    onnx.save(make_model([classifier], inputs, {}, 21), tmp_path / "model.onnx")
    classify = thunkrt.compile(tmp_path / "model.onnx")
    labels = classify.entries["model"].results[0].labels
    assert [labels[i] for i in classify(**inputs)[0]] == names[::-1]


def test_text_is_not_compared_as_numbers():
    to_text = node("ml.LabelEncoder", "x", "t", keys_int64s=[1], values_strings=["a"])
    inputs = {"x": np.arange(3)}
    with pytest.raises(AssertionError, match="Equal of text"):
        run_thunkrt(make_model([to_text, node("Equal", "t t")], inputs, {}, 21), inputs)


def test_an_unknown_category_fails_the_run():
    inputs = {"x": np.array([1, 5])}
    with pytest.raises(AssertionError, match=r"OneHotEncoder.*5 is in no category"):
        run_thunkrt(make_model([node("ml.OneHotEncoder", "x", cats_int64s=[1], zeros=0)], inputs, {}, 21), inputs)
