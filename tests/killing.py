"""Sending a campaign in processes that race, and that die at a chosen change to the disk."""

import multiprocessing
import os
import random
import signal
import sys

import pandas as pd

import recunc_core as recunc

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
    recunc.export(
        "weekly", out, **{"only_users": consent} if consent else {}, progress=lambda _: None
    )


def faults_after(rounds, folder, users, refused):
    """Each round has the steps at which its senders die, or None for one that lives.

    The campaign `weekly` must exist, and lack the `refused`. Returns the faults, and for
    each sender that was killed whether its file had appeared.
    """
    # A server that has loaded recunc once makes the many processes cheap.
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    context.set_forkserver_preload(["recunc_core"])
    chooser, faults, kills, ids = random.Random(0), [], [], set()
    recorded_before = set(recunc.track_record()["forecast"])
    for number, steps in enumerate(rounds):
        senders = []
        for sender, dies_at in enumerate(steps):
            consent = chooser.sample(sorted(set(users) - set(refused)), len(users) // 2)
            out = folder / f"sent-{number}-{sender}.csv"
            # The last of several leaves the list to the campaign, which the others are replacing.
            given = consent if sender == 0 or sender < len(steps) - 1 else None
            senders.append(
                context.Process(
                    target=_in_cache, args=(os.environ["RECUNC_CACHE"], out, given, dies_at)
                )
            )
        for process in senders:
            process.start()
        for sender, (process, dies_at) in enumerate(zip(senders, steps, strict=True)):
            process.join()
            kills += [(folder / f"sent-{number}-{sender}.csv").exists()] * (process.exitcode != 0)
            faults += [f"round {number}: a sender failed"] * (process.exitcode > 0 and not dies_at)
        recorded = set(recunc.track_record()["forecast"]) - recorded_before
        for path in folder.glob(f"sent-{number}-*.csv"):
            rows = pd.read_csv(path)
            ids |= set(rows["forecast"])
            faults += [f"{path.name} mails somebody who refused"] * bool(
                set(rows["user"]) & set(refused)
            )
        faults += [
            f"round {number}: {each} has only a file or only a record"
            for each in (ids - recorded_before) ^ recorded
        ]
        faults += [
            f"{path.name} was left" for path in folder.glob(".*.part") if path.stat().st_size
        ]
    return faults, kills


def _in_cache(cache, *arguments):
    os.environ["RECUNC_CACHE"] = cache
    _send(*arguments)
