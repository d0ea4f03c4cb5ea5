"""The sidebar's choice of data and method. It lives in the URL, so a view can be sent as a link."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st

from pages.widgets.display import PAGES_FOLDER, problem
from pages.widgets.links import linked_select
from pages.widgets.parameters import parameter
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import AP_LABELS, LONGEST_LIST, USUAL_K, APVariant
from recunc_core.jobs.presets import queue_demo
from recunc_core.models.external import External
from recunc_core.models.registry import MODELS
from recunc_core.present.words import PROTOCOL_LABELS
from recunc_core.runs.methods import Configured
from recunc_core.runs.planning import plan_run, plan_split
from recunc_core.specs import (
    MOST_SEED,
    RunSpec,
    Sampling,
    SplitSpec,
)
from recunc_core.store.datasets import Dataset, list_datasets
from recunc_core.store.entries import Store
from recunc_core.store.importing import open_dataset
from recunc_core.store.lists import lists_for
from recunc_core.store.runs import RunRecord, comparable_records
from recunc_core.store.splits import given_protocols
from recunc_core.uncertainty.registry import ESTIMATORS

PENDING = "pending choice"
PROTOCOL_HELP = (
    "How part of the data is hidden, to judge the lists. **Random holdout** hides a fifth of each "
    "user's items. **Leave one out** hides one popular item a user. **By time** hides the last "
    "fifth of all interactions."
)
AP_HELP = (
    "Average precision sums the precision at each hit. Papers and libraries divide that sum by "
    "different things, so their MAP figures differ. Changing this retrains nothing."
)


@dataclass(frozen=True)
class Selection:
    dataset: Dataset
    split: SplitSpec
    k: int
    ap: APVariant
    choice: RunSpec | RecuncError

    @property
    def store(self) -> Store:
        return self.dataset.store

    def records(self) -> list[RunRecord]:
        """The finished runs that can be compared with the chosen one."""
        return comparable_records(self.store, self.split, self.k)

    @property
    def spec(self) -> RunSpec:
        """Pages that need no method still work while the parameters are wrong."""
        if isinstance(self.choice, RecuncError):
            raise self.choice
        return self.choice


def current() -> Selection:
    selection: Selection = st.session_state["selection"]
    return selection


def choose(page: str | None = None, **values: Any) -> None:
    """Change widgets, by key, and draw this page again or go to another."""
    st.session_state[PENDING] = values
    if page:
        st.switch_page(PAGES_FOLDER / f"{page}.py")
    st.rerun()


def choose_run(dataset: Dataset, spec: RunSpec, page: str | None = None) -> None:
    values = {f"{spec.model}.{name}": value for name, value in spec.settings.items()}
    values |= {f"{spec.estimator}.{name}": value for name, value in spec.sampling}
    values |= {"protocol": spec.split.protocol, "seed": spec.seed, "k": spec.k}
    values["split_seed"] = None if spec.model_seed is None else spec.split.seed
    choose(page, dataset=dataset.name, model=spec.model, estimator=spec.estimator, **values)


def draw_selectors() -> None:
    st.session_state.update(st.session_state.pop(PENDING, {}))
    dataset = _dataset()
    main = st.container()
    method_panel, split_panel = st.expander("Parameters"), st.expander("Evaluation")
    with split_panel:
        given = {key: f"File: {name}" for key, name in given_protocols(dataset).items()}
        protocol = linked_select("Protocol", "protocol", PROTOCOL_LABELS | given, PROTOCOL_HELP)
        seed = st.number_input(
            "Seed", 0, MOST_SEED, key="seed", bind="query-params", help="Fixes all randomness."
        )
        split_seed = st.number_input(
            "Split seed",
            0,
            MOST_SEED,
            None,
            key="split_seed",
            bind="query-params",
            placeholder="The same",
            help="Fixes the split alone, so that models of several seeds can be compared on it.",
        )
        k = st.number_input("List length", 1, LONGEST_LIST, USUAL_K, key="k", bind="query-params")
        ap = linked_select("Variant of MAP", "ap", AP_LABELS, AP_HELP)
    split = plan_split(dataset, protocol, seed if split_seed is None else split_seed)
    choice: RunSpec | RecuncError
    try:
        choice = plan_run(dataset, split, *_method(dataset, main, method_panel), k=k, seed=seed)
    except RecuncError as error:
        choice = error
    st.session_state["selection"] = Selection(dataset, split, k, ap, choice)


def _dataset() -> Dataset:
    store = Store.default()
    datasets = {dataset.name: dataset for dataset in list_datasets(store)}
    try:
        if not any(dataset.catalogue == "sample" for dataset in datasets.values()):
            sample = open_dataset(store, "sample")
            datasets[sample.name] = sample
        queue_demo(store)
    except RecuncError as error:
        if not datasets:
            raise
        problem(error.message)
    names = sorted(datasets, key=lambda name: datasets[name].catalogue != "sample")
    help_text = "Bring your own on the Data page."
    return datasets[linked_select("Dataset", "dataset", {name: name for name in names}, help_text)]


def _method(dataset: Dataset, main: Any, panel: Any) -> tuple[str, str, dict[str, Any]]:
    outside = {lists.key: lists.name for lists in lists_for(dataset)}
    models = {n: m for n, m in MODELS.items() if m is not External or outside}
    with main:
        model = linked_select("Model", "model", *_labels_and_help("What makes the lists.", models))
    if MODELS[model] is External:
        with main:
            params = {"lists": linked_select("Lists", "external.lists", outside)}
    else:
        with panel:
            fields = MODELS[model].settings_type.model_fields
            params = {name: parameter(f"{model}.{name}", name, f) for name, f in fields.items()}
    configured = Configured.of(dataset, model, params)

    purpose = "What says how far to trust each recommendation. Only those that suit the model show."
    with main:
        options = _labels_and_help(
            purpose, {name: ESTIMATORS[name] for name in configured.estimators}
        )
        estimator = linked_select("Uncertainty estimator", "estimator", *options)
    with panel:
        for name in configured.sampling_choices(ESTIMATORS[estimator]):
            default = configured.usual_members(ESTIMATORS[estimator]) if name == "members" else None
            field = Sampling.model_fields[name]
            params[name] = parameter(f"{estimator}.{name}", name, field, default)
        if not params or MODELS[model] is External:
            st.caption("This model has no parameters.")
    return model, estimator, params


def _labels_and_help(purpose: str, methods: Mapping[str, Any]) -> tuple[dict[str, str], str]:
    lines = [f"- **{method.label}**: {method.description}" for method in methods.values()]
    return {name: method.label for name, method in methods.items()}, "\n".join(
        [purpose, "", *lines]
    )
