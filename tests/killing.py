"""Sending a campaign in processes that race, and that die at a chosen change to the disk."""

import multiprocessing
import os
import random
import signal
import sys

import pandas as pd

import recunc_core as recunc
from recunc_core.shop.mailing.storage import find_campaign
from recunc_core.storage.entries import Store

CHANGES = ("os.rename", "os.mkdir", "os.utime", "os.rmdir", "shutil.copymode")


def _is_change(event, arguments):
    """Locks and scratch folders hold nothing that lasts. A folder is seldom really made."""
    if "locks" in str(arguments[0]) or "recunc-of-" in str(arguments[0]):
        return False
    return event != "os.mkdir" or not os.path.exists(arguments[0])  # noqa: PTH110


def _send(out, consent, dies_at):
    changes = 0

    def count(event, arguments):
        nonlocal changes
        if event in CHANGES and _is_change(event, arguments):
            changes += 1
            if changes == dies_at:
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    sys.addaudithook(count)
    recunc.export("weekly", out, only_users=consent, progress=lambda _: None)


def faults_after(rounds, folder, users):
    """Each round has the steps at which its senders die, or None for one that lives.

    The campaign `weekly` must exist. Returns the faults, and for each sender that was killed
    whether its file had appeared.
    """
    # A server that has loaded recunc once makes the many processes cheap.
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    context.set_forkserver_preload(["recunc_core"])
    chooser, faults, kills, consents = random.Random(0), [], [], {}
    recorded_before = set(recunc.track_record()["forecast"])
    for number, steps in enumerate(rounds):
        senders = []
        for sender, dies_at in enumerate(steps):
            consent = chooser.sample(users, len(users) // 2)
            out = folder / f"sent-{number}-{sender}.csv"
            arguments = os.environ["RECUNC_CACHE"], out, consent, dies_at
            process = context.Process(target=_in_cache, args=arguments)
            process.start()
            senders.append((process, out, consent))
        for process, out, consent in senders:
            process.join()
            if process.exitcode > 0:
                faults.append(f"round {number}: a sender failed")
            if process.exitcode < 0:
                kills.append(out.exists())
            if out.exists():
                rows = pd.read_csv(out)
                consents[rows["forecast"][0]] = set(consent)
                if set(rows["user"]) - set(consent):
                    faults.append(f"{out.name} mails somebody who refused")
        record = recunc.track_record()
        for each in set(consents) ^ (set(record["forecast"]) - recorded_before):
            faults.append(f"round {number}: {each} has only a file or only a record")
        (last,) = record.loc[~record["replaced"], "forecast"]
        stored = set(find_campaign(Store.default(), "weekly").ids("only_users"))
        if last in consents and stored != consents[last]:
            faults.append(f"round {number}: the campaign is not that of the last mailing")
        faults += [
            f"{path.name} was left" for path in folder.glob(".*.part") if path.stat().st_size
        ]
    return faults, kills


def _in_cache(cache, *arguments):
    os.environ["RECUNC_CACHE"] = cache
    _send(*arguments)
