"""Bringing data in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from recunc_core.api.record import update_track_record
from recunc_core.data.events import Events
from recunc_core.data.kinds import chosen_kinds
from recunc_core.errors import RecuncError, option, readable_validation
from recunc_core.present.words import extension_sentence
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.reading.frames import as_frame
from recunc_core.reading.options import ReadOptions
from recunc_core.reading.sources import existing_path, read_like
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Store
from recunc_core.store.growing import extend, undo_extension
from recunc_core.store.importing import open_dataset
from recunc_core.store.stamps import source_files

Table: TypeAlias = str | Path | pd.DataFrame
Data: TypeAlias = Table | Dataset
Kinds: TypeAlias = str | Sequence[str]


def load(
    data: Data,
    *,
    name: str | None = None,
    extends: str | Dataset | None = None,
    target: Kinds | None = None,
    progress: Reporter = silent,
    **options: Any,
) -> Dataset:
    """Read and store a catalogue name, file, folder, archive, database, table or sparse matrix.

    With `extends`, its events are added to that stored dataset.
    """
    with readable_validation(options=True):
        reading = ReadOptions(**options)
    store, source = Store.default(), data if isinstance(data, Data) else as_frame(data)
    if extends is None:
        dataset = open_dataset(store, source, reading, name, progress)
    else:
        dataset = _extended(store, _name_of(extends), source, reading, progress)
    update_track_record(dataset, tell=progress)
    path = existing_path(source) if isinstance(source, str | Path) else None
    read_before = source.inputs if isinstance(source, Dataset) else ()
    dataset = replace(dataset, inputs=(*read_before, *source_files(path, reading)))
    return replace(dataset, target=chosen_kinds(target, dataset.kinds)) if target else dataset


def undo(data: str | Dataset) -> Dataset:
    """Take back the latest extension of a stored dataset."""
    dataset = undo_extension(Store.default(), _name_of(data))
    update_track_record(dataset)
    return dataset


def _name_of(data: str | Dataset) -> str:
    return data if isinstance(data, str) else data.name


def _extended(
    store: Store, name: str, source: Data, options: ReadOptions, tell: Reporter
) -> Dataset:
    def read(dataset: Dataset, older: Events) -> Events:
        if options.timezone not in (None, dataset.timezone):
            raise RecuncError(
                f"The times of '{name}' are in {dataset.timezone or 'no named zone'}, and so must "
                f"the new ones be. Leave out {option('timezone')}, or import the whole log with it."
            )
        if isinstance(source, Dataset):
            return source.events()
        return read_like(source, older, dataset.reading, options, tell)

    dataset = extend(store, name, read, tell)
    assert dataset.extension is not None
    tell(Progress(extension_sentence(dataset.extension), is_news=True))
    return dataset
