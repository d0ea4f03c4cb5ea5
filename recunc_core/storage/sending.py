"""Writing a mailing's file and its entries together or not at all, even under a kill.

The entries first go to the folder `sending`, and the file is written beside its place. One rename
then decides: while the file lies aside nothing was sent, and once it does not, it was.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from recunc_core.arrays import Arrays
from recunc_core.storage.entries import DamagedEntryError, Entry, Store, beside, replace_through

PENDING = "sending"
RECORD = "sent"


class Content(NamedTuple):
    """What an entry is to hold."""

    entry: Entry
    about: dict[str, Any]
    archives: dict[str, Arrays]

    def write(self) -> None:
        self.entry.write(self.about, **self.archives)


@contextmanager
def changing_record(store: Store) -> Iterator[None]:
    """Keep others from sending, scoring or erasing. A send that was killed is settled first."""
    with store.locked(RECORD):
        _settle(store)
        yield


def settle_killed_send(store: Store) -> None:
    """Finish or undo a send that was killed, so that a reader does not find half of it."""
    if store.entries(PENDING):
        with changing_record(store):
            pass


def write_together(store: Store, contents: Sequence[Content], path: Path, file: bytes) -> None:
    """Write the file and the entries. Call it within `changing_record`."""
    path = path.resolve()
    aside = beside(path)
    aside.touch()
    try:
        for entry, about, archives in contents:
            marks = {"aside": str(aside), "folder": entry.folder}
            store.entry(PENDING, entry.key).write(about | marks, **archives)
        replace_through(aside, path, file)
    finally:
        _settle(store)
        aside.unlink(missing_ok=True)


def _settle(store: Store) -> None:
    """Keep the pending entries whose file reached its place, and drop the others."""
    asides = []
    for pending in store.entries(PENDING):
        try:
            with pending.reading():
                about = pending.about()
                aside = Path(about.pop("aside"))
                target = store.entry(about.pop("folder", RECORD), pending.key)
                archives = {f.stem: pending.arrays(f.stem) for f in pending.path.glob("*.npz")}
        except DamagedEntryError:
            # Nothing tells whether it went out, so the track record names it as damaged.
            with store.writing():
                (store.root / RECORD).mkdir(exist_ok=True)
                pending.path.rename(store.root / RECORD / f"{pending.key}-unfinished")
            continue
        if not aside.exists():
            target.write(about, **archives)
        pending.delete()
        asides.append(aside)
    # Last, because an entry that is still pending would take a missing aside for a send.
    for aside in asides:
        aside.unlink(missing_ok=True)
