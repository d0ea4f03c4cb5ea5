import subprocess
import sys
from dataclasses import dataclass, replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from optuna.trial import create_trial

import recunc_core as recunc
from recunc_core.data.splits import TEST
from recunc_core.models.base import Fitted, Span
from recunc_core.models.mf import MF
from recunc_core.pipeline import protocols
from recunc_core.pipeline.planning import plan_study
from recunc_core.pipeline.tuning import TrialTask, run_trial
from recunc_core.storage.inventory import clear_rebuildable, delete_entry
from recunc_core.storage.outside import open_split
from recunc_core.storage.runs import load_run
from recunc_core.storage.studies import read_study
from tests.planted import QUICK
from tests.shortcuts import data_of, planned, store
from tests.waiting import wait_for


def test_the_defaults_go_first_and_the_best_settings_repeat_their_value(dataset, split_spec):
    study = recunc.tune(dataset, "mf", trials=16, params=QUICK["mf"])
    assert study.trials["learning_rate"][0] == MF.settings_type().learning_rate
    assert study.best_value >= study.trials["value"][0]
    assert set(study.trials["state"]) == {"complete", "pruned"}
    recunc.run(dataset, "mf", "score", params=study.best_params)
    run = load_run(store(), planned(split_spec, "mf", "score", study.best_params))
    assert max(run.record.curves[0]) == study.best_value
    clear_rebuildable(store())
    assert len(read_study(store(), study.spec).trials) == 16


@pytest.mark.slow
@pytest.mark.parametrize("model", ["puresvd", "ease", "als", "bpr", "mlp", "bayesian-mlp"])
def test_every_model_can_be_tuned(dataset, model):
    params = {"dimensions": 8, "epochs": 1} if "mlp" in model else {}
    trials = recunc.tune(dataset, model, trials=2, params=params).trials
    assert trials["state"].tolist() == ["complete"] * 2
    assert trials["value"][0] != trials["value"][1]


@pytest.mark.slow
def test_a_killed_study_resumes_to_the_same_trials(
    dataset, split_spec, frame, monkeypatch, tmp_path
):
    spec = plan_study(data_of(split_spec), split_spec, "itemknn")
    command = ["tune", "--data", "planted", "--model", "itemknn", "--trials", "5000"]
    with subprocess.Popen([sys.executable, "-m", "recunc_core.cli", *command]) as process:
        try:
            wait_for(lambda: len(read_study(store(), spec).trials) >= 2)
        finally:
            process.kill()
    wanted = len(read_study(store(), spec).trials) + 9
    resumed = recunc.tune(dataset, "itemknn", trials=wanted).trials
    assert resumed["trial"].tolist() == list(range(1, wanted + 1))
    monkeypatch.setenv("RECUNC_CACHE", str(tmp_path / "uninterrupted"))
    pd.testing.assert_frame_equal(resumed, recunc.tune(frame, "itemknn", trials=wanted).trials)


@pytest.mark.parametrize("model", ["itemknn", "mf"])
def test_changing_the_test_part_changes_no_trial(dataset, split_spec, monkeypatch, model):
    params = {"dimensions": 8, "epochs": 4} if model == "mf" else {}
    before = recunc.tune(dataset, model, trials=6, params=params)
    delete_entry(store(), before.spec.study_id)
    split = open_split(data_of(split_spec), split_spec)
    matrix = split.data.matrix.copy()
    matrix.indices[split.parts == TEST] = 0
    changed = replace(split, data=replace(split.data, matrix=matrix))
    assert not np.array_equal(changed.test.toarray(), split.test.toarray())
    opening = Mock(return_value=changed)
    monkeypatch.setattr(protocols, "open_split", opening)
    after = recunc.tune(dataset, model, trials=6, params=params)
    assert opening.called
    pd.testing.assert_frame_equal(before.trials, after.trials)


def test_a_diverging_trial_fails_alone(dataset, monkeypatch):
    monkeypatch.setitem(MF.search_space, "learning_rate", Span(0.01, 100.0))
    trials = recunc.tune(dataset, "mf", trials=8, params=QUICK["mf"]).trials
    failed = trials[trials["state"] == "failed"]
    assert len(trials) == 8
    assert 0 < len(failed) < 8
    assert failed["reason"].str.contains("diverged").all()


def test_a_time_budget_ends_the_study_early(dataset):
    assert len(recunc.tune(dataset, "itemknn", trials=50, minutes=1e-6).trials) == 1


def test_a_damaged_study_is_reported_and_kept(dataset):
    recunc.tune(dataset, "itemknn", trials=1)
    database = store().entries("studies")[0].path / "study.db"
    database.write_bytes(b"not a database" * 100)
    with pytest.raises(recunc.RecuncError, match="delete it from the cache"):
        recunc.tune(dataset, "itemknn", trials=2)
    assert len(store().entries("studies")) == 1


def test_a_model_without_parameters_is_refused(dataset):
    with pytest.raises(recunc.RecuncError, match="no parameter left to tune"):
        recunc.tune(dataset, "popular")


@pytest.mark.parametrize(("start", "state"), [(0.1, "COMPLETE"), (0.2, "PRUNED")])
def test_a_trial_on_its_first_plateau_is_not_pruned(start, state):
    """Popularity is 0.1. Both trials trail the earlier ones for 15 epochs, and then pass them."""
    steady = dict.fromkeys(range(1, 21), 0.3)
    earlier = [create_trial(value=0.3, intermediate_values=steady)] * 4

    @dataclass
    class SlowStarter:
        on_epoch: object = None

        def popular_map(self):
            return 0.1

        def fit(self):
            curve = [start] * 15 + [0.5] * 5
            for epoch in range(1, 21):
                self.on_epoch(0, curve[:epoch])
            return [Fitted({}, curve)]

    assert run_trial(TrialTask(4, {}, {}, earlier, SlowStarter())).state.name == state
