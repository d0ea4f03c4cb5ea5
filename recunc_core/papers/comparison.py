"""Our runs in the shape of the published results, and the papers' claims judged on them."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.evaluation.statistics import Interval
from recunc_core.evaluation.summary import Findings
from recunc_core.models.registry import MODELS
from recunc_core.papers.grids import BERNARDIS, COSCRATO_BRIDGE, published
from recunc_core.storage.runs import RunRecord
from recunc_core.uncertainty.estimators import ESTIMATORS

FEWEST_SEEDS = 5  # five wins out of five are chance one time in 32
KEYS = ["model", "estimator", "measure", "position"]
ACCURACY_CLAIMS = {
    "ensemble": ("Ensembles raise accuracy", 1),
    "mc-dropout": ("MC dropout lowers accuracy", -1),
}
"""By estimator: what Coscrato and Bridge claim, and the sign of that change."""
VERDICT_SIGNS = {"informative": 1, "inverted": -1, "no signal": 0}

Outcome: TypeAlias = Literal["holds", "fails", "unclear"]
Methods: TypeAlias = dict[tuple[str, str], list[Findings]]
"""For each model and estimator, the findings of each seed."""


class Claim(NamedTuple):
    claim: str
    method: str
    outcome: Outcome
    evidence: str


def our_results(records: Sequence[RunRecord]) -> pd.DataFrame:
    """Return every measure that either paper reports, as the mean over seeds."""
    rows = pd.DataFrame([row for r in records for row in _rows(r)], columns=[*KEYS, "value"])
    return rows.astype({"value": float}).groupby(KEYS, sort=False, as_index=False).mean()


def judge_claims(paper: str, records: Sequence[RunRecord]) -> list[Claim]:
    """Judge those of the paper's claims that the runs bear on."""
    methods: Methods = {}
    for record in records:
        key = record.spec.model, record.spec.estimator
        methods.setdefault(key, []).append(record.summary.by_ap["hits"])
    if paper == BERNARDIS.name:
        return list(_eigenvalue_claims(methods))
    return [*sorted(_accuracy_claims(methods)), *_bin_claims(methods)]


def _rows(record: RunRecord) -> Iterator[tuple[str, str, str, int, float | None]]:
    spec = record.spec
    summary = record.summary
    found = summary.by_ap["hits"]
    ranker = spec.estimator if spec.samples > 1 else ""  # other estimators leave the lists alone
    for k, value in enumerate(found.map, 1):
        yield spec.model, ranker, "map_at_k", k, value
    accuracy = {"hit_rate": summary.hit_rate, "map": found.map[-1], "ndcg": summary.ndcg}
    for measure, value in accuracy.items():
        yield spec.model, ranker, measure, USUAL_K, value
    for position, mean in enumerate(found.bins, 1):
        yield spec.model, spec.estimator, "map_in_bin", position, mean
    for measure, correlation in found.correlation.items():
        for kind, coefficient in correlation:
            yield spec.model, spec.estimator, f"{kind}_{measure}", USUAL_K, coefficient


def _accuracy_claims(methods: Methods) -> Iterator[Claim]:
    """Coscrato and Bridge: ranking by the samples' mean changes accuracy."""
    for (model, estimator), seeds in methods.items():
        if estimator in ACCURACY_CLAIMS:
            claim, direction = ACCURACY_CLAIMS[estimator]
            gains = [found.over_plain for found in seeds]
            outcome = _agreed([gain.sign * direction for gain in gains])
            evidence = f"MAP@10 changes by {_worded(gains)}"
            yield Claim(claim, _method_label(model, estimator), outcome, evidence)


def _bin_claims(methods: Methods) -> Iterator[Claim]:
    """Coscrato and Bridge: users with more uncertain lists get less accurate ones."""
    for (model, estimator), seeds in methods.items():
        first = _mean([found.bins[0] for found in seeds])
        last = _mean([found.bins[-1] for found in seeds])
        # The correlation says that the slope is real; the end bins must not contradict it.
        signs = [VERDICT_SIGNS[found.verdict] for found in seeds]
        outcome = _agreed([*signs, int(np.sign(np.nan_to_num(first - last)))])
        spearman = _mean([found.user_spearman.value for found in seeds])
        evidence = f"{first:.3f} to {last:.3f}; per-user Spearman {spearman:+.2f}"
        if _published_bins_rise(model, estimator):
            evidence += "; the paper has a rise" + (" too" if last > first else " instead")
        method = _method_label(model, estimator)
        yield Claim("Accuracy falls across the bins", method, outcome, evidence)


def _published_bins_rise(model: str, estimator: str) -> bool:
    """Return whether the last bin is above the first on any of the paper's datasets."""
    rows = published(COSCRATO_BRIDGE.name)
    rows = rows[(rows["model"] == model) & (rows["estimator"] == estimator)]
    bins = rows[rows["measure"] == "map_in_bin"].groupby("dataset")["value"]
    return bool((bins.last() > bins.first()).any())


def _eigenvalue_claims(methods: Methods) -> Iterator[Claim]:
    """Bernardis et al.: their index follows accuracy more closely than each baseline does."""
    for (model, baseline), seeds in methods.items():
        if baseline == "eigenvalue" or (model, "eigenvalue") not in methods:
            continue
        own, other = (
            [found.correlation["map"].pearson or 0.0 for found in runs]
            for runs in (methods[model, "eigenvalue"], seeds)
        )
        wins = [int(np.sign(a - b)) for a, b in zip(own, other, strict=False)]
        yield Claim(
            f"The eigenvalue index beats {ESTIMATORS[baseline].label.lower()}",
            MODELS[model].label,
            _agreed(wins) if len(wins) >= FEWEST_SEEDS else "unclear",
            f"grouped Pearson with MAP {_mean(own):.2f} against {_mean(other):.2f}; "
            f"ahead on {wins.count(1)} of {len(wins)} seeds",
        )


def _method_label(model: str, estimator: str) -> str:
    return f"{MODELS[model].label} · {ESTIMATORS[estimator].label}"


def _agreed(signs: list[int]) -> Outcome:
    if all(sign > 0 for sign in signs):
        return "holds"
    return "fails" if all(sign < 0 for sign in signs) else "unclear"


def _mean(values: Sequence[float | None]) -> float:
    """Return the mean of the values that are defined."""
    return float(pd.Series(np.array(values, float)).mean())


def _worded(intervals: list[Interval]) -> str:
    value = f"{_mean([interval.value for interval in intervals]):+.3f}"
    if len(intervals) > 1:
        return f"{value} (mean of {len(intervals)} seeds)"
    low, high = intervals[0].low, intervals[0].high
    return value if low is None or high is None else f"{value} ({low:+.3f} to {high:+.3f})"
