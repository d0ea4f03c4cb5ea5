"""The sidebar's choice of data, protocol and method."""

from collections.abc import Mapping
from typing import Any, get_args

import streamlit as st
from pydantic.fields import FieldInfo
from streamlit.delta_generator import DeltaGenerator

from pages.common import address
from pages.common.display import caption
from pages.common.messages import problem, speak
from pages.common.selection import OF_A_DATASET, Selection
from pages.shop.horizon import ask_forecast, require_horizon
from recunc_core import api
from recunc_core.data.reading.catalogue import BUNDLED
from recunc_core.data.times import ROLLING
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import AP_LABELS, LONGEST_LIST, USUAL_K
from recunc_core.models.registry import MODELS
from recunc_core.pipeline.planning import ConfiguredModel, plan_run, plan_split
from recunc_core.pipeline.protocols import protocol_type
from recunc_core.present.wording import PROTOCOL_LABELS, wording_for
from recunc_core.specs import MOST_SEED, RunSpec, Sampling, SplitSpec
from recunc_core.storage.datasets import Dataset, list_datasets
from recunc_core.storage.entries import Store
from recunc_core.storage.estimates import estimates_for
from recunc_core.storage.outside import given_protocols, lists_for
from recunc_core.uncertainty.estimators import ESTIMATORS

ACRONYMS = {"Kl": "KL"}
EXTERNAL = "external"
UNBOUNDED = 1e9
PROTOCOL_HELP = (
    "How part of the past is hidden, to judge the lists. **Random holdout** hides a fifth of each "
    "user's items. **Leave one out** hides one popular item a user. **Leave five out** hides "
    "five, so that heavy users have no more to hit. **By time** hides the last fifth of all "
    "interactions. None of them forecasts; a horizon does."
)
SPLIT_HELP = "Fixes the split alone, so that models of several seeds can be compared on it."
AP_HELP = (
    "AP sums the share of hits so far, at each hit. Papers and libraries divide that sum by "
    "different things, so their MAP figures differ. Changing this retrains nothing."
)


def draw_selectors() -> None:
    """Draw the sidebar's controls, and keep their choices for `selection.current`."""
    dataset = _ask_dataset()
    top = st.container()
    method = st.container()
    parameters = st.expander("Parameters")
    evaluation = st.expander("Evaluation")

    target = []
    if dataset.kinds:
        kinds = {kind: kind for kind in dataset.kinds}
        with top:
            usual = ", ".join(dataset.target) or "Usual kinds"
            target = address.several("Hits are", "target", kinds, usual)
    speak(wording_for(dataset, target))
    rolling = ask_forecast(dataset, target, top, evaluation)
    with evaluation:
        protocol = ROLLING if rolling else _ask_protocol(dataset)
        seed = address.number("Seed", "seed", 0, MOST_SEED, 0, help="Fixes all randomness.")
        split_seed = address.number("Split seed", "split_seed", 0, MOST_SEED, seed, help=SPLIT_HELP)
        k = address.number("List length", "k", 1, LONGEST_LIST, USUAL_K)
        ap = address.select("Variant of MAP", "ap", AP_LABELS, AP_HELP)
    split = plan_split(dataset, protocol, split_seed, target=target, rolling=rolling)

    choice: RunSpec | RecuncError
    try:
        model, estimator, params = _ask_method(dataset, split, method, parameters)
        choice = plan_run(dataset, split, model, estimator, params, k=k, seed=seed)
        if rolling:
            require_horizon(dataset, tuple(target), rolling)
    except RecuncError as error:
        choice = error
    st.session_state["selection"] = Selection(dataset, split, k, ap, choice)


def parameter_label(name: str) -> str:
    return " ".join(ACRONYMS.get(word, word) for word in name.capitalize().split("_"))


def _ask_dataset() -> Dataset:
    """Return the chosen dataset. The sample is always among them."""
    datasets = {dataset.name: dataset for dataset in list_datasets(Store.default())}
    try:
        if not any(dataset.catalogue == "sample" and dataset.log for dataset in datasets.values()):
            sample = api.load("sample")
            datasets[sample.name] = sample
    except RecuncError as error:
        problem(error.message)
    names = sorted(datasets, key=lambda name: datasets[name].catalogue != "sample")
    options = {name: name for name in [*names, *BUNDLED]}
    clears = *OF_A_DATASET, "horizon", "repeats"
    name = address.select(
        "Dataset", "dataset", options, "Bring your own on the Data page.", clears=clears
    )
    if name in datasets:
        return datasets[name]
    with st.spinner("Opening the data"):
        return api.load(name)


def _ask_protocol(dataset: Dataset) -> str:
    unusable = {ROLLING} | (set() if dataset.has_times else {"temporal"})
    usual = {name: label for name, label in PROTOCOL_LABELS.items() if name not in unusable}
    given = {key: f"File: {name}" for key, name in given_protocols(dataset).items()}
    return str(address.select("Protocol", "protocol", usual | given, PROTOCOL_HELP))


def _ask_method(
    dataset: Dataset, split: SplitSpec, main: DeltaGenerator, panel: DeltaGenerator
) -> tuple[str, str, dict[str, Any]]:
    """Return the model, the estimator and their parameters, which are drawn in `panel`."""
    outside = {lists.key: lists.name for lists in lists_for(dataset, dated=bool(split.rolling))}
    models = {
        name: model
        for name, model in MODELS.items()
        if (outside or name != EXTERNAL) and (split.rolling or not model.needs_horizon)
    }
    with main:
        usual = protocol_type(split).default_model
        model = _ask_one_of("Model", "model", models, "What makes the lists.", usual)
    fields = {} if model == EXTERNAL else MODELS[model].settings_type.model_fields
    params = {}
    with panel:
        for name, field in fields.items():
            chosen = _ask_parameter(model, name, field)
            if chosen != field.default:
                params[name] = chosen
    if model == EXTERNAL:
        # With no default, the link always names the lists, whatever is imported later.
        if not address.value("external.lists"):
            address.complete(**{"external.lists": next(iter(outside))})
        with main:
            params["lists"] = address.select("Lists", "external.lists", outside, default="")
    configured = ConfiguredModel.of(dataset, model, params)

    purpose = "What says how far to trust each recommendation. Only those that suit the model show."
    stored = estimates_for(dataset.store, split, model, configured.settings.model_dump())
    names = [*configured.estimators_for(split), *(each.estimator for each in stored)]
    suitable = {name: ESTIMATORS[name] for name in names}
    with main:
        estimator = _ask_one_of("Uncertainty estimator", "estimator", suitable, purpose)
        estimates = {
            each.entry.key: each.name or suitable[estimator].label
            for each in stored
            if each.estimator == estimator
        }
        if estimates:
            key = f"{estimator}.estimate"
            address.keep_only(key, estimates)
            params["estimate"] = address.select("Computed in Python", key, estimates, default="")
            return model, estimator, params
    with panel:
        for name in configured.sampling_choices(suitable[estimator]):
            default = configured.usual_members(suitable[estimator]) if name == "members" else None
            params[name] = _ask_parameter(estimator, name, Sampling.model_fields[name], default)
        if model == EXTERNAL or not (params or fields):
            caption("This model has no parameters.")
    return model, estimator, params


def _ask_one_of(
    label: str, key: str, methods: Mapping[str, Any], purpose: str, default: str | None = None
) -> str:
    """Ask for a model or an estimator, with help that describes each."""
    labels = {name: method.label for name, method in methods.items()}
    lines = [f"- **{method.label}**: {method.description}" for method in methods.values()]
    help_text = "\n".join([purpose, "", *lines])
    return str(address.select(label, key, labels, help_text, default=default))


def _ask_parameter(method: str, name: str, field: FieldInfo, default: Any = None) -> Any:
    """Draw the widget that suits a setting's type and range, and return its value."""
    label = parameter_label(name)
    key = f"{method}.{name}"
    if default is None:
        default = field.default
    if field.annotation is bool:
        return address.toggle(label, key, default, field.description)
    if choices := get_args(field.annotation):
        labels = {choice: str(choice).capitalize() for choice in choices}
        return address.select(label, key, labels, field.description, default=default)
    if field.annotation is str:
        return address.text(label, key, placeholder=default, help=field.description) or default
    kind: type = int if field.annotation is int else float
    rules = {rule: getattr(each, rule) for each in field.metadata for rule in each.__slots__}
    low = kind(rules.get("ge", rules.get("gt", -UNBOUNDED)))
    high = kind(rules.get("le", rules.get("lt", UNBOUNDED)))
    steps = {}
    if kind is float:
        tenth = default / 10 or 0.01
        steps = {"step": float(f"{tenth:.0e}"), "format": "%g"}
    return address.number(label, key, low, high, kind(default), help=field.description, **steps)
