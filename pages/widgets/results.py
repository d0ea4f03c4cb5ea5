"""Getting the runs that a page shows, or offering to make them."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from pages.widgets.display import explaining_errors
from pages.widgets.jobs import job_control, start
from pages.widgets.loading import models_of, run_of
from pages.widgets.selection import Selection
from recunc_core.jobs.presets import missing_methods
from recunc_core.jobs.queue import list_jobs
from recunc_core.jobs.requests import RunRequest
from recunc_core.models.base import Model
from recunc_core.present.style import method_name
from recunc_core.store.entries import DamagedEntryError
from recunc_core.store.runs import Run, RunRecord, find_record

OUTDATED = "This run was made before its method was corrected. New runs use the correction."


def offer_run(selection: Selection) -> Run | None:
    request, store = RunRequest(spec=selection.spec), selection.store
    try:
        if record := find_record(store, selection.spec):
            return run_of(store, record)
    except DamagedEntryError:
        job_control(request, "Rebuild", "The stored run is damaged. Rebuilding gives it back.")
        return None
    if earlier := [r for r in selection.records() if r.spec.revised() == selection.spec]:
        job_control(request, "Train again", OUTDATED)
        return run_of(store, earlier[-1])
    note = f"{selection.spec.label} has not been trained on this data with these settings."
    job_control(request, "Train", note)
    return None


def require_run(selection: Selection, meanwhile: Callable[[], None] = lambda: None) -> Run:
    run = offer_run(selection)
    if run is None:
        meanwhile()
        st.stop()
    st.text(f"{method_name(run.record)} on {selection.dataset.name}")
    return run


def offer_models(selection: Selection) -> list[Model[Any]] | None:
    try:
        return models_of(selection.dataset, selection.spec)
    except DamagedEntryError:
        request = RunRequest(spec=selection.spec, then="models")
        job_control(request, "Train it again", "This run's model is no longer in the cache.")
        return None


def compared_runs(selection: Selection) -> list[RunRecord]:
    """Every finished run on the selected data and split."""
    with explaining_errors():
        offer_run(selection)
    records = selection.records()
    if not records:
        st.stop()
    return records


def offer_missing_methods(selection: Selection) -> None:
    tried = {
        job.job_id for job in list_jobs(selection.store) if job.is_active or job.state == "failed"
    }
    specs = missing_methods(selection.dataset, selection.spec)
    requests = [r for spec in specs if (r := RunRequest(spec=spec)).job_id not in tried]
    label = f"Queue {len(requests)} missing method{'s' * (len(requests) > 1)}"
    listed = "\n".join(f"- {request.title}" for request in requests)
    if requests and st.button(label, icon=":material/playlist_add:", help=listed):
        start(*requests)
