import pytest
from against_runtime import Random


@pytest.fixture
def r():
    return Random()


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    """No test sees the user's cache of compiled models."""
    monkeypatch.setenv("THUNKRT_MODEL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("THUNKRT_MODEL_CACHE_SIZE", raising=False)
    return tmp_path / "cache"
