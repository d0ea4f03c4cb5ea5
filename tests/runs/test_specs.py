"""Ids, revisions, K, seeds, and methods that are added later."""

import numpy as np
import pytest
from pydantic import Field

import recunc_core as recunc
from recunc_core.cli.output import as_flag
from recunc_core.identity import later
from recunc_core.models.base import Fitted, Model, Settings
from recunc_core.models.itemknn import ItemKNN, ItemKNNSettings
from recunc_core.models.registry import MODELS
from recunc_core.pipeline.protocols import PROTOCOL_TYPES
from recunc_core.present.style import method_name
from recunc_core.storage.runs import list_records
from recunc_core.uncertainty.estimators import ESTIMATORS, Estimator
from tests.planted import QUICK, pairs
from tests.shortcuts import store


class CommonestSettings(Settings):
    power: int = Field(1, ge=1, le=9, description="How much the commonest pairs are favoured.")


class Commonest(Model[CommonestSettings]):
    """Counts how often two items occur together."""

    name, label, description = "commonest", "Commonest", "A model for one test."
    settings_type = CommonestSettings
    effort = 1

    @classmethod
    def fit(cls, settings, training):
        return [Fitted({"together": (training.matrix.T @ training.matrix).toarray()})]

    @classmethod
    def memory(cls, settings, shape):
        return 4 * shape.items**2

    def score(self, users):
        return self.train[users] @ self.arrays["together"] ** self.settings.power


class Lateness(Estimator):
    name, label, description = "lateness", "Lateness", "Less sure further down."

    def measure(self, candidates, split):
        return np.arange(candidates.items.shape[1]) + 0.0


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(MODELS, Commonest.name, Commonest)
    monkeypatch.setitem(ESTIMATORS, Lateness.name, Lateness())


def test_a_new_model_and_estimator_need_only_their_registry_lines(dataset, registered):
    result = recunc.run(dataset, "commonest", "lateness", params={"power": 2})
    assert result.recommend("u1")["uncertainty"].tolist() == list(range(10))
    assert result.metrics()["map"][-1] > result.metrics()["popular_map"][-1]
    assert len(result.lists(final=True)) == 2000
    assert "Commonest · Lateness (power 2)" in result.report()
    assert recunc.run(dataset, "commonest", "calibrated").metrics()["ece"] < 0.05


def test_no_other_protocol_inherits_what_reads_the_single_split():
    reading = {"index", "require_workable", "fold", "test_pairs", "pool", "findings", "tuning_task"}
    assert PROTOCOL_TYPES
    for protocol in PROTOCOL_TYPES.values():
        assert reading | {"with_chances"} <= vars(protocol).keys()


def test_a_parameter_added_later_orphans_no_run(dataset, monkeypatch):
    class Extended(ItemKNNSettings):
        power: float = later(1.0, description="Added after the release.")

    before = recunc.run(dataset, "itemknn", "score").metrics()
    monkeypatch.setattr(ItemKNN, "settings_type", Extended)
    assert recunc.run(dataset, "itemknn", "score").metrics() == before | {"cached": True}
    assert not recunc.run(dataset, "itemknn", "score", params={"power": 2}).metrics()["cached"]


@pytest.mark.parametrize("revised", [ItemKNN, type(ESTIMATORS["score"])])
def test_a_new_revision_is_run_anew_and_the_old_run_stays_marked(dataset, monkeypatch, revised):
    recunc.run(dataset, "itemknn", "score")
    monkeypatch.setattr(revised, "revision", 2)
    assert not recunc.run(dataset, "itemknn", "score").metrics()["cached"]
    assert len(store().entries("models")) == (2 if revised is ItemKNN else 1)
    assert ["outdated" in method_name(r) for r in list_records(store())] == [True, False]


@pytest.mark.parametrize("k", [1, 3, 25, 100])
def test_lists_and_figures_run_to_k(dataset, k):
    usual, result = recunc.run(dataset, "itemknn", "score"), recunc.run(dataset, k=k)
    figures, lists, shared = result.metrics(), result.lists(), min(k, 10)
    assert len(figures["map"]) == len(figures["popular_map"]) == lists["rank"].max() == k
    assert figures["map"][:shared] == usual.metrics()["map"][:shared]
    assert figures["precision"] == pytest.approx(lists["hit"].mean())
    assert result.lists(final=True)["rank"].max() == k
    assert result.lists(precision=0.08)["hit"].mean() >= 0.08
    assert len(store().entries("models")) == 2  # the run's, which both share, and the refit


def test_the_split_and_the_model_have_seeds_of_their_own(dataset):
    def run(**seeds):
        return recunc.run(dataset, "mf", "score", params=QUICK["mf"], **seeds)

    first, second = run(seed=1), run(seed=2, split_seed=1)
    assert run(seed=1, split_seed=1).metrics() == first.metrics() | {"cached": True}
    assert first.metrics()["popular_map"] == second.metrics()["popular_map"]
    assert first.metrics()["map"] != second.metrics()["map"]
    lists = second.lists()
    assert pairs(lists[lists["hit"]]) <= pairs(recunc.split(dataset, seed=1)["test"])


def test_an_error_names_its_option_as_data(dataset):
    with pytest.raises(recunc.RecuncError) as raised:
        recunc.load(dataset, user_column=2)
    assert [option.name for option in raised.value.options] == ["user_column"]
    assert "so user_column cannot" in str(raised.value)
    assert "so --user-column cannot" in raised.value.worded(as_flag)
    with pytest.raises(recunc.RecuncError, match=r"^k cannot be 101"):
        recunc.run(dataset, k=101)
