"""What the sidebar has chosen, and the address of any other choice."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from pages.widgets import address
from pages.widgets.display import PAGES_FOLDER
from recunc_core import api
from recunc_core.errors import RecuncError

OF_A_DATASET = (
    *(
        "user",
        "item",
        "picks",
        "answers",
        "new_item",
        "audience",
        "search",
        "page",
        "place",
        "compare",
        "shown_run",
        "calibrated_run",
        "external.lists",
        "report_users",
    ),
    *("only_items", "only_users", "exclude_items", "until", "closed", "target"),
)
"""The parameters that mean nothing for another dataset."""
OF_A_CAMPAIGN = "campaign."
"""Starts a campaign's parameters, so that those of a one-off mailing cannot change it."""


@dataclass(frozen=True)
class Selection:
    dataset: api.Dataset
    split: api.SplitSpec
    k: int
    ap: api.APVariant
    choice: api.RunSpec | RecuncError

    @property
    def store(self) -> api.Store:
        return self.dataset.store

    def records(self) -> list[api.RunRecord]:
        """The finished runs that can be compared with the chosen one."""
        return api.comparable_records(self.store, self.split, self.k)

    @property
    def spec(self) -> api.RunSpec:
        """Pages that need no method still work while the parameters are wrong."""
        if isinstance(self.choice, RecuncError):
            raise self.choice
        return self.choice


def current() -> Selection:
    selection: Selection = st.session_state["selection"]
    return selection


def method_parameters() -> list[str]:
    return [
        *(
            f"{name}.{field}"
            for name, m in api.MODELS.items()
            for field in m.settings_type.model_fields
        ),
        *(f"{name}.{field}" for name in api.ESTIMATORS for field in api.Sampling.model_fields),
    ]


def address_of(dataset: api.Dataset, spec: api.RunSpec) -> dict[str, Any]:
    """The changes that make the present address open this run."""
    split, rolling, is_other = spec.split, spec.split.rolling, dataset != current().dataset
    changes: dict[str, Any] = dict.fromkeys([*method_parameters(), *OF_A_DATASET * is_other])
    for name, chosen in spec.changed_params.items():
        changes[f"{spec.estimator if name in api.Sampling.model_fields else spec.model}.{name}"] = (
            chosen
        )
    return changes | {
        "dataset": dataset.name,
        "model": spec.model,
        "estimator": spec.estimator,
        "protocol": None if rolling else split.protocol,
        "seed": spec.seed or None,
        "split_seed": None if spec.model_seed is None else split.seed,
        "k": None if spec.k == api.USUAL_K else spec.k,
        "target": split.target,
        "horizon": rolling and api.spelled(rolling.horizon),
        "windows": rolling and rolling.windows,
        "repeats": rolling and rolling.repeats,
        "active": rolling and rolling.active and api.spelled(rolling.active),
        "until": api.iso(rolling.until) if rolling and rolling.until is not None else None,
        "closed": api.spelled_days(rolling.closed)
        if rolling and rolling.closed is not None
        else None,
        "only_items": rolling and rolling.stock,
    }


def choose(page: str | None = None, /, **changes: Any) -> None:
    """Change the address, and draw this page again or go to another."""
    if page:
        st.switch_page(PAGES_FOLDER / f"{page}.py", query_params=address.view(**changes))
    address.change(**changes)
    st.rerun()


def choose_dataset(dataset: api.Dataset, **changes: Any) -> None:
    choose(**dict.fromkeys(OF_A_DATASET) | {"dataset": dataset.name} | changes)
