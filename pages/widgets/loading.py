"""What the server keeps in memory between page views, for all visitors."""

from typing import Any

import streamlit as st

from recunc_core.data.interactions import Interactions
from recunc_core.data.splits import Split
from recunc_core.models.base import Model
from recunc_core.serving.explanations import load_models
from recunc_core.specs import RunSpec, SplitSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import Run, RunRecord, load_run
from recunc_core.store.splits import load_split


@st.cache_resource(max_entries=3, show_spinner="Opening the data")
def data_of(dataset: Dataset) -> Interactions:
    return dataset.load()


@st.cache_resource(max_entries=3, show_spinner=False, hash_funcs={SplitSpec: repr})
def split_of(dataset: Dataset, spec: SplitSpec) -> Split:
    return load_split(data_of(dataset), spec.protocol, spec.seed)


@st.cache_resource(
    max_entries=6,
    show_spinner=False,
    hash_funcs={RunRecord: lambda record: (record.spec.run_id, record.finished)},
)
def run_of(record: RunRecord) -> Run:
    return load_run(record.spec)


@st.cache_resource(max_entries=2, show_spinner="Loading the model", hash_funcs={RunSpec: repr})
def models_of(dataset: Dataset, spec: RunSpec) -> list[Model[Any]]:
    return load_models(spec, split_of(dataset, spec.split))
