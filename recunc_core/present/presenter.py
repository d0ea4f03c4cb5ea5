"""What is said and shown of a run, which differs by protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recunc_core.evaluation.metrics import APVariant
from recunc_core.present import verdicts
from recunc_core.present.charts import badge_hit_rates, ten_bins
from recunc_core.present.numbers import amount, counted, number, percent
from recunc_core.present.style import Chart
from recunc_core.present.verdicts import dropped_warning
from recunc_core.present.wording import PROTOCOL_LABELS, not_a_forecast
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.runs import Run, RunRecord

MISREAD = "Reading the data left a doubt, which inspecting it shows."
FEW_USERS = 100


@dataclass(frozen=True)
class Presenter(ABC):
    """What a protocol says of a run. No sentence holds the user's own text."""

    record: RunRecord
    dataset: Dataset | None = field(default=None, kw_only=True)
    """With it, the verdict draws on the same method's runs under other protocols."""
    question: ClassVar[str]
    chance_note: ClassVar[str]
    assumptions: ClassVar[tuple[str, ...]] = ()
    speaks_of_map: ClassVar[bool]
    """If not, MAP and correlations are kept for the papers' pages and a report's appendix."""

    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def hit_note(self) -> str: ...

    @abstractmethod
    def headline(self, variant: APVariant) -> list[str]: ...

    @abstractmethod
    def is_sound(self, variant: APVariant) -> bool:
        """Return whether the headline is good news."""

    @abstractmethod
    def key_figures(self, variant: APVariant) -> dict[str, str]: ...

    @abstractmethod
    def first_charts(self, variant: APVariant) -> list[Chart]:
        """Return the two charts that back the headline."""

    @abstractmethod
    def notes_on_final(self, rows: pd.DataFrame) -> list[str]: ...

    def charts(self, run: Run, common: list[Chart]) -> list[Chart]:
        """Return its own charts and the `common` ones, in the order to read them."""
        return common

    def user_figures(self, run: Run, user: int) -> dict[str, str]:
        """Return the figures that stand above one user's list."""
        figures = {"Items known": f"{run.user_support[user]:,}"}
        if run.lists.listed[user, 0]:
            figures["Surer list than"] = f"{percent(min(run.certainty[user], 0.99))} of users"
            if run.lists.chances is not None:
                figures["Expected hits"] = expected_hits(run, run.lists.chances[user])
        return figures

    def fold_starts(self) -> list[int | None]:
        """Return when each reported fold began."""
        return [None]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {}

    def figures(self) -> dict[str, Any]:
        """Return its own keys of the run's JSON."""
        return {}

    def period(self) -> dict[str, str]:
        """Return the columns that date a user's list."""
        return {}

    def warnings(self, dataset: Dataset) -> list[str]:
        doubts = MISREAD if dataset.log and dataset.log.warnings else None
        return [*filter(None, [dropped_warning(dataset), doubts]), *self.record.warnings]


class OneSplitPresenter(Presenter):
    question = "Which recommendations can be trusted?"
    speaks_of_map = True
    chance_note = (
        "A chance is that of being among the user's hidden items, learnt from other users. It is "
        "not a forecast, nor a chance of liking. The range of a list's hits holds 9 times in 10."
    )

    def label(self) -> str:
        split = self.record.spec.split
        return f"{PROTOCOL_LABELS.get(split.protocol, 'Own held-out file')}, seed {split.seed}"

    def hit_note(self) -> str:
        return (
            "Some of the users' items were hidden from the model. A recommendation is a hit if it "
            "is one of its user's hidden items."
        )

    def headline(self, variant: APVariant) -> list[str]:
        accuracy = verdicts.accuracy_sentence(self.record, variant)
        sentences = [accuracy, verdicts.trust_sentence(self.record, variant)]
        if self.dataset and not self.record.summary.too_few_users:
            sentences.append(verdicts.other_tests_sentence(self.record, self.dataset, variant))
        return list(filter(None, sentences))

    def is_sound(self, variant: APVariant) -> bool:
        return not self.record.summary.distrust(variant)

    def key_figures(self, variant: APVariant) -> dict[str, str]:
        summary = self.record.summary
        return {
            "Hits per list": number(summary.hits_per_list),
            "Lift over popular": f"{number(summary.lift, '.1f')} ×",
            "Users scored": f"{summary.scored_users:,}",
            f"MAP@{self.record.spec.k}": number(summary.by_ap[variant].map[-1], ".3f"),
        }

    def first_charts(self, variant: APVariant) -> list[Chart]:
        return [badge_hit_rates(self.record, variant), ten_bins([self.record], variant, 300)]

    def notes_on_final(self, rows: pd.DataFrame) -> list[str]:
        return [not_a_forecast(self.record.spec.split)]

    def user_figures(self, run: Run, user: int) -> dict[str, str]:
        hits, hidden, scored = (values[user] for values in run.lists.outcomes)
        actual = f"{hits.sum()} of {hidden:,} hidden" if scored else "Not scored"
        return super().user_figures(run, user) | {"Actual hits": actual}

    def warnings(self, dataset: Dataset) -> list[str]:
        found = super().warnings(dataset)
        scored = self.record.summary.scored_users
        if scored > 0.95 * dataset.users:
            return found
        is_temporal = self.record.spec.split.protocol == "temporal"
        who = "came back after the cut-off" if is_temporal else "had an item to find"
        text = f"Only the {percent(scored / dataset.users)} of users who {who} are scored."
        if scored < FEW_USERS:
            text += f" That is just {counted(scored, 'user')}, so every figure is rough."
        return [
            *found,
            f"{text} Accuracy, chances and guarantees describe them, and not the others.",
        ]


PRESENTERS: dict[str, Callable[[RunRecord], Presenter]] = {}
"""By protocol, for those that are not one split. The shop adds its backtest's."""


def presenter_of(record: RunRecord, dataset: Dataset | None = None) -> Presenter:
    presenter = PRESENTERS.get(record.spec.split.protocol, OneSplitPresenter)(record)
    return replace(presenter, dataset=dataset)


def expected_hits(run: Run, chances: ArrayLike) -> str:
    """Write a list's expected hits, with the range that holds nine times in ten."""
    row = np.asarray(chances, float)[None]
    (low,), (high,) = run.hit_ranges.of(row)
    return f"{amount(np.nansum(row))} ({low} to {high})"
