"""What the server keeps in memory between page views, for all visitors."""

from typing import Any

import streamlit as st

from recunc_core.data.interactions import Interactions
from recunc_core.data.splits import Split
from recunc_core.models.base import Model
from recunc_core.serving.explanations import load_models
from recunc_core.specs import RunSpec, SplitSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Store
from recunc_core.store.runs import Run, RunRecord, load_run
from recunc_core.store.splits import open_split

BY_REPR: dict[Any, Any] = {SplitSpec: repr, RunSpec: repr, Store: repr}
BY_REPR[Dataset] = lambda dataset: f"{dataset.entry} {dataset.edition}"


@st.cache_resource(max_entries=3, show_spinner="Opening the data", hash_funcs=BY_REPR)
def data_of(dataset: Dataset) -> Interactions:
    return dataset.load()


@st.cache_resource(max_entries=3, show_spinner=False, hash_funcs=BY_REPR)
def split_of(dataset: Dataset, spec: SplitSpec) -> Split:
    return open_split(dataset, spec)


@st.cache_resource(
    max_entries=6,
    show_spinner=False,
    hash_funcs=BY_REPR | {RunRecord: lambda record: (record.spec.run_id, record.finished)},
)
def run_of(store: Store, record: RunRecord) -> Run:
    return load_run(store, record.spec)


@st.cache_resource(max_entries=2, show_spinner="Loading the model", hash_funcs=BY_REPR)
def models_of(dataset: Dataset, spec: RunSpec) -> list[Model[Any]]:
    return load_models(dataset.store, spec, split_of(dataset, spec.split))
