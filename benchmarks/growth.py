"""How the time grows with a history's length, with the data's size, and with the windows."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import recunc_core as recunc
from benchmarks.generated import distinct_pairs
from benchmarks.harness import Row, empty_cache, real_dataset, timed, typical_seconds
from recunc_core.arrays import Matrix
from recunc_core.models.base import Training
from recunc_core.models.itemknn import ItemKNN
from recunc_core.models.mf import MF, MFSettings

EPOCHS = 5


def grown(work: str, small: float, large: float) -> Row:
    return {"work": work, "seconds": small, "then": large, "times as long": large / small}


def matrix_of(pairs: pd.DataFrame) -> Matrix:
    return recunc.load(pairs).load().matrix


def list_everyone(model: ItemKNN | MF) -> None:
    model.top_k(np.arange(model.train.shape[0]), model.train, 10)


def whole_itemknn(train: Matrix) -> None:
    model = ItemKNN.fitted_to(Training(train))
    list_everyone(model)
    model.self_scores()


def long_history() -> Row:
    """The other users have few items, so that the one history is most of the work."""
    others, times = distinct_pairs(2_000, 5_000, 20_000), []
    for length in (5_000, 50_000):
        train = matrix_of(pd.concat([others, pd.DataFrame({"user": -1, "item": range(length)})]))
        times.append(typical_seconds(partial(whole_itemknn, train), 3))
    return grown("itemknn, one history of 5,000 and then 50,000 items", *times)


def larger_mf() -> Iterator[Row]:
    settings, training, ranking = MFSettings(epochs=EPOCHS), [], []
    for times in (1, 10):
        train = matrix_of(distinct_pairs(10_000 * times, 5_000 * times, 500_000 * times))
        fit = partial(MF.fit, settings, Training(train))
        model = MF(settings, train, fit()[0].arrays)
        training.append(typical_seconds(fit, 3))
        ranking.append(typical_seconds(partial(list_everyone, model), 3))
    yield grown(f"mf, {EPOCHS} epochs on 500,000 and then 5 million pairs", *training)
    yield grown("mf, the lists of 10,000 × 5,000 and then 100,000 × 50,000", *ranking)


def backtest_seconds(model: str, windows: int) -> float:
    with empty_cache():
        data = real_dataset("online-retail")
        return timed(recunc.run, data, model, horizon="7d", windows=windows)[0]


def measure() -> Iterator[Row]:
    with empty_cache():
        yield long_history()
        yield from larger_mf()
    backtest_seconds("itemknn", 1)  # loads what the later ones share
    for model in ("trending", "buy-again", "itemknn"):
        times = (backtest_seconds(model, windows) for windows in (1, 8))
        yield grown(f"{model} on online-retail, 1 and then 8 windows", *times)
