"""A chance as a sum of causes, in log-odds and in plain words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, get_args

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from recunc_core.arrays import Array, Arrays
from recunc_core.data.ids import IdIndex
from recunc_core.data.times import DAY
from recunc_core.errors import RecuncError, option
from recunc_core.present.numbers import counted, ordinal, percent, roughly
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.candidates import Candidates, Recommendations
from recunc_core.uncertainty.features import FEATURES, Group
from recunc_core.uncertainty.splines import ramps

START = "starting point"
PLAIN_CAUSES = ("history", "activity", "habit", "views", "popularity")
SAMPLE_LISTS = 3_000
KNOT_QUANTILES = (0.002, 0.1, 0.3, 0.5, 0.7, 0.9, 0.998)
PENALTY = 1.0
NOTICEABLE = 0.1
"""In log-odds: about a tenth more or less likely."""
LAPSED = 2
"""A habit has lapsed after this many of its usual gaps."""
LOOKED = 0.25
FAR_DOWN = 3
"""Lists' lengths. An item that another model ranks below that is one that it disagrees with."""
VERDICTS = {
    True: ("two other models agree", "one other model backs it", "two other models score it well"),
    False: (
        "two other models are less keen",
        "one other model disagrees",
        "two other models disagree",
    ),
}
"""By whether they raise the chance, and by how many of them rank it far down."""
REMEDIES = {
    "history": "Learning a few more of their items would help most: ask them.",
    "fit": "A few questions about their taste would help most.",
    "agreement": "Ordering it by chance, or trying another model, would help most.",
    "activity": "Getting them to come back would do more than another list.",
    "habit": "Only repeat purchases would make it much surer.",
}
USUAL_REMEDY = "Showing only its likeliest items would help most."


class Causes:
    """Splits each chance into causes, measured from the run's typical recommendation.

    A model's score partly restates plainer causes, such as popularity. So the effects of the scores
    are regressed on those, and each is credited with the part that it predicts.
    """

    def __init__(self, run: Run) -> None:
        if not run.calibration:
            raise RecuncError(
                f"{run.spec.estimator_type.label} gives no chances to explain. Use "
                f"{option('estimator', 'calibrated')}."
            )
        self.lists = run.lists
        self.splines = run.calibration.splines
        sample = run.sample(SAMPLE_LISTS)
        features = {name: x[sample.listed] for name, x in sample.pair_features.items()}
        self.groups = {
            n: FEATURES[n].group for n, x in features.items() if n in FEATURES and np.ptp(x)
        }
        self.knots = {
            name: np.unique(np.quantile(features[name], KNOT_QUANTILES))
            for name, group in self.groups.items()
            if group in PLAIN_CAUSES
        }
        effects = self._direct_effects(sample)
        self.means = {group: values.mean() for group, values in effects.items()}
        self.opinions = [group for group in effects if group not in PLAIN_CAUSES]
        design = self._ramps(sample)
        self.centre = design.mean(axis=0)
        centred = design - self.centre
        targets = np.array([effects[group] for group in self.opinions]).reshape(-1, len(design)).T
        gram = centred.T @ centred + PENALTY * np.eye(design.shape[1])
        self.weights = np.linalg.solve(gram, centred.T @ targets)

    def of(self, user: int) -> Arrays:
        """Return each cause's effect at each place of the user's list. START makes up the sum."""
        own = self.lists.rows(slice(user, user + 1))
        assert own.chances is not None
        effects = {g: values - self.means[g] for g, values in self._direct_effects(own).items()}
        design = self._ramps(own) - self.centre
        owners = self._ramp_groups()
        for fact in set(owners):
            restated = design[:, owners == fact] @ self.weights[owners == fact]
            effects[fact] += restated.sum(axis=1)
            for group, part in zip(self.opinions, restated.T, strict=True):
                effects[group] -= part
        total = logit(own.chances[own.listed].astype(float))
        return {START: total - sum(effects.values())} | effects

    def _direct_effects(self, lists: Candidates) -> Arrays:
        """Return the sum of the calibration's curves for each cause, before any is credited."""
        used = np.zeros_like(lists.items) if lists.splines_used is None else lists.splines_used
        used = used[lists.listed]
        present = set(self.groups.values())
        effects = {group: np.zeros(len(used)) for group in get_args(Group) if group in present}
        for number in np.unique(used):
            curves = self.splines[number].curves
            pairs = used == number
            for name, group in self.groups.items():
                if name in curves:
                    values = lists.pair_features[name][lists.listed][pairs]
                    effects[group][pairs] += np.interp(values, *curves[name])
        return effects

    def _ramps(self, lists: Candidates) -> Array:
        each = [ramps(lists.pair_features[n][lists.listed], at) for n, at in self.knots.items()]
        return np.hstack([np.zeros((lists.listed.sum(), 0)), *each])

    def _ramp_groups(self) -> Array:
        return np.array([self.groups[name] for name, at in self.knots.items() for _ in at[1:]])


@dataclass(frozen=True)
class Facts:
    """One recommendation's features, and the effect of the cause that is being phrased."""

    run: Run
    features: dict[str, float]
    effect: float

    def __getitem__(self, name: str) -> float:
        return self.features[name]

    def is_low(self, name: str) -> bool:
        return bool(self[name] < self.run.percentiles[name][50])

    @property
    def is_rare(self) -> bool:
        return self.is_low("share_1" if "share_1" in self.features else "item_support")

    def days(self, horizons: float) -> str:
        return roughly(horizons * self.run.spec.split.horizon / DAY)


Phrase: TypeAlias = Callable[[Facts], str]


def _history(pair: Facts) -> str:
    count = f"{pair['user_support']:,.0f}"
    if pair.effect > 0:
        return f"we know {count} of their items"
    is_short = pair.is_low("user_support")
    return (
        f"we know only {count} of their items" if is_short else f"they have {count} items already"
    )


def _score(pair: Facts) -> str:
    strength = "is confident of it" if pair.effect > 0 else "is lukewarm about it"
    return f"the model ranks it {ordinal(round(pair['rank']))}, and {strength}"


def _agreement(pair: Facts) -> str:
    if not (pair["ease_score"] or pair["svd_score"]):
        return "two other models know too little of it to judge"
    ranks = sorted(round(np.exp(pair[name])) for name in ("ease_rank", "svd_rank"))
    far = sum(rank > FAR_DOWN * pair.run.spec.k for rank in ranks)
    verdict = VERDICTS[pair.effect > 0][far]
    return f"{verdict} (ranks {ranks[0]:,} and {ranks[1]:,})"


def _popularity(pair: Facts) -> str:
    if "share_1" not in pair.features:
        kind = "less common" if pair.is_rare else "popular"
        return f"a {kind} item, which {counted(round(pair['item_support']), 'user')} had"
    buyers = round(pair["share_1"] * np.count_nonzero(pair.run.user_support))
    trend = "rising" if pair["rising"] >= 1.5 else "slow" if pair.is_rare else "selling"
    return (
        f"{trend}: {counted(buyers, 'user')} took it in the last {pair.days(1).removeprefix('1 ')}"
    )


def _habit(pair: Facts) -> str:
    if pair["times_bought"] < 2:
        ago = f"bought once, {pair.days(pair['since_bought'])} ago"
        return ago if pair["times_bought"] else "they have never had it"
    gap = pair["since_bought"] / pair["overdue"]
    if pair["overdue"] > LAPSED:
        timing = f"but not for {pair.days(pair['since_bought'])}"
    else:
        timing = "and due" if pair["since_bought"] + 1 >= gap else "but not due yet"
    return f"bought every {pair.days(gap).removeprefix('1 ')}, {timing}"


def _activity(pair: Facts) -> str:
    visits = counted(round(pair["visits_12"]), "visit")
    return f"they were last seen {pair.days(pair['since_last'])} ago ({visits} in {pair.days(12)})"


def _views(pair: Facts) -> str:
    if pair["seen_lately"] < LOOKED:
        return "they have not looked at it lately"
    return "they have looked at it lately"


def _by_effect(raising: str, lowering: str) -> Phrase:
    return lambda pair: raising if pair.effect > 0 else lowering


def _by_standing(feature: str, low: str, high: str) -> Phrase:
    return lambda pair: low if pair.is_low(feature) else high


PHRASES: dict[str, Phrase] = {
    START: lambda pair: f"a typical recommendation has a chance of {percent(expit(pair.effect))}",
    "history": _history,
    "fit": _by_effect("their taste is easy to read", "their taste is hard to read"),
    "score": _score,
    "agreement": _agreement,
    "popularity": _popularity,
    "habit": _habit,
    "activity": _activity,
    "views": _views,
    "members": _by_standing(
        "variance", "copies of the model agree", "copies of the model disagree"
    ),
    "supplied": _by_standing(
        "supplied", "the recommender itself is sure", "the recommender itself is unsure"
    ),
}
OF_A_LIST: dict[str, Phrase] = {
    "score": _by_effect("the model is confident of it", "the model is lukewarm about it"),
    "agreement": _by_effect("other models agree with it", "other models would list other items"),
    "popularity": lambda pair: f"its items are {'less common' if pair.is_rare else 'popular'}",
    "habit": _by_effect("it has their regular purchases", "it has few regular purchases"),
    "views": _by_effect("they looked at its items lately", "they have not looked at its items"),
} | {cause: PHRASES[cause] for cause in ("members", "supplied")}
"""For the causes that differ along a list. The others read the same for a list as for an item."""


def explanation(run: Run, causes: Causes, index: IdIndex, user: int) -> pd.DataFrame:
    """Return a row for each item and cause: first its start, then its largest causes."""
    own = run.lists.rows(slice(user, user + 1))
    effects = causes.of(user)
    rows = []
    for place, item in enumerate(own.items[own.listed]):
        features = {name: float(x[0, place]) for name, x in own.pair_features.items()}
        for cause in sorted(effects, key=lambda c: (c != START, -abs(effects[c][place]))):
            effect = float(effects[cause][place])
            phrase = PHRASES[cause](Facts(run, features, effect))
            rows.append(
                (place + 1, index.item_ids[item], index.item_names[item], cause, effect, phrase)
            )
    table = pd.DataFrame(rows, columns=["rank", "item", "title", "cause", "effect", "phrase"])
    table.attrs["summary"] = _list_sentence(run, own, effects)
    return table


def item_causes(table: pd.DataFrame) -> dict[str, str]:
    """Return each item's largest cause among those that differ along the list, with an arrow."""
    rows = table[table["cause"].isin(OF_A_LIST)].drop_duplicates("item")
    phrases = np.where(rows["effect"] > 0, "▲ ", "▼ ") + rows["phrase"]
    return dict(zip(rows["item"], phrases, strict=True))


def _list_sentence(run: Run, own: Recommendations, by_place: Arrays) -> str:
    """Say why the whole list is more or less sure than most, and what would help."""
    features = {name: float(np.median(x[own.listed])) for name, x in own.pair_features.items()}
    effects = {cause: float(values.mean()) for cause, values in by_place.items() if cause != START}
    if max(map(abs, effects.values()), default=0) < NOTICEABLE:
        return f"This list is about as sure as most, and no cause stands out. {USUAL_REMEDY}"
    ranked = sorted(effects, key=effects.__getitem__)
    lowest = ranked[0]
    worst, best = (
        OF_A_LIST.get(cause, PHRASES[cause])(Facts(run, features, effects[cause]))
        for cause in (lowest, ranked[-1])
    )
    total = sum(effects.values())
    remedy = REMEDIES.get(lowest, USUAL_REMEDY)
    if lowest == "history" and not Facts(run, features, 0).is_low("user_support"):
        remedy = USUAL_REMEDY
    if total <= -NOTICEABLE:
        return f"This list is less sure than most, mainly because {worst}. {remedy}"
    if total < NOTICEABLE:
        return f"This list is about as sure as most: {best}, but {worst}. {remedy}"
    start = f"This list is surer than most, mainly because {best}."
    if effects[lowest] > -NOTICEABLE:
        return f"{start} Nothing much holds it back."
    return f"{start} Against that, {worst}. {remedy}"
