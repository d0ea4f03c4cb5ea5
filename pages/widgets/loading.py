"""What the server keeps in memory between page views, for all visitors."""

from contextlib import suppress
from typing import Any

import streamlit as st

from recunc_core import api
from recunc_core.errors import RecuncError

KEYS: dict[Any, Any] = {
    api.RunSpec: repr,
    api.Dataset: lambda dataset: f"{dataset.entry} {dataset.edition}",
    api.RunRecord: lambda record: (record.spec.run_id, record.finished),
}
obstacle_to = st.cache_resource(max_entries=50, show_spinner=False, hash_funcs=KEYS)(
    api.obstacle_to
)


@st.cache_resource(max_entries=3, show_spinner="Opening the data", hash_funcs=KEYS)
def data_of(dataset: api.Dataset) -> api.Interactions:
    return dataset.load()


@st.cache_resource(
    max_entries=2, show_spinner="Replaying held-out users, once for this data", hash_funcs=KEYS
)
def new_users_of(dataset: api.Dataset) -> api.NewUsers:
    new_users = api.NewUsers(dataset)
    _ = new_users.model
    return new_users


@st.cache_resource(max_entries=4, show_spinner=False, hash_funcs=KEYS)
def result_of(dataset: api.Dataset, record: api.RunRecord) -> api.Explorer:
    return api.open_run(dataset, record.spec)


@st.cache_resource(max_entries=50, show_spinner=False, hash_funcs=KEYS)
def checked_horizon(
    dataset: api.Dataset, target: tuple[str, ...], repeats: bool, until: str | None, horizon: str
) -> str:
    api.horizons_of(dataset, target, repeats, until).require(api.duration_of(horizon, "horizon"))
    return horizon


@st.cache_resource(max_entries=50, show_spinner=False, hash_funcs=KEYS)
def workable_horizons(
    dataset: api.Dataset, target: tuple[str, ...], repeats: bool, until: str | None
) -> list[str]:
    with suppress(RecuncError):
        return api.horizons_of(dataset, target, repeats, until).workable()
    return []
