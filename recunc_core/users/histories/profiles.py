"""Somebody new, who picks a few items or answers questions: their list, and its chart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError
from recunc_core.evaluation.reranking import SPARE_PLACES
from recunc_core.present.numbers import number, percent
from recunc_core.present.style import BLUE, GREEN, GREY, ORANGE, Chart, framed, literal
from recunc_core.users.histories.calibrating import MOST_QUESTIONS
from recunc_core.users.histories.model import as_rows, best_items, without
from recunc_core.users.histories.questions import Questions
from recunc_core.users.histories.scorer import Items, Scorer, as_ids
from recunc_core.users.search import item_index

POPULARITY_PENALTIES = {"model": 0.0, "balanced": 1.0, "niche": 3.0}
"""How far an item's popularity counts against it, beside its place in the model's order."""
CHANCE_NOTE = (
    "As on the Users page, a chance is that of being among somebody's hidden items. It was learnt "
    "from users whom the model never saw, who picked at random among their items and answered "
    "truthfully."
)
STEPS = {
    "start": ("Nothing known", GREY, "circle"),
    "pick": ("Pick", BLUE, "diamond"),
    "yes": ("Yes", GREEN, "triangle-up"),
    "no": ("No", ORANGE, "triangle-down"),
}
FEWEST_SHOWN_STEPS = 5


@dataclass(frozen=True, eq=False)
class Profile:
    """The items that somebody new has, and those that they say they lack."""

    yes: Array
    no: Array

    @classmethod
    def of(cls, index: IdIndex, yes: Items, no: Items) -> "Profile":
        """Take ids or whole titles, and refuse an item that is unknown or in both."""
        profile = cls(item_positions(index, yes), item_positions(index, no))
        for item in np.intersect1d(profile.yes, profile.no):
            raise RecuncError(
                f"Item '{index.item_ids[item]}' is answered with both yes and no. Keep one."
            )
        return profile

    @classmethod
    def after(cls, steps: Sequence[tuple[int, str]]) -> "Profile":
        """Take items, each with "pick", "yes", "no" or "skip"."""
        yes = [item for item, reply in steps if reply in ("pick", "yes")]
        no = [item for item, reply in steps if reply == "no"]
        return cls(np.array(yes, int), np.array(no, int))

    def list(
        self, scorer: Scorer, in_stock: Array | None = None, popularity: str = "model"
    ) -> pd.DataFrame:
        """Return their list, the likeliest item first."""
        model = scorer.model
        width = len(scorer.item_ids)
        history = scorer.usual_weight * as_rows([self.yes], width)
        excluded = as_rows([np.append(self.yes, self.no)], width)
        scores = model.score(history)
        open_scores = without(scores, excluded)
        if in_stock is not None:
            open_scores[:, ~in_stock] = -np.inf
        (pool,) = best_items(open_scores, model.item_support, model.k + SPARE_PLACES)
        pool = pool[pool != NO_ITEM]
        popularity_places = np.argsort(np.argsort(model.item_support[pool], kind="stable"))
        places = np.arange(len(pool)) + POPULARITY_PENALTIES[popularity] * popularity_places
        items = pool[np.argsort(places, kind="stable")[: model.k]]
        table = scorer.with_chances(history, excluded, scores, items, denied=len(self.no))
        table = table.sort_values("chance", ascending=False, kind="stable", ignore_index=True)
        return table.assign(rank=table.index + 1)[["rank", "item", "title", "chance", "badge"]]


def question_after(questions: Questions, steps: Sequence[tuple[int, str]]) -> int:
    """Return the next item to ask about, which is none that was skipped; or else NO_ITEM."""
    profile = Profile.after(steps)
    is_unasked = np.ones(len(questions.model.item_support), bool)
    is_unasked[[item for item, _ in steps]] = False
    return int(questions.next([profile.yes], [profile.no], is_unasked)[0])


def item_positions(index: IdIndex, items: Items) -> Array:
    """Return the distinct positions of items that are given by id or by whole title."""
    ids = as_ids(items)
    positions = index.item_ids.get_indexer(ids)
    positions[positions < 0] = [item_index(index, title) for title in ids[positions < 0]]
    return np.asarray(pd.unique(positions))


def badge_ranges(thresholds: Array) -> dict[str, str]:
    """Say which chances get each badge."""
    low, high = map(percent, 1 - thresholds)
    return {"Low": f"over {low}", "Medium": f"{high} to {low}", "High": f"under {high}"}


def questions_gain(hits: Array) -> tuple[str, bool]:
    """Say what our questions did for the kept-out users, and whether that is a clear gain."""
    before, after = hits.T
    gains = after - before
    is_clear = bool(gains.mean() > 2 * gains.std() / len(gains) ** 0.5)
    sentence = (
        f"For {len(hits):,} users whom the model never saw, {MOST_QUESTIONS} yes-or-no questions "
        f"took a list's hits from {number(before.mean())} to {number(after.mean())}"
    )
    return (f"{sentence}." if is_clear else f"{sentence}, which is no clear gain."), is_clear


def hits_by_step(scorer: Scorer, steps: Sequence[tuple[int, str]], popularity: str) -> Chart:
    """Draw the list's expected hits after each pick and answer."""
    steps = [(item, reply) for item, reply in steps if reply != "skip"]
    profiles = (Profile.after(steps[:count]) for count in range(len(steps) + 1))
    points = pd.DataFrame(
        {
            "title": ["", *(scorer.titles[item] for item, _ in steps)],
            "reply": ["start", *(reply for _, reply in steps)],
            "expected": [each.list(scorer, None, popularity)["chance"].sum() for each in profiles],
        }
    )
    figure = framed("Picks and answers", f"Expected hits among {scorer.model.k}", 280, 1)
    line = {"mode": "lines", "line_color": GREY, "showlegend": False, "hoverinfo": "skip"}
    figure.add_scatter(x=points.index, y=points["expected"], name="The list", **line)
    for reply, own in points.groupby("reply", sort=False):
        name, colour, symbol = STEPS[str(reply)]
        figure.add_scatter(
            x=own.index,
            y=own["expected"],
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 12},
            text=own["title"].map(literal),
            hovertemplate="%{text}<br>%{y:.1f} expected hits",
            cliponaxis=False,
        )
    shown = max(len(steps), FEWEST_SHOWN_STEPS)
    figure.update_xaxes(range=[-0.3, shown + 0.3], dtick=1 + shown // 12)
    figure.update_yaxes(rangemode="tozero")
    return Chart(
        "How many hits do we expect by now?",
        figure,
        "The sum of the list's chances after each step. A no can lower it, since somebody who has "
        "little is harder to hit. So can a step that leads to less popular items.",
    )
