"""A chance as a sum of causes, in log-odds and in plain words."""

from typing import get_args

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from recunc_core.arrays import Array, Arrays
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError, option
from recunc_core.present.numbers import percent
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.features import FEATURES, Group
from recunc_core.uncertainty.splines import ramps
from recunc_core.users.histories.thinning import Gains
from recunc_core.users.phrases import OF_A_LIST, OF_A_USER, OF_AN_ITEM, Fact, Pair

START = "starting point"
PLAIN_CAUSES = ("activity", "habit", "views", "popularity")
SAMPLE_LISTS = 3_000
KNOT_QUANTILES = (0.002, 0.1, 0.3, 0.5, 0.7, 0.9, 0.998)
PENALTY = 1.0
NOTICEABLE = 0.1
"""In log-odds: about a tenth more or less likely."""
USUAL_CERTAINTY = 0.4, 0.6
"""A list is about as sure as most if it is surer than a share of the users between these."""


class Causes:
    """Splits each chance into causes, measured from the run's typical recommendation.

    A model's score partly restates plainer causes, such as popularity. So the effects of the scores
    are regressed on those, and each is credited with the part that it predicts.
    """

    def __init__(self, run: Run, gains: Gains | None) -> None:
        if not run.calibration:
            raise RecuncError(
                f"{run.spec.estimator_type.label} gives no chances to explain. Use "
                f"{option('estimator', 'calibrated')}."
            )
        self.run = run
        self.gains = gains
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
        self.usual_doublings = _doublings(sample).mean()
        effects = self._direct_effects(sample)
        self.means = {group: values.mean() for group, values in effects.items()}
        design = self._ramps(sample)
        self.centre = design.mean(axis=0)
        self.weights = {}
        for group in (group for group in effects if group not in PLAIN_CAUSES):
            # A user's fit owes nothing to their habit or views of any one item.
            is_allowed = np.isin(self._ramp_groups(), ["activity", "popularity"]) | (group != "fit")
            centred = (design - self.centre) * is_allowed
            gram = centred.T @ centred + PENALTY * np.eye(design.shape[1])
            self.weights[group] = np.linalg.solve(gram, centred.T @ effects[group])

    def of(self, own: Candidates) -> Arrays:
        """Return each cause's effect at each place of one list. START makes up the sum."""
        assert own.chances is not None
        effects = {g: values - self.means[g] for g, values in self._direct_effects(own).items()}
        design = self._ramps(own) - self.centre
        owners = self._ramp_groups()
        for plain in dict.fromkeys(owners):
            for group, weights in self.weights.items():
                restated = design[:, owners == plain] @ weights[owners == plain]
                effects[plain] += restated
                effects[group] -= restated
        if {"fit", "popularity"} <= effects.keys():
            # Fit describes the user. What differs in it along their list comes from popularity.
            differences = effects["fit"] - effects["fit"].mean()
            effects["fit"] -= differences
            effects["popularity"] += differences
        if self.gains and "user_support" in self.groups:
            # Only what thinning measures is knowledge. The rest of a long history is activity.
            effects["history"] = np.log(self.gains.odds) * (_doublings(own) - self.usual_doublings)
            effects["activity"] -= effects["history"]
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
        return np.array([self.groups[name] for name, at in self.knots.items() for _ in at[1:]], str)


def explanation(causes: Causes, index: IdIndex, own: Candidates) -> pd.DataFrame:
    """Return a row for each item of one list and each cause: its start, then the largest first.

    `attrs` has the list's `summary`, and each item's `main_cause` among those about the item.
    """
    effects = causes.of(own)
    starts = effects.pop(START)
    items = own.items[own.listed]
    pairs = [
        Pair(causes.run, {name: float(x[0, place]) for name, x in own.pair_features.items()})
        for place in range(len(items))
    ]
    facts = {cause: list(map((OF_A_USER | OF_AN_ITEM)[cause], pairs)) for cause in effects}
    rows = []
    main_causes: dict[str, str] = {}
    for place, item in enumerate(items):
        named = place + 1, index.item_ids[item], index.item_names[item]
        typical = f"a typical recommendation has a chance of {percent(expit(starts[place]))}"
        rows.append((*named, START, starts[place], typical))
        for cause in sorted(effects, key=lambda each: -abs(effects[each][place])):
            fact, effect = facts[cause][place], effects[cause][place]
            phrase = fact.phrase(effects[cause] if cause in OF_A_USER else effect)
            rows.append((*named, cause, effect, phrase))
            if cause in OF_AN_ITEM:
                arrow = "" if fact.opposes(effect) else "▲ " if effect > 0 else "▼ "
                main_causes.setdefault(index.item_ids[item], arrow + phrase)
    table = pd.DataFrame(rows, columns=["rank", "item", "title", "cause", "effect", "phrase"])
    user = int(own.owners[0])
    summary = _summary(causes.run.certainty[user], effects, facts) + _advice(causes.gains, user)
    table.attrs = {"summary": summary, "main_cause": main_causes}
    return table


def _summary(certainty: float, effects: Arrays, facts: dict[str, list[Fact]]) -> str:
    """Say whether a list is surer than most, with the causes whose facts bear their effects out."""
    ranked = sorted(effects, key=lambda cause: effects[cause].mean())

    def reason(direction: int) -> tuple[str, str]:
        for place, cause in enumerate(ranked[::-direction]):
            if direction * effects[cause].mean() < NOTICEABLE:
                break
            if phrase := _of_a_list(cause, facts[cause], effects[cause], direction):
                return "partly" if place else "mainly", phrase
        return "", ""

    low, high = USUAL_CERTAINTY
    if low <= certainty <= high:
        both = ", but ".join(filter(None, [reason(1)[1], reason(-1)[1]]))
        return f"This list is about as sure as most{': ' if both else ''}{both}."
    direction = 1 if certainty > high else -1
    sentence = f"This list is {'surer' if direction > 0 else 'less sure'} than most"
    (weight, because), (_, against) = reason(direction), reason(-direction)
    if because:
        sentence += f", {weight} because {because}"
    return f"{sentence}. Against that, {against}." if against else f"{sentence}."


def _of_a_list(cause: str, facts: list[Fact], effects: Array, direction: int) -> str | None:
    """Phrase a cause for a whole list, if its facts lean in that direction."""
    if cause in OF_A_USER:
        return facts[0].phrase(effects) if facts[0].leaning == direction else None
    count = sum(fact.leaning == direction for fact in facts if fact.judgement)
    if count <= len(facts) / 2:
        return None
    raising, lowering = OF_A_LIST[cause]
    return f"{raising if direction > 0 else lowering} ({count} of {len(facts)})"


def _advice(gains: Gains | None, user: int) -> str:
    if not (gains and gains.is_advised[user]):
        return ""
    return (
        " Ask them for more: in a test, doubling the history of users like them gave "
        f"{percent(gains.by_user[user])} more hits."
    )


def _doublings(lists: Candidates) -> Array:
    """Return the base-2 log of the history's length, for each listed pair."""
    return np.asarray(np.log2(lists.pair_features["user_support"][lists.listed].clip(1)), float)
