"""All of a run's figures. They are computed once, so that a page only reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BaseModel

from recunc_core.arrays import Array
from recunc_core.evaluation import statistics
from recunc_core.evaluation.badges import BADGES
from recunc_core.evaluation.metrics import AP_VARIANTS, APVariant, average_precision, user_accuracy
from recunc_core.evaluation.statistics import (
    BINS,
    Interval,
    Reliability,
    Verdict,
    commonest_share,
    equal_groups,
    finite,
    group_count,
    group_means,
    reliability,
    user_uncertainty,
)

TOP_PLACES = 3


class Ordering(BaseModel, frozen=True):
    """How the same lists do in one order."""

    auc: float | None
    """The share of pairs of a hit and a miss, from one list, with the hit first. Ties are half."""
    top_hits: float
    """Hits per list, in the first TOP_PLACES."""
    map: dict[APVariant, float]


class WithinLists(BaseModel, frozen=True):
    by_model: Ordering
    by_estimator: Ordering
    by_chance: Ordering | None


def within_lists(
    hits: Array, test_counts: Array, uncertainty: Array, chances: Array | None
) -> WithinLists:
    def ordering(values: Array) -> Ordering:
        """The least value first. NaN is after a list's end."""
        found, places = hits.sum(axis=1), pd.DataFrame(-values).rank(axis=1).to_numpy()
        pairs = found @ (np.isfinite(values).sum(axis=1) - found)
        wins = places[hits].sum() - found @ (found + 1) / 2
        in_order = np.take_along_axis(hits, np.argsort(values, axis=1, kind="stable"), 1)
        return Ordering(
            auc=wins / pairs if pairs else None,
            top_hits=in_order[:, :TOP_PLACES].sum(axis=1).mean(),
            map={v: average_precision(in_order, test_counts, v)[:, -1].mean() for v in AP_VARIANTS},
        )

    return WithinLists(
        by_model=ordering(np.where(np.isnan(uncertainty), np.nan, np.arange(hits.shape[1]))),
        by_estimator=ordering(uncertainty),
        by_chance=None if chances is None else ordering(-chances),
    )


MANY_TIES = 0.2
MATTERS = 1.25
"""The least ratio of two hit rates that is worth acting on."""
MOST_LISTS = 500_000
"""Of a backtest. More would add gigabytes to the papers' figures, and nothing to their digits."""

Distrust: TypeAlias = Literal[
    "too few users", "inverted", "no signal", "chance lists", "out of order", "too weak"
]


@dataclass(frozen=True)
class ScoredLists:
    """A row for each list that is judged. Arrays are rows × k, or have a value a row."""

    hits: Array
    uncertainty: Array
    levels: Array
    """Each pair's badge."""
    test_counts: Array
    support: Array
    popular_hits: Array
    plain_hits: Array
    """Of the first member alone, without sampling."""
    candidates: Array
    """How many items each list was chosen from."""
    chances: Array | None = None
    owners: Array | None = None
    """Where users have several lists: whose each is. A user's lists are resampled together."""

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if c[0] is None else np.concatenate(c) for c in columns))  # type: ignore[arg-type]


class Correlation(BaseModel, frozen=True):
    pearson: float | None
    spearman: float | None


class Findings(BaseModel, frozen=True):
    """The figures that depend on the variant of AP."""

    map: list[float]
    popular_map: list[float]
    over_popular: Interval
    over_plain: Interval
    bins: list[float | None]
    groups: dict[str, list[float]]
    """Each group's mean confidence, hit rate, AP and NDCG."""
    correlation: dict[str, Correlation]
    user_spearman: Interval
    partial_spearman: Interval
    """Given the number of held-out items."""
    beyond_support: Interval
    """Given the length of the profile."""
    verdict: Verdict
    """On `user_spearman` alone. `Summary.distrust` weighs the rest."""

    @property
    def restates_support(self) -> bool:
        return self.verdict == "informative" and self.beyond_support.verdict != "informative"


class BadgeRecord(BaseModel, frozen=True):
    pairs: int
    hit_rate: float | None


class Summary(BaseModel, frozen=True):
    scored_users: int
    hit_rate: float
    ndcg: float
    list_length: float
    hits_per_list: float
    popular_hits_per_list: float
    precision: float
    pair_auc: float | None
    tie_share: float
    badges: dict[str, BadgeRecord]
    reliability: Reliability | None
    by_ap: dict[APVariant, Findings]
    over_chance: Interval | None = None
    """Hits per list, less those of random items. Runs of cache format 1 lack it."""
    within_lists: WithinLists | None = None
    """Runs of cache formats 1 and 2 lack it."""

    @property
    def badge_rates(self) -> dict[str, float]:
        return {name: b.hit_rate for name, b in self.badges.items() if b.hit_rate is not None}

    def distrust(self, variant: APVariant) -> Distrust | None:
        """The first reason not to trust the uncertainty; None if there is none."""
        found, rates = self.by_ap[variant], list(self.badge_rates.values())
        if self.too_few_users:
            return "too few users"
        if found.verdict != "informative":
            return found.verdict
        if gain := self.over_chance:
            beats_chance = gain.sign > 0 and (gain.value or 0) > self.hits_per_list * (
                1 - 1 / MATTERS
            )
        else:  # the lists of Most popular itself, or clearly better ones
            beats_chance = found.over_popular.sign > 0 or found.over_popular.value == 0
        if not beats_chance:
            return "chance lists"
        if rates != sorted(rates, reverse=True):
            return "out of order"
        return None if rates[0] > MATTERS * rates[-1] else "too weak"

    def verdict(self, variant: APVariant) -> Verdict:
        cause = self.distrust(variant)
        return (
            "informative" if cause is None else "inverted" if cause == "inverted" else "no signal"
        )

    @property
    def lift(self) -> float | None:
        return (
            self.hits_per_list / self.popular_hits_per_list if self.popular_hits_per_list else None
        )

    @property
    def too_few_users(self) -> bool:
        return self.scored_users < statistics.FEWEST_USERS

    @property
    def has_many_ties(self) -> bool:
        return self.tie_share > MANY_TIES


def summarise(judged: ScoredLists, seed: int, *, cross_fitted: bool = False) -> Summary:
    listed = ~np.isnan(judged.uncertainty)
    hits, uncertainty = judged.hits[listed], judged.uncertainty[listed].astype(np.float64)
    accuracy = user_accuracy(judged.hits, judged.test_counts, "hits")
    levels, chances = judged.levels[listed], judged.chances
    rates = group_means(hits, levels, len(BADGES))
    by_luck = listed.sum(axis=1) * judged.test_counts / np.maximum(judged.candidates, 1)
    gains = [judged.hits.sum(axis=1) - by_luck]
    return Summary(
        within_lists=within_lists(judged.hits, judged.test_counts, judged.uncertainty, chances),
        over_chance=statistics.mean_intervals(gains, seed, judged.owners)[0],
        scored_users=len(judged.hits if judged.owners is None else np.unique(judged.owners)),
        hit_rate=accuracy["hit_rate"].mean(),
        ndcg=accuracy["ndcg"].mean(),
        list_length=listed.sum(axis=1).mean(),
        hits_per_list=judged.hits.sum(axis=1).mean(),
        popular_hits_per_list=judged.popular_hits.sum(axis=1).mean(),
        precision=hits.mean(),
        pair_auc=statistics.auc(-uncertainty, hits),
        tie_share=commonest_share(user_uncertainty(judged.uncertainty)),
        badges={
            badge: BadgeRecord(pairs=int((levels == level).sum()), hit_rate=finite(rates[level]))
            for level, badge in enumerate(BADGES)
        },
        reliability=None
        if chances is None
        else reliability(chances[listed].astype(float), hits, seed),
        by_ap={
            variant: findings(judged, variant, seed, cross_fitted=cross_fitted)
            for variant in AP_VARIANTS
        },
    )


def findings(
    judged: ScoredLists, variant: APVariant, seed: int, *, cross_fitted: bool = False
) -> Findings:
    own, popular, plain = (
        average_precision(hits, judged.test_counts, variant)
        for hits in (judged.hits, judged.popular_hits, judged.plain_hits)
    )
    ap, uncertainty = own[:, -1], user_uncertainty(judged.uncertainty)
    over_popular, over_plain = statistics.mean_intervals(
        [ap - popular[:, -1], ap - plain[:, -1]], seed, judged.owners
    )
    spearman, partial, beyond_support = statistics.spearman_intervals(
        -uncertainty, ap, [judged.test_counts, judged.support], seed, judged.owners
    )
    bins = equal_groups(uncertainty, BINS, seed)

    count = group_count(len(ap))
    membership = equal_groups(uncertainty, count, seed)
    accuracy = user_accuracy(judged.hits, judged.test_counts, variant)
    confidence = group_means(-uncertainty, membership, count)
    means = {name: group_means(v, membership, count) for name, v in accuracy.items()}
    # Groups of one repeated value must tie exactly, whatever their sizes do to the last bits.
    confidence = confidence.astype(np.float32).astype(np.float64)
    # Cross-fitting pushes a null correlation below 0, so that is no evidence of inversion.
    verdict = "no signal" if cross_fitted and spearman.verdict == "inverted" else spearman.verdict
    return Findings(
        map=own.mean(axis=0).tolist(),
        popular_map=popular.mean(axis=0).tolist(),
        over_popular=over_popular,
        over_plain=over_plain,
        bins=[finite(mean) for mean in group_means(ap, bins, BINS)],
        groups={name: v.tolist() for name, v in {"confidence": confidence, **means}.items()},
        correlation={
            name: Correlation(
                pearson=statistics.pearson(confidence, values),
                spearman=statistics.spearman(confidence, values),
            )
            for name, values in means.items()
        },
        user_spearman=spearman,
        partial_spearman=partial,
        beyond_support=beyond_support,
        verdict=verdict,
    )
