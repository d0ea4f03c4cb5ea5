"""A path through six pages. The step is in the address, and its banner is above the page."""

from collections.abc import Callable
from typing import Any, NamedTuple

import streamlit as st

from pages.common import address
from pages.common.display import link
from pages.common.messages import on_page, say
from pages.common.results import start_once
from pages.common.selection import OF_A_USER, Selection, result_of
from pages.shop.horizon import horizon_offers
from recunc_core.arrays import row_items
from recunc_core.errors import RecuncError
from recunc_core.exporting.lists import tested_guarantee
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.request import RunRequest
from recunc_core.report import tour
from recunc_core.report.tour import Finding
from recunc_core.result import Result
from recunc_core.specs import RunSpec
from recunc_core.storage.runs import finished_records, has_run
from recunc_core.users.lists import pick_user

FIRST_ANSWERS = 5
OF_A_STEP = (
    *("estimator", "horizon", "repeats", "until", "active", "windows", "only_items"),
    *("user", *OF_A_USER, "user_view", "picks", "answers", "search", "popularity"),
    *("precision", "withhold", "appetite"),
)
"""The parameters that a step sets for itself, or that would change what it shows."""


class NotReadyError(Exception):
    """What the step shows is still being trained."""


def _result(selection: Selection) -> Result:
    records = finished_records(selection.store, [selection.spec])
    if not records:
        raise NotReadyError
    return result_of(selection.dataset, records[0])


def _open_with(**values: Any) -> None:
    """Fill in what the address lacks. A link to a step is made before the step's run is."""
    address.complete(**{key: new for key, new in values.items() if not address.value(key)})


def _surest_user(selection: Selection) -> Finding:
    result = _result(selection)
    user = pick_user(result.run, result.index, "most certain")
    _open_with(user=user)
    return tour.surest_user(result.run, result.index.user_index(user), user, selection.ap)


def _least_sure_user(selection: Selection) -> Finding:
    result = _result(selection)
    user = pick_user(result.run, result.index, "least certain")
    _open_with(user=user)
    why = result.explain(user).attrs["summary"]
    return tour.least_sure_user(result.run, result.index.user_index(user), user, selection.ap, why)


def _questions(selection: Selection) -> Finding:
    result = _result(selection)
    if not result.has_scorer:
        raise NotReadyError
    if not address.value("popularity"):  # which tells an arrival from answers that were undone
        user = result.index.user_index(pick_user(result.run, result.index, "typical"))
        answers = result.questions.answered_by(row_items(result.split.known, user), FIRST_ANSWERS)
        ids = result.index.item_ids
        _open_with(popularity="model", answers=[f"{reply}:{ids[item]}" for item, reply in answers])
    return tour.questions(result.scorer().calibration.hits_by_answers)


def _badges(selection: Selection) -> Finding:
    return tour.badges(_result(selection).run, selection.ap)


def _abstaining(selection: Selection) -> Finding:
    result = _result(selection)
    counts = tested_guarantee(result.dataset, result.run, result.index, 0).counts("items")
    wanted = tour.wanted_precision(result.run)
    if counts.threshold(wanted):
        _open_with(precision=f"{100 * wanted:g}")
    return tour.abstaining(result.run, counts)


def _forecast(selection: Selection) -> Finding:
    if selection.split.rolling:
        return tour.forecast(_result(selection).run)
    lack = "too few users come back that soon" if selection.dataset.has_times else "it has no times"
    return Finding(f"This data cannot carry a forecast for the next weeks: {lack}.")


class Step(NamedTuple):
    title: str
    page: str
    find: Callable[[Selection], Finding]


STEPS = {
    1: Step("A user whom we are sure of", "users", _surest_user),
    2: Step("One whom we are not, and why", "users", _least_sure_user),
    3: Step("A few questions get to know a stranger", "profile", _questions),
    4: Step("The badges come true", "overview", _badges),
    5: Step("Showing only the surer pays", "decide", _abstaining),
    6: Step("What will happen next", "forecast", _forecast),
}
LAST = max(STEPS)


def _forecast_settings(selection: Selection) -> tuple[str, bool] | None:
    offers = horizon_offers(selection.dataset, selection.split.target)
    return tour.forecast_settings(selection.dataset, offers)


def step_link(selection: Selection, number: int, label: str, icon: str = "arrow_forward") -> None:
    changes: dict[str, Any] = dict.fromkeys(OF_A_STEP) | {"tour": number}
    if selection.split.rolling:
        changes["model"] = None
    if number == LAST and (settings := _forecast_settings(selection)):
        horizon, repeats = settings
        changes |= {"horizon": horizon, "repeats": repeats, "model": None, "protocol": None}
    link(STEPS[number].page, label, icon, **changes)


def _prepare(selection: Selection) -> None:
    """Queue what the steps need, in their order. The pages say why one cannot be made."""
    dataset = selection.dataset
    spec = selection.spec
    if not has_run(dataset.store, spec):
        start_once(RunWork(spec=spec))
    if spec.split.rolling:
        return
    if spec.model_type.folds_in:
        start_once(RunWork(spec=spec, then="scorer"))
    if settings := _forecast_settings(selection):
        horizon, repeats = settings
        request = RunRequest.behind(spec).with_changes(
            protocol=None, model=None, params=None, horizon=horizon, repeats=repeats
        )
        forecast = request.plan(dataset)
        if not has_run(dataset.store, forecast):
            start_once(RunWork(spec=forecast))


def draw_banner(selection: Selection, page: str) -> None:
    """Draw the step that the address names, if any, with the links to its neighbours."""
    number = address.choice("tour", "step of the tour", {n: str(n) for n in STEPS}, 0)
    if not number:
        return
    step = STEPS[number]
    choice = selection.choice
    needs_horizon = number == LAST and bool(_forecast_settings(selection))
    is_on_path = (
        page == step.page
        and isinstance(choice, RunSpec)
        and choice.estimator == "calibrated"
        and bool(choice.split.rolling) == needs_horizon
    )
    with st.container(border=True, key="tour", gap="xsmall"):
        st.markdown(say(f"**Step {number} of {LAST}: {step.title}**"))
        if is_on_path:
            _prepare(selection)
            finding = _finding(step, selection)
            if not finding.holds:
                st.badge("This does not hold on this data", color="orange")
            st.text(say(finding.sentence, *finding.untouched))
        with st.container(horizontal=True, vertical_alignment="center"):
            if not is_on_path:
                step_link(selection, number, "Return to this step", "undo")
            elif number > 1:
                step_link(selection, number - 1, "Back", "arrow_back")
            else:  # so that Next stays under the pointer
                link("overview", "Back", "arrow_back", tour=None)
            if is_on_path and number < LAST:
                step_link(selection, number + 1, "Next")
            link(page, "End the tour", "close", tour=None)


def _finding(step: Step, selection: Selection) -> Finding:
    try:
        return step.find(selection)
    except NotReadyError:
        return Finding("This step's figures will appear here once its training has finished.")
    except RecuncError as error:
        return Finding("{}", holds=False, untouched=(on_page(error.message),))
