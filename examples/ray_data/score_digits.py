"""Scores the held-out digits with Ray Data. An executable pickles, so Ray ships it to its workers as any argument."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import thunkrt
from safetensors.numpy import load_file

DIGITS = Path(__file__).resolve().parents[1] / "digits"


def score(batch: dict[str, Any], model: thunkrt.Executable) -> dict[str, Any]:
    """Pads a batch to the size that the model was compiled for."""
    count = len(batch["label"])
    images, labels = (np.zeros(port.shape, port.dtype) for port in model.entries["digits"].parameters)
    images[:count] = batch["image"]
    _, digits, _ = model(images, labels)
    return {"is_right": digits[:count] == batch["label"]}


@contextmanager
def local_cluster() -> Iterator[Any]:
    """Ray on this machine's loopback interface, talking to nothing else. Use your own cluster in its place."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks cloud metadata services where it runs, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ.update(HOME=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
        import ray  # It reads the environment now.

        with ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20, _temp_dir=home):
            yield ray


def main() -> None:
    compiled = thunkrt.compile(DIGITS / "digits.hlo", weights=DIGITS / "weights.safetensors")
    model = thunkrt.load(compiled.to_bytes(), num_threads=1)  # Ray gives each task one core.
    held_out = load_file(DIGITS / "held_out.safetensors")
    rows = [
        {"image": image, "label": label} for image, label in zip(held_out["images"], held_out["labels"], strict=True)
    ]
    with local_cluster() as ray:
        dataset = ray.data.from_items(rows, override_num_blocks=4)
        scored = dataset.map_batches(score, batch_size=100, fn_kwargs={"model": model})
        right = sum(row["is_right"] for row in scored.take_all())
    print(f"{right} of {len(rows)} are right")


if __name__ == "__main__":
    main()
