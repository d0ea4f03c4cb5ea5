"""Getting the runs that a page shows, or offering to make them."""

from collections.abc import Callable, Sequence

import streamlit as st

from pages.widgets import address
from pages.widgets.display import warnings
from pages.widgets.ending import end_page
from pages.widgets.jobs import job_control, start
from pages.widgets.loading import obstacle_to, result_of
from pages.widgets.problems import explaining_errors, problem
from pages.widgets.selection import Selection
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.present.numbers import counted
from recunc_core.present.protocols import presenter_of
from recunc_core.present.style import method_name, named

OUTDATED = "This run was made before its method was corrected. New runs use the correction."


def offer_result(selection: Selection) -> api.Explorer | None:
    request, dataset = api.RunRequest(spec=selection.spec), selection.dataset
    try:
        if record := api.find_record(dataset.store, selection.spec):
            return result_of(dataset, record)
    except api.DamagedEntryError:
        job_control(request, "Rebuild", "The stored run is damaged. Rebuilding gives it back.")
        return None
    if earlier := [r for r in selection.records() if r.spec.revised() == selection.spec]:
        job_control(request, "Train again", OUTDATED)
        return result_of(dataset, earlier[-1])
    if obstacle := obstacle_to(dataset, selection.spec):
        problem(obstacle, "This cannot work on this data")
        return None
    note = (
        f"There are no results yet for {selection.spec.label} with these settings. Press Train, "
        "and it learns from this data."
    )
    job_control(request, "Train", note)
    return None


def require_result(
    selection: Selection, meanwhile: Callable[[], None] = lambda: None
) -> api.Explorer:
    if not (result := offer_result(selection)):
        meanwhile()
        end_page()
    about = say(result.presenter.label())
    st.text(f"{method_name(result.record)} on {result.dataset.name}. {about}.")
    warnings(result.presenter.warnings(result.dataset))
    return result


def offer_models(result: api.Explorer) -> bool:
    """Whether the run's model is at hand. If it is not, this offers to train it."""
    try:
        return bool(result.models)
    except api.DamagedEntryError:
        request = api.RunRequest(spec=result.spec, then="models")
        job_control(request, "Train it again", "This run's model is no longer in the cache.")
        return False


def compared_runs(selection: Selection) -> list[api.RunRecord]:
    """Every finished run on the selected data and split."""
    with explaining_errors():
        offer_result(selection)
    records = selection.records()
    if not records:
        end_page()
    own = next((record for record in records if record.spec == selection.choice), records[0])
    warnings(presenter_of(own).warnings(selection.dataset))
    return records


def pick_record(
    label: str, key: str, records: Sequence[api.RunRecord], first: object = None
) -> api.RunRecord:
    """By default the run whose spec is `first`, or else the oldest: a new one changes nothing."""
    by_name = named(sorted(records, key=lambda record: record.spec != first))
    labels = {record.spec.run_id: name for name, record in by_name.items()}
    address.keep_only(key, labels)
    return by_name[labels[address.select(label, key, labels, default="")]]


def offer_missing_methods(selection: Selection) -> None:
    tried = {
        job.job_id
        for job in api.list_jobs(selection.store)
        if job.is_active or job.state == "failed"
    }
    specs = api.missing_methods(selection.dataset, selection.spec)
    specs = [spec for spec in specs if not obstacle_to(selection.dataset, spec)]
    requests = [r for spec in specs if (r := api.RunRequest(spec=spec)).job_id not in tried]
    label = f"Queue {counted(len(requests), 'missing method')}"
    listed = "\n".join(f"- {request.title}" for request in requests)
    if requests and st.button(label, icon=":material/playlist_add:", help=listed):
        start(*requests)
