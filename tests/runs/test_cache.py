"""Damage, newer formats, a read-only disk, and caches written by earlier releases."""

import errno
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

import recunc_core as recunc
from recunc_core.exporting.lists import has_final
from recunc_core.jobs.queue import submit
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.fitting import members_of
from recunc_core.specs import StudySpec
from recunc_core.storage.datasets import find_dataset, list_datasets
from recunc_core.storage.inventory import clear_rebuildable, inventory
from recunc_core.storage.outside import open_split
from recunc_core.storage.runs import list_records, load_run
from recunc_core.storage.studies import read_study
from recunc_core.uncertainty.estimators import ESTIMATORS
from recunc_core.uncertainty.guarantees import FromTestUsers
from tests.shortcuts import planned, store

FOLDERS_OF_FORMAT_1 = {
    "datasets",
    "heldout",
    "lists",
    "studies",
    "splits",
    "runs",
    "models",
    "final",
}
FIXTURES = Path(__file__).parent.parent / "fixtures"


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_bytes(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [truncate, flip_bytes, Path.unlink])
@pytest.mark.parametrize("files", ["*.npz", "manifest.json"])
def test_damaged_entries_are_reported_and_rebuilt(dataset, cache, damage, files):
    before = recunc.run(dataset, "itemknn", "score")
    for folder in ("runs", "models", "splits"):
        damage(next((cache / folder).glob(f"*/{files}")))
    stages = []
    after = recunc.run(dataset, "itemknn", "score", progress=lambda p: stages.append(p.stage))
    assert sum("damaged" in stage for stage in stages) == 2
    assert after.metrics() == before.metrics()
    pd.testing.assert_frame_equal(after.lists(), before.lists())


def test_an_entry_of_a_newer_format_is_left_alone(dataset):
    recunc.run(dataset, "itemknn", "score")
    (manifest,) = (entry.path / "manifest.json" for entry in store().entries("runs"))
    manifest.write_text('{"format": 99}')
    with pytest.raises(recunc.RecuncError, match=r"format 99.*Upgrade recunc"):
        recunc.run(dataset, "itemknn", "score")
    assert recunc.run(dataset, "itemknn", "eigenvalue").metrics()["scored_users"] == 200
    clear_rebuildable(store())
    assert manifest.read_text() == '{"format": 99}'
    assert inventory(store()).query("kind == 'runs'")["state"].tolist() == ["newer format"]


def test_the_run_of_an_estimator_that_was_removed_disturbs_no_other(dataset, monkeypatch):
    recunc.run(dataset, "popular", "item-support")
    monkeypatch.delitem(ESTIMATORS, "item-support")
    assert recunc.run(dataset, "popular", "score").verdict()
    assert [record.spec.estimator for record in list_records(store())] == ["score"]


def test_a_read_only_cache_opens_its_runs_and_refuses_new_work(dataset, split_spec, monkeypatch):
    recunc.run(dataset, "itemknn", "score")

    def refuse(*arguments, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    with monkeypatch.context() as read_only:  # permissions would not stop root, who runs CI
        for owner, name in ((Path, "mkdir"), (Path, "write_text"), (FileLock, "acquire")):
            read_only.setattr(owner, name, refuse)
        assert len(recunc.run("planted", "itemknn", "score").recommend("u3")) == 10
        with pytest.raises(recunc.RecuncError, match=r"Read-only.*set RECUNC_CACHE"):
            recunc.run("planted", "popular", "score")
        with pytest.raises(recunc.RecuncError, match="Make it writable"):
            submit(store(), RunWork(spec=planned(split_spec, "popular", "score")))
    assert not recunc.run("planted", "popular", "score").metrics()["cached"]


def test_a_cache_of_format_1_opens_whole(cache):
    """The fixture is never regenerated: it stands for what users have stored."""
    shutil.unpack_archive(FIXTURES / "cache-format-1.zip", cache)
    expected = json.loads((FIXTURES / "cache-format-1.json").read_text())
    assert (set(inventory(store())["kind"]), set(inventory(store())["state"])) == (
        FOLDERS_OF_FORMAT_1,
        {"ok"},
    )
    assert {d.name: d.load().matrix.nnz for d in list_datasets(store())} == expected["datasets"]
    records = list_records(store())
    assert {record.spec.run_id for record in records} == set(expected["runs"])
    for spec in (record.spec for record in records):
        dataset = find_dataset(store(), spec.split.data)
        result = recunc.Result(load_run(store(), spec), dataset)
        stored = expected["runs"][spec.run_id]
        assert result.metrics()["map"] == stored["map"]
        assert result.recommend("u3")["item"].tolist() == stored["items"]
        for member in members_of(store(), spec, open_split(dataset, spec.split)):
            assert member.stored().arrays
        assert (
            FromTestUsers(load_run(store(), spec).lists, 0)
            .counts("items")
            .curve()["coverage"]
            .iloc[-1]
            == 1
        )
        assert has_final(dataset, spec) == stored["final"]
    (entry,) = store().entries("studies")
    study = read_study(store(), StudySpec.model_validate(entry.about()))
    assert study.trials["value"].tolist() == expected["trials"]
    assert len(recunc.tune("planted", "itemknn", trials=6).trials) == 6
    assert len(store().entries("studies")) == 1
