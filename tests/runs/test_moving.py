"""An installed recunc moves its store from the system's cache folder to the data folder."""

import errno
import itertools
import multiprocessing
import os
import shutil
import sys
from pathlib import Path

import pytest

import recunc_core as recunc
from recunc_core.storage import entries
from recunc_core.storage.entries import Store, move_store
from tests import pinned

FILES = {"datasets/a/manifest.json": b"1", "datasets/a/pairs.npz": b"2", "sent/b/rows.npz": b"3"}
KILLED = 9
forking = pytest.mark.skipif(sys.platform != "linux", reason="it forks")


@pytest.fixture
def places(tmp_path, monkeypatch):
    monkeypatch.delenv("RECUNC_CACHE")
    monkeypatch.setattr(entries, "PROJECT_ROOT", tmp_path / "site-packages")
    monkeypatch.setattr(entries, "user_cache_path", lambda name: tmp_path / "system" / name)
    monkeypatch.setattr(entries, "user_data_path", lambda name: tmp_path / "data" / name)
    return tmp_path / "system" / "recunc", tmp_path / "data" / "recunc" / "store"


@pytest.fixture
def two_file_systems(monkeypatch):
    rename = Path.rename

    def within_a_folder(path, target):
        if path.parent != target.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", within_a_folder)


def fill(folder, files=FILES):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def files_in(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def started(target, *arguments):
    process = multiprocessing.get_context("fork").Process(target=target, args=arguments)
    process.start()
    return process


def move_and_die(old, new, step):
    steps = itertools.count(1)

    def die(event, arguments):
        if event.startswith(("os.", "shutil.", "open")) and next(steps) == step:
            os._exit(KILLED)

    sys.addaudithook(die)
    move_store(old, new)


def test_a_new_store_is_in_the_data_folder(places, frame):
    old, new = places
    assert recunc.load(frame).store.root == new
    assert not old.exists()


def test_a_released_store_opens_after_the_move(places):
    old, new = places
    shutil.unpack_archive(pinned.FIXTURES / "cache-format-3.zip", old)
    before = files_in(old)
    assert Store.default().root == new
    assert (files_in(new), old.exists()) == (before, False)
    assert recunc.load("pinned").is_sound()


def test_a_chosen_folder_or_a_checkout_moves_nothing(places, tmp_path, monkeypatch):
    old, new = places
    fill(old)
    fill(entries.PROJECT_ROOT, {"cache/README.md": b""})
    assert Store.default().root == entries.PROJECT_ROOT / "cache"
    monkeypatch.setenv("RECUNC_CACHE", str(old))
    assert Store.default().root == old
    assert (files_in(old), new.exists()) == (FILES, False)


def test_two_stores_are_both_kept(places):
    old, new = places
    other = {"datasets/a/manifest.json": b"other"}
    fill(old)
    fill(new, other)
    with pytest.warns(UserWarning, match="There is another in"):
        assert Store.default().root == new
    assert (files_in(old), files_in(new)) == (FILES, other)


def test_a_full_disk_leaves_the_store_where_it_was(places, two_file_systems, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    old, new = places
    fill(old)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(recunc.RecuncError, match=r"cannot be moved.*No space left"):
        Store.default()
    assert files_in(old) == FILES
    assert not list(new.parent.glob("store*"))


@forking
@pytest.mark.slow
def test_a_move_that_is_killed_at_any_step_is_finished_later(tmp_path, two_file_systems):
    for step in itertools.count(1):
        old, new = tmp_path / f"system-{step}" / "recunc", tmp_path / f"data-{step}" / "store"
        fill(old)
        mover = started(move_and_die, old, new, step)
        mover.join()
        move_store(old, new)
        assert (files_in(new), list(old.parent.iterdir())) == (FILES, [])
        if mover.exitcode != KILLED:
            break
    assert (mover.exitcode, step > 20) == (0, True)


@forking
def test_processes_that_start_at_once_all_see_the_whole_store(places, two_file_systems):
    files = {f"datasets/{number}/pairs.npz": b"1" for number in range(50)}
    fill(places[0], files)
    movers = [started(lambda: sys.exit(files_in(Store.default().root) != files)) for _ in range(4)]
    for mover in movers:
        mover.join()
    assert [mover.exitcode for mover in movers] == [0] * 4
