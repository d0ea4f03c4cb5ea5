"""A run's figures as JSON values. Their keys are public."""

from typing import Any

from recunc_core.data.windows import iso, spelled
from recunc_core.errors import worded
from recunc_core.evaluation.metrics import APVariant
from recunc_core.evaluation.forecast import Track, WindowRecord
from recunc_core.present import verdicts
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import RunRecord


def sizes(dataset: Dataset) -> dict[str, int]:
    return {"users": dataset.users, "items": dataset.items, "interactions": dataset.interactions}


def dataset_figures(dataset: Dataset) -> dict[str, Any]:
    details = (
        "name",
        "fingerprint",
        "has_ratings",
        "has_times",
        "time_problem",
        "dropped",
        "columns",
        "kinds",
    )
    log = dataset.log
    first, last = (
        (None if time is None else iso(time) for time in (log.first, log.last))
        if log
        else (None, None)
    )
    return (
        sizes(dataset)
        | {name: getattr(dataset, name) for name in details}
        | {
            "events": log and log.events,
            "first": first,
            "last": last,
            "filters": dict(dataset.filters),
            "warnings": list(
                filter(
                    None,
                    [verdicts.dropped_warning(dataset), *map(worded, log.warnings if log else ())],
                )
            ),
        }
    )


def run_figures(record: RunRecord, dataset: Dataset, variant: APVariant) -> dict[str, Any]:
    spec, summary, found = record.spec, record.summary, record.summary.by_ap[variant]
    figures = {
        "model": spec.model,
        "estimator": spec.estimator,
        "params": spec.settings | spec.sampling.model_dump(),
        "k": spec.k,
        **sizes(dataset),
        "scored_users": summary.scored_users,
        "ap": variant,
        "map": found.map,
        "popular_map": found.popular_map,
        "hit_rate": summary.hit_rate,
        "ndcg": summary.ndcg,
        "precision": summary.precision,
        "bins": found.bins,
        "correlation": {name: pair.model_dump() for name, pair in found.correlation.items()},
        "user_spearman": found.user_spearman.value,
        "user_spearman_interval": [found.user_spearman.low, found.user_spearman.high],
        "partial_spearman": found.partial_spearman.value,
        "verdict": summary.verdict(variant),
        "pair_auc": summary.pair_auc,
        "ece": summary.reliability and summary.reliability.ece,
        "brier": summary.reliability and summary.reliability.brier,
        "notes": record.notes,
        "warnings": [worded(warning) for warning in verdicts.warnings_on(record, dataset)],
    }
    if record.track and spec.split.rolling:
        figures |= {"horizon": spelled(spec.split.rolling.horizon)} | _track_figures(record.track)
    return figures


def _track_figures(track: Track) -> dict[str, Any]:
    shown = max(track.shown.sum(), 1)
    return {
        "windows": [_window_figures(window) for window in track.windows],
        "forecast": track.upcoming and _window_figures(track.upcoming),
        "baselines": {name: float(hits.sum() / shown) for name, hits in track.rivals.items()},
        **{name: part.model_dump() for name, part in track.parts.items()},
    }


def _window_figures(window: WindowRecord) -> dict[str, Any]:
    low, high = window.bounds
    return {
        "start": iso(window.start),
        "end": iso(window.end),
        "recipients": window.recipients,
        "shown": window.shown,
        "said": window.said,
        "low": low,
        "high": high,
        "happened": window.happened,
    }
