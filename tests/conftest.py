import keras
import pytest
from helpers import SHARED
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERASGRAPH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _seeded():
    keras.utils.set_random_seed(0)
    yield
    keras.config.set_dtype_policy("float32")


@pytest.fixture
def shared(monkeypatch):
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the datasets and reference outputs in ../shared")
    monkeypatch.setenv("KERASGRAPH_DATA", str(SHARED / "data"))
    return SHARED
