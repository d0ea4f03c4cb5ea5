"""The stored datasets. Each is kept under its fingerprint and its name."""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from recunc_core.arrays import Arrays
from recunc_core.data.events import UNKNOWN, Events
from recunc_core.data.filters import Filters
from recunc_core.data.interactions import Interactions
from recunc_core.errors import RecuncError, worded
from recunc_core.identity import content_key, later
from recunc_core.reading.catalogue import RESERVED_NAMES
from recunc_core.reading.options import ReadOptions
from recunc_core.store import packing
from recunc_core.store.entries import DamagedEntryError, Entry, NewerFormatError, Store

Value = TypeVar("Value")

FOLDER = "datasets"
MAX_NAME_LENGTH = 48
NOT_STORED = ("name", "store", "target", "extension")


class Extension(BaseModel, frozen=True):
    """What a newer export did to a log, in lines."""

    added: int
    repeated: int
    """The log had them already."""
    corrected: int
    cancelled: int
    dropped: dict[str, int]
    """The export's rows that are not events, by reason."""


class LogRecord(BaseModel, frozen=True):
    """What is known about a dataset's events without loading them."""

    fingerprint: str
    """Of the events, the filters and any time zone that the user named."""
    events: int
    filters: tuple[Filters, ...]
    """The events are stored without them, so that they can be applied as of any time."""
    kinds: dict[str, int]
    first: int | None
    last: int | None
    dropped: dict[str, int]
    roles: dict[str, str | None]
    warnings: tuple[str, ...]
    options: dict[str, Any]
    is_pairs: bool
    """Each pair is one event and no more, so the events are not stored a second time."""
    decisions: dict[str, int] = later({})
    timezone: str | None = later(None)
    line_columns: tuple[str, ...] = later(())
    """Those of `prices`, `quantities` and `orders` that the events have."""
    extension: Extension | None = later(None)
    """The latest."""

    def event_fields(self) -> dict[str, Any]:
        shared = {"dropped", "decisions", "roles", "warnings", "options", "timezone"}
        return {name: getattr(self, name) for name in shared} | {"kind_names": tuple(self.kinds)}


@dataclass(frozen=True)
class Dataset:
    name: str
    fingerprint: str
    users: int
    items: int
    interactions: int
    has_ratings: bool
    has_times: bool
    time_fault: str | None
    dropped: dict[str, int] = field(hash=False)
    catalogue: str | None
    """The public dataset that the source was recognised as."""
    filtered: bool
    """Whether options left out a part of the source."""
    edition: str
    """A hash of what the fingerprint leaves out, such as the titles."""
    log: LogRecord | None = field(hash=False, repr=False)
    """None for a dataset that was stored without its events."""
    store: Store = field(repr=False)
    target: tuple[str, ...] = ()
    """The kinds of event that runs count as hits, unless they are told others."""
    extension: Extension | None = field(default=None, compare=False, repr=False)
    """What the call that returned this dataset added to it, if it extended it."""
    version: int = field(default=0, compare=False, repr=False)
    """How often its contents were replaced. A kill may leave two entries; the higher counts."""

    @property
    def time_problem(self) -> str | None:
        """Why a time column that the source has cannot be used."""
        return self.time_fault and worded(self.time_fault)

    @property
    def timezone(self) -> str | None:
        """The zone whose clock its times are on. None if they were taken as written."""
        return self.log.timezone if self.log else None

    @property
    def kinds(self) -> dict[str, int]:
        return self.log.kinds if self.log else {}

    @property
    def columns(self) -> dict[str, str | None]:
        """What each column of the source was taken for; None for those that were not used."""
        return self.log.roles if self.log else {}

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(**self.log.options if self.log else {})

    @property
    def filters(self) -> list[tuple[str, float]]:
        """In the order that they were applied."""
        applied = self.log.filters if self.log else ()
        return [pair for each in applied for pair in each.model_dump(exclude_none=True).items()]

    @property
    def entry(self) -> Entry:
        # The folder's own name holds the fingerprint and the name, so both outlive damage.
        return self.store.entry(FOLDER, f"{self.fingerprint}-{self.name}")

    def load(self) -> Interactions:
        def read() -> Interactions:
            data = packing.unpack_interactions(
                self.entry.arrays("pairs"),
                self.entry.arrays("labels"),
                time_problem=self.time_fault,
                dropped=dict(self.dropped),
            )
            vars(data)["fingerprint"] = self.fingerprint  # fills the cached property
            return data

        return _patiently(self.entry, read)

    def require_log(self) -> LogRecord:
        if self.log is None:
            raise RecuncError(
                f"The dataset '{self.name}' was stored without its single events, which this "
                "needs. Import its file again; its runs are kept."
            )
        return self.log

    def events(self) -> Events:
        """Before the filters."""
        log = self.require_log()
        fields = log.event_fields()
        if log.is_pairs:
            return replace(Events.of_pairs(self.load()), **fields)
        return _patiently(
            self.entry,
            lambda: packing.unpack_events(
                self.entry.arrays("events"), time_problem=self.time_fault, **fields
            ),
        )

    def events_or_pairs(self) -> Events:
        """For a dataset that was stored without its events, one for each pair."""
        return self.events() if self.log else Events.of_pairs(self.load())

    def is_sound(self) -> bool:
        """Reading the arrays checks their checksums, which finds damage that sizes do not show."""
        try:
            for archive in ("pairs", "labels", *(["events"] if self.log else [])):
                self.entry.arrays(archive)
        except DamagedEntryError:
            return False
        return True


def store_dataset(
    store: Store,
    data: Interactions,
    name: str,
    *,
    events: Events | None = None,
    filters: tuple[Filters, ...] = (),
    name_matters: bool = False,
    catalogue: str | None = None,
    filtered: bool = False,
) -> Dataset:
    """The same data keeps its entry, unless it is asked for under another name.

    Titles and counts follow the last import.
    """
    log = None if events is None else _log_record(events, filters, data)
    stem, labels = _stem(name), packing.pack_text(data.id_fields())
    with store.locked(FOLDER):
        entry, earlier = _same_data(store, data, log, stem if name_matters else None), None
        with suppress(DamagedEntryError):
            if entry:
                earlier, kept = _record(entry), entry.arrays("labels")
                labels = {key: kept[key] for key in ("titles", "genres") if key in kept} | labels
                catalogue, filtered = earlier.catalogue or catalogue, earlier.filtered and filtered
        if earlier and earlier.log and not log and earlier.is_sound():
            return earlier
        name = _name(entry) if entry else _free_name(store, stem, None if filtered else catalogue)
        dataset, archives = _described(store, name, data, labels, events, log)
        version = earlier.version if earlier else 0
        dataset = replace(dataset, catalogue=catalogue, filtered=filtered, version=version)
        if dataset != earlier or not dataset.is_sound():
            dataset.entry.write(_about(dataset), **archives)
        return dataset


@contextmanager
def changing(store: Store, name: str) -> Iterator[Dataset]:
    """The dataset, which nobody else extends, restores or erases from meanwhile."""
    with store.locked(f"dataset-{content_key(name)}"):
        yield named_dataset(store, name)


def replace_dataset(
    dataset: Dataset, data: Interactions, events: Events | None, extension: Extension | None
) -> Dataset:
    """Give the name other contents. Until their entry appears, nothing has changed."""
    store, log = dataset.store, None
    if events is not None:
        log = _log_record(events, dataset.require_log().filters, data)
        log = log.model_copy(update={"extension": extension})
    labels = packing.pack_text(data.id_fields())
    newer, archives = _described(store, dataset.name, data, labels, events, log)
    newer = replace(newer, filtered=dataset.filtered, version=dataset.version + 1)
    with store.locked(FOLDER):
        if named_entry(store, dataset.name) != dataset.entry:  # deleted meanwhile
            raise _missing(dataset.name)
        newer.entry.write(_about(newer), **archives)
        delete_superseded(newer.entry)
    return newer


def delete_superseded(current: Entry) -> None:
    for entry in current.store.entries(FOLDER):
        if entry != current and _name(entry) == _name(current):
            entry.delete()


def _described(
    store: Store,
    name: str,
    data: Interactions,
    labels: Arrays,
    events: Events | None,
    log: LogRecord | None,
) -> tuple[Dataset, dict[str, Arrays]]:
    """A dataset's record and its archives."""
    archives = {"pairs": packing.pack_pairs(data), "labels": labels}
    if events is not None and log:
        archives["events"] = {} if log.is_pairs else _packed(events, data, labels)
    unhashed = labels | {
        key: values
        for key, values in archives.get("events", {}).items()
        if key in (*UNKNOWN, "order_ids")
    }
    hashes = {key: hashlib.sha256(values.data).hexdigest() for key, values in unhashed.items()}
    dataset = Dataset(
        name=name,
        fingerprint=data.fingerprint,
        users=len(data.user_ids),
        items=len(data.item_ids),
        interactions=int(data.matrix.nnz),
        has_ratings=data.ratings is not None,
        has_times=data.times is not None,
        time_fault=data.time_problem,
        dropped=dict(data.dropped),
        catalogue=None,
        filtered=False,
        edition=content_key(
            hashes, data.time_problem, data.dropped, log and log.model_dump(mode="json")
        ),
        log=log,
        store=store,
    )
    return dataset, archives


def _current_entries(store: Store) -> list[Entry]:
    """One for each name."""
    by_name: dict[str, list[Entry]] = {}
    for entry in store.entries(FOLDER):
        by_name.setdefault(_name(entry), []).append(entry)
    return [max(same, key=_version) if same[1:] else same[0] for same in by_name.values()]


def _version(entry: Entry) -> int:
    with suppress(DamagedEntryError):
        return _record(entry).version
    return -1


def list_datasets(store: Store) -> list[Dataset]:
    """The readable datasets, by name."""
    datasets = []
    for entry in _current_entries(store):
        with suppress(DamagedEntryError, NewerFormatError):
            datasets.append(_record(entry))
    return sorted(datasets, key=lambda dataset: dataset.name.casefold())


def find_dataset(store: Store, fingerprint: str, log: str | None = None) -> Dataset:
    """Any dataset with these pairs, and with these events where they matter."""
    entries = [entry for entry in _current_entries(store) if _fingerprint(entry) == fingerprint]
    for dataset in (_read_record(entry) for entry in entries):
        if log is None or (dataset.log and dataset.log.fingerprint == log):
            return dataset
    raise _missing(fingerprint)


def named_entry(store: Store, name: str) -> Entry | None:
    return next((entry for entry in _current_entries(store) if _name(entry) == name), None)


def named_dataset(store: Store, name: str) -> Dataset:
    with suppress(DamagedEntryError):
        if entry := named_entry(store, name):
            return _record(entry)
    with store.locked(FOLDER):  # its contents may be being replaced at this moment
        entry = named_entry(store, name)
    if entry:
        return _read_record(entry)
    raise _missing(name)


def _log_record(events: Events, filters: tuple[Filters, ...], data: Interactions) -> LogRecord:
    is_pairs = len(events) == data.matrix.nnz and events.kinds is None and not filters
    line_columns = tuple(name for name in UNKNOWN if name in events.columns)
    counts = [] if events.kinds is None else np.bincount(events.kinds).tolist()
    return LogRecord(
        fingerprint=content_key(
            data.fingerprint if is_pairs and events.prices is None else events.fingerprint,
            [each.model_dump(exclude_none=True) for each in filters],
            *filter(None, [events.options.get("timezone")]),
        ),
        events=len(events),
        filters=filters,
        kinds=dict(zip(events.kind_names, counts, strict=True)),
        first=None if events.times is None else events.times.min(),
        last=None if events.times is None else events.times.max(),
        dropped=events.dropped,
        roles=events.roles,
        warnings=events.warnings,
        options=events.options,
        is_pairs=is_pairs and not line_columns,
        decisions=events.decisions,
        timezone=events.timezone,
        line_columns=line_columns,
    )


def _packed(events: Events, data: Interactions, labels: Arrays) -> Arrays:
    """With any titles that an earlier import gave."""
    kept = replace(data, **packing.unpack_text(labels))
    return packing.pack_events(events.titled(kept.details()))


def _same_data(
    store: Store, data: Interactions, log: LogRecord | None, stem: str | None
) -> Entry | None:
    for entry in _current_entries(store):
        named_alike = stem is None or re.fullmatch(rf"{re.escape(stem)}(-\d+)?", _name(entry))
        if _fingerprint(entry) == data.fingerprint and named_alike:
            with suppress(DamagedEntryError):
                stored = _record(entry).log
                if log and stored and stored.fingerprint != log.fingerprint:
                    continue
            return entry
    return None


def _stem(wanted: str) -> str:
    return re.sub(r"[^\w .()+-]", "_", wanted)[:MAX_NAME_LENGTH].strip(" .") or "data"


def _free_name(store: Store, stem: str, catalogue: str | None) -> str:
    """A catalogue name is kept for that dataset, so that it never opens anything else."""
    taken = {_name(entry) for entry in store.entries(FOLDER)} | (RESERVED_NAMES - {catalogue})
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _fingerprint(entry: Entry) -> str:
    return entry.key.partition("-")[0]


def _name(entry: Entry) -> str:
    return entry.key.partition("-")[2]


def _about(dataset: Dataset) -> dict[str, Any]:
    about = {name: value for name, value in vars(dataset).items() if name not in NOT_STORED}
    return about | {"log": dataset.log and dataset.log.model_dump(mode="json")}


def _record(entry: Entry) -> Dataset:
    with entry.reading():
        about = entry.about()
        about["log"] = about["log"] and LogRecord.model_validate(about["log"])
        about["name"] = _name(entry)
        return Dataset(**about, store=entry.store)


def _read_record(entry: Entry) -> Dataset:
    return _patiently(entry, lambda: _record(entry))


def _patiently(entry: Entry, read: Callable[[], Value]) -> Value:
    """What looks like damage may be an import that is replacing the entry at this moment."""
    with suppress(DamagedEntryError), entry.reading():
        return read()
    with entry.store.locked(FOLDER):
        if entry not in entry.store.entries(FOLDER):
            raise _missing(_name(entry))
        try:
            with entry.reading():
                return read()
        except DamagedEntryError as error:
            raise DamagedEntryError(
                f"The stored dataset '{_name(entry)}' is damaged. Import its source again to "
                "repair it."
            ) from error


def _missing(name: str) -> RecuncError:
    return RecuncError(f"The dataset '{name}' is not stored. Import its source again.")
