"""The worker for speech models and detectors, on either engine through its Python package.

Usage: python -m compare.whole_worker ENGINE FILE MODELS NAME.
"""

import sys
import time
from pathlib import Path

from whole_models import WHOLE_MODELS

from compare.free_sizes_worker import load
from compare.worker import serve


def main(engine: str, file: str, folder: str, name: str) -> None:
    model = WHOLE_MODELS[name]
    first, calls = model.checked(Path(folder))[0], model.timed(Path(folder))

    def us_per_call(_seconds: float) -> float:
        run = load(engine, file)
        run(first)  # Starting up is not part of the stream.
        start = time.perf_counter()
        for inputs in calls:
            run(inputs)
        return (time.perf_counter() - start) / len(calls) * 1e6

    serve({}, us_per_call)


if __name__ == "__main__":
    main(*sys.argv[1:])
