"""Bringing data in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from recunc_core.api.exporting import update_track_record
from recunc_core.data.kinds import chosen_kinds
from recunc_core.errors import readable_validation
from recunc_core.progress import Reporter, silent
from recunc_core.reading.frames import as_frame
from recunc_core.reading.options import ReadOptions
from recunc_core.reading.sources import read_like
from recunc_core.store.datasets import Dataset, named_dataset
from recunc_core.store.entries import Store
from recunc_core.store.growing import extend
from recunc_core.store.importing import open_dataset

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
    """Read and store a catalogue name, file, folder, archive, table or sparse matrix.

    With `extends`, its events are added to that stored dataset.
    """
    with readable_validation(options=True):
        reading = ReadOptions(**options)
    store, source = Store.default(), data if isinstance(data, Data) else as_frame(data)
    if extends is None:
        dataset = open_dataset(store, source, reading, name, progress)
    else:
        older = named_dataset(store, extends if isinstance(extends, str) else extends.name)
        if isinstance(source, Dataset):
            newer = source.events()
        else:
            newer = read_like(source, older.load(), older.reading, reading, progress)
        dataset = extend(older, newer, progress)
    update_track_record(dataset)
    return replace(dataset, target=chosen_kinds(target, dataset.kinds)) if target else dataset
