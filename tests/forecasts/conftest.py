import pytest

import recunc_core as recunc
from tests.shops import shop_log
from tests.shortcuts import link_entries


@pytest.fixture(scope="session")
def log():
    return shop_log(weeks=8)


@pytest.fixture
def forecast(log):
    def run(model="buy-again", data=log, **options):
        return recunc.run(data, model, **{"horizon": "7d", "repeats": True} | options)

    return run


@pytest.fixture(scope="session")
def session_runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture
def shared_runs(cache, session_runs):
    """Let tests reuse each other's runs, whose ids are a hash of all that made them."""
    link_entries(session_runs, cache / "runs")
    yield
    link_entries(cache / "runs", session_runs)
