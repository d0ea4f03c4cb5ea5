"""What every protocol says of its runs. No sentence holds the user's own text."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.numbers import amount, percent
from recunc_core.present.verdicts import dropped_warning
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import Run, RunRecord

if TYPE_CHECKING:
    from recunc_core.present.style import Chart

MISREAD = "Reading the data left a doubt, which inspecting it shows."


@dataclass(frozen=True)
class Presenter(ABC):
    record: RunRecord
    question: ClassVar[str]
    chance_note: ClassVar[str]
    assumptions: ClassVar[tuple[str, ...]] = ()
    page: ClassVar[str]
    """Where the dashboard chooses what to show or send."""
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
        """Whether the headline is good news."""

    @abstractmethod
    def key_figures(self, variant: APVariant) -> dict[str, str]: ...

    @abstractmethod
    def first_charts(self, variant: APVariant) -> "list[Chart]":
        """The two that back the headline."""

    @abstractmethod
    def charts(self, run: Run, common: "list[Chart]") -> "list[Chart]":
        """Its own and the `common` ones, in the order to read them."""

    @abstractmethod
    def notes_on_final(self, rows: pd.DataFrame) -> list[str]: ...

    @abstractmethod
    def why_no_list(self, run: Run, user: int) -> str: ...

    def user_figures(self, run: Run, user: int) -> dict[str, str]:
        figures = {"Items known": f"{run.user_support[user]:,}"}
        if run.lists.listed[user, 0]:
            figures["Surer list than"] = f"{percent(min(run.certainty[user], 0.99))} of users"
            if run.lists.chances is not None:
                figures["Expected hits"] = amount(np.nansum(run.lists.chances[user]))
        return figures

    def fold_starts(self) -> list[int | None]:
        """When each reported fold began. With times, windows are what a comparison rests on."""
        return [None]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {}

    def figures(self) -> dict[str, Any]:
        """Its own keys of the run's JSON."""
        return {}

    def period(self) -> dict[str, str]:
        """The columns that date a user's list."""
        return {}

    def warnings(self, dataset: Dataset) -> list[str]:
        doubts = MISREAD if dataset.log and dataset.log.warnings else None
        return [*filter(None, [dropped_warning(dataset), doubts]), *self.record.warnings]
