"""A dataset's model of short profiles in the cache. Every run on the dataset shares it."""

from contextlib import suppress

from recunc_core.cold_start.model import REVISION, ProfileModel
from recunc_core.identity import content_key
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import DamagedEntryError, Entry

FOLDER = "profiles"


def _entry(dataset: Dataset) -> Entry:
    # The edition covers the genres, which the chances depend on.
    return dataset.store.entry(FOLDER, content_key(dataset.fingerprint, dataset.edition, REVISION))


def find_profile_model(dataset: Dataset) -> ProfileModel | None:
    """None where it is missing or damaged."""
    entry = _entry(dataset)
    with suppress(DamagedEntryError), entry.reading():
        return ProfileModel.from_arrays(entry.arrays("model"))
    return None


def save_profile_model(dataset: Dataset, model: ProfileModel) -> None:
    about = {"data": dataset.fingerprint, "name": "short profiles"}
    _entry(dataset).write(about, model=model.to_arrays())
