"""The sidebar's choice of data, protocol and method."""

from collections.abc import Mapping
from typing import Any, get_args

import streamlit as st
from pydantic.fields import FieldInfo

from pages.common import address
from pages.common.display import caption
from pages.common.messages import CONTROLS, problem, say, speak
from pages.common.selection import (
    OF_A_CAMPAIGN,
    OF_A_DATASET,
    Selection,
    horizon_offers,
    method_parameters,
    require_horizon,
)
from recunc_core import api
from recunc_core.data.reading.catalogue import BUNDLED
from recunc_core.data.times import ROLLING, USUAL_WINDOWS, Rolling, duration_of, spelled, time_of
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import AP_LABELS, LONGEST_LIST, USUAL_K
from recunc_core.jobs.queue import queue_demo
from recunc_core.models.registry import MODELS
from recunc_core.pipeline.planning import (
    ConfiguredModel,
    plan_run,
    plan_split,
)
from recunc_core.pipeline.protocols import protocol_type
from recunc_core.pipeline.request import RunRequest
from recunc_core.present.numbers import span
from recunc_core.present.wording import PROTOCOL_LABELS, wording_for
from recunc_core.shop.forecast.storage import stored_ids
from recunc_core.specs import MOST_SEED, Sampling, SplitSpec
from recunc_core.storage.datasets import Dataset, list_datasets
from recunc_core.storage.entries import Store
from recunc_core.storage.estimates import estimates_for
from recunc_core.storage.outside import given_protocols, lists_for
from recunc_core.uncertainty.estimators import ESTIMATORS

ACRONYMS = {"Kl": "KL"}


def parameter_label(name: str) -> str:
    return " ".join(ACRONYMS.get(word, word) for word in name.capitalize().split("_"))


def parameter(key: str, name: str, field: FieldInfo, default: Any = None) -> Any:
    label, default = parameter_label(name), field.default if default is None else default
    if field.annotation is bool:
        return address.toggle(label, key, default, field.description)
    if choices := get_args(field.annotation):
        labels = {choice: str(choice).capitalize() for choice in choices}
        return address.select(label, key, labels, field.description, default=default)
    if field.annotation is str:
        return address.text(label, key, placeholder=default, help=field.description) or default
    kind: type = int if field.annotation is int else float
    low, high = (
        next(
            (kind(getattr(rule, n)) for rule in field.metadata for n in names if hasattr(rule, n)),
            kind(end),
        )
        for names, end in ((("ge", "gt"), -1e9), (("le", "lt"), 1e9))
    )
    steps = {} if kind is int else {"step": float(f"{default / 10 or 0.01:.0e}"), "format": "%g"}
    return address.number(label, key, low, high, kind(default), help=field.description, **steps)


EXTERNAL = "external"
PARAMETERS = (
    *OF_A_DATASET,
    *("dataset", "model", "estimator", "protocol", "seed", "split_seed", "k", "ap"),
    *("horizon", "windows", "repeats", "active", "precision", "withhold", "appetite", "holdout"),
    *("hit_value", "message_cost", "cut", "order", "sort", "item_sort", "popularity", "measure"),
    *("min_chance", "uplift", "max_users", "rank_by", "new_items", "per_category", "wide"),
    *("by_chance", "preview", "campaign", "new_campaign", "rest"),
    *("mix", "paper", "paper_models", "published_on", "seeds", "tuned", "trials", "minutes", "run"),
    *("tour", "report_title", "report_runs"),
    *("user_view", "data_view", "runs_view", "embed", "embed_options", "status"),
)
PROTOCOL_HELP = (
    "How part of the past is hidden, to judge the lists. **Random holdout** hides a fifth of each "
    "user's items. **Leave one out** hides one popular item a user. **Leave five out** hides "
    "five, so that heavy users have no more to hit. **By time** hides the last fifth of all "
    "interactions. None of them forecasts; a horizon does."
)
HORIZON_HELP = (
    "How far ahead to forecast. With none, the papers' protocols hide a part of the past. The list "
    "has the usual horizons that this data can carry; type any other, such as 10 days."
)
REPEATS_HELP = "Without this, a list has only items that are new to its user."
AP_HELP = (
    "AP sums the share of hits so far, at each hit. Papers and libraries divide that sum by "
    "different things, so their MAP figures differ. Changing this retrains nothing."
)


def draw_selectors() -> None:
    asked = {key.removeprefix(OF_A_CAMPAIGN) for key in address.view()}
    if strangers := sorted(asked - {*PARAMETERS, *method_parameters()}):
        address.not_followed(f"There is no setting called '{strangers[0][:80]}'.")
    dataset = _dataset()
    above, main = st.container(), st.container()
    method_panel, panel = st.expander("Parameters"), st.expander("Evaluation")
    kinds = {kind: kind for kind in dataset.kinds}
    with above:
        target = (
            address.several(
                "Hits are", "target", kinds, placeholder=", ".join(dataset.target) or "Usual kinds"
            )
            if kinds
            else []
        )
    speak(wording_for(dataset, target))
    rolling = _rolling(dataset, target, above, panel)
    with panel:
        protocol = ROLLING if rolling else _protocol(dataset)
        seed = address.number("Seed", "seed", 0, MOST_SEED, 0, help="Fixes all randomness.")
        split_help = "Fixes the split alone, so that models of several seeds can be compared on it."
        split_seed = address.number(
            "Split seed",
            "split_seed",
            0,
            MOST_SEED,
            None,
            placeholder="The same",
            help=split_help,
        )
        k = address.number("List length", "k", 1, LONGEST_LIST, USUAL_K)
        ap = address.select("Variant of MAP", "ap", AP_LABELS, AP_HELP)
    split_seed = seed if split_seed is None else split_seed
    split = plan_split(dataset, protocol, split_seed, target=target, rolling=rolling)
    try:
        choice: Any = plan_run(
            dataset, split, *_method(dataset, split, main, method_panel), k=k, seed=seed
        )
        if rolling:
            require_horizon(dataset, tuple(target), rolling)
    except RecuncError as error:
        choice = error
    st.session_state["selection"] = Selection(dataset, split, k, ap, choice)


def _dataset() -> Dataset:
    store = Store.default()
    datasets = {dataset.name: dataset for dataset in list_datasets(store)}
    try:
        if not any(dataset.catalogue == "sample" and dataset.log for dataset in datasets.values()):
            sample = api.load("sample")
            datasets[sample.name] = sample
        queue_demo(store)
    except RecuncError as error:
        if not datasets:
            raise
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


def _protocol(dataset: Dataset) -> str:
    unusable = {ROLLING} | (set() if dataset.has_times else {"temporal"})
    usual = {name: label for name, label in PROTOCOL_LABELS.items() if name not in unusable}
    given = {key: f"File: {name}" for key, name in given_protocols(dataset).items()}
    return str(address.select("Protocol", "protocol", usual | given, PROTOCOL_HELP))


def _rolling(dataset: Dataset, target: list[str], above: Any, panel: Any) -> Rolling | None:
    if not (dataset.has_times and dataset.log) and not address.value("horizon"):
        return None
    horizon = address.parsed("horizon", "horizon", lambda texts: _horizon(dataset, texts[-1]), "")
    until = ""
    if horizon:
        speak(wording_for(dataset, target, duration_of(horizon, "horizon")))
        with panel:
            until = address.text(
                "Until",
                "until",
                lambda text: time_of(text, "until"),
                placeholder="2024-01-31",
                help="Ignore events from this date on.",
            )
    offers = horizon_offers(dataset, tuple(target), until or None)
    lengths = sorted({duration_of(each, "horizon") for each in [*offers, horizon] if each})
    labels = {"": "None"} | {spelled(length): span(length) for length in lengths}
    with above.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Horizon",
            list(labels),
            list(labels).index(horizon),
            format_func=lambda each: labels.get(each, each),
            help=HORIZON_HELP,
            accept_new_options=True,
            **address.linked("horizon", horizon, "", clears=("protocol", "user_view")),
        )
        if horizon:
            usual = offers.get(horizon, bool(offers) and all(offers.values()))
            repeats = address.toggle(CONTROLS["repeats"], "repeats", usual, REPEATS_HELP)
    if not horizon:
        return None
    with panel:
        windows = address.number(
            "Windows", "windows", 1, 200, USUAL_WINDOWS, help="Past windows to report."
        )
        active = address.text(
            "Active",
            "active",
            lambda text: RunRequest.of(horizon=horizon, active=text),
            placeholder="Everybody; or 180d",
            help="Only users seen this recently get lists.",
        )
        closed = address.text(
            "Closed",
            "closed",
            lambda text: RunRequest.of(horizon=horizon, closed=text),
            placeholder="2024-12-24..2025-01-02",
            help="Days with no trade, between commas. Without any, last year's closures are "
            "expected again; type none if they will not be.",
        )
    rolling = RunRequest.of(
        horizon=horizon,
        windows=windows,
        repeats=repeats,
        active=active or None,
        until=until or None,
        closed=closed,
    ).rolling
    assert rolling is not None
    stock = address.parsed(
        "only_items", "items in stock", lambda texts: stored_ids(dataset.store, texts[-1]), None
    )
    if stock is None:
        return rolling
    above.button(
        say(f"Only {len(stock):,} items in stock"),
        on_click=address.change,
        kwargs={"only_items": None},
        icon=":material/close:",
    )
    return rolling.model_copy(update={"stock": address.value("only_items")})


def _horizon(dataset: Dataset, typed: str) -> str:
    """One that the log is too short or too quiet for stays chosen, and the page says why."""
    if not (length := duration_of(typed, "horizon")):
        raise RecuncError("A horizon must be an hour or more.")
    plan_split(dataset, rolling=Rolling(horizon=length))  # refuses data without times
    return spelled(length)


def _method(
    dataset: Dataset, split: SplitSpec, main: Any, panel: Any
) -> tuple[str, str, dict[str, Any]]:
    outside = {lists.key: lists.name for lists in lists_for(dataset, dated=bool(split.rolling))}
    models = {
        name: model
        for name, model in MODELS.items()
        if (outside or name != EXTERNAL) and (split.rolling or not model.needs_horizon)
    }
    with main:
        options = _labels_and_help("What makes the lists.", models)
        model = address.select(
            "Model", "model", *options, default=protocol_type(split).default_model
        )
    if model == EXTERNAL:
        with main:
            # With no default, the link always names the lists, whatever is imported later.
            if not address.value("external.lists"):
                address.complete(**{"external.lists": next(iter(outside))})
            params = {"lists": address.select("Lists", "external.lists", outside, default="")}
    else:
        with panel:
            fields = MODELS[model].settings_type.model_fields
            params = {name: parameter(f"{model}.{name}", name, f) for name, f in fields.items()}
            params = {name: v for name, v in params.items() if v != fields[name].default}
    configured = ConfiguredModel.of(dataset, model, params)

    stored = estimates_for(dataset.store, split, model, configured.settings.model_dump())
    suitable = [*configured.estimators_for(split), *(each.estimator for each in stored)]

    purpose = "What says how far to trust each recommendation. Only those that suit the model show."
    with main:
        options = _labels_and_help(purpose, {name: ESTIMATORS[name] for name in suitable})
        estimator = address.select("Uncertainty estimator", "estimator", *options)
        names = {
            each.entry.key: each.name or ESTIMATORS[estimator].label
            for each in stored
            if each.estimator == estimator
        }
        if names:
            key = f"{estimator}.estimate"
            address.keep_only(key, names)
            params["estimate"] = address.select("Computed in Python", key, names, default="")
            return model, estimator, params
    with panel:
        for name in configured.sampling_choices(ESTIMATORS[estimator]):
            default = configured.usual_members(ESTIMATORS[estimator]) if name == "members" else None
            field = Sampling.model_fields[name]
            params[name] = parameter(f"{estimator}.{name}", name, field, default)
        if model == EXTERNAL or not (params or fields):
            caption("This model has no parameters.")
    return model, estimator, params


def _labels_and_help(purpose: str, methods: Mapping[str, Any]) -> tuple[dict[str, str], str]:
    lines = [f"- **{method.label}**: {method.description}" for method in methods.values()]
    return {name: method.label for name, method in methods.items()}, "\n".join(
        [purpose, "", *lines]
    )
