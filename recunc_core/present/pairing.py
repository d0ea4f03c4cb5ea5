"""Runs against one another, on the same users or the same windows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from recunc_core.arrays import Array
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import APVariant, user_accuracy
from recunc_core.evaluation.statistics import Interval
from recunc_core.present.numbers import with_interval
from recunc_core.present.presenter import presenter_of
from recunc_core.present.style import named
from recunc_core.storage.runs import Run

COLUMNS = ["method", "against", "seed", "measure", "difference", "low", "high", "p"]
COLUMNS += ["users", "windows"]


def paired_differences(runs: Sequence[Run], variant: APVariant) -> pd.DataFrame:
    """Return each run's differences from the first on its split, with Student's intervals.

    The intervals are over users; under a horizon over windows, which differ far more.
    """
    groups: dict[object, list[Run]] = {}
    for run in runs:
        groups.setdefault((run.spec.split, run.spec.k), []).append(run)
    if not groups or min(map(len, groups.values())) < 2:
        raise RecuncError(
            "Each result needs another with the same data, protocol, split seed and k, so that "
            "the same users can be compared."
        )
    rows = []
    for first, *others in groups.values():
        records = named([run.record for run in (first, *others)])
        labels = {record.spec.run_id: name for name, record in records.items()}
        for run in others:
            gaps = (_by_list(run, variant) - _by_list(first, variant)).dropna()
            if gaps.empty:
                raise RecuncError("These results have no scored user and window in common.")
            users, windows = (gaps.index.unique(level).size for level in ("user", "window"))
            units = gaps.groupby("window").mean() if run.spec.split.rolling else gaps
            names = labels[run.spec.run_id], labels[first.spec.run_id], run.spec.seed
            for measure in gaps:
                rows.append((*names, measure, *student(units[measure].to_numpy()), users, windows))
    return pd.DataFrame(rows, columns=COLUMNS)


def comparison_with(run: Run, others: Sequence[Run]) -> pd.DataFrame:
    """Return each run's hits, and whether it clearly has more than `run`."""
    records = named([each.record for each in (run, *others)])
    gaps = paired_differences([run, *others], "hits").query("measure == 'precision'")
    answers = [("", "")]
    for value, low, high in run.spec.k * gaps[["difference", "low", "high"]].to_numpy():
        answer = "More hits" if low > 0 else "Fewer hits" if high < 0 else "No clear difference"
        ends = {} if np.isnan(low) else {"low": low, "high": high}
        answers.append((answer, with_interval(Interval(value=value, **ends), "+.2f")))
    rows = [
        (name, record.summary.hits_per_list, *answer)
        for (name, record), answer in zip(records.items(), answers, strict=True)
    ]
    return pd.DataFrame(rows, columns=["Method", "Hits", "Against the first", "Difference (95%)"])


def _by_list(run: Run, variant: APVariant) -> pd.DataFrame:
    """Return the accuracy of each scored list, by window and user."""
    starts = [start or 0 for start in presenter_of(run.record).fold_starts()]
    tables = []
    for lists in run.judged:
        hits, test_counts, scored = lists.outcomes
        measures = user_accuracy(hits, test_counts, variant) | {"precision": hits.mean(axis=1)}
        tables.append(pd.DataFrame(measures, lists.owners)[scored])
    return pd.concat(tables, keys=starts, names=["window", "user"])


def student(values: Array) -> tuple[float, float, float, float]:
    """Return the mean, the ends of its 95% interval, and the p-value against a mean of 0."""
    mean = float(values.mean())
    freedom = len(values) - 1
    if not freedom:
        return mean, np.nan, np.nan, np.nan
    error = values.std(ddof=1) / np.sqrt(len(values))
    half = stdtrit(freedom, 0.975) * error
    # Equal values, as from models that ignore their seed, leave nothing to test.
    p = 2 * stdtr(freedom, -abs(mean) / error) if np.ptp(values) else np.nan
    return mean, mean - half, mean + half, p
