"""Waiting for other processes, and ending the ones that a test started."""

import socket
import time
from contextlib import suppress

import psutil

from recunc_core.jobs.queue import find_job
from tests.shortcuts import store


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def ended(request):
    return wait_for(lambda: (job := find_job(store(), request)) and not job.is_active and job)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def workers_of(cache):
    """Workers are detached, so they are known by the test's own cache folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_worker = "recunc_core.jobs.worker" in process.cmdline()
            if is_worker and process.environ().get("RECUNC_CACHE") == str(cache.resolve()):
                found.append(process)
    return found


def kill_workers(cache):
    for worker in workers_of(cache):
        with suppress(psutil.NoSuchProcess):
            worker.kill()
    wait_for(lambda: not workers_of(cache))
