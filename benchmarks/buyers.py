"""Who will buy, against BG/NBD (Fader, Hardie and Lee, 2005) from the lifetimes package."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from lifetimes import BetaGeoFitter
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.harness import Row, empty_cache, real_dataset
from benchmarks.skill import CASES
from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.times import DAY, Window
from recunc_core.pipeline.planning import plan_run
from recunc_core.pipeline.request import RunRequest
from recunc_core.shop.forecast.recorder import Demand
from recunc_core.shop.forecast.schedule import Schedule
from recunc_core.storage.datasets import Dataset

WEEK = 7


def bg_nbd(log: Events, window: Window) -> "pd.Series[float]":
    """Each known user's chance of a purchase in the window, fitted on all that came before."""
    assert log.times is not None
    days = pd.DataFrame({"user": log.users, "day": log.times // DAY}).drop_duplicates()
    users = (
        days[days["day"] < window.start // DAY].groupby("user")["day"].agg(["size", "min", "max"])
    )
    returns = users["size"] - 1
    recency = (users["max"] - users["min"]) / WEEK
    age = (window.start // DAY - users["min"]) / WEEK
    # With no penalty, or its default tolerance, the fit does not converge in every window.
    model = BetaGeoFitter(penalizer_coef=1e-4).fit(returns, recency, age, tol=1e-5)
    shape, rate = model.params_["r"] + returns, model.params_["alpha"] + age
    length = (window.end - window.start) / DAY / WEEK
    if_alive = 1 - (rate / (rate + length)) ** shape
    chances: pd.Series[float] = if_alive * model.conditional_probability_alive(
        returns, recency, age
    )
    return chances


def compared(dataset: Dataset, horizon: str, windows: int) -> Row:
    """Buyers are forecast from the log alone, so no lists are made."""
    split = RunRequest.of(horizon=horizon, windows=windows).split(dataset)
    schedule = Schedule.of(dataset, plan_run(dataset, split, "popular", "calibrated"))
    demand, log = Demand(schedule, split.seed), schedule.log
    parts: list[tuple[Array, Array, Array]] = []
    for number in schedule.reported:
        window = schedule.windows[number]
        theirs = bg_nbd(log, window)
        ours = demand.chances_of_buying(number)
        came = np.isin(theirs.index, log.between(*window).users)
        parts.append((came, ours, theirs.to_numpy()))
    came, *chances = map(np.concatenate, zip(*parts, strict=True))
    row: Row = {"windows": len(parts), "bought": float(came.mean())}
    for name, each in zip(("ours", "BG/NBD"), chances, strict=True):
        row[name] = (
            f"log loss {log_loss(came, each):.4f}, AUC {roc_auc_score(came, each):.3f}, "
            f"expected ÷ actual {each.sum() / came.sum():.3f}"
        )
    return row


def measure() -> Iterator[Row]:
    with empty_cache():
        for name, horizon, windows in CASES:
            yield {"data": f"{name}, {horizon}"} | compared(real_dataset(name), horizon, windows)
