"""Fitting a dataset's model of short profiles, once."""

from recunc_core.cold_start.lists import genre_matrix
from recunc_core.cold_start.model import ProfileModel
from recunc_core.store.datasets import Dataset
from recunc_core.store.profiles import find_profile_model, save_profile_model


def profile_model(dataset: Dataset) -> ProfileModel:
    """The first use on a dataset replays held-out users, which takes some seconds."""
    if model := find_profile_model(dataset):
        return model
    data = dataset.load()
    model = ProfileModel.fit(data.matrix, genre_matrix(data.genres, data.shape[1]))
    save_profile_model(dataset, model)
    return model
