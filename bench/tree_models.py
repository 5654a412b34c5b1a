"""Trains the tree ensembles that are timed, on made-up data, and writes them with rows to run them on.

Usage: python tree_models.py FOLDER, with the packages of tools/requirements/trees.txt.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxmltools
from lightgbm import LGBMRegressor
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

ROWS = 10_000  # To train on, and as many again to run on.
FEATURES = 30
TREES = 100


def main(folder: Path) -> None:
    features, classes = make_classification(2 * ROWS, FEATURES, n_informative=15, n_classes=3, random_state=0)
    x, unseen = np.split(features.astype(np.float32), 2)
    y = classes[:ROWS]
    ports = [("X", FloatTensorType([None, FEATURES]))]
    forest = RandomForestClassifier(TREES, random_state=0).fit(x, y)
    models = {
        # A ZipMap would have ONNX Runtime spend most of its time on maps.
        "random_forest": to_onnx(forest, x[:1], options={"zipmap": False}),
        "xgboost": onnxmltools.convert_xgboost(XGBClassifier(n_estimators=TREES).fit(x, y == 0), initial_types=ports),
        "lightgbm": onnxmltools.convert_lightgbm(
            LGBMRegressor(n_estimators=TREES, verbose=-1).fit(x, y), initial_types=ports
        ),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")
    np.save(folder / "rows.npy", unseen)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
