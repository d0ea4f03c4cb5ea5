"""Getting the runs that a page shows, or offering to make them."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, figures, file_button, warnings
from pages.common.messages import end_page, explaining_errors, on_page, problem, say
from pages.common.selection import Selection, current, obstacle_to, result_of
from pages.common.uploads import given_attributes
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import APVariant
from recunc_core.jobs.queue import Job, cancel, find_job, list_jobs, missing_methods, submit
from recunc_core.jobs.work import AnyWork, RunWork
from recunc_core.pipeline.request import RunRequest
from recunc_core.present.charts import validation_curves
from recunc_core.present.numbers import counted, duration, percent
from recunc_core.present.presenter import presenter_of
from recunc_core.present.style import method_name, named
from recunc_core.present.verdicts import other_tests
from recunc_core.present.wording import map_label, unused_rows
from recunc_core.result import Result
from recunc_core.specs import RunSpec
from recunc_core.storage.entries import DamagedEntryError, Store
from recunc_core.storage.runs import RunRecord, find_record, load_run
from recunc_core.uncertainty.guarantees import ABSTAIN, Cut
from recunc_core.users.histories.members import CannotFoldInError

POLL_SECONDS = 1
OUTDATED = "This run is outdated: an earlier recunc made it, and today's may give other results."


def watch_queue() -> None:
    """Say in the sidebar what is running, and draw the page again whenever a job starts or ends."""

    def active_states() -> set[tuple[str, str]]:
        return {(job.job_id, job.state) for job in list_jobs(Store.default()) if job.is_active}

    waiting = active_states()

    @st.fragment(run_every=POLL_SECONDS if waiting else None)
    def poll() -> None:
        active = active_states()
        if active != waiting:
            st.rerun()
        if active:
            st.badge(
                f"Working: {counted(len(active), 'job')} to go", icon=":material/hourglass_top:"
            )

    poll()


def active_job(request: AnyWork) -> Job | None:
    job = find_job(Store.default(), request)
    return job if job and job.is_active else None


def start(*requests: AnyWork) -> None:
    with explaining_errors():
        for request in requests:
            name = request.dataset_name or current().dataset.name
            submit(Store.default(), request.model_copy(update={"dataset_name": name}))
        st.rerun()


def start_once(request: AnyWork) -> None:
    """Queue work unasked, unless it was tried before. The pages say why some cannot be done."""
    if not find_job(Store.default(), request):
        with suppress(RecuncError):
            submit(Store.default(), request)


def job_control(request: AnyWork, action: str, note: str | None = None) -> None:
    """Draw the button that starts a job, or its progress, or why it failed and a retry."""
    job = find_job(Store.default(), request)
    if job and job.is_active:
        live_progress(job)
        return
    icon = ":material/play_arrow:"
    if job and job.state == "failed":
        problem(job.reason, "This job failed")
        if job.is_hopeless:
            return
        action = "Retry"
        icon = ":material/refresh:"
    elif note:
        st.info(note, icon=":material/info:")
    if st.button(action, f"start-{request.job_id}", type="primary", icon=icon):
        start(request)


@st.fragment(run_every=POLL_SECONDS)
def live_progress(last_seen: Job) -> None:
    """Follow a job's progress, and draw the whole page again once it ends."""
    job = find_job(last_seen.store, last_seen.request)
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


def require_result(selection: Selection, meanwhile: Callable[[], None] = lambda: None) -> Result:
    """Return the chosen run, and name it. Without one, draw `meanwhile` and end the page."""
    result = offer_result(selection)
    if result is None:
        meanwhile()
        end_page()
    about = say(result.presenter.label())
    st.text(f"{method_name(result.record)} on {result.dataset.name}. {about}.")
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


def compared_runs(selection: Selection) -> list[RunRecord]:
    """Return every finished run on the selected data and split. With none, end the page."""
    with explaining_errors():
        offer_result(selection)
    records = selection.records()
    if not records:
        end_page()
    own = next((record for record in records if record.spec == selection.choice), records[0])
    warnings(presenter_of(own).warnings(selection.dataset))
    return records


def pick_record(
    label: str, key: str, records: Sequence[RunRecord], first: object = None
) -> RunRecord:
    """Ask for a run. The default has the spec `first`, or is the oldest, so that it stays."""
    by_name = named(sorted(records, key=lambda record: record.spec != first))
    labels = {record.spec.run_id: name for name, record in by_name.items()}
    address.keep_only(key, labels)
    return by_name[labels[address.select(label, key, labels, default="")]]


def offer_missing_methods(selection: Selection) -> None:
    offer_runs(selection, missing_methods(selection.dataset, selection.spec), "missing method")


def offer_runs(selection: Selection, specs: list[RunSpec], noun: str) -> None:
    """Show a button that queues those of the runs that can work, and were not tried yet."""
    tried = {
        job.job_id for job in list_jobs(selection.store) if job.is_active or job.state == "failed"
    }
    specs = [spec for spec in specs if not obstacle_to(selection.dataset, spec)]
    requests = [RunWork(spec=spec) for spec in specs]
    requests = [request for request in requests if request.job_id not in tried]
    label = f"Queue {counted(len(requests), noun)}"
    listed = "\n".join(f"- {request.title}" for request in requests)
    if requests and st.button(label, icon=":material/playlist_add:", help=listed):
        start(*requests)


def offer_other_tests(result: Result) -> None:
    """Offer to run the same method under the protocols that its verdict has not been put to."""
    is_users_own = result.spec.model_settings.lists_key or result.spec.sampling.estimate
    if result.record.forecast or is_users_own:
        return
    request = RunRequest.behind(result.spec)
    untried = [name for name, run in other_tests(result.record, result.dataset).items() if not run]
    works = [RunWork(spec=request.with_changes(protocol=n).plan(result.dataset)) for n in untried]
    works = [work for work in works if not find_job(result.dataset.store, work)]
    if works and st.button("Put it to the other tests", icon=":material/science:"):
        start(*works)


def headline(result: Result, ap: APVariant) -> None:
    """Draw a run's verdict and its key figures."""
    presenter = result.presenter
    verdict = say("\n\n".join(presenter.headline(ap)))
    if presenter.is_sound(ap):
        st.info(verdict, icon=":material/verified:")
    else:
        st.warning(verdict, icon=":material/warning:")
    offer_other_tests(result)
    figures(presenter.key_figures(ap))
    note = presenter.hit_note()
    if presenter.speaks_of_map:
        note += f" Accuracy is {map_label(ap, result.spec.k)}."
    caption(note)
    if result.record.notes:
        st.text(say(f"Counted on the way: {unused_rows(result.record.notes)}."))


def report_button(result: Result, ap: APVariant) -> None:
    others = named([record for record in current().records() if record.spec != result.spec])
    labels = {record.spec.run_id: name for name, record in others.items()}
    address.keep_only("report_runs", labels)
    row = st.container(horizontal=True, width="content")
    with row.popover("Report options", icon=":material/tune:"):
        title = address.text("Title", "report_title", placeholder=result.presenter.question)
        runs = address.several("Compare with", "report_runs", labels, placeholder="No other run")
        users = address.several(
            "Users to explain",
            "report_users",
            {user: user for user in address.view().get("report_users", [])},
            placeholder="Type ids; or the surest, a typical and the least sure",
            accept_new_options=True,
        )
        caption("It has segments once you add attributes on the page “Who is failed”.")
    attributes = given_attributes(result.dataset)

    def make() -> bytes:
        return result.report(
            ap,
            title=title,
            against=[
                Result(load_run(result.dataset.store, others[labels[run]].spec), result.dataset)
                for run in runs
            ],
            users=users or None,
            segments=[table.reset_index() for table in attributes.values()],
        ).encode()

    with row, explaining_errors():
        for user in users:
            result.recommend(user)  # an unknown user is refused here, where the cause can be shown
        file_button("Download report", "recunc-report.html", make)


def ask_cut(result: Result) -> Cut:
    """Ask for a wanted precision, and for what to leave out."""
    with st.container(horizontal=True):
        wanted = address.number(
            "Wanted precision (%)",
            "precision",
            0.1,
            99.0,
            None,
            step=1.0,
            format="%g",
            placeholder=f"Now {percent(result.record.summary.precision)}",
            help="The share of shown recommendations that should be hits.",
            width=200,
        )
        sides = {side: f"Uncertain {side}" for side in ABSTAIN}
        abstain = address.segments("Leave out", "withhold", sides)
    return Cut(wanted and round(wanted / 100, 6), abstain)
