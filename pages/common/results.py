"""Getting the runs that a page shows, or offering to make them."""

from collections.abc import Sequence

import streamlit as st

from pages.common import address, tour
from pages.common.display import caption, chart, figures, file_button, warnings
from pages.common.messages import end_page, explaining_errors, on_page, problem, say
from pages.common.selection import Selection, current, obstacle_to, result_of
from pages.common.uploads import given_attributes
from recunc_core.evaluation.metrics import APVariant
from recunc_core.jobs.queue import Job, cancel, find_job, list_jobs, submit
from recunc_core.jobs.work import AnyWork, RunWork
from recunc_core.present.charts import validation_curves
from recunc_core.present.numbers import counted, duration
from recunc_core.present.style import method_name, named
from recunc_core.present.wording import map_label, unused_rows
from recunc_core.report import story
from recunc_core.result import Result
from recunc_core.specs import RunSpec
from recunc_core.storage.entries import DamagedEntryError, Store
from recunc_core.storage.runs import FOLDER, RunRecord, find_record
from recunc_core.users.histories.members import CannotFoldInError

POLL_SECONDS = 0.5
OUTDATED = "This run is outdated: an earlier recunc made it, and today's may give other results."


def watch_queue() -> None:
    """Say what is running, and draw the page again when a job starts or ends, or a run appears."""
    store = Store.default()

    def progress() -> tuple[list[tuple[str, str]], int]:
        states = [(job.job_id, str(job.state)) for job in list_jobs(store) if job.is_active]
        return states, len(store.entries(FOLDER))

    seen = progress()
    active, _ = seen

    @st.fragment(run_every=POLL_SECONDS if active else None)
    def poll() -> None:
        if progress() != seen:
            address.change()  # keeps the view: this poll's address may predate the latest press
            st.rerun()
        if active:
            st.badge(f"Working: {counted(len(active), 'job')} to go", icon=":material/hourglass:")

    poll()


def start(*requests: AnyWork) -> None:
    with explaining_errors():
        for request in requests:
            name = request.dataset_name or current().dataset.name
            submit(Store.default(), request.model_copy(update={"dataset_name": name}))
        address.change()
        st.rerun()


def job_control(
    request: AnyWork, action: str, note: str | None = None, *, unasked: bool = False
) -> None:
    """Draw the button that starts a job, or its progress, or why it failed and a retry.

    With `unasked`, a job that was never tried starts by itself.
    """
    job = find_job(Store.default(), request)
    if job and job.is_active:
        live_progress(job)
        return
    if job and job.state == "failed":
        problem(job.reason, "This job failed")
        if job.is_hopeless:
            return
        action = "Retry"
    elif note:
        st.info(note, icon=":material/info:")
    is_pressed = st.button(action, f"start-{request.job_id}", type="primary")
    if is_pressed or (unasked and not job):
        start(request)


@st.fragment(run_every=1)
def live_progress(last_seen: Job) -> None:
    job = find_job(last_seen.store, last_seen.request) or last_seen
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
                    cancel(job.store, job.job_id)
            caption("This goes on in the background. You can use other pages, or close the tab.")


def offer_result(selection: Selection) -> Result | None:
    """Return the chosen run, or an outdated one in its place. Offer to train it if need be."""
    request = RunWork(spec=selection.spec)
    dataset = selection.dataset
    try:
        record = find_record(dataset.store, selection.spec)
        if record and not record.is_outdated:
            return result_of(dataset, record)
    except DamagedEntryError:
        job_control(request, "Rebuild", "The stored run is damaged. Rebuilding gives it back.")
        return None
    genres_key = dataset.genres_key
    if earlier := [r for r in selection.records() if r.spec.revised(genres_key) == selection.spec]:
        job_control(request, "Train again", OUTDATED)
        return result_of(dataset, earlier[-1])
    if obstacle := obstacle_to(dataset, selection.spec):
        problem(obstacle, "This cannot work on this data")
        return None
    note = f"There are no results yet for {selection.spec.label} with these settings."
    job_control(request, "Train", note, unasked=address.value("tour") == "1")
    return None


def require_result(selection: Selection) -> Result:
    """Return the chosen run, and name it. Without one, end the page."""
    result = offer_result(selection)
    if result is None:
        end_page()
    about = say(result.presenter.label())
    st.container(key="run").text(f"{method_name(result.record)} on {result.dataset.name}. {about}.")
    warnings(result.presenter.warnings(result.dataset))
    return result


def offer_model(result: Result) -> bool:
    """Return whether the run's model can score another history; if not, say why or offer it."""
    try:
        if result.members.are_stored:
            return True
    except CannotFoldInError as error:
        caption(error.message)
        return False
    request = RunWork(spec=result.spec, then="models")
    job_control(request, "Train it again", "This run's model is no longer in the cache.")
    return False


def pick_record(label: str, key: str, records: Sequence[RunRecord], first: object) -> RunRecord:
    """Ask for a run. The default has the spec `first`, or is the oldest, so that it stays."""
    by_name = named(sorted(records, key=lambda record: record.spec != first))
    labels = {record.spec.run_id: name for name, record in by_name.items()}
    return by_name[labels[address.select(label, key, labels, default="", lenient=True)]]


def offer_runs(specs: list[RunSpec], label: str) -> None:
    """Draw a button that queues those of the runs that can work, and were not tried yet."""
    dataset = current().dataset
    busy = {
        job.job_id for job in list_jobs(dataset.store) if job.is_active or job.state == "failed"
    }
    requests = [RunWork(spec=spec) for spec in specs if not obstacle_to(dataset, spec)]
    requests = [request for request in requests if request.job_id not in busy]
    listed = "\n".join(f"- {request.title}" for request in requests)
    if requests and st.button(label, icon=":material/playlist_add:", help=listed):
        start(*requests)


def headline(result: Result, ap: APVariant) -> None:
    """Draw a run's verdict and its key figures."""
    presenter = result.presenter
    verdict = say("\n".join(presenter.headline(ap)))
    tour.answer(story.TRUST, verdict, is_good=presenter.is_sound(ap))
    figures(presenter.key_figures(ap))
    note = presenter.hit_note()
    if presenter.speaks_of_map:
        note += f" Accuracy is {map_label(ap, result.spec.k)}."
    caption(note)
    if result.record.notes:
        st.text(say(f"Counted on the way: {unused_rows(result.record.notes)}."))


def report_button(result: Result, ap: APVariant) -> None:
    segments = [table.reset_index() for table in given_attributes().values()]

    def report() -> bytes:
        return result.report(ap, segments=segments).encode()

    file_button("Download report", "recunc-report.html", report)
