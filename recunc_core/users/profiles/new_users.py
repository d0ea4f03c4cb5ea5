"""Lists and questions for somebody new. They rest on the whole dataset, and on no run."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, column_counts, row_items, row_lengths
from recunc_core.data.ids import is_in, positions_in
from recunc_core.errors import RecuncError
from recunc_core.evaluation.badges import BADGES, badge_levels
from recunc_core.identity import content_key
from recunc_core.present.numbers import number, percent
from recunc_core.present.style import BLUE, GREEN, GREY, ORANGE, Chart, framed, literal
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import DamagedEntryError, Entry
from recunc_core.users.profiles.gaussian import DAMPINGS, Gaussian, Profiles, genre_matrix
from recunc_core.users.profiles.model import ANSWERS, BOTH, PICKS, REVISION, K, ProfileModel
from recunc_core.users.search import ItemSearch, item_index

FOLDER = "profiles"


def _entry(dataset: Dataset) -> Entry:
    # The edition covers the genres, which the chances depend on.
    return dataset.store.entry(FOLDER, content_key(dataset.fingerprint, dataset.edition, REVISION))


def find_profile_model(dataset: Dataset) -> ProfileModel | None:
    """None where it is missing or damaged."""
    entry = _entry(dataset)
    with suppress(DamagedEntryError), entry.reading():
        return ProfileModel.from_arrays(entry.arrays("model"))
    return None


def save_profile_model(dataset: Dataset, model: ProfileModel) -> None:
    about = {"data": dataset.fingerprint, "name": "short profiles"}
    _entry(dataset).write(about, model=model.to_arrays())


def profile_model(dataset: Dataset) -> ProfileModel:
    """The first use on a dataset replays held-out users, which takes some seconds."""
    if model := find_profile_model(dataset):
        return model
    data = dataset.load()
    model = ProfileModel.fit(data.matrix, genre_matrix(data.genres, data.shape[1]))
    save_profile_model(dataset, model)
    return model


Items: TypeAlias = str | int | Iterable[object]
FEW_USERS = 5


class Interview(NamedTuple):
    table: pd.DataFrame
    steps: pd.DataFrame
    """The `expected` hits at the start, and after each `title` and `answer`."""
    question: int | None
    """None once every item has been asked about."""
    rare: list[str]
    """The titles of picks that too few users have to say much."""
    is_checked: bool
    """Whether profiles this long were replayed."""


class NewUsers:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.data = dataset, dataset.load()
        self.search = ItemSearch(self.data, column_counts(self.data.matrix))

    @cached_property
    def model(self) -> ProfileModel:
        return self._stored or profile_model(self.dataset)

    def profile(self, yes: Items, no: Items, k: int, only: "pd.Index[str] | None") -> pd.DataFrame:
        profile = Profiles.of_one(*self.answered(yes, no))
        allowed = None if only is None else is_in(self.data.item_ids, only)
        return self._table(*self.model.recommend(profile, k, allowed=allowed))

    def next_question(self, yes: Items, no: Items, among: Items | None) -> str:
        profile = Profiles.of_one(*self.answered(yes, no))
        allowed = np.ones(self.data.shape[1], bool)
        if among is not None:
            allowed = is_in(self.data.item_ids, as_ids(among))
        if (item := self._question(profile, allowed)) is None:
            raise RecuncError(
                "Nothing is left to ask about: each item that may be asked about has an answer, "
                "or is unknown in this dataset."
            )
        return str(self.data.item_ids[item])

    def questions_for(self, user: str, count: int) -> pd.DataFrame:
        """Each is chosen as if the earlier ones had been denied, so that they differ."""
        rows = np.flatnonzero(self.data.user_ids == user)
        has = row_items(self.data.matrix, rows[0]) if len(rows) else rows
        asked: list[int] = []
        for _ in range(min(count, self.data.shape[1] - len(has))):
            asked += self._gaussian.questions(Profiles.of_one(has, asked)).tolist()
        ids, titles = self.data.item_ids[asked], self.data.item_names[asked]
        return pd.DataFrame({"item": ids, "title": titles})

    def ordinary_answers(self, count: int) -> list[tuple[str, str]]:
        """What a user with a history of median length would answer: item ids, with yes or no."""
        by_length = np.argsort(row_lengths(self.data.matrix), kind="stable")
        has = row_items(self.data.matrix, by_length[len(by_length) // 2])
        asked = np.zeros(0, int)
        for _ in range(min(count, self.data.shape[1])):
            profile = Profiles(asked[None], np.isin(asked, has)[None])
            asked = np.append(asked, self._gaussian.questions(profile))
        return [(str(self.data.item_ids[item]), "yes" if item in has else "no") for item in asked]

    def interview(
        self, picks: Sequence[int], answers: Sequence[tuple[int, str]], k: int, popularity: str
    ) -> Interview:
        """For a page, which knows picks from answers. An answer is "yes", "no" or "skip"."""
        steps = [(item, "pick") for item in picks] + [a for a in answers if a[1] != "skip"]
        items, replies = np.array([item for item, _ in steps], int), [each for _, each in steps]
        profile = Profiles(items[None], np.array([[reply != "no" for reply in replies]], bool))
        kinds = [PICKS] * (len(picks) + 1) + [BOTH if picks else ANSWERS] * len(steps[len(picks) :])
        lists = [
            self.model.recommend(profile.first(length), k, DAMPINGS[popularity], kind=kind)
            for length, kind in enumerate(kinds)
        ]
        unasked = np.ones(self.data.shape[1], bool)
        unasked[[item for item, _ in answers]] = False
        names = self.data.item_names
        return Interview(
            self._table(*lists[-1]),
            pd.DataFrame(
                {
                    "title": ["", *names[items]],
                    "answer": ["start", *replies],
                    "expected": [chances.sum() for _, chances in lists],
                }
            ),
            self._question(profile, unasked),
            [names[item] for item in picks if self.search.popularity[item] < FEW_USERS],
            profile.length <= max(self.model.calibrator.lengths(kinds[-1]), default=0),
        )

    def answered(self, yes: Items, no: Items) -> tuple[Array, Array]:
        """The items' positions, each once."""
        affirmed, denied = self._positions(yes), self._positions(no)
        if len(both := np.intersect1d(affirmed, denied)):
            raise RecuncError(
                f"Item '{self.data.item_ids[both[0]]}' is answered with both yes and no. Keep one."
            )
        return affirmed, denied

    def _positions(self, items: Items) -> Array:
        ids = as_ids(items)
        places = positions_in(ids, self.data.item_ids)
        places[places < 0] = [item_index(self.data, title) for title in ids[places < 0]]
        return np.asarray(pd.unique(places))

    def _question(self, profile: Profiles, allowed: Array) -> int | None:
        allowed[profile.items] = False
        return int(self._gaussian.questions(profile, allowed)[0]) if allowed.any() else None

    def _table(self, items: Array, chances: Array) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "rank": np.arange(1, len(items) + 1),
                "item": self.data.item_ids[items],
                "title": self.data.item_names[items],
                "chance": chances,
                "badge": pd.Index(BADGES)[badge_levels(1 - chances, self.model.thresholds)],
            }
        )

    @cached_property
    def _stored(self) -> ProfileModel | None:
        return find_profile_model(self.dataset)

    @cached_property
    def _gaussian(self) -> Gaussian:
        """Questions need no replay, so a real user's page does not wait for one."""
        model = vars(self).get("model") or self._stored
        return model.ranker.gaussian if model else Gaussian.fit(self.data.matrix)


def as_ids(items: Items | None) -> "pd.Index[str]":
    items = () if items is None else items
    items = [items] if isinstance(items, str) or not isinstance(items, Iterable) else items
    return pd.Index([str(item).strip() for item in items], dtype="str")


CHANCE_NOTE = (
    "A chance is how often somebody of whom we knew this much had the item, at any time. It was "
    "learnt from held-out users, who picked at random among their items and answered truthfully."
)
STEPS = {
    "start": ("Nothing known", GREY, "circle"),
    "pick": ("Pick", BLUE, "diamond"),
    "yes": ("Yes", GREEN, "triangle-up"),
    "no": ("No", ORANGE, "triangle-down"),
}
COMPARED_AT = 5


def badge_ranges(thresholds: Array) -> dict[str, str]:
    low, high = map(percent, 1 - thresholds)
    return {"Low": f"over {low}", "Medium": f"{high} to {low}", "High": f"under {high}"}


def hits_by_answer(steps: pd.DataFrame, k: int) -> Chart:
    figure = framed("Picks and answers", f"Expected hits among {k}", 280, legend_rows=1)
    figure.add_scatter(
        x=steps.index,
        y=steps["expected"],
        name="The list",
        mode="lines",
        line_color=GREY,
        showlegend=False,
        hoverinfo="skip",
    )
    for answer, own in steps.groupby("answer", sort=False):
        name, colour, symbol = STEPS[str(answer)]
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
    shown = max(len(steps) - 1, COMPARED_AT)
    figure.update_xaxes(range=[-0.3, shown + 0.3], dtick=1 + shown // 12)
    figure.update_yaxes(range=[0, k])
    return Chart(
        "How many hits do we expect by now?",
        figure,
        "The sum of the list's chances after each step. A no can lower it, since somebody who has "
        "little is harder to hit. So can a step that leads to less popular items.",
    )


def measured_curves(curves: Array) -> Chart:
    """From users × (our questions, popular ones) × answers."""
    figure = framed("Answers", f"Actual hits among {K}", 280, legend_rows=1)
    looks = (("Our questions", BLUE, "solid"), ("Popular ones", GREY, "dash"))
    for hits, (name, colour, dash) in zip(curves.mean(axis=0), looks, strict=True):
        figure.add_scatter(
            x=np.arange(len(hits)),
            y=hits,
            name=name,
            mode="lines+markers",
            line={"color": colour, "dash": dash},
            hovertemplate="%{y:.2f} hits after %{x} answers",
        )
    figure.update_xaxes(dtick=1)
    return Chart("Do our questions beat popular ones?", figure, _comparison(curves))


def _comparison(curves: Array) -> str:
    gains = curves[:, :, COMPARED_AT] - curves[:, :, 0]
    ours, popular = (number(gain) for gain in gains.mean(axis=0))
    lead = gains[:, 0] - gains[:, 1]
    is_clear = abs(lead.mean()) > 2 * lead.std() / len(lead) ** 0.5
    verdict = "Not clearly" if not is_clear else "Yes" if lead.mean() > 0 else "No"
    return (
        f"{verdict}: {COMPARED_AT} of ours added {ours} hits, and {COMPARED_AT} popular ones "
        f"{popular}, for {len(curves):,} held-out users. They were asked about one half of the "
        "items, and offered the likeliest of the other half."
    )
