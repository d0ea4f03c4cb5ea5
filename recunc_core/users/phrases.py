"""What is said of each cause. A phrase is chosen by its fact, and never by its effect."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recunc_core.arrays import Array
from recunc_core.data.times import DAY
from recunc_core.present.numbers import amount, counted, ordinal, roughly
from recunc_core.present.wording import standing
from recunc_core.storage.runs import Run
from recunc_core.users.lists import FEWEST_RISING, RISING

POPULAR_SHARE = 0.1
"""An item is popular if fewer than this share of all items have more users."""
FAR_DOWN = 3
"""Another model disagrees with an item that it ranks below so many lists' lengths."""
GENRE_FACTOR = 1.25
"""Genres suit a user who takes them more than this many times as often as average."""
LAPSED = 2
"""A habit has lapsed after this many of its usual gaps."""
LOOKED = 0.25
IN_A_ROW = "by what people take in a row"


class Fact(NamedTuple):
    """What is true of a recommendation, for one cause."""

    plain: str
    leaning: int = 0
    """1 if it sounds like a reason for a high chance, and −1 for a low one."""
    judgement: str | None = None
    """The same in words that say so."""

    def opposes(self, effects: Array | float) -> bool:
        return bool(np.any(self.leaning * effects < 0))

    def phrase(self, effects: Array | float) -> str:
        """Return the judgement, or the fact alone where the effects would seem to disagree."""
        return self.plain if self.opposes(effects) else self.judgement or self.plain


@dataclass(frozen=True)
class Pair:
    """One recommendation's features, to be set against the rest of its run."""

    run: Run
    features: dict[str, float]

    def __getitem__(self, name: str) -> float:
        return self.features[name]

    def varies(self, name: str) -> bool:
        return name in self.features and bool(np.ptp(self.run.percentiles[name]))

    def standing(self, name: str) -> float:
        return self.run.standing(name, self[name])

    def third(self, name: str) -> int:
        """Return 1 for a value in the top third of recommendations, and −1 in the bottom third."""
        low, high = self.run.percentiles[name][[33, 67]]
        return int(self[name] > high) - int(self[name] < low)

    def among_items(self, name: str) -> tuple[int, int]:
        """Return the item's place among all, and 1 in their top tenth or −1 in the lower half."""
        values = self.run.lists.features[name]
        place = 1 + int(np.sum(values > self[name]))
        is_popular = np.mean(values >= self[name]) <= POPULAR_SHARE
        return place, int(is_popular) - int(place > len(values) / 2)

    def days(self, horizons: float) -> str:
        return roughly(horizons * self.run.spec.split.horizon / DAY)


def _history(pair: Pair) -> Fact:
    count = f"{pair['user_support']:,.0f}"
    leaning = pair.third("user_support")
    judgement = f"we know only {count} of their items" if leaning < 0 else None
    return Fact(f"we know {count} of their items", leaning, judgement)


def _activity(pair: Pair) -> Fact:
    if "since_last" in pair.features:
        visits = f"{counted(round(pair['visits_12']), 'visit')} in {pair.days(12)}"
        seen = f"they were last seen {pair.days(pair['since_last'])} ago ({visits})"
        return Fact(seen, int(np.sign(pair.third("visits_12") - pair.third("since_last"))))
    items = counted(round(pair["user_support"]), "item")
    leaning = pair.third("user_support")
    judgements = {1: f"they are a busy user ({items})", -1: f"they are a light user ({items})"}
    if pair.run.spec.split.protocol == "holdout":  # which hides a share of each history
        judgements[1] += ", with more to hit"
        judgements[-1] += ", with less to hit"
    return Fact(f"they have {items}", leaning, judgements.get(leaning))


def _fit(pair: Pair) -> Fact:
    name, who = ("list_mean", "the model") if pair.varies("list_mean") else ("ease_mean", "EASE")
    if not pair.varies(name):
        return Fact("the spread of their list's scores")
    leaning = pair.third(name)
    judgements = {1: "their taste is easy to read", -1: "their taste is hard to read"}
    plain = f"{who} scores their list {standing(pair.standing(name))} of lists"
    return Fact(plain, leaning, judgements.get(leaning))


def _score(pair: Pair) -> Fact:
    plain = f"the model ranks it {ordinal(round(pair['rank']))}"
    # Lists that have only ranks get the same scores for everybody.
    if pair.varies("list_mean") and (leaning := pair.third("score")):
        return Fact(plain, leaning, f"{plain}, with a {'high' if leaning > 0 else 'low'} score")
    return Fact(plain, -pair.third("rank"))


def _agreement(pair: Pair) -> Fact:
    best, worst = sorted(round(np.exp(pair[name])) for name in ("ease_rank", "svd_rank"))
    if not (pair["ease_score"] or pair["svd_score"]):
        # An unknown item ranks last. For an unknown history, all items tie for first.
        unknown = "their items" if worst == 1 else "it"
        return Fact(f"two other models know too little of {unknown} to judge")
    limit = FAR_DOWN * pair.run.spec.k
    leaning = int(worst <= limit) - int(best > limit)
    plain = f"two other models rank it {ordinal(best)} and {ordinal(worst)}"
    if not leaning:
        return Fact(plain)
    verdict = "agree" if leaning > 0 else "disagree"
    return Fact(plain, leaning, f"two other models {verdict} (ranks {best:,} and {worst:,})")


def _sequence(pair: Pair) -> Fact:
    if not pair["sequence_score"]:
        return Fact(f"it cannot be judged {IN_A_ROW}")
    rank = round(np.exp(pair["sequence_rank"]))
    leaning = 1 if rank <= FAR_DOWN * pair.run.spec.k else -1
    judgement = f"it ranks {'high' if leaning > 0 else 'low'} {IN_A_ROW} ({ordinal(rank)})"
    return Fact(f"it ranks {ordinal(rank)} {IN_A_ROW}", leaning, judgement)


def _genres(pair: Pair) -> Fact:
    usual = pair["genre_share"] - pair["genre_gap"]
    if not usual:
        return Fact("it has no genre that anybody has taken")
    ratio = pair["genre_share"] / usual
    phrase = f"they take its genres {amount(ratio)} times as often as average"
    if not ratio:
        phrase = "none of their items has any of its genres"
    return Fact(phrase, int(ratio > GENRE_FACTOR) - int(ratio < 1 / GENRE_FACTOR), phrase)


def _popularity(pair: Pair) -> Fact:
    if "share_1" in pair.features:
        return _sales(pair)
    place, leaning = pair.among_items("item_support")
    users = counted(round(pair["item_support"]), "user")
    judgements = {1: f"a popular item, which {users} had", -1: f"a rare item, which {users} had"}
    return Fact(
        f"{users} had it ({ordinal(place)} by popularity)", leaning, judgements.get(leaning)
    )


def _sales(pair: Pair) -> Fact:
    buyers = round(pair["share_1"] * np.count_nonzero(pair.run.user_support))
    plain = f"{counted(buyers, 'user')} took it in the last {pair.days(1).removeprefix('1 ')}"
    if pair["rising"] >= RISING and buyers >= FEWEST_RISING:
        return Fact(plain, 1, f"rising: {plain}")
    _, leaning = pair.among_items("share_1")
    return Fact(plain, leaning, {1: f"selling well: {plain}", -1: f"slow: {plain}"}.get(leaning))


def _habit(pair: Pair) -> Fact:
    if not pair["times_bought"]:
        return Fact("they have never had it", -1, "they have never had it")
    since = pair.days(pair["since_bought"])
    if pair["times_bought"] < 2:
        return Fact(f"bought once, {since} ago")
    gap = pair["since_bought"] / pair["overdue"]
    plain = f"bought {pair['times_bought']:.0f} times, last {since} ago"
    every = f"bought every {pair.days(gap).removeprefix('1 ')}"
    if pair["overdue"] > LAPSED:
        return Fact(plain, -1, f"{every}, but not for {since}")
    if pair["since_bought"] + 1 >= gap:
        return Fact(plain, 1, f"{every}, and due")
    return Fact(plain)  # a habit that is not due yet can raise a chance or lower it


def _views(pair: Pair) -> Fact:
    has_looked = pair["seen_lately"] >= LOOKED
    phrase = f"they have {'' if has_looked else 'not '}looked at it lately"
    return Fact(phrase, 1 if has_looked else -1, phrase)


def _doubt(name: str, subject: str, sure: str, unsure: str) -> Callable[[Pair], Fact]:
    """Return the phrasing of a feature that is itself an uncertainty."""

    def fact(pair: Pair) -> Fact:
        leaning = -pair.third(name)
        plain = f"{subject} is {standing(pair.standing(name))} of others"
        return Fact(plain, leaning, {1: sure, -1: unsure}.get(leaning))

    return fact


OF_A_USER: dict[str, Callable[[Pair], Fact]] = {
    "history": _history,
    "activity": _activity,
    "fit": _fit,
}
"""The causes that are the same along a list."""
OF_AN_ITEM: dict[str, Callable[[Pair], Fact]] = {
    "score": _score,
    "agreement": _agreement,
    "sequence": _sequence,
    "genres": _genres,
    "popularity": _popularity,
    "habit": _habit,
    "views": _views,
    "members": _doubt(
        "variance", "its variance", "copies of the model agree", "copies of the model disagree"
    ),
    "supplied": _doubt(
        "supplied",
        "its own uncertainty",
        "the recommender itself is sure",
        "the recommender itself is unsure",
    ),
}
OF_A_LIST = {
    "score": ("the model gives its items high scores", "the model gives its items low scores"),
    "agreement": ("other models agree with its items", "other models disagree with its items"),
    "sequence": (f"its items rank high {IN_A_ROW}", f"its items rank low {IN_A_ROW}"),
    "genres": ("its items' genres suit them", "its items' genres do not suit them"),
    "popularity": ("its items are popular", "its items are rare"),
    "habit": ("they are due to buy its items", "they have no habit of buying its items"),
    "views": ("they have looked at its items lately", "they have not looked at its items lately"),
    "members": ("the members agree on its items", "the members disagree on its items"),
    "supplied": ("the recommender is sure of its items", "the recommender is unsure of its items"),
}
"""For each cause of an item: what is said of a list if most of its facts lean up, and down."""
