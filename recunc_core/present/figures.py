"""A run's figures as JSON values. Their keys are public."""

from typing import Any

from recunc_core.data.windows import iso
from recunc_core.errors import worded
from recunc_core.evaluation.forecast import Revenue
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present import verdicts
from recunc_core.serving.checks import Checked
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import RunRecord

PUBLIC_KEYS = {"predicted": "said", "observed": "happened", "controls": "held_out"}


def sizes(dataset: Dataset) -> dict[str, int]:
    return {"users": dataset.users, "items": dataset.items, "interactions": dataset.interactions}


def dataset_figures(dataset: Dataset) -> dict[str, Any]:
    details = "name fingerprint has_ratings has_times time_problem dropped columns kinds timezone"
    log = dataset.log
    first, last = (
        None if t is None else iso(t) for t in ((log.first, log.last) if log else [None] * 2)
    )
    warnings = verdicts.dropped_warning(dataset), *map(worded, log.warnings if log else ())
    return (
        sizes(dataset)
        | {name: getattr(dataset, name) for name in details.split()}
        | {
            "events": log and log.events,
            "first": first,
            "last": last,
            "decisions": log.decisions if log else {},
            "has_prices": bool(log and "prices" in log.line_columns),
            "extension": dataset.extension and dataset.extension.model_dump(),
            "filters": dict(dataset.filters),
            "warnings": list(filter(None, warnings)),
        }
    )


def run_figures(record: RunRecord, dataset: Dataset, variant: APVariant) -> dict[str, Any]:
    spec, summary, found = record.spec, record.summary, record.summary.by_ap[variant]
    return {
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
    }


def check_figures(checked: Checked) -> dict[str, Any]:
    found, (start, end) = checked.outcome, checked.window
    figures = public_keys(found.model_dump(exclude={"guaranteed", "revenue"}))
    if found.revenue:
        figures["revenue"] = revenue_figures(found.revenue)
    figures |= {"precision": found.precision, "verdict": found.verdict}
    if found.guaranteed is not None:
        figures |= {"promised": found.guaranteed, "kept": found.kept}
    return figures | {"from": iso(start), "until": iso(end), "notes": checked.notes}


def revenue_figures(revenue: Revenue) -> dict[str, float | None]:
    low, high = revenue.bounds
    return {"expected": revenue.predicted, "low": low, "high": high, "actual": revenue.observed}


def public_keys(figures: dict[str, Any]) -> dict[str, Any]:
    return {
        PUBLIC_KEYS.get(key, key): public_keys(value) if isinstance(value, dict) else value
        for key, value in figures.items()
    }
