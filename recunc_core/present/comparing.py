"""Runs against one another: paired by user or window, or pooled over seeds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from recunc_core.arrays import Array
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import APVariant, Measures, user_accuracy
from recunc_core.evaluation.statistics import Interval
from recunc_core.identity import content_key
from recunc_core.present.charts import map_curves, risk_coverage, ten_bins
from recunc_core.present.numbers import with_interval
from recunc_core.present.presenter import presenter_of
from recunc_core.present.style import Chart, method_key, named
from recunc_core.storage.runs import Run, RunRecord

COLUMNS = ["method", "against", "seed", "measure", "difference", "low", "high", "p"]
COLUMNS += ["users", "windows"]
OF_UNCERTAINTY = ["aurc", "uri", "user_spearman", "pair_auc"]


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
            if run.spec.lists_id == first.spec.lists_id:  # then only their uncertainty differs
                both = _figures_by_seed([run], variant) - _figures_by_seed([first], variant)
                for measure, gap in both[OF_UNCERTAINTY].iloc[0].items():
                    rows.append((*names, measure, gap, np.nan, np.nan, np.nan, users, windows))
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


def by_setting(runs: Sequence[Run]) -> list[dict[str, list[Run]]]:
    """Group runs by their data, protocol and k, and then by their method's name."""
    settings: dict[str, dict[tuple[str, int], list[Run]]] = {}
    seen: Counter[tuple[Any, ...]] = Counter()
    for run in {run.spec.run_id: run for run in runs}.values():
        setting = content_key(run.spec.split.model_dump(exclude={"seed"}), run.spec.k)
        method = method_key(run.record)
        # Two of the user's own functions may share a name. Their order tells them apart.
        namesake = setting, method, _seeds(run)
        seen[namesake] += 1
        settings.setdefault(setting, {}).setdefault((method, seen[namesake]), []).append(run)
    return [
        dict(
            zip(named([_seedless(each[0]) for each in found.values()]), found.values(), strict=True)
        )
        for found in settings.values()
    ]


def has_seeds_to_pool(runs: Sequence[Run]) -> bool:
    """Return whether each method has several seeds. One method on one split compares its seeds."""
    methods = [seeds for setting in by_setting(runs) for seeds in setting.values()]
    splits = {run.spec.split for run in runs}
    return all(len(seeds) > 1 for seeds in methods) and max(len(methods), len(splits)) > 1


def pooled_table(
    runs: Sequence[Run], variant: APVariant, data_names: Mapping[str, str]
) -> pd.DataFrame:
    """Return each method's means over seeds, and its paired differences from the first method."""
    rows = []
    for setting in by_setting(runs):
        figures = {name: _figures_by_seed(seeds, variant) for name, seeds in setting.items()}
        first = next(iter(setting))
        split = setting[first][0].spec.split
        for name, own in figures.items():
            if set(own.index) != set(figures[first].index):
                raise RecuncError(
                    f"'{name}' and '{first}' were run on different seeds, so they cannot be "
                    "paired. Give every method the same seeds."
                )
            for measure, values in own.dropna(axis="columns").items():
                mean, low, high, _ = student(values.to_numpy())
                row: dict[str, Any] = {
                    "data": data_names[split.data],
                    "protocol": split.protocol,
                    "method": name,
                }
                row |= {"measure": measure, "seeds": len(values)}
                row |= {"mean": mean, "mean_low": low, "mean_high": high, "against": first}
                gaps = student((values - figures[first][measure]).to_numpy())
                paired = (np.nan,) * len(gaps) if name == first else gaps
                rows.append(
                    row | dict(zip(("difference", "low", "high", "p"), paired, strict=True))
                )
    return pd.DataFrame(rows)


def mean_charts(runs: Sequence[Run], variant: APVariant) -> dict[str, Chart]:
    """Draw MAP@K, the ten bins and risk against coverage, with a line for each method."""
    settings = by_setting(runs)
    if len(settings) > 1:
        raise RecuncError("The results in one chart need the same data, protocol and k.")
    records = [_mean_record(seeds, variant) for seeds in settings[0].values()]
    measures = {
        record.spec.run_id: _mean_measures(seeds)
        for record, seeds in zip(records, settings[0].values(), strict=True)
    }
    return {
        "map": map_curves(records, variant),
        "bins": ten_bins(records, variant),
        "risk_coverage": risk_coverage(records, measures),
    }


def _mean_record(seeds: Sequence[Run], variant: APVariant) -> RunRecord:
    """Return the first seed's record, with the curves of MAP and of the bins averaged."""
    found = [run.record.summary.by_ap[variant] for run in seeds]
    curves = {
        name: np.array([getattr(each, name) for each in found], float).mean(axis=0).tolist()
        for name in ("map", "popular_map", "bins")
    }
    record = _seedless(seeds[0])
    by_ap = {variant: found[0].model_copy(update=curves)}
    return record.model_copy(update={"summary": record.summary.model_copy(update={"by_ap": by_ap})})


def _mean_measures(seeds: Sequence[Run]) -> Measures:
    """Return the first seed's measures, with the risk-coverage curves averaged."""
    return seeds[0].measures._replace(
        risks=np.mean([run.measures.risks for run in seeds], axis=0),
        best_risks=np.mean([run.measures.best_risks for run in seeds], axis=0),
    )


def _seeds(run: Run) -> tuple[int, int]:
    return run.spec.split.seed, run.spec.seed


def _seedless(run: Run) -> RunRecord:
    """Return the record without a seed in its name."""
    return run.record.model_copy(update={"spec": run.spec.model_copy(update={"model_seed": None})})


def _figures_by_seed(seeds: Sequence[Run], variant: APVariant) -> pd.DataFrame:
    rows = {}
    for run in seeds:
        summary = run.record.summary
        rows[_seeds(run)] = {
            "hit_rate": summary.hit_rate,
            "map": summary.by_ap[variant].map[-1],
            "ndcg": summary.ndcg,
            "precision": summary.precision,
            **run.measures.figures,
            "user_spearman": summary.by_ap[variant].user_spearman.value,
            "pair_auc": summary.pair_auc,
        }
    return pd.DataFrame.from_dict(rows, orient="index").astype(float)
