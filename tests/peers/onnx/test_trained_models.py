"""Models that scikit-learn, XGBoost and LightGBM train, as their converters write them by default."""

import json
import subprocess

import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pytest
from against_runtime import THUNKRT, run_thunkrt
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import cluster, compose, decomposition, ensemble, linear_model, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from xgboost import XGBClassifier, XGBRegressor

pytestmark = pytest.mark.filterwarnings("ignore")

CLASSES = {"two": [0, 1], "numbers": [3, 7, 20], "names": ["ash", "birch", "fir", "oak"]}
FEW = {"n_estimators": 8, "random_state": 0}


def rows(count, seed, dtype=np.float32, holes=False):
    """The last feature is a category."""
    random = np.random.default_rng(seed)
    x = np.column_stack([random.standard_normal((count, 5)), random.integers(0, 6, count)])
    if holes:
        x[:, :5][random.random((count, 5)) < 0.15] = np.nan
    return x.astype(dtype)


def amounts(x):
    x = np.nan_to_num(x)
    return x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] * x[:, 3] + x[:, 5] % 2


def classes_of(x, classes):
    ranks = amounts(x).argsort().argsort()
    return np.array(classes)[ranks * len(classes) // len(x)]


def labels_of_results(model, folder):
    onnx.save(model, folder / "model.onnx")
    printed = subprocess.run([THUNKRT, "inspect", folder / "model.onnx", "--json"], check=True, capture_output=True)
    return [port.get("labels") for port in json.loads(printed.stdout)["entries"][0]["results"]]


def check(model, x, folder):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    labels = labels_of_results(model, folder)
    for inputs in ({"X": x[:1]}, {"X": x}):
        for got, names, want in zip(run_thunkrt(model, inputs), labels, session.run(None, inputs), strict=True):
            if isinstance(want, list):
                maps = [{str(label): score for label, score in row.items()} for row in want]
                assert sorted(names) == sorted(maps[0])
                np.testing.assert_allclose(got, [[row[name] for name in names] for row in maps], rtol=1e-4, atol=1e-5)
            elif want.dtype == object:
                assert np.array(names)[got].tolist() == want.tolist()
            else:
                np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


def by_column():
    encoders = [
        ("hot", preprocessing.OneHotEncoder(sparse_output=False), [5]),
        ("ordinal", preprocessing.OrdinalEncoder(), [5]),
    ]
    return compose.ColumnTransformer([("scaled", preprocessing.RobustScaler(), [0, 1, 3]), *encoders])


CLASSIFIERS = {
    "tree": lambda: tree.DecisionTreeClassifier(random_state=0),
    "forest": lambda: ensemble.RandomForestClassifier(n_estimators=9, random_state=0),
    "boosting": lambda: ensemble.GradientBoostingClassifier(**FEW),
    "adaboost": lambda: ensemble.AdaBoostClassifier(**FEW),
    "logistic": lambda: make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
    "columns": lambda: make_pipeline(by_column(), linear_model.LogisticRegression()),
    "ridge": linear_model.RidgeClassifier,
    "linear_svc": lambda: svm.LinearSVC(random_state=0),
    "svc": svm.SVC,
    "svc_poly": lambda: svm.SVC(kernel="poly", coef0=1),
    "svc_probabilities": lambda: svm.SVC(probability=True, random_state=0),
    "calibrated": lambda: CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2),
    "one_vs_rest": lambda: OneVsRestClassifier(linear_model.LogisticRegression()),
    "bayes": GaussianNB,
    "neighbours": KNeighborsClassifier,
    "perceptron": lambda: MLPClassifier((8,), max_iter=20, random_state=0),
}


@pytest.mark.parametrize("classes", CLASSES)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier(name, classes, tmp_path):
    x = rows(150, seed=0)
    trained = CLASSIFIERS[name]().fit(x, classes_of(x, CLASSES[classes]))
    check(to_onnx(trained, x[:1]), rows(100, seed=1), tmp_path)


OTHERS = {
    "forest": lambda: ensemble.RandomForestRegressor(**FEW),
    "extra_trees": lambda: ensemble.ExtraTreesRegressor(**FEW),
    "boosting": lambda: ensemble.GradientBoostingRegressor(**FEW),
    "isolation": lambda: ensemble.IsolationForest(n_estimators=3, random_state=0),
    "lasso": lambda: linear_model.Lasso(0.01),
    "svr": svm.SVR,
    "svr_sigmoid": lambda: svm.SVR(kernel="sigmoid", gamma=0.01),
    "one_class": svm.OneClassSVM,
    "k_means": lambda: cluster.KMeans(3, random_state=0),
    "selection": lambda: make_pipeline(SelectKBest(lambda x, _: x.var(0), k=3), preprocessing.MinMaxScaler()),
    "union": lambda: make_union(decomposition.PCA(2), preprocessing.Normalizer(), preprocessing.Binarizer()),
    "polynomial": lambda: make_pipeline(preprocessing.PolynomialFeatures(), linear_model.Ridge()),
    "bins": lambda: preprocessing.KBinsDiscretizer(3, encode="onehot-dense"),
}


@pytest.mark.parametrize("name", OTHERS)
def test_regressor_or_transformer(name, tmp_path):
    x = rows(150, seed=0)
    # Its default, the first opset of ai.onnx.ml that suffices, is too old for an isolation forest's converter.
    opsets = {"": 21, "ai.onnx.ml": 3} if name == "isolation" else None
    check(to_onnx(OTHERS[name]().fit(x, amounts(x)), x[:1], target_opset=opsets), rows(100, seed=1), tmp_path)


def test_several_targets(tmp_path):
    x = rows(150, seed=0)
    trained = ensemble.RandomForestRegressor(**FEW).fit(x, np.column_stack([amounts(x), x[:, :2]]))
    check(to_onnx(trained, x[:1]), rows(100, seed=1), tmp_path)


def test_doubles(tmp_path):
    x = rows(150, seed=0, dtype=np.float64)
    trained = make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge()).fit(x, amounts(x))
    check(to_onnx(trained, x[:1]), rows(100, seed=1, dtype=np.float64), tmp_path)


def test_imputed(tmp_path):
    x = rows(150, seed=0, holes=True)
    trained = make_pipeline(SimpleImputer(), ensemble.RandomForestRegressor(**FEW)).fit(x, amounts(x))
    check(to_onnx(trained, x[:1]), rows(100, seed=1, holes=True), tmp_path)


PORTS = [("X", FloatTensorType([None, 6]))]


@pytest.mark.parametrize("classes", [None, [0, 1], [0, 1, 2]])
def test_xgboost(classes, tmp_path):
    x = rows(300, seed=0, holes=True)
    trained = (
        XGBClassifier(n_jobs=1, **FEW).fit(x, classes_of(x, classes))
        if classes
        else XGBRegressor(n_jobs=1, **FEW).fit(x, amounts(x))
    )
    check(onnxmltools.convert_xgboost(trained, initial_types=PORTS), rows(100, seed=1, holes=True), tmp_path)


@pytest.mark.parametrize("classes", [None, *CLASSES])
def test_lightgbm(classes, tmp_path):
    x = rows(300, seed=0, holes=True)
    settings = {"n_jobs": 1, "verbose": -1, "min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1, **FEW}
    untrained = LGBMClassifier(**settings) if classes else LGBMRegressor(**settings)
    trained = untrained.fit(x, classes_of(x, CLASSES[classes]) if classes else amounts(x), categorical_feature=[5])
    check(onnxmltools.convert_lightgbm(trained, initial_types=PORTS), rows(100, seed=1, holes=True), tmp_path)


def test_text_is_refused_by_name(tmp_path):
    texts = np.array(["an oak", "a fir"])
    trained = make_pipeline(TfidfVectorizer(), linear_model.LogisticRegression()).fit(texts, [0, 1])
    onnx.save(to_onnx(trained, texts), tmp_path / "model.onnx")
    done = subprocess.run([THUNKRT, "inspect", tmp_path / "model.onnx"], check=False, capture_output=True, text=True)
    assert done.returncode != 0
    assert "TfIdfVectorizer" in done.stderr
