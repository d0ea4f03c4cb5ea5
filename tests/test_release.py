"""What a release stored and returned still holds. The fixtures are never written again."""

import json
import os
import shutil

import pandas as pd
import pytest
from scipy.special import expit

import recunc_core as recunc
from recunc_core.exporting.lists import has_final
from recunc_core.jobs.queue import list_jobs
from recunc_core.models.registry import MODELS
from recunc_core.pipeline.planning import plan_study
from recunc_core.present.style import method_name
from recunc_core.shop.mailing.storage import find_campaign
from recunc_core.storage.datasets import find_dataset
from recunc_core.storage.inventory import inventory
from recunc_core.storage.runs import has_run, list_records, load_run, run_entry
from recunc_core.storage.studies import open_study
from recunc_core.uncertainty.features import FEATURES
from tests import pinned
from tests.shops import hits_in
from tests.shortcuts import as_json, call, sent_file, store

RELEASES = ["release-879d436", "cache-format-2", "release-009eb29"]
FIXTURES = [*RELEASES, "cache-format-3", "cache-format-4"]


def expected(release):
    return json.loads((pinned.FIXTURES / f"{release}.json").read_text())


def assert_holds(then, now, place=""):
    """Later releases may add keys."""
    if isinstance(then, dict):
        # Verdicts were corrected: a correlation alone no longer earns "informative".
        is_stricter = (then.get("verdict"), now.get("verdict")) == ("informative", "no signal")
        # Liking and a user's range are no part of a stored run. Today's method derives them.
        derived = {"liking", "high"} if "expected_hits" in then else {"liking"}
        for key in then.keys() - {"cached", *derived, "verdict" * is_stricter}:
            assert_holds(then[key], now[key], f"{place}/{key}")
    elif isinstance(then, list):
        assert len(then) == len(now), place
        for number, (one, other) in enumerate(zip(then, now, strict=True)):
            assert_holds(one, other, f"{place}/{number}")
    else:
        assert now == (pytest.approx(then, 1e-3, 1e-5) if isinstance(then, float) else then), place


def contents(folder):
    files = (file for file in folder.rglob("*") if file.parent.name not in ("locks", "sources"))
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.fixture(params=FIXTURES)
def release(request, cache):
    shutil.unpack_archive(pinned.FIXTURES / f"{request.param}.zip", cache)
    return expected(request.param)


def opened(then, data):
    """The stored run that gave these figures, as the dashboard opens it."""
    (spec,) = (r.spec for r in list_records(store()) if r.spec.run_id == then["run_id"])
    datasets = (find_dataset(store(), spec.split.data), recunc.load(data))
    return recunc.Result(load_run(store(), spec), datasets[spec.split.rolling is not None])


def test_its_cache_opens_whole_and_nothing_is_trained_or_rewritten(release, cache, monkeypatch):
    before = contents(cache)
    for model in MODELS.values():
        monkeypatch.setattr(model, "fit", None)
    assert set(inventory(store())["state"]) == {"ok"}
    for name, then in release["runs"].items():
        assert_holds(then, pinned.observe(name, opened(then["metrics"], "pinned")), name)
    if "forecast" in release:
        then = release["forecast"]
        assert_holds(then["outside"], opened(then["outside"], "orders").metrics())
        own = opened(then["own"], "orders")
        assert_holds(then["own"], own.metrics())
        assert_holds(then["lists"], pinned._rows(own.lists()))
        assert_holds(then["record"], pinned._rows(recunc.track_record().query("dataset=='orders'")))
    if "weekly" in release:
        then = {key: value for key, value in release["weekly"].items() if key != "final"}
        assert_holds(then, pinned.observe_forecast(opened(then["metrics"], "weekly")))
        assert_holds(release["record"], pinned._rows(recunc.track_record()))
    if "campaign" in release:
        assert_holds(release["campaign"], pinned.campaign(send=False))
    if "lines" in release:
        assert_holds(release["lines"], pinned.stored_lines())
    assert recunc.tune("pinned", "itemknn", trials=4).trials["value"].tolist() == release["trials"]
    assert {job.job_id: job.state for job in list_jobs(store())} == release["jobs"]
    after = contents(cache)
    assert {file: after[file] for file in before} == before
    assert {file.relative_to(cache).parts[0] for file in after.keys() - before} <= {"profiles"}


def test_the_same_requests_give_each_releases_results_from_an_empty_cache():
    dataset = recunc.load(pinned.shop(), name="pinned")
    requests = pinned.requests()
    datasets = {name: pinned.describe(data) for name, data in pinned.imports().items()}
    today = {}
    for fixture in RELEASES:
        release = expected(fixture)
        assert datasets == release["datasets"], fixture
        for name, then in release["runs"].items():
            if MODELS[then["metrics"]["model"]].revision > 1:
                continue
            if name not in today:
                today[name] = pinned.observe(name, recunc.run(dataset, **requests[name]))
                assert not today[name]["metrics"]["cached"]
            if then["metrics"]["estimator"] == "calibrated":  # it has more features now
                kept = ("map", "ndcg", "precision")
                then = {"metrics": {key: then["metrics"][key] for key in kept}}
            assert_holds(then, today[name], f"{fixture}/{name}")
    assert today


def test_a_backtest_from_an_empty_cache_has_the_releases_windows_and_about_its_hits():
    """`blend` has been revised since, so the lists themselves differ."""
    then, now = expected("release-009eb29")["weekly"]["metrics"], pinned.weekly()["metrics"]
    assert not now["cached"]
    assert [w["shown"] for w in now["windows"]] == [w["shown"] for w in then["windows"]]
    assert_holds(then["baselines"], now["baselines"])
    assert now["precision"] == pytest.approx(then["precision"], rel=0.05)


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
def test_its_runs_are_outdated_and_can_still_be_explained(cache, fixture):
    shutil.unpack_archive(pinned.FIXTURES / f"{fixture}.zip", cache)
    assert all(record.is_outdated for record in list_records(store()))
    old = opened(expected(fixture)["runs"]["itemknn calibrated"]["metrics"], "pinned")
    log_odds = old.explain("u3").groupby("rank")["effect"].sum()
    assert expit(log_odds).tolist() == pytest.approx(old.recommend("u3")["chance"].tolist())
    assert 0.5 < old.metrics()["order_auc"] < 1
    assert "outdated" in method_name(old.record)
    with pytest.raises(recunc.RecuncError, match="outdated"):
        old.lists(final=True, only_items=["i1", "i2"])
    assert has_final(old.dataset, old.spec)
    for entry in store().entries("final"):
        entry.delete()
    with pytest.raises(recunc.RecuncError, match="outdated"):  # and so it is not refitted
        old.lists(final=True)
    assert not recunc.run("pinned").metrics()["cached"]
    assert has_run(store(), old.spec.revised(None))
    assert run_entry(store(), old.spec).exists()


def test_a_run_of_format_3_answers_its_request_only_with_its_own_features(cache, monkeypatch):
    shutil.unpack_archive(pinned.FIXTURES / "cache-format-3.zip", cache)
    for name in ("sequence_score", "sequence_rank", "genre_share", "genre_gap"):
        monkeypatch.delitem(FEATURES, name)
    result = recunc.run("pinned")
    assert result.metrics()["cached"]
    then = expected("cache-format-3")["runs"]["itemknn calibrated"]
    assert_holds(then["final"], pinned._rows(result.lists(final=True)))
    monkeypatch.setitem(FEATURES, "rank", FEATURES["rank"]._replace(version=2))
    assert not recunc.run("pinned").metrics()["cached"]


def test_a_campaign_of_format_3_keeps_its_options_and_asks_for_todays_consent(cache):
    shutil.unpack_archive(pinned.FIXTURES / "cache-format-3.zip", cache)
    campaign = find_campaign(store(), "weekly")
    assert campaign.options == {"holdout": 0.4, "rest": 1, "new_items": 1}
    with pytest.raises(recunc.RecuncError, match="list from an unknown date"):
        recunc.export("weekly", sent_file())
    with pytest.warns(UserWarning, match="exclude_items only as a list"):
        rows = recunc.export("weekly", sent_file(), only_users=campaign.ids("only_users"))
    assert len(rows) > 0
    assert "p0" not in set(rows["item"])


def test_a_study_of_a_models_first_revision_is_still_found(dataset, split_spec):
    today = plan_study(dataset, split_spec, "mf")
    settings = {name: value for name, value in today.settings.items() if name != "start"}
    first = today.model_copy(update={"model_revision": 1, "settings": settings})
    with open_study(store(), first):
        assert plan_study(dataset, split_spec, "mf") == first
    assert plan_study(dataset, split_spec, "mf", {"start": "als"}) == today


@pytest.fixture
def without_events(cache):
    shutil.unpack_archive(pinned.FIXTURES / "release-879d436.zip", cache)
    return recunc.load("pinned")


def test_importing_again_adds_the_events_and_keeps_the_name_and_the_runs(without_events):
    with pytest.raises(recunc.RecuncError, match="Import its file again"):
        recunc.run(without_events, horizon="7d")
    runs = len(list_records(store()))
    again = recunc.load(pinned.shop())
    assert (again.name, len(again.events())) == ("pinned", len(pinned.shop()))
    assert len(list_records(store())) == runs > 0


def test_an_import_killed_while_it_replaces_a_dataset_loses_nothing(
    without_events, cache, tmp_path, monkeypatch
):
    """A copy of the cache at each step is what a kill at that moment leaves."""
    rename, steps, runs = os.rename, [], len(list_records(store()))

    def photographed(source, target):
        steps.append(shutil.copytree(cache, tmp_path / f"before-{len(steps)}"))
        rename(source, target)
        steps.append(shutil.copytree(cache, tmp_path / f"after-{len(steps)}"))

    with monkeypatch.context() as watching:
        watching.setattr(os, "rename", photographed)
        recunc.load(pinned.shop())
    for step in (steps[0], steps[1], steps[3]):
        monkeypatch.setenv("RECUNC_CACHE", str(step))
        assert recunc.load("pinned").load().matrix.nnz == len(pinned.shop())
        assert len(list_records(store())) == runs > 0
        assert recunc.load(pinned.shop()).log.events == len(pinned.shop())
