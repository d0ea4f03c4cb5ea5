"""Extending a stored log with a newer export, and taking that back."""

from contextlib import suppress
from dataclasses import replace

from recunc_core.data.events import Events
from recunc_core.data.ids import is_in
from recunc_core.data.joining import Joined, join, span_of
from recunc_core.data.reading.options import ReadOptions
from recunc_core.data.reading.sources import read_like
from recunc_core.data.times import DAY, Window, iso
from recunc_core.errors import RecuncError, option
from recunc_core.present.wording import unused_rows
from recunc_core.progress import Progress, Reporter
from recunc_core.storage.datasets import (
    Dataset,
    Extension,
    LogRecord,
    changing,
    name_of,
    named_entry,
    pack_events,
    replace_dataset,
    store_dataset,
    unpack_events,
)
from recunc_core.storage.entries import Entry, Store
from recunc_core.storage.forgotten import without_forgotten
from recunc_core.storage.importing import Data, passing
from recunc_core.storage.inventory import UNDO, delete_unfinished, dependents, is_of_backtest

NOTICEABLE_GAP = 7 * DAY
FEWEST_TO_COMPARE = 10


def extend_with(
    store: Store, name: str, source: Data, options: ReadOptions, progress: Reporter
) -> Dataset:
    """Read a newer export as the stored dataset was read, and add its events."""
    with changing(store, name) as dataset:
        older = dataset.events()
        if options.timezone not in (None, dataset.timezone):
            raise RecuncError(
                f"The times of '{name}' are in {dataset.timezone or 'no named zone'}, and so must "
                f"the new ones be. Leave out {option('timezone')}, or import the whole log with it."
            )
        if isinstance(source, Dataset):
            newer = source.events()
        else:
            newer = read_like(source, older, dataset.reading, dataset.columns, options, progress)
        newer = without_forgotten(store, name, newer, progress).in_zone(older.timezone)
        _refuse_another_log(dataset, older, newer)
        joined = join(older, newer)
        if "older" not in (options.keep or ()):
            _refuse_older_export(older, newer, joined)
        doubts = (*newer.warnings, *_doubts(older, newer, joined))
        for doubt in doubts:
            progress(Progress(doubt, is_warning=True))
        extension = Extension(
            added=joined.added,
            repeated=joined.repeated,
            corrected=joined.corrected,
            cancelled=joined.cancelled,
            dropped=newer.dropped,
        )
        if joined.added or joined.corrected or joined.cancelled:
            events = replace(joined.events, warnings=doubts)
            dataset = _store_longer(dataset, older, events, extension)
    progress(Progress(extension_sentence(extension), is_news=True))
    return replace(dataset, extension=extension)


def can_undo(dataset: Dataset) -> bool:
    return bool(dataset.log and dataset.log.extension) and _undo_entry(dataset).exists()


def undo_extension(store: Store, name: str) -> Dataset:
    """Put the log back as it was before its latest extension."""
    with changing(store, name) as dataset:
        if not can_undo(dataset):
            raise RecuncError(
                f"Nothing can be undone in '{name}'. Only the latest extension can, and not after "
                "a user was forgotten."
            )
        entry = _undo_entry(dataset)
        with entry.reading():
            about = entry.about()
            log = LogRecord.model_validate(about["log"])
            events = unpack_events(entry.arrays("events"), **log.event_fields())
        derived = dependents(dataset.entry)
        data = passing(events.interactions(), log.filters)
        restored = replace_dataset(dataset, data, events, log.extension)
        copy = about["shorter"] and named_entry(store, about["shorter"])
        if copy and copy.key.startswith(restored.fingerprint):
            copy.delete()
        for stale in derived:
            if stale.folder == "runs" and restored.fingerprint != dataset.fingerprint:
                with suppress(RecuncError):
                    stale.delete()
        entry.delete()
        return restored


def extension_sentence(found: Extension) -> str:
    left_out = f" Left out: {unused_rows(found.dropped)}." if found.dropped else ""
    return (
        f"{found.added:,} events added, {found.repeated:,} already there, {found.corrected:,} "
        f"corrected, and {found.cancelled:,} removed as cancelled or refunded.{left_out}"
    )


def _store_longer(dataset: Dataset, older: Events, events: Events, extension: Extension) -> Dataset:
    """Replace the dataset's log, and keep what is needed to undo that.

    The shorter log stays, under a name with its last day, if more than backtests depend on it.
    """
    store = dataset.store
    log = dataset.require_log()
    data = passing(events.interactions(), log.filters)
    derived = [entry for entry in dependents(dataset.entry) if entry.folder != UNDO]
    shorter = None
    if not all(map(is_of_backtest, derived)):
        dated = f"{dataset.name[:32]} to {iso((log.last or 0) // DAY * DAY)}"
        pairs = passing(older.interactions(), log.filters)
        shorter = store_dataset(
            store, pairs, dated, events=older, filters=log.filters, name_matters=True
        ).name
    about = {"dataset": dataset.name, "log": log.model_dump(mode="json"), "shorter": shorter}
    _undo_entry(dataset, 1).write(about, events=pack_events(older))
    longer = replace_dataset(dataset, data, events, extension)
    for entry in store.entries(UNDO):  # with any that a kill has left
        if name_of(entry) == dataset.name and entry != _undo_entry(longer):
            entry.delete()
    for entry in derived:
        if entry.folder == "runs" and not shorter:
            entry.delete()
    delete_unfinished(store)
    store.sweep_locks()
    return longer


def _undo_entry(dataset: Dataset, ahead: int = 0) -> Entry:
    """Return the entry for the log as it was before this version, or one `ahead` of it."""
    return dataset.store.entry(UNDO, f"{dataset.version + ahead}-{dataset.name}")


def _refuse_another_log(dataset: Dataset, older: Events, newer: Events) -> None:
    if older.times is None or newer.times is None:
        cause = newer.time_problem or dataset.time_fault or "Check their time columns."
        raise RecuncError(f"Only logs with times can be joined. {cause}")
    if differing := (older.columns.keys() ^ newer.columns.keys()) & {"ratings", "kinds"}:
        raise RecuncError(
            f"Only one of {dataset.name} and the new file has {differing.pop()}. Read both with "
            "the same columns."
        )
    if not len(newer):
        return
    has_users = is_in(newer.user_ids, older.user_ids).any()
    has_items = is_in(newer.item_ids, older.item_ids).any()
    # A quiet day's few orders may all be new customers', or all of a new product.
    is_small = len(newer) < FEWEST_TO_COMPARE
    if not (has_users or has_items if is_small else has_users and has_items):
        raise RecuncError(
            f"The new file shares no user or no item with {dataset.name}: its ids look like "
            f"'{newer.user_ids[0]}' and '{newer.item_ids[0]}'. Check that it is the same log."
        )


def _refuse_older_export(log: Events, export: Events, joined: Joined) -> None:
    """Refuse an export that ends before the log and disagrees with it, as an outdated one would."""
    if not joined.repeated:
        return
    first, last = span_of(log)
    end = max(span_of(part).end for part in (export, export.cancelled) if part)
    shared = Window(first, span_of(log.between(first, end + DAY)).end + 1)
    changed = len(joined.events.between(*shared)) - len(log.between(*shared))
    changed += joined.cancelled + joined.corrected
    if changed and end // DAY < last // DAY:
        raise RecuncError(
            f"The file ends on {iso(end)}, before the log does, and would add or change "
            f"{changed:,} lines of days that the log has. An older export may hold orders that "
            f"were cancelled since. If the file is right, say {option('keep', 'older')}."
        )


def _doubts(older: Events, newer: Events, joined: Joined) -> list[str]:
    """Return a warning of a gap between the exports, or of an overlap that did not match."""
    if not len(newer):
        return []
    first, last = span_of(older)
    first_new = span_of(newer).start
    if first_new > last + NOTICEABLE_GAP:
        return [f"The log has no events from {iso(last)} to {iso(first_new)}. Is a file missing?"]
    inside = len(newer.between(first + 1, last))
    if inside >= FEWEST_TO_COMPARE and 2 * joined.repeated < inside:
        return [
            f"{inside:,} of the new events fall in days that the log already had, and only "
            f"{joined.repeated:,} were in it. If the two exports differ in their ids, the rest "
            "now count twice: undo this extension."
        ]
    return []
