import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setenv("RECUNC_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("RECUNC_DATA", ""))
    if not (folder / "lastfm").is_dir():
        pytest.skip("RECUNC_DATA does not name a folder of real datasets")
    return folder
