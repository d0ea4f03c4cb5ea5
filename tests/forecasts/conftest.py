import os
import shutil

import pytest

import recunc_core as recunc
from tests.shops import shop_log


@pytest.fixture(scope="session")
def log():
    return shop_log(weeks=8)


@pytest.fixture
def forecast(log):
    def run(model="buy-again", data=log, **options):
        return recunc.run(data, model, **{"horizon": "7d", "repeats": True} | options)

    return run


@pytest.fixture(scope="module")
def module_pools(tmp_path_factory):
    return tmp_path_factory.mktemp("pools")


@pytest.fixture
def shared_pools(cache, module_pools):
    """Let a module's tests reuse each other's pools, which are keyed by all that made them."""

    def link(source, target):
        for entry in source.glob("*"):
            if not (target / entry.name).exists():
                shutil.copytree(entry, target / entry.name, copy_function=os.link)

    link(module_pools, cache / "windows")
    yield
    link(cache / "windows", module_pools)
