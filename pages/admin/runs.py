"""Jobs, tuning and the cache."""

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, heading, link, section, table, views
from pages.common.messages import on_page
from pages.common.results import job_control, live_progress, start
from pages.common.selection import address_of, choose, current
from pages.common.sidebar import parameter_label
from recunc_core.jobs.queue import cancel, forget_ended_jobs, list_jobs, submit
from recunc_core.jobs.work import RunWork, TuneWork
from recunc_core.pipeline.planning import plan_run, plan_study
from recunc_core.present.charts import validation_curves
from recunc_core.present.numbers import duration
from recunc_core.present.presenter import presenter_of
from recunc_core.present.style import method_name
from recunc_core.present.verdicts import verdict_word
from recunc_core.storage.inventory import clear_rebuildable, inventory
from recunc_core.storage.runs import list_records
from recunc_core.storage.studies import TRIALS, read_study

selection = current()
dataset = selection.dataset
store = selection.store


def queue() -> None:
    jobs = [job for job in list_jobs(store) if job.state != "done"]
    if not jobs:
        caption("Nothing is running or waiting.")
    for job in sorted(jobs, key=lambda job: (job.state != "running", not job.is_active)):
        if job.state == "running":
            live_progress(job)
            continue
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.badge(job.state.capitalize(), color="red" if job.state == "failed" else "gray")
            title = " on ".join(filter(None, [job.request.title, job.request.dataset_name]))
            st.text(f"{title}\n{on_page(job.reason)}".strip(), width="stretch")
            if job.is_active:
                st.button("Cancel", f"cancel-{job.job_id}", None, cancel, (store, job.job_id))
            elif not job.is_hopeless and st.button("Retry", f"retry-{job.job_id}"):
                start(job.request)
    if any(not job.is_active for job in jobs):
        st.button("Clear failed and cancelled jobs", on_click=forget_ended_jobs, args=(store,))
    finished_runs()


def finished_runs() -> None:
    log = dataset.log and dataset.log.fingerprint
    records = {
        record.spec.run_id: record
        for record in list_records(store)
        if record.spec.split.data == dataset.fingerprint and record.spec.split.events in (None, log)
    }
    if not records:
        return
    section("Finished runs", "On the dataset that is chosen in the sidebar.")
    rows = pd.DataFrame(
        {
            "Method": method_name(record),
            "Split": presenter_of(record).label(),
            "K": record.spec.k,
            "Hits per list": record.summary.hits_per_list,
            "Uncertainty": verdict_word(record.summary, selection.ap),
            "Took": duration(record.seconds),
        }
        for record in records.values()
    )
    table(rows, "runs", digits=2)
    labels = dict(zip(records, rows["Method"] + " (" + rows["Split"] + ")", strict=True))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        record = records[address.select("Run", "run", labels, default="", lenient=True)]
        link("overview", "Open", **address_of(dataset, record.spec))
    if record.curves:
        chart(validation_curves(record.member_curves))


def tuning() -> None:
    spec = selection.spec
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
        minutes = address.number("Most minutes", "minutes", 1, 10_000, None, width=160)
    result = read_study(store, study)
    jobs = [job for job in list_jobs(store) if getattr(job.request, "spec", None) == study]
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
        submit(store, RunWork(spec=best, dataset_name=dataset.name))
        choose("overview", **address_of(dataset, best))
    rows = result.trials.sort_values("value", ascending=False).rename(columns=parameter_label)
    table(rows.rename(columns={"Value": "Validation MAP@5"}), "trials", digits=None)
    caption("Trial 1 has the default settings. A pruned trial was stopped for lagging.")


def cache() -> None:
    entries = inventory(store)
    rows = entries.drop(columns="bytes").rename(columns=str.capitalize)
    table(rows.assign(MB=entries["bytes"] / 1e6), "cache", digits=1)
    caption(
        f"The cache holds {entries['bytes'].sum() / 1e6:,.1f} MB."
        " The command `recunc cache delete ID` deletes one row."
    )
    with st.popover("Clear runs and models"):
        st.write("They can be trained again. Datasets, lists, studies and the record stay.")
        if st.button("Clear", type="primary"):
            clear_rebuildable(store)
            st.rerun()


heading("Runs", "What is training, what has finished, and can better settings be found?")
views("runs_view", {"Jobs": queue, "Tuning": tuning, "Cache": cache})
