"""Getting the runs that a page shows, or offering to make them."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from pages.widgets import address
from pages.widgets.display import warnings
from pages.widgets.jobs import job_control, start
from pages.widgets.loading import models_of, obstacle_to, run_of
from pages.widgets.problems import explaining_errors, problem
from pages.widgets.selection import Selection
from recunc_core.jobs.presets import missing_methods
from recunc_core.jobs.queue import list_jobs
from recunc_core.jobs.requests import RunRequest
from recunc_core.models.base import Model
from recunc_core.present.numbers import counted
from recunc_core.present.style import method_name, named
from recunc_core.present.verdicts import warnings_on
from recunc_core.present.words import split_label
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
    if obstacle := obstacle_to(selection.dataset, selection.spec):
        problem(obstacle, "This cannot work on this data")
        return None
    note = f"{selection.spec.label} has not been trained on this data with these settings."
    job_control(request, "Train", note)
    return None


def require_run(selection: Selection, meanwhile: Callable[[], None] = lambda: None) -> Run:
    run = offer_run(selection)
    if run is None:
        meanwhile()
        st.stop()
    st.text(
        f"{method_name(run.record)} on {selection.dataset.name}. {split_label(run.spec.split)}."
    )
    warnings(warnings_on(run.record, selection.dataset))
    return run


def offer_models(selection: Selection, run: Run) -> list[Model[Any]] | None:
    try:
        return models_of(selection.dataset, run.spec)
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
    own = next((record for record in records if record.spec == selection.choice), records[0])
    warnings(warnings_on(own, selection.dataset))
    return records


def pick_record(
    label: str, key: str, records: Sequence[RunRecord], first: object = None
) -> RunRecord:
    """By default the run whose spec is `first`, or else the oldest: a new one changes nothing."""
    by_name = named(sorted(records, key=lambda record: record.spec != first))
    labels = {record.spec.run_id: name for name, record in by_name.items()}
    return by_name[labels[address.select(label, key, labels, default="")]]


def offer_missing_methods(selection: Selection) -> None:
    tried = {
        job.job_id for job in list_jobs(selection.store) if job.is_active or job.state == "failed"
    }
    specs = missing_methods(selection.dataset, selection.spec)
    specs = [spec for spec in specs if not obstacle_to(selection.dataset, spec)]
    requests = [r for spec in specs if (r := RunRequest(spec=spec)).job_id not in tried]
    label = f"Queue {counted(len(requests), 'missing method')}"
    listed = "\n".join(f"- {request.title}" for request in requests)
    if requests and st.button(label, icon=":material/playlist_add:", help=listed):
        start(*requests)
