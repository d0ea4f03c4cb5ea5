"""Real worker processes, and what can go wrong around them."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import recunc_core as recunc
from recunc_core.jobs import worker
from recunc_core.jobs.plans import queue_demo
from recunc_core.jobs.queue import Job, cancel, find_job, list_jobs, submit
from recunc_core.jobs.work import RunWork, TuneWork
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.planning import plan_study
from recunc_core.storage.runs import has_run, load_run
from recunc_core.storage.studies import read_study
from tests.shortcuts import data_of, planned, store
from tests.waiting import ended, kill_workers, wait_for

pytestmark = pytest.mark.slow
SLOW = {"epochs": 250, "patience": 1000}
ENDLESS = {"epochs": 10_000, "patience": 1000, "dimensions": 1024, "negatives": 100}


@pytest.fixture
def request_for(split_spec):
    def make(model="itemknn", estimator="score", **params):
        return RunWork(spec=planned(split_spec, model, estimator, params))

    return make


def training(request):
    return wait_for(lambda: (job := find_job(store(), request)).curves and job)


def test_jobs_take_turns_and_cancelling_one_frees_the_next(request_for):
    endless, skipped, quick = request_for("mf", **ENDLESS), request_for("popular"), request_for()
    for request in (endless, skipped, quick):
        submit(store(), request)
    assert training(endless).stage == "Training"
    assert [job.state for job in list_jobs(store())] == ["running", "queued", "queued"]
    cancel(store(), skipped.job_id)
    cancel(store(), endless.job_id)
    assert [ended(r).state for r in (endless, skipped, quick)] == ["cancelled", "cancelled", "done"]
    assert [has_run(store(), r.spec) for r in (endless, skipped, quick)] == [False, False, True]
    submit(store(), skipped)
    assert ended(skipped).state == "done"


def test_a_failure_gives_its_reason_and_stops_no_other_job(request_for, split_spec):
    diverging = request_for("mf", learning_rate=50)
    tuning = TuneWork(spec=plan_study(data_of(split_spec), split_spec, "itemknn"), trials=3)
    submit(store(), diverging)
    submit(store(), tuning)
    assert "Lower the learning rate" in ended(diverging).reason
    assert (ended(tuning).state, len(read_study(store(), tuning.spec).trials)) == ("done", 3)


def test_a_worker_killed_in_training_loses_only_unfinished_members(request_for, cache):
    request, waiting = request_for("mf", "ensemble", members=6, **SLOW), request_for()
    submit(store(), request)
    submit(store(), waiting)
    finished = wait_for(lambda: store().entries("models"))[0]
    written = finished.path.stat().st_mtime_ns
    kill_workers(cache)
    job = ended(request)
    assert (job.state, "killed" in job.reason) == ("failed", True)
    assert ended(waiting).state == "done"
    submit(store(), request)
    assert ended(request).state == "done"
    assert finished.path.stat().st_mtime_ns == written


def run_worker(prelude):
    script = f"{prelude}\nfrom recunc_core.jobs import worker\nworker.main()"
    return subprocess.run([sys.executable, "-c", script], check=False).returncode


def test_a_worker_killed_while_it_writes_leaves_no_half_entry(request_for, no_worker, cache):
    request = request_for()
    submit(store(), request)
    die_in_mid_write = """
import os, numpy
save = numpy.savez
def savez(path, **arrays):
    save(path, **arrays)
    if path.name == "run.npz":
        os.truncate(path, 1000)
        os._exit(9)
numpy.savez = savez"""
    assert run_worker(die_in_mid_write) == 9
    assert len(list((cache / "runs").iterdir())) == 1
    assert (find_job(store(), request).state, store().entries("runs")) == ("failed", [])
    assert len(store().entries("models")) == 1
    submit(store(), request)
    worker.main()
    assert load_run(store(), request.spec).record.summary.scored_users == 200
    assert len(list((cache / "runs").iterdir())) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_full_disk_fails_the_job_with_the_reason(request_for, dataset, no_worker):
    earlier, request = recunc.run(dataset, "itemknn", "user-support").metrics(), request_for()
    submit(store(), request)
    assert (
        run_worker("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))") == 0
    )
    job = find_job(store(), request)
    assert (job.state, "Free some disk space" in job.reason) == ("failed", True)
    assert recunc.run(dataset, "itemknn", "user-support").metrics() == earlier | {"cached": True}
    submit(store(), request)
    worker.main()
    assert (find_job(store(), request).state, has_run(store(), request.spec)) == ("done", True)


def test_ten_requests_from_tabs_and_commands_train_once(request_for, tmp_path, monkeypatch):
    # Python imports sitecustomize at every start, so each process notes when it stores something.
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "def note(event, arguments):\n"
        "    if event == 'os.rename' and str(arguments[0]).endswith('.new'):\n"
        f"        with open({str(tmp_path / 'stored')!r}, 'a') as file: print(arguments[1], "
        "file=file)\nsys.addaudithook(note)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    request = request_for("mf", **SLOW)
    command = [sys.executable, "-m", "recunc_core.cli", "run", "--data", "planted", "--json"]
    command += ["--model", "mf", "--estimator", "score", "--set=epochs=250", "--set=patience=1000"]
    commands = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    with ThreadPoolExecutor(6) as tabs:
        list(tabs.map(submit, [store()] * 6, [request] * 6))
    answers = [json.loads(process.communicate()[0]) for process in commands]
    assert (ended(request).state, len(list_jobs(store()))) == ("done", 1)
    assert {answer["run_id"] for answer in answers} == {request.spec.run_id}
    stored = [Path(line).parent.name for line in (tmp_path / "stored").read_text().splitlines()]
    stored = [folder for folder in stored if folder != "profiles"]  # for the pages
    assert sorted(stored) == ["models", "runs", "splits"]


def test_work_that_cannot_fit_is_not_queued(request_for, monkeypatch):
    monkeypatch.setenv("RECUNC_MEMORY_GB", "0.1")
    with pytest.raises(recunc.RecuncError, match="would need about"):
        submit(store(), request_for())
    assert list_jobs(store()) == []


def test_time_left_follows_the_pace_so_far(request_for):
    pace = {"state": "running", "stage_started": 100, "updated": 130}
    job = Job(store=store(), request=request_for(), compute=Compute(), fraction=0.25, **pace)
    assert job.seconds_left == pytest.approx(90)


def test_the_demo_is_queued_once_quickest_first(no_worker):
    queue_demo(store())
    specs = [job.request.spec for job in list_jobs(store())]
    assert (specs[0].model, specs[0].estimator) == ("itemknn", "calibrated")
    efforts = [spec.model_type.effort for spec in specs]
    assert efforts == sorted(efforts)
    cancel(store(), list_jobs(store())[0].job_id)
    queue_demo(store())
    assert list_jobs(store())[0].state == "cancelled"


def test_a_worker_that_never_starts_fails_the_job(request_for, no_worker, monkeypatch):
    request = request_for()
    submit(store(), request)
    assert find_job(store(), request).state == "queued"
    monkeypatch.setattr("recunc_core.jobs.queue.STARTING_SECONDS", 0)
    assert "did not start" in ended(request).reason
