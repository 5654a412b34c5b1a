"""Exports torchvision's detectors. Their weights are seeded, and scaled to give about as many boxes as trained ones."""

from pathlib import Path
from typing import Any

import torch
import torchvision
from whole_models import PICTURE_SIZES, picture

OPSET = 17
CLASSES = 91
# The spread of each kind of logit, and how far the background's lies above the others.
OBJECTNESS_SPREAD = 2.0
CLASS_SPREAD = 2.0
OFFSET_SPREAD = 0.3
SSD_BACKGROUND = 11.0
RCNN_BACKGROUND = 8.0


def example() -> torch.Tensor:
    return torch.from_numpy(picture(*PICTURE_SIZES[0]))


def seeded(name: str) -> Any:
    """With batch norms fitted to a picture, so that activations keep a usual size."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None, weights_backbone=None).eval()
    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]

    def fit(layer: Any, inputs: tuple[torch.Tensor]) -> None:
        layer.running_var.fill_(inputs[0].square().mean())

    hooks = [layer.register_forward_pre_hook(fit) for layer in norms]
    model([example()])
    for hook in hooks:
        hook.remove()
    return model


def set_spreads(model: Any, spreads: dict[Any, float]) -> None:
    """Scales each layer so that its first results have this standard deviation."""

    def fit(layer: Any, _: Any, result: torch.Tensor) -> torch.Tensor:
        scale = spreads.pop(layer) / result.std() if layer in spreads else 1.0
        layer.weight *= scale
        layer.bias *= scale
        return result * scale

    hooks = [layer.register_forward_hook(fit) for layer in spreads]
    model([example()])
    for hook in hooks:
        hook.remove()


def export(model: Any, outputs: list[str], path: Path) -> None:
    torch.onnx.export(
        model,
        ([example()],),
        path,
        input_names=["image"],
        output_names=outputs,
        dynamic_axes={"image": {1: "height", 2: "width"}} | {name: {0: "detections"} for name in outputs},
        opset_version=OPSET,
        dynamo=False,
    )


@torch.no_grad()
def export_ssdlite(path: Path) -> None:
    model = seeded("ssdlite320_mobilenet_v3_large")
    classifiers = [block[-1] for block in model.head.classification_head.module_list]
    regressors = [block[-1] for block in model.head.regression_head.module_list]
    set_spreads(model, dict.fromkeys(classifiers, CLASS_SPREAD) | dict.fromkeys(regressors, OFFSET_SPREAD))
    for layer in classifiers:
        layer.bias[::CLASSES] += SSD_BACKGROUND
    export(model, ["boxes", "scores", "labels"], path)


@torch.no_grad()
def export_faster_rcnn(path: Path) -> None:
    model = seeded("fasterrcnn_mobilenet_v3_large_fpn")
    proposer, predictor = model.rpn.head, model.roi_heads.box_predictor
    spreads = {proposer.cls_logits: OBJECTNESS_SPREAD, predictor.cls_score: CLASS_SPREAD}
    set_spreads(model, spreads | dict.fromkeys([proposer.bbox_pred, predictor.bbox_pred], OFFSET_SPREAD))
    predictor.cls_score.bias[0] += RCNN_BACKGROUND
    export(model, ["boxes", "labels", "scores"], path)
