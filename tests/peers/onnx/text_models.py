"""Small models in ONNX's text form."""

import numpy as np
import onnx
from onnx import numpy_helper


def parse(graph, ir=10, **weights):
    model = onnx.parser.parse_model(f'<ir_version: {ir}, opset_import: ["": 21, "ai.onnx.ml": 3, "mine": 1]> g {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def scaling(factor, size=256):
    return parse(f"(float[n,{size}] x) => (float[n,{size}] y) {{y = Mul(x, w)}}", w=np.full(size, factor, np.float32))


def save_with_external_data(model, path):
    path.with_name("weights.bin").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def classifier(kind, labels):
    return parse(f"""(float[n,2] x) => ({kind}[n] label, seq(map({kind}, float[])) scores) {{
        label, p = ai.onnx.ml.LinearClassifier<coefficients = [1., 0., 0., 1., -1., -1.], intercepts = [0., 0., 0.5],
            classlabels_{"ints" if kind == "int64" else "strings"} = {labels}, post_transform = "SOFTMAX">(x)
        scores = ai.onnx.ml.ZipMap<classlabels_{kind}s = {labels}>(p)
    }}""")


LOOP = """(float[1] x, int64 trips) => (float[1] y) <bool yes = {1}> {
    y = Loop<body = b (int64 i, bool c, float[1] v) => (bool d, float[1] u) {d = Identity(c) u = Sin(v)}>(trips, yes, x)
}"""
