"""A backtest's past windows as an export, and how a guarantee would have done in them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from scipy.special import bdtr

from recunc_core.data.ids import IdIndex
from recunc_core.data.times import iso
from recunc_core.errors import option
from recunc_core.exporting.lists import Batch, ExportOptions
from recunc_core.shop.forecast.intervals import CONFIDENCE, FromInterval
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.guarantees import NoGuaranteeError

POOR_RECORD = 0.2
"""A sound guarantee would be kept so seldom with no more than this chance."""


def past_batches(run: Run, options: ExportOptions) -> Iterator[Batch]:
    """Yield each reported window's lists, to be cut as they would have been at the time.

    With today's stock or recipients they are a what-if, since hindsight favours what survived.
    """
    assert run.record.forecast is not None
    is_what_if = run.spec.split.has_stock or options.only_users is not None
    marks = {"what_if": True} if is_what_if else {}
    for window, lists in zip(run.record.forecast.windows, run.judged, strict=True):
        columns = {"basis": "backtest", "from": iso(window.start), "until": iso(window.end)} | marks
        yield Batch(lists, FromInterval(window.interval), columns)


def require_reliable_guarantee(run: Run, index: IdIndex, options: ExportOptions) -> None:
    """Refuse a wanted precision if the forecast's record, or the guarantee's own, is poor.

    That for everybody counts too, so a what-if can count against a guarantee, and never for it.
    """
    forecast = run.record.forecast
    if forecast is None or options.cut.precision is None:
        return
    cause = forecast.doubt or _failure(run, index, replace(options, only_users=None))
    if not cause and options.only_users is not None:
        cause = _failure(run, index, options)
    if cause:
        raise NoGuaranteeError(
            f"A precision of {options.cut.precision * 100:g}% cannot be guaranteed, because the "
            f"record is too poor to rely on: {cause}. To send the likeliest recommendations "
            f"with no guarantee, use {option('min_chance')} in place of {option('precision')}."
        )


def is_often_broken(kept: int, made: int) -> bool:
    return bool(made and bdtr(kept, made, CONFIDENCE) < POOR_RECORD)


def _failure(run: Run, index: IdIndex, options: ExportOptions) -> str | None:
    """Say how often the guarantee was kept in the reported windows, if that is too seldom."""
    kept = []
    for batch in past_batches(run, options):
        hits, _, _ = batch.lists.outcomes
        with suppress(NoGuaranteeError):
            kept.append(hits[batch.shown(index, options)].mean() >= options.cut.precision)
    if not is_often_broken(sum(kept), len(kept)):
        return None
    return f"in past windows it would have been kept {sum(kept)} of {len(kept)} times"
