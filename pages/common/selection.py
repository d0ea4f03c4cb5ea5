"""What the sidebar has chosen, and the address of any other choice."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from pages.common import address
from pages.common.display import page_path
from recunc_core.data.events import Interactions
from recunc_core.data.times import Rolling
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import APVariant
from recunc_core.pipeline import protocols
from recunc_core.pipeline.request import RunRequest
from recunc_core.result import Result
from recunc_core.specs import RunSpec, Sampling, SplitSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import Store
from recunc_core.storage.runs import RunRecord, comparable_records, load_run

OF_A_USER = "place", "add", "remove"
"""The parameters that mean nothing for another user."""
OF_A_DATASET = (
    *("user", *OF_A_USER, "item", "answers", "new_item", "search", "area", "attributes"),
    *("only_items", "until", "closed", "target"),
)
"""The parameters that mean nothing for another dataset."""
OF_A_CAMPAIGN = "campaign."
"""Starts a campaign's parameters, so that those of other pages cannot change it."""
KEYS: dict[Any, Any] = {
    RunSpec: repr,
    Rolling: repr,
    Dataset: lambda dataset: f"{dataset.entry} {dataset.edition}",
    RunRecord: lambda record: (record.spec.run_id, record.finished),
}
"""How Streamlit's caches tell our objects apart."""


@dataclass(frozen=True)
class Selection:
    """The sidebar's choices. `choice` is the run, or the reason why they name none."""

    dataset: Dataset
    split: SplitSpec
    k: int
    ap: APVariant
    choice: RunSpec | RecuncError

    @property
    def store(self) -> Store:
        return self.dataset.store

    def records(self) -> list[RunRecord]:
        """Return the finished runs that can be compared with the chosen one."""
        return comparable_records(self.store, self.split, self.k)

    @property
    def spec(self) -> RunSpec:
        """The chosen run. Only a page that asks for it fails while the parameters are wrong."""
        if isinstance(self.choice, RecuncError):
            raise self.choice
        return self.choice


def current() -> Selection:
    selection: Selection = st.session_state["selection"]
    return selection


def address_of(dataset: Dataset, spec: RunSpec) -> dict[str, Any]:
    """Return the changes that make the present address open this run."""
    request = RunRequest.behind(spec)
    changes: dict[str, Any] = {key: None for key in address.view() if "." in key}
    if dataset != current().dataset:
        changes |= dict.fromkeys(OF_A_DATASET)
    for name, chosen in request.params.items():
        owner = spec.estimator if name in Sampling.model_fields else spec.model
        changes[f"{owner}.{name}"] = chosen
    changes |= dict.fromkeys(RunRequest.model_fields)
    changes |= request.model_dump(exclude={"params"}, exclude_defaults=True)
    if request.horizon:
        changes["repeats"] = request.repeats  # the sidebar's default depends on the data
    return changes | {"dataset": dataset.name}


def choose(page: str | None = None, /, **changes: Any) -> None:
    """Change the address, and draw this page again or go to another."""
    if page:
        st.switch_page(page_path(page), query_params=address.shared(**changes))
    address.change(**changes)
    st.rerun()


@st.cache_resource(max_entries=50, show_spinner=False, hash_funcs=KEYS)
def obstacle_to(dataset: Dataset, spec: RunSpec) -> str | None:
    """Return why the run cannot work on this data, if that is known beforehand."""
    return protocols.obstacle_to(dataset, spec)


@st.cache_resource(max_entries=3, show_spinner="Opening the data", hash_funcs=KEYS)
def data_of(dataset: Dataset) -> Interactions:
    return dataset.load()


@st.cache_resource(max_entries=4, show_spinner=False, hash_funcs=KEYS)
def result_of(dataset: Dataset, record: RunRecord) -> Result:
    return Result(load_run(dataset.store, record.spec), dataset)
