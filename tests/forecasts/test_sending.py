"""Only a mailing that is written is stored, and it obeys the consent of its day."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.exporting.files import Destination
from recunc_core.shop.mailing.sending import plan_mailing, send_mailing
from recunc_core.shop.mailing.storage import find_campaign
from recunc_core.storage.datasets import list_datasets
from tests.shops import shop_log, week
from tests.shortcuts import as_json, call, store

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("shared_pools", "shared_runs"),
]
METHOD = {"model": "buy-again", "horizon": "7d", "repeats": True, "windows": 1}
FLAGS = ["--model", "buy-again", "--horizon", "7d", "--repeats", "--windows", 1]
LOG = shop_log(7, users=120, items=30)
EARLIER = LOG[LOG["time"] < week(6)]
USERS = sorted(set(EARLIER["user"]))
AGREED = USERS[::3]
LASTING = ("campaigns", "sent", "sending")


def write_ids(path, ids, side="user"):
    pd.DataFrame({side: ids}).to_csv(path, index=False)


def mailed(path):
    return set(pd.read_csv(path)["user"])


def stored_files(cache):
    files = (file for folder in LASTING for file in (cache / folder).rglob("*"))
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.fixture
def first(tmp_path, monkeypatch):
    """The first mailing of the campaign `weekly`, made in the current folder."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    recunc.load(EARLIER, name="orders")
    write_ids("agreed.csv", AGREED)
    return recunc.export("weekly", "first.csv", data="orders", only_users="agreed.csv", **METHOD)


def test_a_call_that_sends_nothing_stores_nothing(first, cache, capsys):
    before = stored_files(cache)
    for flags in (["--preview", "--wide"], ["--per-user"], ["--precision", 0.99]):
        unset = "--unset", "only-users"
        call(capsys, "export", "--campaign", "weekly", "--out", "look.csv", *unset, *flags)
    with pytest.warns(UserWarning, match="Nothing was stored"):
        recunc.export("weekly", only_users=None, k=5)
    recunc.export("another", "look.csv", data="orders", preview=True, **METHOD)
    other = recunc.run("orders", **METHOD | {"model": "trending"})
    assert "nothing was stored" in other.lists(final=True).attrs["summary"]
    other.lists(campaign="weekly", max_users=3)
    with pytest.raises(RecuncError, match="cannot be more than"):
        other.lists(campaign="weekly", new_items=20, out="refused.csv")
    assert stored_files(cache) == before
    assert not Path("refused.csv").exists()
    pd.testing.assert_frame_equal(recunc.export("weekly", "again.csv"), first)


@pytest.mark.parametrize("keyword", ["only_users", "only_items", "exclude_items"])
def test_a_missing_file_stops_the_mailing(first, keyword):
    side = "user" if keyword == "only_users" else "item"
    write_ids("ids.csv", AGREED if side == "user" else ["p1", "p2"], side)
    recunc.export("weekly", "sent.csv", **{keyword: "ids.csv"})
    Path("ids.csv").rename("ids-june.csv")
    with pytest.raises(RecuncError, match=r"ids\.csv is missing"):
        recunc.export("weekly", "next.csv")
    with pytest.raises(RecuncError, match=r"ids\.csv is missing"):
        recunc.run("orders", **METHOD).lists(campaign="weekly", out="next.csv")
    assert not Path("next.csv").exists()


def test_consent_that_has_no_file_must_be_given_again(first):
    recunc.export("weekly", "sent.csv", only_users=AGREED)
    with pytest.raises(RecuncError, match=r"only as a list from \d+ \w+ 20.*Give today's"):
        recunc.export("weekly", "next.csv")
    assert set(recunc.export("weekly", "next.csv", only_users=AGREED[1:])["user"]) == {*AGREED[1:]}


def test_somebody_forgotten_in_another_log_is_not_mailed(first):
    recunc.load(pd.DataFrame({"user": AGREED[:2], "item": ["x", "y"]}), name="other")
    recunc.forget(AGREED[0], "other")
    assert AGREED[0] not in set(recunc.export("weekly", "sent.csv")["user"])
    assert AGREED[0] not in set(recunc.export("weekly", "sent.csv", only_users=None)["user"])


def test_a_link_to_the_consent_is_followed_afresh(first):
    Path("today.csv").symlink_to("agreed.csv")
    recunc.export("weekly", "sent.csv", only_users="today.csv")
    write_ids("july.csv", AGREED[1:])
    Path("today.csv").unlink()
    Path("today.csv").symlink_to("july.csv")
    assert set(recunc.export("weekly", "sent.csv")["user"]) == set(AGREED[1:])


def test_the_stock_of_a_run_is_read_again_by_its_campaign(first):
    write_ids("stock.csv", ["p1", "p2", "p3"], "item")
    recunc.run("orders", only_items="stock.csv", **METHOD).lists(campaign="weekly", out="sent.csv")
    write_ids("stock.csv", ["p1", "p2"], "item")
    assert set(recunc.export("weekly", "sent.csv")["item"]) == {"p1", "p2"}


@pytest.mark.parametrize("change", ["The file", "The campaign"])
def test_a_plan_that_has_gone_stale_is_not_sent(first, change):
    result = recunc.run("orders", **METHOD)
    mailing = plan_mailing(result.mailing_pool, find_campaign(store(), "weekly"))
    if change == "The file":
        write_ids("agreed.csv", AGREED[1:])
    else:
        recunc.export("weekly", "sent.csv", only_users=AGREED[1:])
    with pytest.raises(RecuncError, match=f"{change}.* changed while"):
        send_mailing(mailing, Destination(Path("stale.csv")))
    assert not Path("stale.csv").exists()


def test_a_campaign_keeps_its_dataset_whatever_the_folder_holds(first, capsys):
    Path("orders").mkdir()
    LOG.assign(item="other-" + LOG["item"]).to_csv("orders/orders.csv", index=False)
    for data in ([], ["--data", "orders"]):
        assert call(capsys, "export", "--campaign", "weekly", "--out", "sent.csv", *data)[0] == 0
        assert pd.read_csv("sent.csv")["item"].tolist() == first["item"].tolist()
        as_json(capsys, "check", "--campaign", "weekly", *data)
    assert [dataset.name for dataset in list_datasets(store())] == ["orders"]
    with pytest.raises(RecuncError, match="lacks the orders that the mailings"):
        recunc.export("weekly", "sent.csv", data="./orders")


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("export --campaign weekly --preview --unset only-users", "agreed.csv"),
        ("export --data orders --final --only-users agreed.csv", "agreed.csv"),
        ("export --data orders --final --only-items stock.csv {forecast}", "stock.csv"),
        ("export --data log.csv --final {forecast}", "log.csv"),
    ],
)
def test_an_export_does_not_overwrite_an_input(first, capsys, command, victim):
    write_ids("stock.csv", ["p1", "p2"], "item")
    EARLIER.to_csv("log.csv", index=False)
    before = Path(victim).read_bytes()
    Path("soft.csv").symlink_to(victim)
    Path("hard.csv").hardlink_to(victim)
    arguments = command.format(forecast=" ".join(map(str, FLAGS))).split()
    for out in (victim, "soft.csv", "hard.csv"):
        status, _, error = call(capsys, *arguments, "--out", out)
        assert (status, "one of its inputs" in error) == (2, True)
        assert Path(victim).read_bytes() == before


def test_no_other_output_overwrites_an_input(tmp_path, monkeypatch, capsys, frame):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("train.csv", index=False)
    frame[["user", "item"]][::6].to_csv("held.csv", index=False)
    Path("report.html").symlink_to("train.csv")
    for command in ("split --out .", "report --out report.html"):
        status, _, error = call(capsys, *command.split(), "--data", "train.csv")
        assert (status, "one of its inputs" in error) == (2, True)
    result = recunc.run(recunc.load("train.csv"), heldout="held.csv")
    for out in ("train.csv", "held.csv"):
        with pytest.raises(RecuncError, match="one of its inputs"):
            result.lists(out=out)


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-9])


def flip_a_byte(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 255
    file.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "damage"),
    [("manifest.json", cut_short), ("rows.npz", flip_a_byte), ("witnesses.npz", Path.unlink)],
)
def test_a_damaged_record_is_named_wherever_totals_lack_it(first, cache, capsys, name, damage):
    recunc.load(LOG, extends="orders")
    recunc.export("weekly", "second.csv")
    lost = first["forecast"][0]
    damage(cache / "sent" / lost / name)
    named = f"{lost} is damaged.* totals lack it"
    with pytest.warns(UserWarning, match=named):
        assert recunc.track_record()["verdict"].tolist() == ["open", "damaged"]
    assert [row["forecast"] for row in as_json(capsys, "check")][-1] == lost
    assert lost in call(capsys, "check")[2]
    assert lost in recunc.check(campaign="weekly")["summary"]
    with pytest.raises(RecuncError, match=named):
        recunc.check("first.csv", "orders")
    with pytest.raises(RecuncError, match=named):
        recunc.export("weekly", "third.csv", rest=2)
    with pytest.raises(RecuncError, match=named):
        recunc.forget(AGREED[0], "orders")
    assert call(capsys, "cache", "delete", lost)[0] == 0
    assert recunc.track_record()["verdict"].tolist() == ["open"]


def test_a_record_that_cannot_be_updated_is_reported(first, monkeypatch):
    def full_disk(content):
        raise RecuncError("The disk is full.")

    monkeypatch.setattr("recunc_core.storage.sending.Content.write", full_disk)
    with pytest.warns(UserWarning, match="was not updated. The disk is full"):
        recunc.load(LOG, extends="orders")


class Disk:
    """The folders that a send changes. A copy of them at a rename is what a kill there leaves."""

    def __init__(self, cache, copies):
        self.folders = [Path.cwd(), *(cache / name for name in LASTING)]
        self.copies = copies

    def save(self, name):
        shutil.rmtree(self.copies / name, ignore_errors=True)
        for folder in filter(Path.exists, self.folders):
            shutil.copytree(folder, self.copies / name / folder.name)

    def restore(self, name):
        for folder in self.folders:
            shutil.rmtree(folder, ignore_errors=True)
            if (self.copies / name / folder.name).exists():
                shutil.copytree(self.copies / name / folder.name, folder)
        os.chdir(self.folders[0])

    def kill_at(self, step, action):
        """Run the action, and leave the disk as it was before its rename number `step`."""
        renames = []

        def counted(rename):
            def wrapped(source, target):
                if any(folder in Path(target).parents for folder in self.folders):
                    renames.append(target)
                    if len(renames) == step:
                        self.save("killed")
                rename(source, target)

            return wrapped

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "rename", counted(os.rename))
            patch.setattr(os, "replace", counted(os.replace))
            action()
        if len(renames) >= step:
            self.restore("killed")


STEPS = st.tuples(
    st.sampled_from(["send", "preview", "look", "refusal", "kill", "kill"]),
    st.fixed_dictionaries({}, optional={"max_users": st.integers(0, 50), "wide": st.booleans()}),
    st.sets(st.sampled_from(AGREED), max_size=5),
    st.integers(1, 9),
)


def test_any_sequence_leaves_the_last_send_stored_and_obeys_the_latest_consent(
    first, cache, tmp_path
):
    disk = Disk(cache, tmp_path / "copies")
    disk.save("start")

    @settings(max_examples=15)
    @given(st.lists(STEPS, min_size=2, max_size=5))
    def check(steps):
        disk.restore("start")
        options, last_sent = {}, first["forecast"][0]
        for number, (kind, changes, withdrawn, step) in enumerate(steps):
            consent = set(AGREED) - withdrawn
            write_ids("agreed.csv", sorted(consent))
            out = Path(f"{number}.csv")
            if kind == "preview":
                recunc.export("weekly", "look.csv", preview=True, only_users=None, **changes)
            elif kind == "look":
                recunc.export("weekly", only_users=None, **changes)
            elif kind == "refusal":
                with pytest.raises(RecuncError, match="cannot be guaranteed"):
                    recunc.export("weekly", out, only_users=None, precision=0.99, **changes)
            else:
                step = step if kind == "kill" else 1000
                disk.kill_at(step, lambda o=out, c=changes: recunc.export("weekly", o, **c))
            if out.exists():
                assert mailed(out) <= consent
                options = {name: value for name, value in (options | changes).items() if value}
                last_sent = pd.read_csv(out)["forecast"][0]
            campaign = find_campaign(store(), "weekly")
            assert (campaign.options, Path(campaign.only_users.path).name) == (
                options,
                "agreed.csv",
            )
            assert recunc.track_record().query("~replaced")["forecast"].tolist() == [last_sent]

    check()
