"""A backtest's past windows as an export, and how a guarantee would have done in them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from scipy.special import bdtr

from recunc_core.data.ids import IdIndex
from recunc_core.data.times import iso
from recunc_core.errors import option
from recunc_core.exporting.lists import Batch, ExportOptions
from recunc_core.shop.forecast.intervals import CONFIDENCE, FromInterval
from recunc_core.shop.forecast.record import DOUBTS, WindowRecord
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.guarantees import Cut, NoGuaranteeError

POOR_RECORD = 0.2
"""A sound guarantee would be kept so seldom with no more than this chance."""
FORECAST_ASSUMPTION = (
    "Ranges and guarantees assume that the next window is off by about as much as the earlier ones "
    "were. They cannot know of a sale, or of a closure that is neither named nor in the data."
)


class GuaranteeRecord(NamedTuple):
    """How often a guarantee was made in past windows, and how often it was kept."""

    kept: int
    made: int
    is_what_if: bool
    """It applies today's stock or recipients to the past, and those are known with hindsight."""
    lacks_rules: bool = False
    """The mailing has rules, which past windows' lists did not."""

    @property
    def is_poor(self) -> bool:
        return bool(self.made and bdtr(self.kept, self.made, CONFIDENCE) < POOR_RECORD)

    @property
    def in_words(self) -> str:
        kept = f"kept {self.kept} of {self.made} {'time' if self.made == 1 else 'times'}"
        if self.lacks_rules:
            kept += ", for lists without these rules"
        if self.is_what_if:
            hindsight = "as a what-if, with today's lists and so with hindsight"
            return f"{hindsight}, it would have been {kept}"
        return f"in past windows it was {kept}"


def require_reliable_guarantee(run: Run, index: IdIndex, options: ExportOptions) -> None:
    """Refuse a wanted precision if the forecast's record, or the guarantee's own, is poor.

    A what-if can count against a guarantee, and never for it.
    """
    forecast = run.record.forecast
    if forecast is None or options.cut.precision is None:
        return
    if forecast.doubt:
        causes = [DOUBTS[forecast.doubt]]
    else:
        causes = [each.in_words for each in guarantee_records(run, index, options) if each.is_poor]
    if causes:
        raise NoGuaranteeError(
            f"A precision of {options.cut.precision * 100:g}% cannot be guaranteed, because the "
            f"record is too poor to rely on: {causes[0]}. To send the likeliest recommendations "
            f"with no guarantee, use {option('min_chance')} in place of {option('precision')}."
        )


def past_batches(run: Run, options: ExportOptions) -> Iterator[Batch]:
    """Yield each reported window's lists, to be cut as they would have been at the time."""
    assert run.record.forecast is not None
    marks = {"what_if": True} if _is_what_if(run, options) else {}
    for window, lists in zip(run.record.forecast.windows, run.judged, strict=True):
        columns = {"basis": "backtest"} | period_columns(window) | marks
        yield Batch(lists, FromInterval(window.interval), lambda rows, places, own=columns: own)  # type: ignore[misc]


def guarantee_records(run: Run, index: IdIndex, options: ExportOptions) -> list[GuaranteeRecord]:
    """Return how the guarantee did in the reported windows: for everybody, then for these users."""
    audiences = [replace(options, only_users=None)]
    if options.only_users is not None:
        audiences.append(options)
    records = []
    for asked in audiences:
        rates = []
        for batch in past_batches(run, asked):
            hits, _, _ = batch.lists.outcomes
            with suppress(NoGuaranteeError):
                rates.append(hits[batch.shown(index, asked)].mean())
        kept = sum(rate >= asked.cut.precision for rate in rates)
        records.append(GuaranteeRecord(kept, len(rates), _is_what_if(run, asked), asked.has_rules))
    return records


def period_columns(window: WindowRecord) -> dict[str, Any]:
    return {"from": iso(window.start), "until": iso(window.end)}


def guarantee_history(records: Sequence[GuaranteeRecord]) -> str:
    return " ".join(f"{record.in_words.capitalize()}." for record in records)


def shown_to(run: Run, index: IdIndex, user: int, cut: Cut) -> list[bool] | None:
    """Return which of a user's list meets the cut, or None if that cannot be guaranteed."""
    lists = run.lists
    try:
        require_reliable_guarantee(run, index, ExportOptions(cut=cut))
        return list(run.guarantee.shown(lists, cut, lists.listed[:, 0])[user, lists.listed[user]])
    except NoGuaranteeError:
        return None


def _is_what_if(run: Run, options: ExportOptions) -> bool:
    return run.spec.split.has_stock or options.only_users is not None
