import shutil

import pytest
from helpers import random_clip


@pytest.fixture(scope="module")
def scratch_cache(tmp_path_factory):
    """A cache of the module's own, which the next run does not inherit."""
    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HVDB_CACHE", str(cache))
        yield cache


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    return {"gelu": random_clip(root / "gelu"), "quickgelu": random_clip(root / "quick", quick_gelu=True)}


@pytest.fixture(scope="session")
def exported_clip(clips, tmp_path_factory):
    """A cache that holds the export of one small model, and nothing else."""
    from hvdb_onnx import export_model

    cache = tmp_path_factory.mktemp("exported")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HVDB_CACHE", str(cache))
        export_model(str(clips["gelu"]))
    return cache


@pytest.fixture
def small_model(clips, exported_clip, tmp_path, monkeypatch):
    """That model's name, with a copy of the cache for one test to change."""
    monkeypatch.setenv("HVDB_CACHE", str(shutil.copytree(exported_clip, tmp_path / "cache")))
    return str(clips["gelu"])
