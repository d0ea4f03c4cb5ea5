"""What mailing added to all that customers buy, from a randomised control group.

The customer is the unit: their windows are summed. What they were expected to buy, from their
history before their first mailing, is taken out first.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import ndtri, stdtrit

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.ids import is_in, positions_in, spelled_as
from recunc_core.data.times import DAY, Window

OUTCOMES = ("purchases", "revenue")
COVARIATES = ("expected", "bought_lately", "bought", "spent_lately", "spent")
SCALES = {"purchases": "bought", "revenue": "spent"}
"""The covariate that an outcome's variance grows with."""
LEVEL = 0.99
"""An interval of this level at each look holds at all of twelve about nine times in ten."""
POWER = 0.8
FEWEST_CONTROLS = 30
FORGOTTEN = "forgotten user"
HALF_LIVES = {"_lately": 28 * DAY, "": 182 * DAY}
MAILINGS_AHEAD = (1, 4, 12)


class Difference(NamedTuple):
    """A mailed customer's mean less a control's."""

    value: float
    error: float
    """Its standard error."""

    @classmethod
    def of(cls, values: Array, control: Array) -> Self:
        mailed = values[~control]
        held = values[control]
        separate = mailed.var(ddof=1) / len(mailed) + held.var(ddof=1) / len(held)
        # A small group often lacks the few large buyers, and then understates its own variance.
        pooled = values.var(ddof=1) * (1 / len(mailed) + 1 / len(held))
        return cls(float(mailed.mean() - held.mean()), float(np.sqrt(max(separate, pooled))))


class Estimate(BaseModel, frozen=True):
    """What mailing added in all."""

    estimate: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return not self.low <= 0 <= self.high


class Effect(BaseModel, frozen=True):
    """What mailing added to the purchases and revenue of those who were mailed."""

    mailed: int
    controls: int
    purchases: Estimate | None = None
    """None where a group is too small."""
    revenue: Estimate | None = None

    @classmethod
    def of(cls, windows: pd.DataFrame, *, adjusted: bool = True) -> Self:
        """Estimate it from rows of `user`, `control`, outcomes and covariates, one a window."""
        customers = _summed(windows)
        control = customers["control"].to_numpy(bool)
        mailed = int((~control).sum())
        controls = int(control.sum())
        estimates = {}
        for name in OUTCOMES:
            if name in customers and min(mailed, controls) >= FEWEST_CONTROLS:
                values = _residuals(customers, name) if adjusted else customers[name].to_numpy()
                difference = Difference.of(values, control)
                total = difference.value * mailed
                margin = _t_quantile(control) * difference.error * mailed
                estimates[name] = Estimate(estimate=total, low=total - margin, high=total + margin)
        return cls(mailed=mailed, controls=controls, **estimates)


def detectable_rise(unmailed: pd.DataFrame) -> float | None:
    """Return the least relative rise in purchases that such groups show 4 times in 5.

    `unmailed` is as for `Effect.of`, from a time in which both groups were treated alike.
    """
    customers = _summed(unmailed)
    control = customers["control"].to_numpy(bool)
    sizes = np.array([control.sum(), (~control).sum()])
    usual = customers["purchases"].mean()
    if sizes.min() < FEWEST_CONTROLS or not usual:
        return None
    error = _residuals(customers, "purchases").std(ddof=1) * np.sqrt((1 / sizes).sum())
    return float((_t_quantile(control) + ndtri(POWER)) * error / usual)


def listed_customers(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each user of a mailing's rows, with their group and expected hits."""
    by_user = rows.astype({"chance": float}).groupby(["user", "control"], sort=False)
    return by_user["chance"].sum().rename("expected").reset_index()


def participants(
    rows: pd.DataFrame, purchases: Events, start: int, earlier: pd.DataFrame | None
) -> pd.DataFrame:
    """Return the `earlier` mailing's participants as they entered, and the newcomers in `rows`.

    Nobody leaves, because who is chosen later depends on what earlier mail did.
    """
    entering = _with_history(listed_customers(rows), purchases, start)
    if earlier is None:
        return entering
    staying = earlier.reindex(columns=entering.columns, fill_value=0)[~_is_forgotten(earlier)]
    is_new = ~is_in(pd.Index(entering["user"]), pd.Index(staying["user"]))
    return pd.concat([staying, entering[is_new]], ignore_index=True)


def with_purchases(customers: pd.DataFrame, purchases: Events) -> pd.DataFrame:
    """Add each customer's outcomes. A forgotten one is in no log, so they keep theirs."""
    totals = {"purchases": _totals(customers, purchases, np.ones(len(purchases)))}
    if purchases.revenue is not None:
        totals["revenue"] = _totals(customers, purchases, purchases.revenue)
    is_kept = _is_forgotten(customers)
    return customers.assign(
        **{name: np.where(is_kept, customers.get(name, 0), new) for name, new in totals.items()}
    )


def detectable_rises(
    groups: pd.DataFrame, purchases: Events, window: Window, counts: Iterable[int] = MAILINGS_AHEAD
) -> dict[int, float]:
    """Return the detectable rise after each number of mailings, judged on as many past windows.

    A number is left out if the log is shorter than twice that.
    """
    assert purchases.times is not None
    found = {}
    for count in counts:
        length = count * (window.end - window.start)
        start = window.start - length
        if start - length >= purchases.times.min():
            customers = _with_history(groups, purchases, start)
            customers = with_purchases(customers, purchases.between(start, window.start))
            if rise := detectable_rise(customers):
                found[count] = rise
    return found


def _t_quantile(control: Array) -> float:
    return float(stdtrit(min(control.sum(), (~control).sum()) - 1, (1 + LEVEL) / 2))


def _summed(windows: pd.DataFrame) -> pd.DataFrame:
    """Sum each customer's windows. Covariates too, so they grow with the time taken part."""
    columns = [name for name in (*OUTCOMES, *COVARIATES) if name in windows]
    grouped = windows.assign(windows=1.0).groupby(["user", "control"], sort=False)
    return grouped[[*columns, "windows"]].sum().reset_index()


def _residuals(customers: pd.DataFrame, outcome: str) -> Array:
    """Return what a regression on the other customers leaves of each one's outcome.

    It does not know the groups, and a large buyer cannot explain their own purchases away.
    """
    values = customers[outcome].to_numpy(float)
    known = customers.filter(["windows", *COVARIATES]).to_numpy(float)
    scale = customers.get(SCALES[outcome], customers["windows"]).to_numpy(float).clip(0)
    roots = 1 / np.sqrt(scale + (scale.mean() or 1))
    weighted = roots[:, None] * known / np.maximum(np.abs(known).mean(axis=0), 1e-12)
    basis, strengths, _ = np.linalg.svd(weighted, full_matrices=False)
    basis = basis[:, strengths > 1e-8 * strengths[0]]
    left = roots * values - basis @ (basis.T @ (roots * values))
    leverage = np.square(basis).sum(axis=1)
    # A customer who alone has some covariate cannot be predicted by the others.
    return np.where(leverage < 1 - 1e-6, left / roots / np.maximum(1 - leverage, 1e-6), values)


def _is_forgotten(customers: pd.DataFrame) -> Array:
    return customers["user"].str.startswith(FORGOTTEN).to_numpy(bool)


def _with_history(customers: pd.DataFrame, purchases: Events, start: int) -> pd.DataFrame:
    before = purchases.between(-np.inf, start)
    assert before.times is not None
    columns = {}
    for ending, half_life in HALF_LIVES.items():
        fading = 0.5 ** ((start - before.times) / half_life)
        columns[f"bought{ending}"] = _totals(customers, before, fading)
        if before.revenue is not None:
            columns[f"spent{ending}"] = _totals(customers, before, fading * before.revenue)
    return customers.assign(**columns)


def _totals(customers: pd.DataFrame, events: Events, values: Array) -> Array:
    rows = positions_in(spelled_as(pd.Index(customers["user"]), events.user_ids), events.user_ids)
    # The spare last one is for users whom the log lacks.
    return np.bincount(events.users, np.nan_to_num(values), events.shape[0] + 1)[rows]
