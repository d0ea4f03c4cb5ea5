"""A forecast and its backtest, for someone who has never heard of MAP."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from recunc_core.data.times import DAY, Rolling, iso, spelled
from recunc_core.evaluation.metrics import APVariant
from recunc_core.models.registry import MODELS
from recunc_core.present.numbers import amount, counted, day, percent, period, span, with_interval
from recunc_core.present.presenter import Presenter
from recunc_core.shop.forecast.guarantees import FORECAST_ASSUMPTION
from recunc_core.shop.forecast.intervals import ThresholdCurve
from recunc_core.shop.forecast.models import BuyAgain
from recunc_core.shop.forecast.record import (
    DOUBTS,
    Count,
    Forecast,
    WindowRecord,
    ratio_over_windows,
)
from recunc_core.shop.forecast.sentences import (
    CURRENCY,
    most_likely,
    outlook_sentences,
    public_keys,
    revenue_figures,
    revenue_table,
    skill_sentence,
    status_table,
    user_figures,
)
from recunc_core.storage.runs import Run, RunRecord

if TYPE_CHECKING:
    from recunc_core.present.style import Chart


@dataclass(frozen=True)
class BacktestPresenter(Presenter):
    """The sentences, figures, tables and charts of a run that is a forecast."""

    forecast: Forecast
    rolling: Rolling
    question = "What will these lists bring?"
    page = "forecast"
    speaks_of_map = False
    assumptions = (FORECAST_ASSUMPTION,)
    chance_note = (
        "A chance is learnt from earlier windows alone. It is the chance that the user takes "
        "that item, whether or not the recommendation is the cause."
    )

    @classmethod
    def of(cls, record: RunRecord) -> "BacktestPresenter":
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
        comparisons = " ".join([skill_sentence(self.forecast), *self._baseline_sentences()])
        sentences = [*self._record_sentences(), comparisons]
        if window := self.forecast.upcoming:
            low, high = window.bounds
            likely = most_likely(self.forecast, f"between {low:,} and {high:,}")
            expected = (
                f"Expect about {amount(window.predicted)} hits in the {span(self.rolling.horizon)} "
                f"from {period(window.start, window.end)}, {likely}, from {window.shown:,} "
                f"recommendations to {counted(window.recipients, 'user')}."
            )
            sentences.insert(0, " ".join([expected, *self._why()]))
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

    def first_charts(self, variant: APVariant) -> "list[Chart]":
        from recunc_core.present.charts import badge_hit_rates

        return [self._window_chart(), badge_hit_rates(self.record, variant)]

    def charts(self, run: Run, common: "list[Chart]") -> "list[Chart]":
        from recunc_core.shop.forecast import charts as forecasts

        charts = [self._window_chart(), forecasts.depth_chart(run), forecasts.customer_chart(run)]
        if self.forecast.current.revenue:
            charts.append(forecasts.revenue_chart(self.forecast))
        window = self.forecast.upcoming
        if window and run.lists.chances is not None and not self.forecast.doubt:
            curve = ThresholdCurve.of(run.lists.chances, window.interval, items=run.lists.items)
            charts.append(forecasts.guarantee_chart(curve, None))
        return charts + common

    def fold_starts(self) -> list[int | None]:
        return [window.start for window in self.forecast.windows]

    def tables(self) -> dict[str, pd.DataFrame]:
        forecast = self.forecast
        tables = {
            "Window by window": _window_table(forecast.windows),
            "Against simple rules": self._baseline_table(),
            "Repeats and new items": _parts_table(forecast),
        }
        if forecast.buyers:
            tables["Who will buy"] = status_table(forecast)
        if any(window.revenue for window in forecast.windows):
            tables["Revenue, window by window"] = revenue_table(forecast)
        if forecast.unrestricted:
            tables["The record, with every item"] = _window_table(forecast.unrestricted)
        return tables

    def figures(self) -> dict[str, Any]:
        forecast = self.forecast
        shown = max(forecast.shown.sum(), 1)
        error, last_time_error = forecast.errors or (None, None)
        return {
            "horizon": spelled(self.rolling.horizon),
            "windows": list(map(_window_figures, forecast.windows)),
            "what_if": bool(self.rolling.stock),
            "unrestricted": list(map(_window_figures, forecast.unrestricted)),
            "forecast": _upcoming_figures(forecast),
            "skill": forecast.skill,
            "error": error,
            "last_time_error": last_time_error,
            "buyers": _buyer_figures(forecast),
            "baselines": {name: float(h.sum() / shown) for name, h in forecast.baselines.items()},
        } | {name: public_keys(part.model_dump()) for name, part in forecast.parts.items()}

    def period(self) -> dict[str, str]:
        return {"from": iso(self.forecast.current.start), "until": iso(self.forecast.current.end)}

    def notes_on_final(self, rows: pd.DataFrame) -> list[str]:
        return [*self._why(), *self._record_sentences(), *self.assumptions]

    def why_no_list(self, run: Run, user: int) -> str:
        return "This user gets no list: they were not active lately, or nothing is left to offer."

    def user_figures(self, run: Run, user: int) -> dict[str, str]:
        figures = super().user_figures(run, user)
        if expected := figures.pop("Expected hits", None):
            when = f"in {span(self.rolling.horizon)} from {day(self.forecast.current.start)}"
            figures[f"Expected hits {when}"] = expected
        return figures | user_figures(run, user)

    def _window_chart(self) -> "Chart":
        from recunc_core.shop.forecast.charts import window_chart

        return window_chart(self.forecast, is_what_if=bool(self.rolling.stock))

    def _why(self) -> list[str]:
        outlook = self.forecast.current.outlook
        return outlook_sentences(outlook) if outlook else []

    def _record_sentences(self) -> list[str]:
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
            sentences[-1] += (
                f" Past windows' figures are those of a random sample of {last.recipients:,} "
                f"users, {percent(last.share)} of all. The forecast is for everybody, and its "
                "range allows for the sample."
            )
        if forecast.doubt:
            sentences[-1] += f" This record is too poor to rely on: {DOUBTS[forecast.doubt]}."
        return sentences

    def _baselines(self) -> dict[str, Any]:
        """Return the hits of the simple models that differ from this run's and from each other."""
        left_out = {self.record.spec.model}
        if not self.rolling.repeats:
            left_out.add(BuyAgain.name)  # it is then a copy of trending
        return {
            name: hits for name, hits in self.forecast.baselines.items() if name not in left_out
        }

    def _baseline_table(self) -> pd.DataFrame:
        from recunc_core.present.style import method_name

        own = self.forecast.observed
        shown = self.forecast.shown.sum()
        rows = [(method_name(self.record, estimator=False), own.sum(), own.sum() / shown, "")]
        for name, hits in self._baselines().items():
            ratio = with_interval(ratio_over_windows(own, hits))
            rows.append((MODELS[name].label, hits.sum(), hits.sum() / shown, ratio))
        return pd.DataFrame(rows, columns=["Lists", "Hits", "Precision", "Ours ÷ theirs (95%)"])

    def _baseline_sentences(self) -> list[str]:
        baselines = self._baselines()
        best = max(baselines, key=lambda name: baselines[name].sum())
        ratio = ratio_over_windows(self.forecast.observed, baselines[best])
        label = MODELS[best].label
        if ratio.value is None:
            return []
        if ratio.low is None or ratio.high is None or ratio.low <= 1 <= ratio.high:
            return [f"The lists are not clearly different from the best simple rule, {label}."]
        change = f"{percent(abs(ratio.value - 1))} {'more' if ratio.value > 1 else 'fewer'}"
        return [f"The lists had {change} hits than the best simple rule, {label}."]


def _totals(windows: list[WindowRecord]) -> str:
    total = Count.total(windows)
    return (
        f"{amount(total.predicted)} hits were expected and there were {total.observed:,}; the "
        f"range held in {sum(window.held for window in windows)} of them."
    )


def _parts_table(forecast: Forecast) -> pd.DataFrame:
    labels = {"repeats": "Had before", "new": "New to the user"}
    rows = [
        (labels[name], part.shown, part.predicted, part.observed, (part.observed or 0) / part.shown)
        for name, part in forecast.parts.items()
        if part.shown
    ]
    return pd.DataFrame(rows, columns=["Items", "Shown", "Said", "Happened", "Precision"])


def _window_table(windows: list[WindowRecord]) -> pd.DataFrame:
    rows = [
        (period(w.start, w.end), w.recipients, w.shown, w.predicted, *w.bounds, w.observed, w.held)
        for w in windows
    ]
    columns = ["Window", "Recipients", "Shown", "Said", "Low", "High", "Happened", "In range"]
    return pd.DataFrame(rows, columns=columns)


def _window_figures(window: WindowRecord) -> dict[str, Any]:
    low, high = window.bounds
    counts = window.model_dump(include={"recipients", "shown", "predicted", "observed", "share"})
    dates = {"start": iso(window.start), "end": iso(window.end)}
    figures = dates | public_keys(counts) | {"low": low, "high": high}
    if window.outlook:
        factors = {"weekdays", "trend", "last_year", "open_share"}
        closed = [iso(date * DAY) for date in window.outlook.closed]
        figures["calendar"] = window.outlook.model_dump(include=factors) | {"closed": closed}
    if window.revenue:
        figures["revenue"] = revenue_figures(window.revenue)
    return figures


def _upcoming_figures(forecast: Forecast) -> dict[str, Any] | None:
    if not forecast.upcoming:
        return None
    figures = _window_figures(forecast.upcoming)
    if not forecast.gives_range:
        for part in (figures, figures.get("revenue", {})):
            part.update(low=None, high=None)
    return figures


def _buyer_figures(forecast: Forecast) -> dict[str, Any]:
    """Return, by status, the next window's recipients and buyers, and the record."""
    coming = forecast.upcoming.buyers if forecast.upcoming else {}
    return {
        status: {
            "users": coming[status].shown if coming else None,
            "expected": coming[status].predicted if coming else None,
            "record": public_keys(past.model_dump()),
        }
        for status, past in forecast.buyers.items()
    }
