"""From what a user names to a stored dataset. A source is read only if it is new or has changed."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from recunc_core.data.events import Filters, Interactions, filtered
from recunc_core.data.reading.catalogue import BUNDLED, CATALOGUE, RESERVED_NAMES
from recunc_core.data.reading.databases import database_name, database_url
from recunc_core.data.reading.files import full_path, reading_files
from recunc_core.data.reading.locating import files_under, plain_stem, titles_beside
from recunc_core.data.reading.options import FILTERS, GUESS_EVERYTHING, RULES, ReadOptions
from recunc_core.data.reading.sources import existing_path, no_such_source, read_source, titled
from recunc_core.errors import RecuncError, option
from recunc_core.identity import content_key
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.storage.datasets import (
    Dataset,
    list_datasets,
    named_dataset,
    named_entry,
    store_dataset,
)
from recunc_core.storage.entries import Store
from recunc_core.storage.forgotten import forgotten_hashes, without_forgotten
from recunc_core.threads import side_by_side

TIMEOUT_SECONDS = 20
CHUNK_BYTES = 1 << 18

REFINEMENTS = FILTERS | {"items"}
"""The options that can be applied to a dataset without its source."""

Table: TypeAlias = str | Path | pd.DataFrame
Data: TypeAlias = Table | Dataset
Kinds: TypeAlias = str | Sequence[str]


def source_files(source: object, options: ReadOptions) -> list[Path]:
    """Return every file that reading the source could look at."""
    files = [full_path(options.items)] if options.items else []
    if isinstance(source, Path):
        with reading_files(source.name):
            if source.is_dir():
                files += files_under(source)
            else:
                files += [source, *titles_beside(source)]
    return files


def open_dataset(
    store: Store,
    source: Data,
    options: ReadOptions = GUESS_EVERYTHING,
    name: str | None = None,
    progress: Reporter = silent,
) -> Dataset:
    """Return the source as a stored dataset, importing it if need be.

    A string is tried as a catalogue name, then as a path, then as a stored dataset's name.
    """
    if isinstance(source, Dataset):
        return _refined(source, options, name)
    if isinstance(source, pd.DataFrame) or database_url(source):  # neither shows when it changes
        return _import(store, source, options, name, progress)
    typed = source if isinstance(source, str) else ""
    stored = named_entry(store, typed)
    if path := existing_path(source):
        dataset = _once(
            store, path, options, name, lambda: _import(store, path, options, name, progress)
        )
        if stored and dataset.entry != stored:
            warning = f"Read the path {path}, not the stored dataset of the same name."
            progress(Progress(warning, is_warning=True))
        return dataset
    if stored and typed not in RESERVED_NAMES:
        return _refined(named_dataset(store, typed), options, name)
    if typed in CATALOGUE:
        return _open_catalogue(store, typed, options, name, progress)
    raise no_such_source(source)


def passing(data: Interactions, filters: tuple[Filters, ...]) -> Interactions:
    """Return the pairs that pass the filters, or refuse if none does."""
    data = filtered(data, filters)
    if not data.matrix.nnz:
        names = ", ".join(map(option, Filters.model_fields))
        raise RecuncError(f"No interaction passes the filters. Lower one of {names}.")
    return data


def _download(store: Store, name: str, progress: Reporter) -> Path:
    """Return the dataset's archive, or the folder of its files. Only whole files are kept."""
    import pooch
    import requests

    entry = CATALOGUE[name]
    supply = f"give the path of your copy in place of the name, with {option('layout', name)}"
    if not entry.downloads:
        raise RecuncError(
            f"{entry.label} cannot be downloaded automatically. Get it from its publisher "
            f"({entry.address}), then {supply}."
        )

    def fetch(url: str, target: str, _: object) -> None:
        response = requests.get(url, stream=True, timeout=TIMEOUT_SECONDS)
        with response, Path(target).open("wb") as file:
            response.raise_for_status()
            size = int(response.headers.get("content-length", 0))
            for chunk in response.iter_content(CHUNK_BYTES):
                file.write(chunk)
                share = min(file.tell() / size, 1) if size else None
                progress(Progress(f"Downloading {entry.label}", share))

    pooch.get_logger().setLevel("WARNING")
    folder = store.root / "downloads" / name
    mirror = os.environ.get("RECUNC_MIRROR")
    with store.locked(f"download-{name}"), store.writing():
        for address in entry.downloads:
            url = f"{mirror.rstrip('/')}/{Path(address).name}" if mirror else address
            try:
                path = pooch.retrieve(url, entry.checksum, Path(url).name, folder, downloader=fetch)
            except (requests.RequestException, ValueError) as error:
                raise RecuncError(
                    f"{entry.label} could not be downloaded from {url}: {_cause(error)}. "
                    f"Try again, set RECUNC_MIRROR, or fetch it yourself and {supply}."
                ) from error
    return Path(path) if len(entry.downloads) == 1 else folder


def _cause(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered with status {error.response.status_code}"
    if isinstance(error, requests.exceptions.SSLError):
        return "its certificate was not accepted (behind a proxy, set REQUESTS_CA_BUNDLE)"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection was cut"
    if isinstance(error, requests.RequestException):
        return "the server could not be reached"
    return "the file does not have the published checksum"


def _open_catalogue(
    store: Store, source: str, options: ReadOptions, name: str | None, progress: Reporter
) -> Dataset:
    """Open a public dataset. The user's own copy or an earlier download spares a download."""
    whole = [d for d in list_datasets(store) if d.catalogue == source and not d.filtered]
    whole = [dataset for dataset in whole if dataset.log or source not in BUNDLED]
    whole.sort(key=lambda dataset: dataset.name != source)
    if whole and options.stated <= REFINEMENTS | {"layout"} and whole[0].is_sound():
        return _refined(whole[0], options, name)
    if source not in BUNDLED and not CATALOGUE[source].downloads and named_entry(store, source):
        supplied = named_dataset(store, source)
        supplied.load()  # reports damage, which only the user's own copy can repair
        return _refined(supplied, options, name)

    def fetch() -> Dataset:
        if source in BUNDLED:
            return _import(store, BUNDLED[source](), options, name, progress, source)
        laid_out = options.model_copy(update={"layout": source})
        path = _download(store, source, progress)
        try:
            return _import(store, path, laid_out, name, progress, source)
        except RecuncError:
            if not options.stated:  # a file with no checksum may be a proxy's page of errors
                store.entry("downloads", source).delete()
            raise

    return _once(store, source, options, name, fetch)


def _refined(base: Dataset, options: ReadOptions, name: str | None) -> Dataset:
    """Return a stored dataset with any further filters and titles that the options give."""
    as_before = {n for n in RULES if getattr(options, n) == getattr(base.reading, n)}
    if unusable := sorted(options.stated - REFINEMENTS - as_before - {"layout"}):
        raise RecuncError(
            f"'{base.name}' has already been read, so {option(unusable[0])} cannot apply. Give "
            "the path of its file in place of its name."
        )
    if not options.stated & REFINEMENTS:
        return base

    def derive() -> Dataset:
        return store_dataset(
            base.store,
            passing(titled(base.load(), options.items), options.filters),
            name or (f"{base.name}-filtered" if options.filters else base.name),
            events=titled(base.events(), options.items) if base.log else None,
            filters=(base.log.filters if base.log else ()) + options.filters,
            name_matters=bool(name) or not options.filters,
            catalogue=base.catalogue,
            filtered=base.filtered or bool(options.filters),
        )

    derived = _once(base.store, f"{base.entry.key}-{base.edition}", options, name, derive)
    return replace(derived, target=base.target or derived.target)


def _once(
    store: Store,
    source: str | Path,
    options: ReadOptions,
    name: str | None,
    make: Callable[[], Dataset],
) -> Dataset:
    """Return what the unchanged source gave before, or else `make` it in one process only."""
    with reading_files(Path(source).name):
        files = {str(file): file.stat() for file in source_files(source, options) if file.exists()}
    states = [(f, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for f, s in files.items()]
    # A file gives other events once one of its users is forgotten.
    forgotten = forgotten_hashes(store) if isinstance(source, Path) else []
    stamp = content_key(str(source), options.model_dump(mode="json"), name, states, *forgotten)
    note = store.root / "sources" / f"{stamp}.json"

    def known() -> Dataset | None:
        with suppress(OSError, ValueError, TypeError, RecuncError):
            stored_as, edition = json.loads(note.read_bytes())
            dataset = named_dataset(store, stored_as)
            if dataset.fingerprint + dataset.edition == edition and dataset.is_sound():
                return dataset
        return None

    if dataset := known():
        return dataset
    with store.locked(f"source-{stamp}"):
        if dataset := known():
            return dataset
        dataset = make()
        store.write_text(note, json.dumps([dataset.name, dataset.fingerprint + dataset.edition]))
        return dataset


def _import(
    store: Store,
    source: Table,
    options: ReadOptions,
    name: str | None,
    progress: Reporter,
    asked_for: str | None = None,
) -> Dataset:
    events, recognised = read_source(source, options, progress)
    catalogue = asked_for or recognised
    # A catalogue name that was read with other columns must not stand in for the plain one.
    changes = options.stated - {"items", "layout"} if asked_for else set()
    is_part = bool(changes or options.filters)
    usual = catalogue or (plain_stem(source) if isinstance(source, Path) else "data")
    if url := database_url(source):
        usual = options.table or database_name(url)
    name_matters = bool(name)
    name = name or (f"{usual}-filtered" if is_part else usual)
    events = without_forgotten(store, name, events, progress, is_public=bool(catalogue))
    if not len(events):
        raise RecuncError("Every user of this source was forgotten, so nothing is left to import.")
    for warning in events.warnings:
        progress(Progress(warning, is_warning=True))
    progress(Progress("Storing the dataset"))
    data = passing(events.interactions(), options.filters)
    list(side_by_side(attrgetter("fingerprint"), [events, data]))  # each is kept once made
    return store_dataset(
        store,
        data,
        name,
        events=events,
        filters=options.filters,
        name_matters=name_matters,
        catalogue=catalogue,
        filtered=is_part,
    )
