"""Machines that are not like this one."""

import errno
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import recunc_core as recunc
from recunc_core.models import kernels, mlp
from recunc_core.models.linear import EASE
from recunc_core.pipeline import memory
from recunc_core.pipeline.executors import resolve_device
from recunc_core.threads import side_by_side
from tests.models.test_contract import fit
from tests.planted import QUICK
from tests.shortcuts import call


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def test_a_card_that_this_build_cannot_use_is_not_chosen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", raising(RuntimeError("no kernel image is available")))
    assert resolve_device("auto") == "cpu"
    with pytest.raises(recunc.RecuncError, match="that it can use"):
        resolve_device("cuda")


def test_a_full_card_gets_a_message(dataset, monkeypatch):
    monkeypatch.setattr(mlp, "train_members", raising(torch.OutOfMemoryError()))
    with pytest.raises(recunc.RecuncError, match="GPU ran out of memory"):
        recunc.run(dataset, "mlp", params=QUICK["mlp"])


def test_a_kernel_runs_where_compiled_code_cannot_be_kept():
    function = eval("lambda x: x + 1")  # numba finds no folder for it, as on a read-only install
    assert kernels.kernel(function)(1) == 2


def test_a_containers_limit_is_the_memory_there_is(tmp_path, monkeypatch):
    for name, text in (("none", "max\n"), ("some", "2000000000\n")):
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(
        memory, "CONTAINER_LIMITS", [tmp_path / n for n in ("none", "some", "gone")]
    )
    assert memory.memory_allowed() == 2e9


def test_ease_computes_its_weights_on_one_thread_at_a_time(split, monkeypatch):
    """Without its lock, as from Python 3.12."""
    model, inside, seen = fit("ease", split.training()), [], []

    def slowly(self):
        inside.append(1)
        time.sleep(0.05)
        seen.append(len(inside))
        inside.pop()
        return np.eye(120)

    monkeypatch.setattr(EASE, "_weights", property(slowly))
    list(side_by_side(model.score, [[0], [1]]))
    assert seen == [1, 1]


@pytest.mark.slow
def test_output_redirected_in_a_legacy_encoding_takes_any_title(frame):
    recunc.load(frame.assign(title="λ 茶"), name="titled")
    command = "recommend", "--data", "titled", "--user", "u1", "--estimator", "score"
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output(
        [sys.executable, "-m", "recunc_core.cli", *command], env=legacy
    )
    assert "λ 茶" in printed.decode()


@pytest.mark.parametrize(
    "error",
    [
        OSError("libllvmlite.so: failed to map segment from shared object"),
        RuntimeError("can't start new thread"),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        MemoryError(),
    ],
)
def test_running_out_of_memory_is_called_that_however_it_shows(capsys, monkeypatch, error):
    def fail(*arguments, **options):
        raise OSError("Could not load the library") from error

    monkeypatch.setattr("recunc_core.api.load", fail)
    status, _, message = call(capsys, "run")
    assert (status, "ran out of memory" in message) == (2, True)
