"""The process that works through the queue, and ends when it is empty."""

import gc
import os
import threading
import time
import traceback
from contextlib import suppress

import psutil
from filelock import BaseFileLock, Timeout

from recunc_core.errors import OUT_OF_MEMORY, RecuncError, TooLittleDataError, is_out_of_memory
from recunc_core.jobs.queue import STOPPED, Job, jobs_folder, read_jobs, start_worker, worker_lock
from recunc_core.progress import Progress
from recunc_core.storage.entries import Store

SAVE_SECONDS = 0.25
LOCK_WAIT_SECONDS = 1  # a page that asks whether the worker lives holds the lock for a moment


def main() -> None:
    store = Store.default()
    lock = worker_lock(store)
    try:
        lock.acquire(timeout=LOCK_WAIT_SECONDS)
    except Timeout:
        return
    finally:
        (jobs_folder(store) / "starting").unlink(missing_ok=True)
    while job := _take_next(store, lock):
        _perform(job, lock)


def _take_next(store: Store, lock: BaseFileLock) -> Job | None:
    """Mark the oldest queued job as running, or give up the lock if there is none."""
    with store.locked("queue"):
        jobs = read_jobs(store)
        for job in jobs:
            if job.state == "running":
                job.end("failed", STOPPED)
        for job in jobs:
            if job.state == "queued":
                job.state = "running"
                job.stage = "Starting"
                job.save()
                return job
        lock.release()  # while the queue is locked, so that no job slips in unnoticed
        return None


def _perform(job: Job, lock: BaseFileLock) -> None:
    """Do a job, saving its progress and watching for a cancel."""
    store = job.store
    guard = threading.Lock()
    ended = threading.Event()

    def record(progress: Progress) -> None:
        with guard:
            is_new = progress.stage != job.stage
            if is_new:
                job.stage = progress.stage
                job.stage_started = time.time()
            job.fraction = progress.fraction
            if progress.curve:
                job.curves[progress.curve[0]] = progress.curve[1]
            if is_new or time.time() - job.updated > SAVE_SECONDS:
                job.save()

    def watch_for_cancel() -> None:
        # Compiled code cannot be interrupted, so the process ends. No entry is ever half there.
        while not ended.wait(SAVE_SECONDS):
            with guard:
                if job.is_active and job.file("cancel").exists():
                    try:
                        with store.locked("queue"):
                            job.end("cancelled")
                            lock.release()
                            if any(other.state == "queued" for other in read_jobs(store)):
                                start_worker(store)
                    finally:
                        os._exit(0)

    threading.Thread(target=watch_for_cancel, daemon=True).start()
    reason = ""
    try:
        job.request.perform(job.request.dataset(store), job.compute, record)
    except RecuncError as error:
        reason = error.message
        job.is_hopeless = isinstance(error, TooLittleDataError)
    except Exception as error:
        traceback.print_exc()
        reason = (
            f"An unexpected error occurred ({type(error).__name__}: {error}). "
            "The details are in jobs/worker.log in the cache."
        )
        reason = OUT_OF_MEMORY if is_out_of_memory(error) else reason
    with guard:
        job.end("failed" if reason else "done", reason)
        ended.set()


if __name__ == "__main__":
    # Training yields to the server and the browser, so that pages stay quick meanwhile.
    with suppress(psutil.AccessDenied):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    gc.set_threshold(50_000)  # or collecting takes a tenth of the time that numba compiles
    main()
