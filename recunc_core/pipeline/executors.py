"""Where fitting happens: on this machine's cores, or on a Dask cluster."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import BaseModel

from recunc_core.errors import RecuncError, option, readable_validation
from recunc_core.threads import side_by_side, spans

if TYPE_CHECKING:
    from distributed import Client

Task = TypeVar("Task")
Result = TypeVar("Result")
Device: TypeAlias = Literal["auto", "cpu", "cuda"]

LOST_SCHEDULER = "The connection to the Dask scheduler was lost. Finished work is kept; try again."
CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 60


class Compute(BaseModel, frozen=True):
    """Choices that change where a run is computed, not which run it is."""

    device: Device = "auto"
    scheduler: str | None = None

    @classmethod
    def of(cls, device: str | None = None, scheduler: str | None = None) -> Self:
        """Check the choices, taking those not given from RECUNC_DEVICE and RECUNC_SCHEDULER."""
        chosen = {
            "device": device or os.environ.get("RECUNC_DEVICE") or "auto",
            "scheduler": scheduler or os.environ.get("RECUNC_SCHEDULER") or None,
        }
        with readable_validation(options=True):
            return cls.model_validate(chosen)


def resolve_device(device: Device) -> Device:
    """Return "cuda" if a GPU is wanted and works, or else "cpu"."""
    if device == "cpu":
        return device
    import torch

    # A card can be "available" and yet too old or too new for this build of PyTorch.
    with suppress(RuntimeError):
        if torch.cuda.is_available() and (torch.ones(1, device="cuda") + 1).item():
            return "cuda"
    if device == "cuda":
        raise RecuncError(
            f"PyTorch finds no CUDA GPU that it can use. Use {option('device', 'cpu')}."
        )
    return "cpu"


class Executor:
    """Does tasks on this machine."""

    is_local = True

    def map(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        *,
        one_core_each: bool,
        shared: str | None = None,
    ) -> Iterator[Result]:
        """Yield the tasks' results in any order. Tasks carry all that they need.

        `shared` names a field that is one object in all of them, in which neighbouring tasks keep
        work for each other. Each machine gets it once, with a run of neighbours.
        """
        return side_by_side(work, tasks) if one_core_each else map(work, tasks)


class ClusterExecutor(Executor):
    """Does them on a Dask cluster."""

    is_local = False

    def __init__(self, client: "Client") -> None:
        self.client = client

    def map(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        *,
        one_core_each: bool,
        shared: str | None = None,
    ) -> Iterator[Result]:
        from distributed import KilledWorker, wait
        from distributed.client import FutureCancelledError
        from distributed.comm.core import CommClosedError

        queues = self._queues(work, tasks, shared)
        pending = {future: queue for queue, at_once in queues for future in islice(queue, at_once)}
        try:
            while pending:
                with suppress(TimeoutError):
                    wait(list(pending), timeout=CONNECT_SECONDS, return_when="FIRST_COMPLETED")
                for future in [future for future in pending if future.done()]:
                    queue = pending.pop(future)
                    pending |= dict.fromkeys(islice(queue, 1), queue)
                    yield future.result()
                    future.release()
                if pending:  # a future would wait for ever once the last worker has gone
                    _require_workers(self.client)
        except KilledWorker:
            raise RecuncError(
                "One task killed several cluster workers, most likely by exhausting their memory. "
                f"Give the workers more, or run without {option('scheduler')}."
            ) from None
        except (FutureCancelledError, CommClosedError):
            raise RecuncError(LOST_SCHEDULER) from None
        finally:
            for future in pending:
                future.release()

    def _queues(
        self, work: Callable[..., Any], tasks: Sequence[Any], shared: str | None
    ) -> list[tuple[Iterator[Any], int]]:
        """Return iterators that each submit their next task, and how many may run at once.

        Given a worker's whole run, Dask would reorder and move its tasks, and so lose the work
        that neighbours share. Data travels inside tasks: scattered data is lost with its worker.
        """
        submit = partial(self.client.submit, pure=False)
        threads = self.client.nthreads()
        if shared is None or not threads:
            return [((submit(work, task) for task in tasks), len(tasks))]
        common = submit(copy, getattr(tasks[0], shared))

        def queue(worker: str, own: Sequence[Any]) -> Iterator[Any]:
            for task in own:
                bare = partial(_with_field, work, replace(task, **{shared: None}), shared)
                yield submit(bare, common, workers=[worker], allow_other_workers=True)

        runs = spans(len(tasks), math.ceil(len(tasks) / len(threads)))
        return [
            (queue(worker, tasks[run]), threads[worker])
            for worker, run in zip(sorted(threads), runs, strict=False)
        ]


def _with_field(work: Callable[[Any], Result], task: Any, name: str, value: object) -> Result:
    return work(replace(task, **{name: value}))


@contextmanager
def open_executor(compute: Compute) -> Iterator[Executor]:
    if not compute.scheduler:
        yield Executor()
        return
    try:
        from dask import config
        from distributed import Client
    except ImportError:
        raise RecuncError(
            "A scheduler needs Dask. Install recunc with its extra: pip install '.[cluster]'."
        ) from None
    try:
        client = Client(compute.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise RecuncError(
            f"No Dask scheduler answers at {compute.scheduler}. Check the address, or leave it out."
        ) from None
    with client:
        _require_workers(client)
        # Tasks carry their data on purpose, so Dask's advice on large ones does not apply.
        quiet = config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
        with client.as_current(), quiet:
            yield ClusterExecutor(client)


def _require_workers(client: "Client") -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
    except TimeoutError:
        raise RecuncError(
            "The scheduler has no workers. Start one with `dask worker`; finished work is kept."
        ) from None
    except OSError:
        raise RecuncError(LOST_SCHEDULER) from None
