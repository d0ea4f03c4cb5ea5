"""A finished run, as Python sees it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from recunc_core.api.loading import Table
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError, option, worded
from recunc_core.evaluation.metrics import AP_VARIANTS, APVariant
from recunc_core.present import figures, verdicts
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.runs import pipeline
from recunc_core.runs.executors import Compute
from recunc_core.runs.outside import known_ids, with_stock
from recunc_core.serving import audiences, forecasts
from recunc_core.serving.final import export_table, final_listing, promised_threshold
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import Run, RunRecord, comparable_records
from recunc_core.uncertainty.promise import WITHHOLD, Withhold

if TYPE_CHECKING:
    import plotly.graph_objects as go

Choice = TypeVar("Choice", bound=str)


class Result:
    """A finished run."""

    def __init__(self, finished: Run, cached: bool, dataset: Dataset, compute: Compute) -> None:
        self._run, self._cached, self._dataset, self._compute = finished, cached, dataset, compute

    def __repr__(self) -> str:
        return f"<Result: {self._run.spec.label} on {self._dataset.name}>"

    def _repr_html_(self) -> str:
        from recunc_core.present.report import html_summary  # keeps plotly out of the worker

        return html_summary(self._run, self._dataset)

    @cached_property
    def _names(self) -> IdIndex:
        return self._run.names(self._dataset)

    @property
    def _comparable(self) -> list[RunRecord]:
        spec = self._run.spec
        return comparable_records(self._dataset.store, spec.split, spec.k) or [self._run.record]

    def metrics(self, ap: APVariant = "hits") -> dict[str, Any]:
        """The run's figures, as the command line prints them in JSON."""
        found = figures.run_figures(self._run.record, self._dataset, _variant(ap))
        return {"run_id": self._run.spec.run_id, "cached": self._cached} | found

    def verdict(self, ap: APVariant = "hits") -> str:
        """In plain words: how good the lists are, and whether their uncertainty can be trusted."""
        return worded(verdicts.in_full(self._run.record, self._dataset, _variant(ap)))

    def recommend(self, user: str | int) -> pd.DataFrame:
        """One user's list; under a horizon, for the next window."""
        table = forecasts.user_list(self._run, self._names, self._names.user_index(str(user)))
        if table.empty:
            raise RecuncError(
                f"User '{user}' has no list in this run: they have no training history, were not "
                "active lately, or nothing is left to recommend. Choose another user."
            )
        return table

    def users(self, ap: APVariant = "hits") -> pd.DataFrame:
        """A row for each user."""
        return self._run.users(self._names, _variant(ap))

    def items(self) -> pd.DataFrame:
        """A row for each item that is in a list."""
        return audiences.item_table(self._run, self._names).reset_index(drop=True)

    def audience(self, item: str | int) -> pd.DataFrame:
        """The users whose list has the item, the likeliest first. Chances sum to expected hits."""
        return audiences.audience(
            self._run, self._names, audiences.item_index(self._names, str(item))
        )

    def lists(
        self,
        *,
        final: bool = False,
        precision: float | None = None,
        withhold: Withhold = "items",
        min_chance: float | None = None,
        only_items: Table | Iterable[object] | None = None,
        only_users: Table | Iterable[object] | None = None,
        holdout: float | None = None,
        progress: Reporter = silent,
    ) -> pd.DataFrame:
        """Everybody's lists: those that were judged, or with `final` those to send.

        A forecast's final lists enter the track record.
        """
        run, dataset, names = self._run, self._dataset, self._names
        users = None if only_users is None else known_ids(only_users, "user", names, progress)
        mailing = forecasts.Mailing(
            precision, _choice("withhold", withhold, WITHHOLD), min_chance, users, holdout
        )
        needs = {"holdout": (holdout, final and run.past), "min_chance": (min_chance, run.past)}
        for name, (value, is_allowed) in needs.items():
            if value is not None and not is_allowed:
                raise RecuncError(
                    f"{option(name)} applies to a forecast that is sent. Add {option('horizon')} "
                    f"and {option('final', True)}."
                )
        if only_items is not None and (run.past or not final):
            split = with_stock(run.spec.split, dataset, only_items, progress)
            spec = run.spec.model_copy(update={"split": split})
            run, _ = pipeline.run(dataset, spec, self._compute, progress)
        if run.past and final:
            if precision and (
                doubt := forecasts.promise_doubt(*forecasts.kept_before(run, names, mailing))
            ):
                progress(Progress(doubt, is_warning=True))
            return forecasts.forecast_table(dataset, run, names, mailing)
        if run.past:
            return forecasts.backtest_table(run, names, mailing)
        if precision is not None:
            promised_threshold(run, precision, withhold)  # refuse before a long refit
        stock = None if only_items is None else known_ids(only_items, "item", names, progress)
        refitted = final_listing(dataset, run, self._compute, progress, stock) if final else None
        table = export_table(run, names, refitted, precision, withhold)
        return table if users is None else table[table["user"].isin(users)].reset_index(drop=True)

    def charts(self, ap: APVariant = "hits") -> "dict[str, go.Figure]":
        """Every chart as a Plotly figure, under the question that it answers."""
        from recunc_core.present.report import charts_of

        charts = charts_of(self._run, self._comparable, _variant(ap), every=True)
        return {
            chart.question: chart.figure.update_layout(title=chart.question, margin_t=50)
            for chart in charts
        }

    def tables(self, ap: APVariant = "hits") -> dict[str, pd.DataFrame]:
        """Every table, under its title. Some compare all the stored runs on the same split."""
        from recunc_core.present.report import tables_of

        return tables_of(self._run.record, self._comparable, _variant(ap))

    def report(self, ap: APVariant = "hits") -> str:
        """A self-contained HTML page."""
        from recunc_core.present.report import html_report

        return html_report(self._run, self._dataset, self._comparable, _variant(ap))


def _variant(ap: APVariant) -> APVariant:
    return _choice("ap", ap, AP_VARIANTS)


def _choice(name: str, value: Choice, choices: Sequence[Choice]) -> Choice:
    if value not in choices:
        raise RecuncError(
            f"{option(name)} cannot be {value!r}. Choose one of {', '.join(choices)}."
        )
    return value
