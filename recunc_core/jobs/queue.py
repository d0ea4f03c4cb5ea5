"""Asking for background work, and learning how it stands."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

from filelock import BaseFileLock, FileLock, Timeout

from recunc_core.errors import RecuncError
from recunc_core.jobs.requests import Request
from recunc_core.jobs.state import Job, jobs_folder, read_job, read_jobs
from recunc_core.runs.executors import Compute
from recunc_core.store.entries import PROJECT_ROOT, Store

STARTING_SECONDS = 60
NEVER_STARTED = "The background worker did not start. jobs/worker.log in the cache says why."
STOPPED = (
    "The worker stopped before the job ended: it was killed, or the machine ran out of memory or "
    "restarted. Whatever had finished is kept."
)


def worker_lock(store: Store) -> BaseFileLock:
    """Held by the worker while it lives. The system frees it however the worker ends."""
    return FileLock(store.root / "locks" / "worker.lock", thread_local=False)


def submit(store: Store, request: Request, compute: Compute | None = None) -> None:
    """Queue a request, unless it is queued or running already. This is also how to retry."""
    request.check(request.dataset(store))
    with store.locked("queue"):
        job = read_job(store, request.job_id)
        if job is None or not _truthful(job).is_active:
            Job(store=store, request=request, compute=compute or Compute.of()).enqueue()
    ensure_worker(store)


def cancel(store: Store, job_id: str) -> None:
    with store.locked("queue"):
        job = read_job(store, job_id)
        if job and job.state == "queued":
            job.end("cancelled")
        elif job and job.state == "running":
            with store.writing():
                job.file("cancel").touch()


def find_job(store: Store, request: Request) -> Job | None:
    job = read_job(store, request.job_id)
    return job and _settled(store, [job])[0]


def list_jobs(store: Store) -> list[Job]:
    return _settled(store, read_jobs(store))


def forget_ended_jobs(store: Store) -> None:
    with store.locked("queue"), store.writing():
        for job in read_jobs(store):
            if not _truthful(job).is_active:
                for suffix in ("json", "spare", "cancel"):
                    job.file(suffix).unlink(missing_ok=True)


def ensure_worker(store: Store) -> None:
    """Start a worker, unless one lives or is on its way."""
    starting = jobs_folder(store) / "starting"
    with store.locked("queue"), store.writing():
        if _worker_lives(store):
            return
        with suppress(FileNotFoundError):
            if abs(time.time() - starting.stat().st_mtime) < STARTING_SECONDS:
                return
            starting.unlink()  # a worker that gets going removes this itself
            for job in read_jobs(store):
                if job.state == "queued" and time.time() - job.queued_at >= STARTING_SECONDS:
                    job.end("failed", NEVER_STARTED)
        starting.touch()
        start_worker(store)


def start_worker(store: Store) -> None:
    # A checkout that was never installed is found through PYTHONPATH.
    paths = os.pathsep.join(filter(None, [str(PROJECT_ROOT), os.environ.get("PYTHONPATH")]))
    with (jobs_folder(store) / "worker.log").open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "recunc_core.jobs.worker"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONPATH": paths, "RECUNC_CACHE": str(store.root)},
            start_new_session=True,
            # Windows has no sessions. A hidden console is inherited, so no child opens its own.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0)
            | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    threading.Thread(target=process.wait, daemon=True).start()  # so that it leaves no zombie


def _settled(store: Store, jobs: list[Job]) -> list[Job]:
    """Correct what a dead worker left, and find a worker for what still waits."""
    jobs = [_truthful(job) for job in jobs]
    if any(job.state == "queued" for job in jobs):
        with suppress(RecuncError):  # a read-only cache can still be browsed
            ensure_worker(store)
    return jobs


def _truthful(job: Job) -> Job:
    if job.state != "running" or _worker_lives(job.store):
        return job
    job = read_job(job.store, job.job_id) or job  # it may have ended properly since it was read
    stopped = {"state": "failed", "reason": STOPPED}
    return job.model_copy(update=stopped) if job.state == "running" else job


def _worker_lives(store: Store) -> bool:
    try:
        with worker_lock(store).acquire(timeout=0):
            return False
    except Timeout:
        return True
    except OSError:
        return False
