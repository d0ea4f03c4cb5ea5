"""What the server keeps in memory between page views, for all visitors."""

from contextlib import suppress
from typing import Any

import streamlit as st

from recunc_core import api
from recunc_core.errors import RecuncError

KEYS: dict[Any, Any] = {
    api.RunSpec: repr,
    api.Rolling: repr,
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
def require_horizon(dataset: api.Dataset, target: tuple[str, ...], rolling: api.Rolling) -> None:
    until = None if rolling.until is None else api.iso(rolling.until)
    api.horizons_of(dataset, target, rolling.repeats, until).require(rolling.horizon)


@st.cache_resource(max_entries=50, show_spinner=False, hash_funcs=KEYS)
def horizon_offers(
    dataset: api.Dataset, target: tuple[str, ...], until: str | None = None
) -> dict[str, bool]:
    """The usual horizons that work, each with whether it needs repeats."""
    with suppress(RecuncError):
        return api.horizons_of(dataset, target, False, until).offers()
    return {}
