"""Extending a stored log with a newer file."""

from dataclasses import replace

from recunc_core.data.events import Events
from recunc_core.data.ids import is_in
from recunc_core.data.windows import DAY, ROLLING, iso
from recunc_core.errors import RecuncError
from recunc_core.progress import Progress, Reporter
from recunc_core.store.datasets import Dataset, renamed
from recunc_core.store.importing import store_events
from recunc_core.store.inventory import dependents

NOTICEABLE_GAP = 7 * DAY


def extend(dataset: Dataset, newer: Events, tell: Reporter) -> Dataset:
    """The longer log takes the dataset's name.

    The shorter stays, under a name with its last day, if anything but a backtest depends on it.
    """
    older, log, store = dataset.events(), dataset.require_log(), dataset.store
    if older.times is None or newer.times is None:
        cause = newer.time_problem or dataset.time_fault or "Check their time columns."
        raise RecuncError(f"Only logs with times can be joined. {cause}")
    if differing := set(older.columns) ^ set(newer.columns):
        raise RecuncError(
            f"Only one of {dataset.name} and the new file has {differing.pop()}. Read both with "
            "the same columns."
        )
    if not (
        is_in(newer.user_ids, older.user_ids).any() and is_in(newer.item_ids, older.item_ids).any()
    ):
        raise RecuncError(
            f"The new file shares no user or no item with {dataset.name}: its ids look like "
            f"'{newer.user_ids[0]}' and '{newer.item_ids[0]}'. Check that it is the same log."
        )
    last, first_new = int(older.times.max()), int(newer.times.min())
    if first_new > last + NOTICEABLE_GAP:
        gap = f"The log now has no events from {iso(last)} to {iso(first_new)}. Is a file missing?"
        tell(Progress(gap, is_warning=True))
    if len(joined := older.joined(newer)) == len(older):
        return dataset
    with store.locked(f"extend-{dataset.fingerprint}"):
        # Stored beside the old one first, so that a kill at any point loses neither.
        longer = store_events(store, joined, log.filters, dataset.name, name_matters=True)
        derived = dependents(store, dataset)
        if all(entry.folder == "windows" or protocol == ROLLING for entry, protocol in derived):
            for entry in (
                dataset.entry,
                *(entry for entry, _ in derived if entry.folder == "runs"),
            ):
                entry.delete()
        else:
            renamed(dataset, f"{dataset.name[:32]} to {iso(last // DAY * DAY)}")
        return replace(renamed(longer, dataset.name), target=dataset.target)
