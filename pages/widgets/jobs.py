"""Starting background work from a page, and watching it."""

import streamlit as st

from pages.widgets.display import caption, chart
from pages.widgets.problems import explaining_errors, on_page, problem
from recunc_core import api
from recunc_core.present.numbers import counted, duration
from recunc_core.present.training import validation_curves

POLL_SECONDS = 1


def watch_queue() -> None:
    """Say in the sidebar what is running, and draw the page again whenever a job starts or ends."""
    waiting = {
        (job.job_id, job.state) for job in api.list_jobs(api.Store.default()) if job.is_active
    }

    @st.fragment(run_every=POLL_SECONDS if waiting else None)
    def poll() -> None:
        active = {
            (job.job_id, job.state) for job in api.list_jobs(api.Store.default()) if job.is_active
        }
        if active != waiting:
            st.rerun()
        if active:
            st.badge(
                f"Working: {counted(len(active), 'job')} to go", icon=":material/hourglass_top:"
            )

    poll()


def active_job(request: api.Request) -> api.Job | None:
    job = api.find_job(api.Store.default(), request)
    return job if job and job.is_active else None


def start(*requests: api.Request) -> None:
    with explaining_errors():
        for request in requests:
            api.submit(api.Store.default(), request)
        st.rerun()


def job_control(request: api.Request, action: str, note: str | None = None) -> None:
    """The button that starts a job, or its progress, or why it failed and a retry."""
    job = api.find_job(api.Store.default(), request)
    if job and job.is_active:
        live_progress(job)
        return
    failed = job is not None and job.state == "failed"
    if job and failed:
        problem(job.reason, "This job failed")
        if job.is_hopeless:
            return
    elif note:
        st.info(note, icon=":material/info:")
    icon = ":material/refresh:" if failed else ":material/play_arrow:"
    if st.button(
        "Retry" if failed else action, f"start-{request.job_id}", type="primary", icon=icon
    ):
        start(request)


@st.fragment(run_every=POLL_SECONDS)
def live_progress(last_seen: api.Job) -> None:
    job = api.find_job(last_seen.store, last_seen.request)
    if job is None or not job.is_active:
        st.rerun()
    with st.container(border=True):
        st.markdown(f"**{job.request.title}**")
        status = "Waiting for its turn" if job.state == "queued" else on_page(job.stage)
        if job.curves and status.startswith("Training"):
            status += f", epoch {len(list(job.curves.values())[-1])}"
        if left := job.seconds_left:
            status += f": about {duration(left)} left in this stage"
        st.progress(min(job.fraction or 0.0, 1.0), status)
        if any(job.curves.values()):
            chart(validation_curves(job.curves), key=f"curve-{job.job_id}")
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Cancel", f"cancel-{job.job_id}", icon=":material/close:"):
                with explaining_errors():
                    api.cancel(job.store, job.job_id)
            caption("This goes on in the background. You can use other pages, or close the tab.")
