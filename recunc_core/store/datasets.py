"""The stored datasets. Each is kept once, under its fingerprint and a name that never changes."""

import hashlib
import itertools
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import pandas as pd

from recunc_core.data.interactions import Interactions
from recunc_core.errors import RecuncError
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.reading.catalogue import CATALOGUE
from recunc_core.reading.locating import plain_stem
from recunc_core.reading.options import FILTERS, GUESS_EVERYTHING, ReadOptions
from recunc_core.reading.sources import (
    Source,
    existing_path,
    no_such_source,
    read_and_recognise,
    refine,
)
from recunc_core.store import packing, stamps
from recunc_core.store.entries import (
    DamagedEntryError,
    Entry,
    NewerFormatError,
    content_key,
    locked,
)

SHELF = "datasets"
MAX_NAME_LENGTH = 48
REFINEMENTS = FILTERS | {"items"}
"""The options that can be applied to a dataset without its source."""


@dataclass(frozen=True)
class Dataset:
    name: str
    fingerprint: str
    users: int
    items: int
    interactions: int
    has_ratings: bool
    has_times: bool
    time_problem: str | None
    dropped: dict[str, int] = field(hash=False)
    catalogue: str | None
    """The public dataset that the source was recognised as."""
    filtered: bool
    """Whether options left out a part of the source."""
    edition: str
    """A hash of what the fingerprint leaves out, such as the titles."""

    def load(self) -> Interactions:
        try:
            return self._load()
        except DamagedEntryError:
            with locked(SHELF):  # an import may be replacing the titles at this moment
                entry = _entry(self)
                if not entry.exists():
                    raise _missing(self.name) from None
                try:
                    return self._load()
                except DamagedEntryError as error:
                    raise _damaged(entry) from error

    def _load(self) -> Interactions:
        entry = _entry(self)
        with entry.reading():
            data = packing.unpack_interactions(
                entry.arrays("pairs"),
                entry.arrays("labels"),
                time_problem=self.time_problem,
                dropped=dict(self.dropped),
            )
        vars(data)["fingerprint"] = self.fingerprint  # fills the cached property
        return data


def open_dataset(
    source: Source,
    options: ReadOptions = GUESS_EVERYTHING,
    name: str | None = None,
    report: Reporter = silent,
) -> Dataset:
    """The dataset that a source holds, which is read and stored if it is new or has changed.

    A string is tried as a catalogue name, then as a path, then as a stored dataset's name.
    """
    if isinstance(source, pd.DataFrame):
        return _import(source, options, name or "data", report)
    if path := existing_path(source):
        return _once(path, options, lambda: _import(path, options, name, report))
    if not isinstance(source, str):
        raise no_such_source(source)
    if source in CATALOGUE:
        return _open_catalogue(source, options, name, report)
    if not any(_name(entry) == source for entry in Entry.all_on(SHELF)):
        raise no_such_source(source)
    return _refined(named_dataset(source), options, name)


def store_dataset(interactions: Interactions, name: str) -> Dataset:
    return _store(interactions, name, catalogue=None, filtered=False)


def list_datasets() -> list[Dataset]:
    """The readable datasets, by name."""
    datasets = []
    for entry in Entry.all_on(SHELF):
        with suppress(DamagedEntryError, NewerFormatError):
            datasets.append(_record(entry))
    return sorted(datasets, key=lambda dataset: dataset.name.casefold())


def find_dataset(fingerprint: str) -> Dataset:
    return _look_up(_fingerprint, fingerprint)


def named_dataset(name: str) -> Dataset:
    """The stored dataset of this name. Unlike `open_dataset`, this never reads a path."""
    return _look_up(_name, name)


def delete_dataset(name: str) -> None:
    with locked(SHELF):
        entry = _entry_where(_name, name)
        if entry is None:
            raise _missing(name)
        with suppress(DamagedEntryError):
            entry.about()  # refuses an entry of a newer format
        entry.delete()


def _open_catalogue(
    source: str, options: ReadOptions, name: str | None, report: Reporter
) -> Dataset:
    """A copy that the user supplied, or an earlier download, comes before a new download."""
    whole = [d for d in list_datasets() if d.catalogue == source and not d.filtered]
    whole.sort(key=lambda dataset: dataset.name != source)
    if whole and options.stated <= REFINEMENTS | {"layout"} and _is_sound(whole[0]):
        return _refined(whole[0], options, name)
    can_fetch = source == "sample" or CATALOGUE[source].downloadable
    if not can_fetch and _entry_where(_name, source):
        supplied = named_dataset(source)
        supplied.load()  # reports damage, which only the user's own copy can repair
        return _refined(supplied, options, name)
    return _once(source, options, lambda: _import(source, options, name, report))


def _refined(base: Dataset, options: ReadOptions, name: str | None) -> Dataset:
    if unusable := sorted(options.stated - REFINEMENTS - {"layout"}):
        raise RecuncError(
            f"'{base.name}' has already been read, so --{unusable[0].replace('_', '-')} cannot "
            "apply. Give the path of its file in place of its name."
        )
    if not options.stated & REFINEMENTS:
        return base
    filtered = base.filtered or bool(options.stated & FILTERS)

    def derive() -> Dataset:
        data = refine(base.load(), options)
        return _store(data, name or f"{base.name}-filtered", base.catalogue, filtered)

    return _once(f"{base.fingerprint}-{base.edition}", options, derive)


def _once(source: str | Path, options: ReadOptions, make: Callable[[], Dataset]) -> Dataset:
    """What the unchanged source gave before. Of several processes, one reads and the rest wait."""
    stamp = stamps.source_stamp(source, options)

    def known() -> Dataset | None:
        fingerprint, edition = stamps.recall(stamp) or ("", "")
        with suppress(DamagedEntryError):
            if entry := _entry_where(_fingerprint, fingerprint):
                dataset = _record(entry)
                return dataset if dataset.edition == edition and _is_sound(dataset) else None
        return None

    if dataset := known():
        return dataset
    with locked(f"source-{stamp}"):
        if dataset := known():
            return dataset
        dataset = make()
        stamps.remember(stamp, dataset.fingerprint, dataset.edition)
        return dataset


def _import(source: Source, options: ReadOptions, name: str | None, report: Reporter) -> Dataset:
    data, catalogue = read_and_recognise(source, options, report)
    # A catalogue name that was read with other columns must not stand in for the plain one.
    changes = options.stated - {"items", "layout"} if isinstance(source, str) else set()
    filtered = bool(changes or options.stated & FILTERS)
    if not name:
        name = catalogue or (plain_stem(source) if isinstance(source, Path) else "data")
        name += "-filtered" * filtered
    report(Progress("Storing the dataset"))
    return _store(data, name, catalogue, filtered)


def _store(data: Interactions, name: str, catalogue: str | None, filtered: bool) -> Dataset:
    """The same interactions keep their entry and name; titles and counts follow the last import."""
    fingerprint, labels = data.fingerprint, packing.pack_labels(data)
    with locked(SHELF):
        entry, earlier = _entry_where(_fingerprint, fingerprint), None
        if entry:
            with suppress(DamagedEntryError):
                record, kept = _record(entry), entry.arrays("labels")
                labels = {key: kept[key] for key in ("titles", "genres") if key in kept} | labels
                catalogue, filtered = record.catalogue or catalogue, record.filtered and filtered
                earlier = record
        hashes = {key: hashlib.sha256(text.data).hexdigest() for key, text in labels.items()}
        dataset = Dataset(
            name=_name(entry) if entry else _free_name(name, None if filtered else catalogue),
            fingerprint=fingerprint,
            users=len(data.user_ids),
            items=len(data.item_ids),
            interactions=int(data.matrix.nnz),
            has_ratings=data.ratings is not None,
            has_times=data.times is not None,
            time_problem=data.time_problem,
            dropped=dict(data.dropped),
            catalogue=catalogue,
            filtered=filtered,
            edition="",
        )
        dataset = replace(dataset, edition=content_key(hashes, data.time_problem, data.dropped))
        if dataset != earlier or not _is_sound(dataset):
            _entry(dataset).write(asdict(dataset), pairs=packing.pack_pairs(data), labels=labels)
        return dataset


def _free_name(wanted: str, catalogue: str | None) -> str:
    """A catalogue name is kept for that dataset, so that it never opens anything else."""
    stem = re.sub(r"[^\w .()+-]", "_", wanted)[:MAX_NAME_LENGTH].strip(" .") or "data"
    taken = {_name(entry) for entry in Entry.all_on(SHELF)} | (set(CATALOGUE) - {catalogue})
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


# The folder's own name holds the fingerprint and the name, so both outlive a damaged manifest.
def _entry(dataset: Dataset) -> Entry:
    return Entry.at(SHELF, f"{dataset.fingerprint}-{dataset.name}")


def _fingerprint(entry: Entry) -> str:
    return entry.key.partition("-")[0]


def _name(entry: Entry) -> str:
    return entry.key.partition("-")[2]


def _entry_where(part: Callable[[Entry], str], value: str) -> Entry | None:
    return next((entry for entry in Entry.all_on(SHELF) if part(entry) == value), None)


def _record(entry: Entry) -> Dataset:
    with entry.reading():
        return Dataset(**entry.about())


def _look_up(part: Callable[[Entry], str], value: str) -> Dataset:
    with suppress(DamagedEntryError):
        if entry := _entry_where(part, value):
            return _record(entry)
    with locked(SHELF):  # an import may be replacing the entry at this moment
        if not (entry := _entry_where(part, value)):
            raise _missing(value)
        try:
            return _record(entry)
        except DamagedEntryError as error:
            raise _damaged(entry) from error


def _is_sound(dataset: Dataset) -> bool:
    """Reading the arrays checks their checksums, which finds damage that sizes do not show."""
    try:
        for archive in ("pairs", "labels"):
            _entry(dataset).arrays(archive)
    except DamagedEntryError:
        return False
    return True


def _missing(name: str) -> RecuncError:
    return RecuncError(f"The dataset '{name}' is not stored. Import its source again.")


def _damaged(entry: Entry) -> DamagedEntryError:
    return DamagedEntryError(
        f"The stored dataset '{_name(entry)}' is damaged. Import its source again to repair it."
    )
