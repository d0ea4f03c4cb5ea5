"""Asking for background work, and learning how it stands."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel, Field

from recunc_core.errors import RecuncError
from recunc_core.jobs.work import AnyWork
from recunc_core.pipeline.executors import Compute
from recunc_core.storage.entries import PROJECT_ROOT, Store

SPARE_BYTES = 64 * 1024
ESTIMATE_AFTER = 0.03
STARTING_SECONDS = 60
NEVER_STARTED = "The background worker did not start. jobs/worker.log in the cache says why."
STOPPED = (
    "The worker stopped before the job ended: it was killed, or the machine ran out of memory or "
    "restarted. Whatever had finished is kept."
)


class Job(BaseModel):
    """A piece of work, and how it stands. It is a JSON file in the cache."""

    store: Store = Field(exclude=True)
    request: AnyWork
    compute: Compute
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    queued_at: float = Field(default_factory=time.time)
    stage: str = ""
    fraction: float | None = None
    stage_started: float = 0
    updated: float = 0
    curves: dict[str, list[float]] = {}
    reason: str = ""
    is_hopeless: bool = False
    """Trying again would fail in the same way."""

    @property
    def job_id(self) -> str:
        return self.request.job_id

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def seconds_left(self) -> float | None:
        """The time left in this stage, at the pace so far."""
        if self.state != "running" or (self.fraction or 0) < ESTIMATE_AFTER:
            return None
        return (self.updated - self.stage_started) * (1 / (self.fraction or 1) - 1)

    def file(self, suffix: str) -> Path:
        return jobs_folder(self.store) / f"{self.job_id}.{suffix}"

    def enqueue(self) -> None:
        with self.store.writing():
            jobs_folder(self.store).mkdir(parents=True, exist_ok=True)
            self.file("cancel").unlink(missing_ok=True)
            # Given up at the end, so that even a full disk has room for the reason.
            self.file("spare").write_bytes(bytes(SPARE_BYTES))
        self.save()

    def save(self) -> None:
        self.updated = time.time()
        self.store.write_text(self.file("json"), self.model_dump_json())

    def end(self, state: Literal["done", "failed", "cancelled"], reason: str = "") -> None:
        self.state = state
        self.reason = reason
        with self.store.writing():
            self.file("spare").unlink(missing_ok=True)
        self.save()


def jobs_folder(store: Store) -> Path:
    return store.root / "jobs"


def read_job(store: Store, job_id: str) -> Job | None:
    """Return a job, or None if it cannot be read: asking again loses nothing."""
    with suppress(OSError, ValueError, TypeError):
        return Job(**json.loads((jobs_folder(store) / f"{job_id}.json").read_bytes()), store=store)
    return None


def read_jobs(store: Store) -> list[Job]:
    jobs = (read_job(store, path.stem) for path in jobs_folder(store).glob("*.json"))
    return sorted((job for job in jobs if job), key=lambda job: job.queued_at)


def worker_lock(store: Store) -> BaseFileLock:
    """Return the lock that a worker holds. The system frees it however the worker ends."""
    return FileLock(store.root / "locks" / "worker.lock", thread_local=False)


def submit(store: Store, request: AnyWork, compute: Compute | None = None) -> None:
    """Queue a request, unless it is queued or running already. This is also how to retry."""
    request.check(request.dataset(store))
    with store.locked("queue"):
        job = read_job(store, request.job_id)
        if job is None or not _checked(job).is_active:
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


def find_job(store: Store, request: AnyWork) -> Job | None:
    job = read_job(store, request.job_id)
    return job and _revived(store, [job])[0]


def list_jobs(store: Store) -> list[Job]:
    return _revived(store, read_jobs(store))


def forget_ended_jobs(store: Store) -> None:
    with store.locked("queue"), store.writing():
        for job in read_jobs(store):
            if not _checked(job).is_active:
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


def _revived(store: Store, jobs: list[Job]) -> list[Job]:
    """Correct what a dead worker left, and find a worker for what still waits."""
    jobs = [_checked(job) for job in jobs]
    if any(job.state == "queued" for job in jobs):
        with suppress(RecuncError):  # a read-only cache can still be browsed
            ensure_worker(store)
    return jobs


def _checked(job: Job) -> Job:
    """Mark a running job as failed if its worker has died."""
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
