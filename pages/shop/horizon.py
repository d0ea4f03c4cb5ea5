"""The sidebar's controls of a forecast: its horizon, and the settings that come with one."""

from contextlib import suppress

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.common import address
from pages.common.messages import CONTROLS, say, speak
from pages.common.selection import KEYS, current
from recunc_core.data.times import DAY, USUAL_WINDOWS, Rolling, duration_of, iso, spelled
from recunc_core.errors import RecuncError
from recunc_core.pipeline.planning import plan_split
from recunc_core.pipeline.request import RunRequest
from recunc_core.present.numbers import span
from recunc_core.present.wording import wording_for
from recunc_core.shop.forecast.horizons import horizons_of
from recunc_core.shop.forecast.storage import stored_ids
from recunc_core.storage.datasets import Dataset

HORIZON_HELP = (
    "How far ahead to forecast. With none, the papers' protocols hide a part of the past. The list "
    "has the usual horizons that this data can carry; type any other, such as 10 days."
)
REPEATS_HELP = "Without this, a list has only items that are new to its user."
SETTINGS = {
    "until": ("2024-01-31", "Ignore events from this date on."),
    "active": ("Everybody; or 180d", "Only users seen this recently get lists."),
    "closed": (
        "2024-12-24..2025-01-02",
        "Days with no trade, between commas. Without any, last year's closures are expected again; "
        "type none if they will not be.",
    ),
}
"""The settings that are typed, each with an example and its help."""
SOON = 28 * DAY


def can_forecast() -> bool:
    """Return whether a horizon is chosen, or the data can be forecast for four weeks or less."""
    selection = current()
    offers = horizon_offers(selection.dataset, selection.split.target)
    return bool(selection.split.rolling) or any(duration_of(h, "horizon") <= SOON for h in offers)


def ask_forecast(
    dataset: Dataset, target: list[str], top: DeltaGenerator, panel: DeltaGenerator
) -> Rolling | None:
    """Draw the horizon in `top` and its settings in `panel`. Return None if none is chosen."""
    if not (dataset.has_times and dataset.log) and not address.value("horizon"):
        return None
    horizon = address.parsed("horizon", "horizon", lambda texts: _parse(dataset, texts[-1]), "")
    if not horizon:
        with top:
            _draw_horizon(horizon, horizon_offers(dataset, tuple(target)))
        return None
    speak(wording_for(dataset, target, duration_of(horizon, "horizon")))
    with panel:
        request = _ask_settings(horizon)
    offers = horizon_offers(dataset, tuple(target), request.until)
    with top.container(horizontal=True, vertical_alignment="bottom"):
        _draw_horizon(horizon, offers)
        needs_repeats = offers.get(horizon, bool(offers) and all(offers.values()))
        repeats = address.toggle(CONTROLS["repeats"], "repeats", needs_repeats, REPEATS_HELP)
    with top:
        stock = _draw_stock(dataset)
    rolling = request.with_changes(repeats=repeats).rolling
    assert rolling is not None
    return rolling.model_copy(update={"stock": stock})


@st.cache_resource(max_entries=50, show_spinner=False, hash_funcs=KEYS)
def require_horizon(dataset: Dataset, target: tuple[str, ...], rolling: Rolling) -> None:
    """Refuse a horizon that the log is too short or too quiet for."""
    until = None if rolling.until is None else iso(rolling.until)
    horizons_of(dataset, target, rolling.repeats, until).require(rolling.horizon)


@st.cache_resource(max_entries=50, show_spinner=False, hash_funcs=KEYS)
def horizon_offers(
    dataset: Dataset, target: tuple[str, ...], until: str | None = None
) -> dict[str, bool]:
    """Return the usual horizons that work, each with whether it needs repeats."""
    with suppress(RecuncError):
        return horizons_of(dataset, target, False, until).offers()
    return {}


def _parse(dataset: Dataset, typed: str) -> str:
    """Return a horizon's usual spelling. One that cannot work is kept, and the page says why."""
    length = duration_of(typed, "horizon")
    if not length:
        raise RecuncError("A horizon must be an hour or more.")
    plan_split(dataset, rolling=Rolling(horizon=length))  # refuses data without times
    return spelled(length)


def _draw_horizon(horizon: str, offers: dict[str, bool]) -> None:
    lengths = sorted({duration_of(each, "horizon") for each in [*offers, horizon] if each})
    labels = {"": "None"} | {spelled(length): span(length) for length in lengths}
    st.selectbox(
        "Horizon",
        list(labels),
        list(labels).index(horizon),
        format_func=lambda each: labels.get(each, each),
        help=HORIZON_HELP,
        accept_new_options=True,
        **address.linked("horizon", horizon, "", clears=["protocol"]),
    )


def _ask_settings(horizon: str) -> RunRequest:
    def ask(name: str, example: str, help_text: str) -> str | None:
        def check(text: str) -> object:
            return RunRequest.of(horizon=horizon, **{name: text}).rolling

        return address.text(name.title(), name, check, placeholder=example, help=help_text) or None

    windows = address.number(
        "Windows", "windows", 1, 200, USUAL_WINDOWS, help="Past ones to report."
    )
    typed = {name: ask(name, *words) for name, words in SETTINGS.items()}
    return RunRequest.of(horizon=horizon, windows=windows, **typed)


def _draw_stock(dataset: Dataset) -> str | None:
    """Show any stock of the address, as a button that removes it. Return the stock's key."""
    items = address.parsed(
        "only_items", "items in stock", lambda texts: stored_ids(dataset.store, texts[-1]), None
    )
    if items is None:
        return None
    st.button(
        say(f"Only {len(items):,} items in stock"),
        on_click=address.change,
        kwargs={"only_items": None},
        icon=":material/close:",
    )
    return address.value("only_items")
