"""Jobs, tuning and the cache."""

from contextlib import suppress

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, heading, link, section, table, views
from pages.common.messages import on_page
from pages.common.results import job_control, live_progress, start
from pages.common.selection import Selection, address_of, choose, current
from pages.common.sidebar import parameter_label
from recunc_core.errors import RecuncError
from recunc_core.jobs.queue import cancel, forget_ended_jobs, list_jobs, submit
from recunc_core.jobs.work import RunWork, TuneWork
from recunc_core.pipeline.planning import plan_run, plan_study
from recunc_core.present.charts import tuning_history, validation_curves
from recunc_core.present.numbers import duration
from recunc_core.present.presenter import presenter_of
from recunc_core.present.style import method_name, unique_names
from recunc_core.present.verdicts import verdict_word
from recunc_core.present.wording import map_label
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset, list_datasets
from recunc_core.storage.entries import Store
from recunc_core.storage.inventory import REBUILDABLE, clear_rebuildable, delete_entry, inventory
from recunc_core.storage.runs import RunRecord, list_records
from recunc_core.storage.studies import TRIALS, read_study

KIND_LABELS = {
    "datasets": "Dataset",
    "heldout": "Held-out file",
    "lists": "Outside lists",
    "studies": "Tuning study",
    "splits": "Split",
    "runs": "Run",
    "models": "Model",
    "estimates": "Uncertainty from Python",
    "windows": "A window's lists",
    "ids": "List of ids",
    "downloads": "Download",
    "sent": "Sent forecast",
    "final": "Lists to deploy",
}


def queue_and_runs(selection: Selection) -> None:
    queue(selection.store)
    finished_runs(selection)


def queue(store: Store) -> None:
    jobs = [job for job in list_jobs(store) if job.state != "done"]
    if not jobs:
        caption("Nothing is running or waiting.")
    for job in sorted(jobs, key=lambda job: (job.state != "running", not job.is_active)):
        if job.state == "running":
            live_progress(job)
            continue
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.badge(job.state.capitalize(), color="red" if job.state == "failed" else "gray")
            where = "a deleted dataset"
            with suppress(RecuncError):
                where = job.request.dataset(store).name
            reason = on_page(job.reason)
            st.text(f"{job.request.title} on {where}\n{reason}".strip(), width="stretch")
            if job.is_active and st.button("Cancel", f"cancel-{job.job_id}"):
                cancel(store, job.job_id)
                st.rerun()
            may_retry = not (job.is_active or job.is_hopeless)
            retry = may_retry and st.button("Retry", f"retry-{job.job_id}")
        if retry:
            start(job.request)
    if any(not job.is_active for job in jobs) and st.button("Clear failed and cancelled jobs"):
        forget_ended_jobs(store)
        st.rerun()


def _runs_with_their_data(selection: Selection) -> dict[str, tuple[Dataset, RunRecord]]:
    """Return the runs by id, newest first. Of equal datasets, a run's own, then the selected."""
    stored = sorted(list_datasets(selection.store), key=lambda each: each == selection.dataset)
    found = {}
    for record in reversed(list_records(selection.store)):
        split = record.spec.split
        for dataset in sorted(stored, key=lambda each: each.name == record.made_on):
            log = dataset.log and dataset.log.fingerprint
            if dataset.fingerprint == split.data and split.events in (None, log):
                found[record.spec.run_id] = dataset, record
    return found


def finished_runs(selection: Selection) -> None:
    found = _runs_with_their_data(selection)
    if not found:
        return
    accuracy = map_label(selection.ap, "K")
    section("Finished runs", f"On every dataset, newest first. Accuracy is {accuracy}.")
    rows = pd.DataFrame(
        {
            "Method": method_name(record),
            "Dataset": dataset.name,
            "Split": presenter_of(record).label(),
            "K": record.spec.k,
            "Accuracy": record.summary.by_ap[selection.ap].map[-1],
            "Uncertainty": verdict_word(record.summary, selection.ap),
            "Took": duration(record.seconds),
        }
        for dataset, record in found.values()
    )
    table(rows, "runs", ap=selection.ap)
    names = rows["Method"] + " on " + rows["Dataset"] + " (" + rows["Split"] + ")"
    # Oldest first, so that a run that finishes meanwhile does not change what is chosen.
    labels = dict(reversed(list(zip(found, names, strict=True))))
    address.keep_only("run", labels)
    own = selection.choice.run_id if isinstance(selection.choice, RunSpec) else ""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        dataset, record = found[address.select("Run", "run", labels, default=own)]
        link("overview", "Open", **address_of(dataset, record.spec), run=None)
    if record.curves:
        chart(validation_curves(record.member_curves))


def tuning(selection: Selection) -> None:
    spec = selection.spec
    dataset = selection.dataset
    space = spec.model_type.search_space
    if not space:
        st.info("This model has nothing to tune. Choose another in the sidebar.")
        return
    searched = ", ".join(parameter_label(name).lower() for name in space)
    section(
        f"Tune {spec.model_type.label}",
        f"Searches {searched} on validation data, starting from the defaults. Other parameters "
        "stay as the sidebar has them. A study that is cancelled or interrupted resumes.",
    )
    chosen = spec.model_settings.model_dump(exclude_defaults=True)
    fixed = {name: value for name, value in chosen.items() if name not in space}
    study = plan_study(dataset, spec.split, spec.model, fixed, seed=spec.seed)
    with st.container(horizontal=True):
        trials = address.number("Trials", "trials", 1, 1000, TRIALS, width=160)
        minutes = address.number(
            "Time budget (minutes)", "minutes", 1, 10_000, None, placeholder="None", width=200
        )
    result = read_study(dataset.store, study)
    jobs = [job for job in list_jobs(dataset.store) if getattr(job.request, "spec", None) == study]
    if running := [job for job in jobs if job.is_active]:
        live_progress(running[0])
    elif len(result.trials) < trials:
        request = TuneWork(spec=study, trials=trials, minutes=minutes)
        job_control(request, "Resume tuning" if len(result.trials) else "Start tuning")
    if result.trials.empty:
        return
    if result.best_params and st.button("Train with the best settings", type="primary"):
        params = result.best_params | spec.sampling.model_dump()
        best = plan_run(
            dataset, spec.split, spec.model, spec.estimator, params, k=spec.k, seed=spec.seed
        )
        submit(dataset.store, RunWork(spec=best))
        choose("overview", **address_of(dataset, best))
    chart(tuning_history(result.trials))
    rows = result.trials.sort_values("value", ascending=False)
    rows["state"] = rows["state"].str.capitalize()
    if not rows["reason"].any():
        rows = rows.drop(columns="reason")
    rows = rows.rename(columns=parameter_label).rename(columns={"Value": "Validation MAP@5"})
    table(rows, "trials", digits=None)


def _cache_rows(store: Store) -> pd.DataFrame:
    """Describe the cache. Entries that look alike, such as an ensemble's members, share a row."""
    entries = inventory(store)
    runs = {
        record.spec.run_id: f"{method_name(record)}. {presenter_of(record).label()}, "
        f"lists of {record.spec.k}"
        for record in list_records(store)
    }
    run_ids = entries["id"].where(entries["kind"] == "runs")
    described = pd.DataFrame(
        {
            "Kind": entries["kind"].map(KIND_LABELS).fillna(entries["kind"].str.capitalize()),
            "Dataset": entries["data"],
            "What": run_ids.map(runs).fillna(entries["what"]),
            "State": entries["state"],
        }
    )
    # What cannot be rebuilt is deleted one by one, so each has a row that names it.
    is_twin = described.duplicated(keep=False) & ~entries["kind"].isin(REBUILDABLE)
    described.loc[is_twin, "What"] += " [" + entries["id"].str[-4:] + "]"
    return (
        described.assign(ids=entries["id"], MB=entries["bytes"] / 1e6)
        .groupby(list(described), sort=False, as_index=False)
        .agg(Entries=("ids", "size"), MB=("MB", "sum"), ids=("ids", tuple))
    )


def storage(store: Store) -> None:
    rows = _cache_rows(store)
    caption(f"The cache holds {rows['MB'].sum():,.1f} MB.")
    table(rows.drop(columns="ids"), "cache", digits=1)
    with st.container(horizontal=True):
        with st.popover("Clear runs and models"):
            st.write("They can be trained again. Datasets, lists, studies and the record stay.")
            if st.button("Clear", type="primary"):
                clear_rebuildable(store)
                st.rerun()
        with st.popover("Delete one row"):
            caption("A dataset goes with all that was derived from it.")
            labels = rows["Kind"] + ": " + (rows["Dataset"] + " " + rows["What"]).str.strip()
            ids = {" ".join(each): each for each in rows["ids"]}
            names = unique_names(dict(zip(ids, labels, strict=True)))
            chosen = st.selectbox("Row", list(names), None, names.__getitem__)
            if st.button("Delete for good", type="primary", disabled=not chosen) and chosen:
                for entry in ids[chosen]:
                    delete_entry(store, entry)
                st.rerun()


selection = current()
heading("Runs", "What is training, what has finished, and can better settings be found?")
views(
    "runs_view",
    {
        "Jobs": lambda: queue_and_runs(selection),
        "Tuning": lambda: tuning(selection),
        "Cache": lambda: storage(selection.store),
    },
)
