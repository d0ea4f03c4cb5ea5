"""A real Dask scheduler and two workers, on loopback."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pandas as pd
import pytest
from distributed import Client

import recunc_core as recunc
from recunc_core.pipeline import executors
from recunc_core.progress import silent
from recunc_core.shop.forecast import backtest
from recunc_core.shop.forecast import horizons as sampling
from recunc_core.storage.entries import PROJECT_ROOT
from tests.planted import QUICK
from tests.shops import shop_log
from tests.shortcuts import store
from tests.waiting import free_port, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    address = f"tcp://127.0.0.1:{port}"
    environment = os.environ | {
        "RECUNC_CACHE": str(folder / "cache"),
        "PYTHONPATH": str(PROJECT_ROOT),
    }
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *loopback]
        process = subprocess.Popen(command, env=environment, cwd=folder, stderr=subprocess.DEVNULL)
        process.another = lambda: start(*arguments)
        return process

    scheduler = start("scheduler", "--port", str(port))
    workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield address, client, workers
        assert not (folder / "cache").exists(), "workers must need no disk"
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()


def test_members_trials_and_grids_match_local_results(cluster, frame, monkeypatch, tmp_path):
    def everything(scheduler):
        monkeypatch.setenv("RECUNC_CACHE", str(tmp_path / f"cache-{bool(scheduler)}"))
        return (
            recunc.run(frame, "mf", "ensemble", params=QUICK["mf"], scheduler=scheduler).lists(),
            recunc.tune(frame, "mf", trials=12, params=QUICK["mf"], scheduler=scheduler).trials,
            recunc.reproduce(
                "bernardis", frame, models=["itemknn"], seeds=2, scheduler=scheduler
            ).results,
        )

    local = everything(None)
    monkeypatch.setattr(executors.Executor, "map", None)
    for here, there in zip(local, everything(cluster[0]), strict=True):
        pd.testing.assert_frame_equal(here, there)


def test_a_workers_error_arrives_as_its_message(cluster, dataset):
    with pytest.raises(recunc.RecuncError, match="diverged"):
        recunc.run(dataset, "mf", "score", params={"learning_rate": 50}, scheduler=cluster[0])


def test_a_worker_killed_midway_costs_only_its_task(cluster, frame, monkeypatch, tmp_path):
    address, client, workers = cluster
    params = {"members": 8, "epochs": 150, "patience": 1000}
    with ThreadPoolExecutor(1) as background:
        running = background.submit(
            recunc.run, frame, "mf", "ensemble", params=params, scheduler=address
        )
        finished = wait_for(lambda: store().entries("models"))[0]
        written = finished.path.stat().st_mtime_ns
        wait_for(lambda: all(client.processing().values()))
        workers[0].kill()
        assert len(store().entries("models")) < 8
        survived = running.result().lists()
    assert finished.path.stat().st_mtime_ns == written
    monkeypatch.setenv("RECUNC_CACHE", str(tmp_path / "local"))
    pd.testing.assert_frame_equal(
        survived, recunc.run(frame, "mf", "ensemble", params=params).lists()
    )


def test_a_lost_scheduler_is_named():
    client = Mock(**{"wait_for_workers.side_effect": OSError("Stream is closed")})
    with pytest.raises(recunc.RecuncError, match="Dask scheduler was lost"):
        executors._require_workers(client)


def test_a_scheduler_that_is_not_there_gets_a_message(dataset, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.5)
    with pytest.raises(recunc.RecuncError, match="No Dask scheduler answers"):
        recunc.run(dataset, "popular", "score", scheduler=f"tcp://127.0.0.1:{free_port()}")


def test_a_backtest_on_the_cluster_gives_the_local_forecast(cluster, monkeypatch, tmp_path):
    def forecast(scheduler):
        monkeypatch.setenv("RECUNC_CACHE", str(tmp_path / f"cache-{bool(scheduler)}"))
        return recunc.run(shop_log(6), horizon="7d", scheduler=scheduler).lists(final=True)

    local = forecast(None)
    monkeypatch.setattr(executors.Executor, "map", None)
    pd.testing.assert_frame_equal(local, forecast(cluster[0]))


def test_everybodys_lists_are_made_in_parts_and_outlive_a_worker(cluster, monkeypatch):
    monkeypatch.setattr(sampling, "SMALLEST", 200)
    monkeypatch.setattr(sampling, "FEWEST_BUYERS", 1)
    monkeypatch.setattr(backtest, "PART_USERS", 50)
    log = shop_log(6, 600)

    def forecast(scheduler, progress=silent):
        options = {"horizon": "7d", "repeats": True, "scheduler": scheduler, "progress": progress}
        return recunc.run(log, params={"trees": 10}, **options).lists(final=True)

    local = forecast(None)
    for entry in store().entries("runs"):  # the samples' windows stay: workers lack these patches
        entry.delete()
    address, client, workers = cluster
    had = len(client.nthreads())
    workers.append(doomed := workers[-1].another())
    client.wait_for_workers(had + 1, timeout=120)

    def kill_midway(progress):
        if progress.stage == "Making everybody's lists" and progress.fraction:
            doomed.kill()

    monkeypatch.setattr(executors.Executor, "map", None)
    pd.testing.assert_frame_equal(local, forecast(address, kill_midway))
    assert doomed.wait(10)


def test_losing_the_last_worker_ends_the_run_with_a_message(cluster, dataset, monkeypatch):
    """This leaves the cluster without workers, so it comes last."""
    address, client, workers = cluster
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 2)
    monkeypatch.setattr(executors, "WORKER_WAIT_SECONDS", 1)
    endless = {"epochs": 10_000, "patience": 1000}
    with ThreadPoolExecutor(1) as background:
        running = background.submit(recunc.run, dataset, "mf", params=endless, scheduler=address)
        wait_for(lambda: any(client.processing().values()))
        for worker in workers:
            worker.kill()
        with pytest.raises(recunc.RecuncError, match="has no workers"):
            running.result()
