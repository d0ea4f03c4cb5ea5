"""What is said of a forecast and its backtest, for someone who has never heard of MAP."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from recunc_core.arrays import Arrays
from recunc_core.data.times import Rolling, iso, ranges_of, spelled
from recunc_core.evaluation.metrics import APVariant
from recunc_core.models.registry import MODELS
from recunc_core.present import numbers
from recunc_core.present.charts import badge_hit_rates
from recunc_core.present.numbers import amount, counted, percent, period, series, span
from recunc_core.present.presenter import Presenter
from recunc_core.present.style import Chart, method_name
from recunc_core.shop.forecast.buyers import STATUSES
from recunc_core.shop.forecast.figures import forecast_charts, forecast_figures, forecast_tables
from recunc_core.shop.forecast.models import BuyAgain
from recunc_core.shop.forecast.record import (
    Count,
    Forecast,
    Outlook,
    WindowRecord,
    ratio_over_windows,
)
from recunc_core.storage.runs import Run, RunRecord

NOTICEABLE = 0.03
MOST_PERIODS = 3
CURRENCY = "in the currency of the data's prices"
ASSUMPTION = (
    "Ranges and guarantees assume that the next window is off by about as much as the earlier ones "
    "were. They cannot know of a sale, or of a closure that is neither named nor in the data."
)


@dataclass(frozen=True)
class BacktestPresenter(Presenter):
    """The sentences, figures, tables and charts of a run that is a forecast."""

    forecast: Forecast
    rolling: Rolling
    question = "What will these lists bring?"
    speaks_of_map = False
    assumptions = (ASSUMPTION,)
    chance_note = (
        "A chance is learnt from earlier windows alone. It is the chance that the user takes "
        "that item, whether or not the recommendation is the cause."
    )

    @classmethod
    def of(cls, record: RunRecord) -> Self:
        assert record.forecast is not None
        assert record.spec.split.rolling is not None
        return cls(record, record.forecast, record.spec.split.rolling)

    def label(self) -> str:
        parts = {
            f"Forecast for {span(self.rolling.horizon)}": True,
            "with items had before": self.rolling.repeats,
            "in stock only": self.rolling.stock,
            "closed days named": self.rolling.closed is not None,
        }
        return ", ".join(part for part, applies in parts.items() if applies)

    def hit_note(self) -> str:
        note = (
            "A recommendation is a hit if the user takes that item within "
            f"{span(self.rolling.horizon)}. Everyone who gets a list counts, even if they do "
            "nothing."
        )
        return f"{note} Revenue is {CURRENCY}." if self.forecast.current.revenue else note

    def headline(self, variant: APVariant) -> list[str]:
        comparisons = f"{_skill_sentence(self.forecast)} {self._baseline_sentence()}".strip()
        sentences = [self._record_sentences(), comparisons]
        if window := self.forecast.upcoming:
            low, high = window.bounds
            likely = most_likely(self.forecast, f"between {low:,} and {high:,}")
            expected = (
                f"Expect about {amount(window.predicted)} hits in the {span(self.rolling.horizon)} "
                f"from {period(window.start, window.end)}, {likely}, from {window.shown:,} "
                f"recommendations to {counted(window.recipients, 'user')}."
            )
            sentences.insert(0, " ".join([expected, *_outlook_sentences(window.outlook)]))
        return sentences

    def is_sound(self, variant: APVariant) -> bool:
        return not self.forecast.doubt

    def key_figures(self, variant: APVariant) -> dict[str, str]:
        forecast = self.forecast
        figures = {}
        if window := forecast.upcoming:
            figures["Expected hits"] = amount(window.predicted)
            ends = "{:,} to {:,}".format(*window.bounds)
            figures["Likely range"] = ends if forecast.gives_range else "Cannot be given"
        what_if = ", what-if" if self.rolling.stock else ""
        figures[f"Range held before{what_if}"] = f"{forecast.held} of {len(forecast.windows)}"
        figures[f"Hit rate so far{what_if}"] = percent(self.record.summary.precision)
        if window and window.revenue:
            figures["Expected revenue"] = amount(window.revenue.predicted)
        return figures

    def first_charts(self, variant: APVariant) -> list[Chart]:
        return [self._charts()[0], badge_hit_rates(self.record, variant)]

    def charts(self, run: Run, common: list[Chart]) -> list[Chart]:
        return self._charts() + common

    def fold_starts(self) -> list[int | None]:
        return [window.start for window in self.forecast.windows]

    def tables(self) -> dict[str, pd.DataFrame]:
        own = self.forecast.observed
        shown = self.forecast.past.shown
        rows = [(method_name(self.record, estimator=False), own.sum(), own.sum() / shown, "")]
        for name, hits in self._baselines().items():
            ratio = numbers.with_interval(ratio_over_windows(own, hits))
            rows.append((MODELS[name].label, hits.sum(), hits.sum() / shown, ratio))
        against = pd.DataFrame(rows, columns=["Lists", "Hits", "Precision", "Ours ÷ theirs (95%)"])
        return forecast_tables(self.forecast) | {"Against simple rules": against}

    def figures(self) -> dict[str, Any]:
        asked = {"horizon": spelled(self.rolling.horizon), "what_if": bool(self.rolling.stock)}
        return asked | forecast_figures(self.forecast)

    def period(self) -> dict[str, str]:
        return {"from": iso(self.forecast.current.start), "until": iso(self.forecast.current.end)}

    def notes_on_final(self, rows: pd.DataFrame) -> list[str]:
        outlook = _outlook_sentences(self.forecast.current.outlook)
        return [*outlook, self._record_sentences(), ASSUMPTION]

    def user_figures(self, run: Run, user: int) -> dict[str, str]:
        figures = super().user_figures(run, user)
        if expected := figures.pop("Expected hits", None):
            start = numbers.day(self.forecast.current.start)
            figures[f"Expected hits in {span(self.rolling.horizon)} from {start}"] = expected
        if run.buyers is None or np.isnan(run.buyers.chance[user]):
            return figures
        gap = run.buyers.usual_gap[user]
        figures["Chance of buying"] = percent(run.buyers.chance[user])
        figures["Status"] = STATUSES[run.buyers.status[user]].capitalize()
        figures["Usual gap"] = "Not known" if np.isnan(gap) else numbers.roughly(gap)
        if run.lists.spend is not None and run.lists.chances is not None:
            revenues = run.lists.chances[user] * run.lists.spend[user]
            figures["Expected revenue"] = amount(np.nansum(revenues))
        return figures

    def _charts(self) -> list[Chart]:
        if self.rolling.stock:
            return forecast_charts(self.forecast, "What if today's stock had applied before?")
        return forecast_charts(self.forecast, "How often was it right before?")

    def _record_sentences(self) -> str:
        forecast = self.forecast
        tried = f"Tried on the last {counted(len(forecast.windows), 'window')}"
        sentences = []
        if forecast.unrestricted:
            sentences.append(f"{tried} with every item, {_totals(forecast.unrestricted)}")
        if self.rolling.stock:
            sentences.append(
                f"As a what-if, with today's stock in those windows, {_totals(forecast.windows)} "
                "That stock is known with hindsight, so it is no record of what was sent."
            )
        else:
            sentences.append(f"{tried}, {_totals(forecast.windows)}")
        last = forecast.windows[-1]
        if last.share < 1:
            sentences.append(
                f"Past windows' figures are those of a random sample of {last.recipients:,} users, "
                f"{percent(last.share)} of all, and charts scale them up. The forecast is for "
                "everybody, and its range allows for the sample."
            )
        if forecast.doubt:
            sentences.append(f"This record is too poor to rely on: {forecast.doubt}.")
        return " ".join(sentences)

    def _baselines(self) -> Arrays:
        """Return the hits of the simple models that differ from this run's and from each other."""
        left_out = {self.record.spec.model}
        if not self.rolling.repeats:
            left_out.add(BuyAgain.name)  # it is then a copy of trending
        baselines = self.forecast.baselines
        return {name: hits for name, hits in baselines.items() if name not in left_out}

    def _baseline_sentence(self) -> str:
        baselines = self._baselines()
        best = max(baselines, key=lambda name: baselines[name].sum())
        ratio = ratio_over_windows(self.forecast.observed, baselines[best])
        label = MODELS[best].label
        if ratio.value is None:
            return ""
        if ratio.low is None or ratio.high is None or ratio.low <= 1 <= ratio.high:
            return f"The lists are not clearly different from the best simple rule, {label}."
        change = f"{percent(abs(ratio.value - 1))} {'more' if ratio.value > 1 else 'fewer'}"
        return f"The lists had {change} hits than the best simple rule, {label}."


def most_likely(forecast: Forecast, ends: str) -> str:
    """Return the clause that gives the coming window's range, or says that there is none."""
    return f"and most likely {ends}" if forecast.gives_range else "though no range can be given"


def _totals(windows: list[WindowRecord]) -> str:
    total = Count.total(windows)
    return (
        f"{amount(total.predicted)} hits were expected and there were {total.observed:,}; the "
        f"range held in {sum(window.held for window in windows)} of them."
    )


def _skill_sentence(forecast: Forecast) -> str:
    if not forecast.errors:
        return "There are too few windows to compare it with expecting the same as last time."
    ours, repeated = forecast.errors
    errors = (
        f"A window's total was off by {percent(ours)} on average. Expecting the same as last "
        f"time would have been off by {percent(repeated)}"
    )
    return f"{errors}." if ours < repeated else f"{errors}, so ours has shown no skill here."


def _outlook_sentences(outlook: Outlook | None) -> list[str]:
    """Say how busy the window should be, and why."""
    if outlook is None:
        return []
    factors = {
        "the weekdays and hours that it covers": outlook.weekdays,
        "how this time went last year": outlook.last_year,
        "the recent trend": outlook.trend,
        "closed days": outlook.open_share,
    }
    causes = [
        f"{cause} ({max(factor - 1, -0.99):+.0%})".replace("-", "−")
        for cause, factor in sorted(factors.items(), key=lambda each: -abs(each[1] - 1))
        if abs(factor - 1) >= NOTICEABLE
    ]
    if not causes:
        return ["It should be about as busy as the last weeks."]
    change = outlook.visits / outlook.usual - 1
    how = "about as busy as"
    if abs(change) >= NOTICEABLE:
        how = f"{percent(round(abs(change), 2))} {'busier' if change > 0 else 'quieter'} than"
    busy = f"It should be {how} the last weeks, because of {series(causes)}."
    if 1 - outlook.open_share < NOTICEABLE:
        return [busy]
    periods = [period(*days) for days in ranges_of(outlook.closed)]
    when = series(periods) if len(periods) <= MOST_PERIODS else f"{len(outlook.closed)} days"
    if outlook.is_named:
        return [busy, f"You named {when} as closed."]
    return [
        busy,
        f"The shop was closed at this time last year, and is taken to be again: {when}.",
        'If that is wrong, name the closed days yourself, or give "none" for them.',
    ]
