"""A job's record on disk."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from recunc_core.jobs.requests import Request
from recunc_core.runs.executors import Compute
from recunc_core.store.entries import Store

SPARE_BYTES = 64 * 1024
ESTIMATE_AFTER = 0.03


class Job(BaseModel):
    store: Store = Field(exclude=True)
    request: Request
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
        """In this stage, at the pace so far."""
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
        self.state, self.reason = state, reason
        with self.store.writing():
            self.file("spare").unlink(missing_ok=True)
        self.save()


def jobs_folder(store: Store) -> Path:
    return store.root / "jobs"


def read_job(store: Store, job_id: str) -> Job | None:
    """A record that cannot be read counts as none: asking again costs nothing that is finished."""
    with suppress(OSError, ValueError, TypeError):
        return Job(**json.loads((jobs_folder(store) / f"{job_id}.json").read_bytes()), store=store)
    return None


def read_jobs(store: Store) -> list[Job]:
    jobs = (read_job(store, path.stem) for path in jobs_folder(store).glob("*.json"))
    return sorted((job for job in jobs if job), key=lambda job: job.queued_at)
