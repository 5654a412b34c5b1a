import json

import pytest
import thunkrt


@pytest.fixture
def compile_sequence(tmp_path):
    def compile_it(sequence, **options):
        source = tmp_path / "sequence.json"
        source.write_text(json.dumps(sequence))
        return thunkrt.compile(source, **options)

    return compile_it


@pytest.fixture
def identity(compile_sequence):
    """Makes an executable that returns its argument, row-major."""

    def make(shape):
        copy = {"thunk": "copy", "inputs": ["x"], "outputs": ["y"]}
        return compile_sequence({"parameters": [f"x: {shape}"], "results": ["y"], "thunks": [copy]})

    return make
