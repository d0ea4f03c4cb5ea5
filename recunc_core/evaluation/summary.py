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
from recunc_core.evaluation.metrics import (
    AP_VARIANTS,
    APVariant,
    average_precision,
    map_by_variant,
    user_accuracy,
)
from recunc_core.evaluation.statistics import BINS, Interval, Reliability, Verdict, group_means

MANY_TIES = 0.2  # of users who share one value
SMALLEST_RATIO = 1.25  # of two hit rates, to be worth acting on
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
        """Join the lists of several windows."""
        names = [name for name, values in vars(parts[0]).items() if values is not None]
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})


class Ordering(BaseModel, frozen=True):
    """How the same lists do in one order."""

    auc: float | None
    """The share of pairs of a hit and a miss, from one list, with the hit first. Ties are half."""
    map: dict[APVariant, float]


class WithinLists(BaseModel, frozen=True):
    """Whether the uncertainty tells a list's hits from its misses better than their rank does."""

    by_model: Ordering
    by_estimator: Ordering
    by_chance: Ordering | None


class Correlation(BaseModel, frozen=True):
    pearson: float | None
    spearman: float | None


class Findings(BaseModel, frozen=True):
    """The figures that depend on the variant of AP."""

    map: list[float]
    """MAP@1 to MAP@K: Figure 1 of Coscrato and Bridge."""
    popular_map: list[float]
    over_popular: Interval
    over_plain: Interval
    bins: list[float | None]
    """MAP@K in each tenth of the users, from the least uncertain: their Figure 2."""
    groups: dict[str, list[float]]
    """Each group's mean confidence, hit rate, AP and NDCG."""
    correlation: dict[str, Correlation]
    """Of confidence with each measure, over the groups: Tables 3 and 4 of Bernardis et al."""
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
    """A run's figures, as they are stored."""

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

    @property
    def lift(self) -> float | None:
        """The lists' hits, as a multiple of those of the most popular items."""
        if not self.popular_hits_per_list:
            return None
        return self.hits_per_list / self.popular_hits_per_list

    @property
    def too_few_users(self) -> bool:
        return self.scored_users < statistics.FEWEST_USERS

    @property
    def has_many_ties(self) -> bool:
        return self.tie_share > MANY_TIES

    def verdict(self, variant: APVariant) -> Verdict:
        cause = self.distrust(variant)
        if cause is None:
            return "informative"
        return "inverted" if cause == "inverted" else "no signal"

    def distrust(self, variant: APVariant) -> Distrust | None:
        """Return the first reason not to trust the uncertainty, or None."""
        found = self.by_ap[variant]
        if self.too_few_users:
            return "too few users"
        if found.verdict != "informative":
            return found.verdict
        if not self._beats_chance(found):
            return "chance lists"
        rates = list(self.badge_rates.values())
        if rates != sorted(rates, reverse=True):
            return "out of order"
        return None if rates[0] > SMALLEST_RATIO * rates[-1] else "too weak"

    def _beats_chance(self, found: Findings) -> bool:
        if self.over_chance is None:  # then Most popular's own lists will do, or clearly better
            return found.over_popular.sign > 0 or found.over_popular.value == 0
        smallest_gain = self.hits_per_list * (1 - 1 / SMALLEST_RATIO)
        return self.over_chance.sign > 0 and (self.over_chance.value or 0) > smallest_gain


def summarise(judged: ScoredLists, seed: int, *, cross_fitted: bool = False) -> Summary:
    """Compute all of a run's figures."""
    listed = ~np.isnan(judged.uncertainty)
    hits = judged.hits[listed]
    levels = judged.levels[listed]
    rates = group_means(hits, levels, len(BADGES))
    badges = {
        badge: BadgeRecord(pairs=int((levels == n).sum()), hit_rate=statistics.finite(rates[n]))
        for n, badge in enumerate(BADGES)
    }
    reliability = None
    if judged.chances is not None:
        reliability = statistics.reliability(judged.chances[listed].astype(float), hits, seed)
    accuracy = user_accuracy(judged.hits, judged.test_counts, "hits")
    hit_counts = judged.hits.sum(axis=1)
    random_hits = listed.sum(axis=1) * judged.test_counts / np.maximum(judged.candidates, 1)
    (over_chance,) = statistics.mean_intervals([hit_counts - random_hits], seed, judged.owners)
    return Summary(
        scored_users=len(judged.hits if judged.owners is None else np.unique(judged.owners)),
        hit_rate=accuracy["hit_rate"].mean(),
        ndcg=accuracy["ndcg"].mean(),
        list_length=listed.sum(axis=1).mean(),
        hits_per_list=hit_counts.mean(),
        popular_hits_per_list=judged.popular_hits.sum(axis=1).mean(),
        precision=hits.mean(),
        pair_auc=statistics.auc(-judged.uncertainty[listed].astype(np.float64), hits),
        tie_share=statistics.commonest_share(statistics.user_uncertainty(judged.uncertainty)),
        badges=badges,
        reliability=reliability,
        by_ap={v: findings(judged, v, seed, cross_fitted=cross_fitted) for v in AP_VARIANTS},
        over_chance=over_chance,
        within_lists=within_lists(
            judged.hits, judged.test_counts, judged.uncertainty, judged.chances
        ),
    )


def findings(
    judged: ScoredLists, variant: APVariant, seed: int, *, cross_fitted: bool = False
) -> Findings:
    """Compute the figures of both papers under one variant of AP."""
    own, popular, plain = (
        average_precision(hits, judged.test_counts, variant)
        for hits in (judged.hits, judged.popular_hits, judged.plain_hits)
    )
    ap = own[:, -1]
    uncertainty = statistics.user_uncertainty(judged.uncertainty)
    over_popular, over_plain = statistics.mean_intervals(
        [ap - popular[:, -1], ap - plain[:, -1]], seed, judged.owners
    )
    spearman, partial, beyond_support = statistics.spearman_intervals(
        -uncertainty, ap, [judged.test_counts, judged.support], seed, judged.owners
    )
    # Cross-fitting pushes a null correlation below 0, so that is no evidence of inversion.
    verdict = "no signal" if cross_fitted and spearman.verdict == "inverted" else spearman.verdict
    bins = statistics.equal_groups(uncertainty, BINS, seed)

    count = statistics.group_count(len(ap))
    groups = statistics.equal_groups(uncertainty, count, seed)
    accuracy = user_accuracy(judged.hits, judged.test_counts, variant)
    means = {name: group_means(values, groups, count) for name, values in accuracy.items()}
    # Groups of one repeated value must tie exactly, whatever their sizes do to the last bits.
    confidence = group_means(-uncertainty, groups, count).astype(np.float32).astype(np.float64)
    return Findings(
        map=own.mean(axis=0).tolist(),
        popular_map=popular.mean(axis=0).tolist(),
        over_popular=over_popular,
        over_plain=over_plain,
        bins=[statistics.finite(mean) for mean in group_means(ap, bins, BINS)],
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


def within_lists(
    hits: Array, test_counts: Array, uncertainty: Array, chances: Array | None
) -> WithinLists:
    """Judge each list in the model's order, in the estimator's, and by its chances."""

    def ordering(values: Array) -> Ordering:
        """Put the least value first. NaN is after a list's end."""
        found = hits.sum(axis=1)
        pairs = found @ (np.isfinite(values).sum(axis=1) - found)
        ranks = pd.DataFrame(-values).rank(axis=1).to_numpy()
        wins = ranks[hits].sum() - found @ (found + 1) / 2  # Mann and Whitney's U
        in_order = np.take_along_axis(hits, np.argsort(values, axis=1, kind="stable"), 1)
        auc = wins / pairs if pairs else None
        return Ordering(auc=auc, map=map_by_variant(in_order, test_counts))

    return WithinLists(
        by_model=ordering(np.where(np.isnan(uncertainty), np.nan, np.arange(hits.shape[1]))),
        by_estimator=ordering(uncertainty),
        by_chance=None if chances is None else ordering(-chances),
    )
