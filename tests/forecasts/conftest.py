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
