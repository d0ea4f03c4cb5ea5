"""The stored datasets: finding, reading and storing them, each under its fingerprint and name."""

import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel, TypeAdapter

from recunc_core.arrays import Arrays, Matrix
from recunc_core.data.events import COLUMNS, UNKNOWN, Events, Filters, Interactions
from recunc_core.data.reading.catalogue import RESERVED_NAMES
from recunc_core.data.reading.options import ReadOptions
from recunc_core.errors import RecuncError, worded
from recunc_core.identity import content_key, later
from recunc_core.storage.entries import DamagedEntryError, Entry, Store, readable

Value = TypeVar("Value")

FOLDER = "datasets"

MAX_NAME_LENGTH = 48
NOT_STORED = {"name", "store", "extension", "inputs"}
OF_EVENTS = ("dropped", "decisions", "roles", "warnings", "options", "timezone")
"""The fields of `Events` that a `LogRecord` holds as they are."""


def pack_text(texts: "Mapping[str, pd.Index[str] | None]") -> Arrays:
    """Return each index as JSON bytes: numpy's own strings would pad every title to the longest."""
    return {
        name: np.frombuffer(json.dumps(text.tolist()).encode(), dtype=np.uint8)
        for name, text in texts.items()
        if text is not None
    }


def unpack_text(arrays: Arrays) -> dict[str, Any]:
    return {
        name: pd.Index(json.loads(text.tobytes()), dtype="str") for name, text in arrays.items()
    }


def pack_events(events: Events) -> Arrays:
    return events.columns | pack_text(events.id_fields() | {"order_ids": events.order_ids})


def unpack_events(arrays: Arrays, **fields: Any) -> Events:
    columns: dict[str, Any] = {name: arrays.pop(name) for name in COLUMNS if name in arrays}
    return Events(**columns, **unpack_text(arrays), **fields)


def pack_table(table: pd.DataFrame) -> Arrays:
    """Return columns of text, numbers or truth values as arrays. Text is stored as codes."""
    arrays: Arrays = {}
    for name, column in table.items():
        if pd.api.types.is_string_dtype(column):
            codes, texts = pd.factorize(column)
            arrays |= pack_text({f"{name}.text": pd.Index(texts)})
            arrays[str(name)] = codes.astype(np.int32)
        else:
            arrays[str(name)] = column.to_numpy()
    return arrays


def unpack_table(arrays: Arrays) -> pd.DataFrame:
    texts = unpack_text({name: arrays.pop(name) for name in list(arrays) if name.endswith(".text")})
    decoded = {
        name: texts[f"{name}.text"][arrays[name]] for name in arrays if f"{name}.text" in texts
    }
    return pd.DataFrame(arrays | decoded)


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
        return {name: getattr(self, name) for name in OF_EVENTS} | {"kind_names": tuple(self.kinds)}


@dataclass(frozen=True)
class Dataset:
    """A stored dataset: its counts and settings at once, and its contents on request."""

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
    inputs: tuple[Path, ...] = field(default=(), compare=False, repr=False)
    """The files that the present request has read, which no output may overwrite."""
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
        """Each filter's name and value, in the order that they were applied."""
        applied = self.log.filters if self.log else ()
        return [pair for each in applied for pair in each.model_dump(exclude_none=True).items()]

    @property
    def entry(self) -> Entry:
        # The folder's own name holds the fingerprint and the name, so both outlive damage.
        return self.store.entry(FOLDER, f"{self.fingerprint}-{self.name}")

    @cached_property
    def genres_key(self) -> str | None:
        """A hash of the items' genres, or None if they have none."""
        genres = self._arrays("labels").get("genres")
        return None if genres is None else content_key(hashlib.sha256(genres.data).hexdigest())

    def load(self) -> Interactions:
        """Return the distinct pairs that pass the filters."""
        pairs = self._arrays("pairs")
        labels = self._arrays("labels")
        with self.entry.reading():
            ones = np.ones(len(pairs["indices"]), dtype=np.float32)
            data = Interactions(
                matrix=Matrix((ones, pairs["indices"], pairs["indptr"]), (self.users, self.items)),
                ratings=pairs.get("ratings"),
                times=pairs.get("times"),
                time_problem=self.time_fault,
                dropped=dict(self.dropped),
                **unpack_text(labels),
            )
        vars(data)["fingerprint"] = self.fingerprint  # fills the cached property
        return data

    def require_log(self) -> LogRecord:
        if self.log is None:
            raise RecuncError(
                f"The dataset '{self.name}' was stored without its single events, which this "
                "needs. Import its file again; its runs are kept."
            )
        return self.log

    def events(self) -> Events:
        """Return the log, before the filters."""
        log = self.require_log()
        fields = log.event_fields()
        if log.is_pairs:
            return replace(Events.of_pairs(self.load()), **fields)
        return unpack_events(self._arrays("events"), time_problem=self.time_fault, **fields)

    def events_or_pairs(self) -> Events:
        """Return the log, or one event for each pair if it was stored without its events."""
        return self.events() if self.log else Events.of_pairs(self.load())

    def is_sound(self) -> bool:
        """Return whether every array passes its checksum, which finds damage that sizes hide."""
        try:
            for archive in ("pairs", "labels", *(["events"] if self.log else [])):
                self.entry.arrays(archive)
        except DamagedEntryError:
            return False
        return True

    def _arrays(self, name: str) -> Arrays:
        return _read_or_wait(self.entry, lambda entry: entry.arrays(name))


_RECORD = TypeAdapter(Dataset)


def current_entries(store: Store) -> list[Entry]:
    """Return the latest entry of each name."""
    by_name: dict[str, list[Entry]] = {}
    for entry in store.entries(FOLDER):
        by_name.setdefault(name_of(entry), []).append(entry)
    return [max(same, key=_version) if len(same) > 1 else same[0] for same in by_name.values()]


def list_datasets(store: Store) -> list[Dataset]:
    """Return the readable datasets, by name."""
    datasets = readable(current_entries(store), record_of)
    return sorted(datasets, key=lambda dataset: dataset.name.casefold())


def find_dataset(store: Store, fingerprint: str, log: str | None = None, name: str = "") -> Dataset:
    """Return a dataset with these pairs and any events of `log`; of several, the one so named."""
    entries = [entry for entry in current_entries(store) if fingerprint_of(entry) == fingerprint]
    entries.sort(key=lambda entry: name_of(entry) != name)
    for dataset in (_read_or_wait(entry, record_of) for entry in entries):
        if log is None or (dataset.log and dataset.log.fingerprint == log):
            return dataset
    raise not_stored(fingerprint)


def named_entry(store: Store, name: str) -> Entry | None:
    return next((entry for entry in current_entries(store) if name_of(entry) == name), None)


def named_dataset(store: Store, name: str) -> Dataset:
    with suppress(DamagedEntryError):
        if entry := named_entry(store, name):
            return record_of(entry)
    with store.locked(FOLDER):  # its contents may be being replaced at this moment
        entry = named_entry(store, name)
    if entry:
        return _read_or_wait(entry, record_of)
    raise not_stored(name)


def fingerprint_of(entry: Entry) -> str:
    return entry.key.partition("-")[0]


def name_of(entry: Entry) -> str:
    return entry.key.partition("-")[2]


def record_of(entry: Entry) -> Dataset:
    with entry.reading():
        place = {"name": name_of(entry), "store": entry.store}
        return _RECORD.validate_python(entry.about() | place)


def not_stored(name: str) -> RecuncError:
    return RecuncError(f"The dataset '{name}' is not stored. Import its source again.")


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
    """Store the data under the name, or under the next one that is free.

    The same data keeps its entry, unless `name_matters` and the name is another. Titles and
    counts follow the last import.
    """
    log = None if events is None else _log_record(events, filters, data)
    stem = re.sub(r"[^\w .()+-]", "_", name)[:MAX_NAME_LENGTH].strip(" .") or "data"
    labels = pack_text(data.id_fields())
    with store.locked(FOLDER):
        entry = _same_data(store, data, log, stem if name_matters else None)
        earlier = None
        with suppress(DamagedEntryError):
            if entry:
                kept = entry.arrays("labels")
                earlier = record_of(entry)
                labels = {key: kept[key] for key in ("titles", "genres") if key in kept} | labels
                catalogue = earlier.catalogue or catalogue
                filtered = earlier.filtered and filtered
        if earlier and earlier.log and not log and earlier.is_sound():
            return earlier
        name = name_of(entry) if entry else _free_name(store, stem, None if filtered else catalogue)
        dataset, archives = _described(store, name, data, labels, events, log)
        dataset = replace(dataset, catalogue=catalogue, filtered=filtered)
        if earlier:
            dataset = replace(dataset, version=earlier.version, target=earlier.target)
        if dataset != earlier or not dataset.is_sound():
            _write(dataset, archives)
        return dataset


@contextmanager
def changing(store: Store, name: str) -> Iterator[Dataset]:
    """Yield the dataset, which nobody else extends, restores or erases from meanwhile."""
    with store.locked(f"dataset-{content_key(name)}"):
        yield named_dataset(store, name)


def store_target(dataset: Dataset) -> None:
    """Keep the dataset's target, for later runs that name none."""
    with changing(dataset.store, dataset.name) as stored, dataset.store.locked(FOLDER):
        if stored.target != dataset.target:
            archives = {name: stored.entry.arrays(name) for name in ("pairs", "labels", "events")}
            _write(replace(stored, target=dataset.target), archives)


def replace_dataset(
    dataset: Dataset, data: Interactions, events: Events | None, extension: Extension | None
) -> Dataset:
    """Give the name other contents. Until their entry appears, nothing has changed."""
    store = dataset.store
    log = None
    if events is not None:
        log = _log_record(events, dataset.require_log().filters, data)
        log = log.model_copy(update={"extension": extension})
    labels = pack_text(data.id_fields())
    newer, archives = _described(store, dataset.name, data, labels, events, log)
    newer = replace(newer, filtered=dataset.filtered, version=dataset.version + 1)
    newer = replace(newer, target=dataset.target)
    with store.locked(FOLDER):
        if named_entry(store, dataset.name) != dataset.entry:  # deleted meanwhile
            raise not_stored(dataset.name)
        _write(newer, archives)
        delete_superseded(newer.entry)
    return newer


def delete_superseded(current: Entry) -> None:
    for entry in current.store.entries(FOLDER):
        if entry != current and name_of(entry) == name_of(current):
            entry.delete()


def _version(entry: Entry) -> int:
    with suppress(DamagedEntryError):
        return record_of(entry).version
    return -1


def _read_or_wait(entry: Entry, read: Callable[[Entry], Value]) -> Value:
    """Read the entry. What looks like damage may be an import at work, so wait and read again."""
    with suppress(DamagedEntryError):
        return read(entry)
    with entry.store.locked(FOLDER):
        if entry not in entry.store.entries(FOLDER):
            raise not_stored(name_of(entry))
        try:
            return read(entry)
        except DamagedEntryError as error:
            raise DamagedEntryError(
                f"The stored dataset '{name_of(entry)}' is damaged. Import its source again to "
                "repair it."
            ) from error


def _described(
    store: Store,
    name: str,
    data: Interactions,
    labels: Arrays,
    events: Events | None,
    log: LogRecord | None,
) -> tuple[Dataset, dict[str, Arrays]]:
    """Return a dataset's record and its archives."""
    pairs = {"indptr": data.matrix.indptr, "indices": data.matrix.indices}
    pairs |= {"ratings": data.ratings, "times": data.times}
    pairs = {name: values for name, values in pairs.items() if values is not None}
    archives = {"pairs": pairs, "labels": labels}
    if log and log.is_pairs:
        archives["events"] = {}
    elif events is not None:
        details = replace(data, **unpack_text(labels)).details()  # with an earlier import's titles
        archives["events"] = pack_events(events.titled(details))
    lines = archives.get("events", {})
    unhashed = labels | {key: lines[key] for key in (*UNKNOWN, "order_ids") if key in lines}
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
        is_pairs=is_pairs and not line_columns,
        line_columns=line_columns,
        **{name: getattr(events, name) for name in OF_EVENTS},
    )


def _same_data(
    store: Store, data: Interactions, log: LogRecord | None, stem: str | None
) -> Entry | None:
    """Return the entry with these pairs and events, under a name of this stem if one is given."""
    for entry in current_entries(store):
        named_alike = stem is None or re.fullmatch(rf"{re.escape(stem)}(-\d+)?", name_of(entry))
        if fingerprint_of(entry) == data.fingerprint and named_alike:
            with suppress(DamagedEntryError):
                stored = record_of(entry).log
                if log and stored and stored.fingerprint != log.fingerprint:
                    continue
            return entry
    return None


def _free_name(store: Store, stem: str, catalogue: str | None) -> str:
    """Return the stem, with a number if it is taken or is another public dataset's name."""
    taken = {name_of(entry) for entry in store.entries(FOLDER)} | (RESERVED_NAMES - {catalogue})
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _write(dataset: Dataset, archives: dict[str, Arrays]) -> None:
    dataset.entry.write(_RECORD.dump_python(dataset, mode="json", exclude=NOT_STORED), **archives)
