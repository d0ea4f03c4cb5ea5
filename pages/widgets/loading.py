"""What the server keeps in memory between page views, for all visitors."""

from contextlib import suppress
from typing import Any

import pandas as pd
import streamlit as st

from recunc_core.data.events import Events
from recunc_core.data.horizons import USUAL_HORIZONS, Horizons
from recunc_core.data.ids import IdIndex
from recunc_core.data.interactions import Interactions
from recunc_core.data.splits import Split
from recunc_core.data.windows import duration_of, spelled
from recunc_core.errors import RecuncError, TooLittleDataError
from recunc_core.models.base import Model
from recunc_core.runs.pipeline import require_enough
from recunc_core.runs.planning import plan_rolling, plan_split
from recunc_core.serving.explanations import load_models
from recunc_core.serving.search import searchable
from recunc_core.specs import RunSpec, SplitSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Store
from recunc_core.store.logs import open_log
from recunc_core.store.runs import Run, RunRecord, load_run
from recunc_core.store.splits import open_split

KEYS: dict[Any, Any] = {
    SplitSpec: repr,
    RunSpec: repr,
    Store: repr,
    Dataset: lambda dataset: f"{dataset.entry} {dataset.edition}",
    RunRecord: lambda record: (record.spec.run_id, record.finished),
}


@st.cache_resource(max_entries=3, show_spinner="Opening the data", hash_funcs=KEYS)
def data_of(dataset: Dataset) -> Interactions:
    return dataset.load()


@st.cache_resource(max_entries=2, show_spinner="Opening the data", hash_funcs=KEYS)
def events_of(dataset: Dataset) -> Events:
    return dataset.events()


def names_of(dataset: Dataset, split: SplitSpec) -> IdIndex:
    return events_of(dataset) if split.rolling else data_of(dataset)


@st.cache_resource(max_entries=3, show_spinner=False, hash_funcs=KEYS)
def search_texts(dataset: Dataset, split: SplitSpec) -> "pd.Index[str]":
    return searchable(names_of(dataset, split))


@st.cache_resource(max_entries=3, show_spinner=False, hash_funcs=KEYS)
def split_of(dataset: Dataset, spec: SplitSpec) -> Split:
    return open_split(dataset, spec)


@st.cache_resource(max_entries=6, show_spinner=False, hash_funcs=KEYS)
def run_of(store: Store, record: RunRecord) -> Run:
    return load_run(store, record.spec)


@st.cache_resource(max_entries=2, show_spinner="Loading the model", hash_funcs=KEYS)
def models_of(dataset: Dataset, spec: RunSpec) -> list[Model[Any]]:
    return load_models(dataset.store, spec, split_of(dataset, spec.split))


@st.cache_resource(max_entries=50, show_spinner=False, hash_funcs=KEYS)
def obstacle_to(dataset: Dataset, spec: RunSpec) -> str | None:
    """Why training would be of no use."""
    try:
        require_enough(dataset, spec)
    except TooLittleDataError as error:
        return error.message
    return None


def _horizons(
    dataset: Dataset, target: tuple[str, ...], repeats: bool, until: str | None
) -> Horizons:
    rolling = plan_rolling("1d", repeats=repeats, until=until)
    return Horizons(*open_log(dataset, plan_split(dataset, target=target, rolling=rolling)))


@st.cache_resource(max_entries=50, show_spinner=False, hash_funcs=KEYS)
def checked_horizon(
    dataset: Dataset, target: tuple[str, ...], repeats: bool, until: str | None, horizon: str
) -> str:
    _horizons(dataset, target, repeats, until).require(duration_of(horizon, "horizon"))
    return horizon


@st.cache_resource(max_entries=50, show_spinner=False, hash_funcs=KEYS)
def workable_horizons(
    dataset: Dataset, target: tuple[str, ...], repeats: bool, until: str | None
) -> list[str]:
    with suppress(RecuncError):
        horizons = _horizons(dataset, target, repeats, until)
        return [spelled(horizon) for horizon in USUAL_HORIZONS if horizons.is_promising(horizon)]
    return []
