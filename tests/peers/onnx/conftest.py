import pytest
from against_runtime import Random


@pytest.fixture
def r():
    return Random()
