"""What a release stored and returned still holds. The fixtures are never written again."""

import json
import os
import shutil

import pandas as pd
import pytest
from scipy.special import expit

import recunc_core as recunc
from recunc_core.export.lists import ExportOptions
from recunc_core.jobs.queue import list_jobs
from recunc_core.models.registry import MODELS
from recunc_core.result import explore, open_run
from recunc_core.storage.inventory import inventory
from recunc_core.storage.runs import list_records
from recunc_core.uncertainty.features import FEATURES
from tests import pinned
from tests.planted import QUICK
from tests.shops import hits_in
from tests.shortcuts import as_json, call, store

RELEASES = ["release-879d436", "cache-format-2", "release-009eb29"]
FIXTURES = [*RELEASES, "cache-format-3"]


def expected(release):
    return json.loads((pinned.FIXTURES / f"{release}.json").read_text())


def assert_holds(then, now, place=""):
    """Later releases may add keys."""
    if isinstance(then, dict):
        # Verdicts were corrected: a correlation alone no longer earns "informative".
        is_stricter = (then.get("verdict"), now.get("verdict")) == ("informative", "no signal")
        for key in then.keys() - {"cached", "verdict" * is_stricter}:
            assert_holds(then[key], now[key], f"{place}/{key}")
    elif isinstance(then, list):
        assert len(then) == len(now), place
        for number, (one, other) in enumerate(zip(then, now, strict=True)):
            assert_holds(one, other, f"{place}/{number}")
    else:
        assert now == (pytest.approx(then, 1e-3, 1e-5) if isinstance(then, float) else then), place


def assert_forecast_holds(then, now):
    for row in then.pop("final")["start"]:
        same = row.keys() - {"user", "item", "promised", "forecast"}
        assert_holds(
            {key: row[key] for key in same}, dict(now["final"].loc[row["user"], row["item"]])
        )
    assert_holds(then, now)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.parent.name not in ("locks", "sources"))
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.fixture(params=FIXTURES)
def release(request, cache):
    shutil.unpack_archive(pinned.FIXTURES / f"{request.param}.zip", cache)
    return expected(request.param)


def test_its_cache_opens_whole_and_nothing_is_trained_or_rewritten(release, cache, monkeypatch):
    before = contents(cache)
    # A forecast of an earlier revision answers no new request, so ask for that revision.
    revision = max(record.spec.forecast_revision for record in list_records(store()))
    monkeypatch.setattr("recunc_core.specs.FORECAST_REVISION", revision)
    for model in MODELS.values():
        monkeypatch.setattr(model, "fit", None)
    assert set(inventory(store())["state"]) == {"ok"}
    for name, then in release["runs"].items():
        now = pinned.observe(name, recunc.load("pinned"))
        assert now["metrics"]["cached"]
        assert_holds(then, now, name)
    if "forecast" in release:
        assert_forecast_holds(release["forecast"], pinned.forecast(send=False))
    if "weekly" in release:
        assert_forecast_holds(release["weekly"], pinned.weekly(send=False))
        assert_holds(release["record"], pinned._rows(recunc.track_record()))
    if "campaign" in release:
        assert_holds(release["campaign"], pinned.campaign(send=False))
    if "lines" in release:
        assert_holds(release["lines"], pinned.stored_lines())
        profile = recunc.run("pinned").profile(yes=["i4"], no=["i1"])
        assert_holds(release["profile"], pinned._rows(profile))
    assert recunc.tune("pinned", "itemknn", trials=4).trials["value"].tolist() == release["trials"]
    assert {job.job_id: job.state for job in list_jobs(store())} == release["jobs"]
    assert contents(cache) == before


@pytest.mark.parametrize("fixture", RELEASES)
def test_the_same_requests_give_the_same_results_from_an_empty_cache(fixture):
    release = expected(fixture)
    dataset = recunc.load(pinned.shop(), name="pinned")
    for name, then in release["runs"].items():
        if MODELS[then["metrics"]["model"]].revision > 1:
            continue
        now = pinned.observe(name, dataset)
        assert not now["metrics"]["cached"]
        if then["metrics"]["estimator"] == "calibrated":  # it has more features now
            then = {"metrics": {key: then["metrics"][key] for key in ("map", "ndcg", "precision")}}
        assert_holds(then, now, name)
    assert {n: pinned.describe(data) for n, data in pinned.imports().items()} == release["datasets"]


def test_a_backtest_from_an_empty_cache_has_the_releases_windows_and_about_its_hits():
    """`blend` has been revised since, so the lists themselves differ."""
    then, now = expected("release-009eb29")["weekly"]["metrics"], pinned.weekly()["metrics"]
    assert not now["cached"]
    assert [w["shown"] for w in now["windows"]] == [w["shown"] for w in then["windows"]]
    assert_holds(then["baselines"], now["baselines"])
    assert now["precision"] == pytest.approx(then["precision"], rel=0.05)


@pytest.mark.parametrize("fixture", ["release-009eb29", "cache-format-3"])
def test_a_forecast_with_an_earlier_range_opens_and_is_marked_outdated(cache, fixture):
    shutil.unpack_archive(pinned.FIXTURES / f"{fixture}.zip", cache)
    then = expected(fixture)["weekly"]["metrics"]
    spec = next(r.spec for r in list_records(store()) if r.spec.run_id == then["run_id"])
    assert_holds(then, open_run(recunc.load("weekly"), spec).metrics())
    assert spec.is_outdated


def test_a_forecast_that_the_release_left_open_is_scored_and_its_commands_work(
    cache, capsys, tmp_path
):
    shutil.unpack_archive(pinned.FIXTURES / "release-009eb29.zip", cache)
    log, sent = pinned.weekly_log(), tmp_path / "sent.csv"
    log.to_csv(tmp_path / "log.csv", index=False)
    method = "--data", "weekly", "--horizon", "7d", "--repeats", "--set", "trees=10"
    assert not as_json(capsys, "run", *method)["cached"]
    options = "--final", "--precision", 0.1, "--holdout", 0.3, "--out", sent
    assert call(capsys, "export", *method, *options)[0] == 0
    states = [(row["verdict"] == "open", row["replaced"]) for row in as_json(capsys, "check")]
    assert states == [(False, False), (True, True), (True, False)]
    assert call(capsys, "inspect", tmp_path / "log.csv", "--extends", "weekly")[0] == 0
    checked, (_, released, record) = (
        as_json(capsys, "check", sent, "--data", "weekly"),
        as_json(capsys, "check"),
    )
    assert checked["happened"] == record["happened"] == hits_in(pd.read_csv(sent), log)
    assert released["happened"] > 0
    assert released["extra_low"] < 0 < released["extra_high"]
    assert (checked["promised"], checked["lift"]["held_out"] > 20) == (0.1, True)


@pytest.mark.parametrize("fixture", RELEASES)
def test_its_chances_are_explained_and_judged_within_lists(cache, fixture):
    shutil.unpack_archive(pinned.FIXTURES / f"{fixture}.zip", cache)
    result = recunc.run("pinned")
    log_odds = result.explain("u3").groupby("rank")["effect"].sum()
    assert expit(log_odds).tolist() == pytest.approx(result.recommend("u3")["chance"].tolist())
    assert (result.metrics()["cached"], 0.5 < result.metrics()["order_auc"] < 1) == (True, True)


@pytest.mark.parametrize("fixture", RELEASES)
def test_its_runs_have_no_pool_and_can_still_be_selected_from(cache, fixture):
    shutil.unpack_archive(pinned.FIXTURES / f"{fixture}.zip", cache)
    result, stock = recunc.run("pinned"), [f"i{n}" for n in range(2, 48)]
    assert set(result.lists(final=True, precision=0.05, only_items=stock)["item"]) <= set(stock)
    bold = explore(result).export(ExportOptions(appetite=1))
    assert (len(bold), bold["hit"].mean() < result.lists()["hit"].mean()) == (900, True)


def test_the_releases_run_stops_answering_once_a_feature_is_corrected(cache, monkeypatch):
    shutil.unpack_archive(pinned.FIXTURES / "release-009eb29.zip", cache)
    assert recunc.run("pinned").metrics()["cached"]
    monkeypatch.setitem(FEATURES, "rank", FEATURES["rank"]._replace(version=2))
    assert not recunc.run("pinned").metrics()["cached"]


def test_a_run_of_a_slower_revision_can_be_refitted_and_the_new_one_asked_for(cache):
    shutil.unpack_archive(pinned.FIXTURES / "release-879d436.zip", cache)
    shutil.rmtree(cache / "final")
    shutil.rmtree(cache / "models")
    old = recunc.run("pinned", "mf", "score", params=QUICK["mf"])
    assert (old._run.spec.model_revision, old._run.spec.model_settings.start) == (1, "random")
    assert len(old.lists(final=True)) == 900
    new = recunc.run("pinned", "mf", "score", params=QUICK["mf"] | {"start": "als"})
    assert (new._run.spec.model_revision, new.metrics()["cached"]) == (2, False)


@pytest.fixture
def without_events(cache):
    shutil.unpack_archive(pinned.FIXTURES / "release-879d436.zip", cache)
    return recunc.load("pinned")


def test_importing_again_adds_the_events_and_keeps_the_name_and_the_runs(without_events):
    with pytest.raises(recunc.RecuncError, match="Import its file again"):
        recunc.run(without_events, horizon="7d")
    again = recunc.load(pinned.shop())
    assert (again.name, len(again.events())) == ("pinned", len(pinned.shop()))
    assert recunc.run("pinned").metrics()["cached"]


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_an_import_killed_while_it_replaces_a_dataset_loses_nothing(
    without_events, cache, tmp_path, monkeypatch, renames
):
    """A copy of the cache at each step is what a kill at that moment leaves."""
    rename, steps = os.rename, []

    def photographed(source, target):
        steps.append(shutil.copytree(cache, tmp_path / f"before-{len(steps)}"))
        rename(source, target)
        steps.append(shutil.copytree(cache, tmp_path / f"after-{len(steps)}"))

    with monkeypatch.context() as watching:
        watching.setattr(os, "rename", photographed)
        recunc.load(pinned.shop())
    monkeypatch.setenv("RECUNC_CACHE", str([steps[0], steps[1], steps[3]][renames]))
    assert recunc.load("pinned").load().matrix.nnz == len(pinned.shop())
    assert recunc.run("pinned").metrics()["cached"]
    assert recunc.load(pinned.shop()).log.events == len(pinned.shop())
