from dataclasses import replace
from functools import cache
from itertools import chain

import numpy as np
import pytest

import recunc_core as recunc
from recunc_core.evaluation.summary import ScoredLists, summarise
from recunc_core.papers.comparison import judge_claims
from recunc_core.papers.grids import PAPERS, Grid, counterpart, published
from recunc_core.storage.runs import RunRecord, list_records
from tests.shortcuts import planned, store


@pytest.mark.parametrize("paper", PAPERS)
def test_the_grid_has_every_published_method(dataset, paper):
    rows = published(paper).query("estimator != ''")
    methods = {(spec.model, spec.estimator) for spec in Grid.of(paper, dataset).specs(dataset)}
    assert methods == set(zip(rows["model"], rows["estimator"], strict=True))


def test_reproducing_follows_the_protocol_averages_seeds_and_resumes(dataset):
    found = recunc.reproduce("bernardis", dataset, seeds=2)
    records = list_records(store())
    assert len(records) == 12
    assert {(r.spec.split.protocol, r.spec.settings["feedback"]) for r in records} == {
        ("leave-one-out", "ratings")
    }
    rates = [r.summary.hit_rate for r in records if r.spec.model == "puresvd"]
    ours = found.results.query("model == 'puresvd' and measure == 'hit_rate'")["ours"]
    assert ours.item() == pytest.approx(np.mean(rates))
    assert len(found.claims) == 4
    assert "not one of the paper's datasets" in found.caveat
    store().entry("runs", records[0].spec.run_id).delete()
    recunc.reproduce("bernardis", dataset, seeds=2)
    assert list_records(store())[:11] == records[1:]


def test_a_tuned_grid_runs_its_studys_best_settings(dataset):
    recunc.reproduce("bernardis", dataset, models=["puresvd"], seeds=1, tune=True, trials=4)
    ratings = {"feedback": "ratings"}
    study = recunc.tune(dataset, "puresvd", trials=4, protocol="leave-one-out", params=ratings)
    assert [record.spec.settings for record in list_records(store())] == [study.best_params] * 3


def test_a_subset_is_not_taken_for_the_papers_data(dataset):
    whole = replace(dataset, catalogue="pinterest", users=55_187, interactions=1_500_809)
    assert counterpart("coscrato-bridge", whole) == ("pinterest", None)
    name, caveat = counterpart("coscrato-bridge", replace(whole, users=37_501))
    assert (name, "37,501 users" in caveat) == ("pinterest", True)


@cache
def made_up_summary(slope, gain, seed):
    random = np.random.default_rng(seed)
    uncertainty = random.random((600, 1)) + np.zeros(10)
    draws = random.random((600, 10))
    chances = 0.2 + slope * (0.5 - uncertainty)
    ones = np.ones(600, int)
    judged = ScoredLists(
        draws < chances,
        uncertainty,
        (3 * uncertainty).astype(int),
        ones,
        ones,
        draws < 0,
        draws < chances - gain,
        1000 * ones,
    )
    return summarise(judged, 0)


def made_up(split_spec, model, estimator, slope=0.0, gain=0.0, seed=0):
    """A run whose accuracy follows its confidence by `slope`, and its plain model's by `gain`."""
    spec = planned(split_spec, model, estimator)
    return RunRecord.model_construct(spec=spec, summary=made_up_summary(slope, gain, seed))


@pytest.mark.parametrize(("sign", "outcome"), [(1, "holds"), (-1, "fails"), (0, "unclear")])
def test_the_first_papers_verdicts_flip_with_the_runs(split_spec, sign, outcome):
    records = [
        made_up(split_spec, "mf", "ensemble", slope=0.3 * sign, gain=0.05 * sign),
        made_up(split_spec, "mlp", "mc-dropout", slope=0.3 * sign, gain=-0.05 * sign),
    ]
    claims = judge_claims("coscrato-bridge", records)
    assert [claim.outcome for claim in claims] == [outcome] * 4
    assert len({claim.claim for claim in claims}) == 3


@pytest.mark.parametrize(("slope", "word"), [(0.3, "instead"), (-0.3, "too")])
def test_a_published_rise_is_set_against_our_own_direction(split_spec, slope, word):
    record = made_up(split_spec, "bayesian-mlp", "posterior", slope=slope)
    (claim,) = judge_claims("coscrato-bridge", [record])
    assert claim.evidence.endswith(f"the paper has a rise {word}")


@pytest.mark.parametrize(("slope", "outcome"), [(0.3, "holds"), (-0.3, "fails")])
def test_the_second_papers_verdicts_flip_with_the_runs(split_spec, slope, outcome):
    slopes = {"eigenvalue": slope, "user-support": 0, "rating-variance": 0}

    def on_seed(seed, turn=1):
        return [made_up(split_spec, "itemknn", n, turn * v, seed=seed) for n, v in slopes.items()]

    def outcomes(seeds):
        return [claim.outcome for claim in judge_claims("bernardis", [*chain(*seeds)])]

    agreeing = [on_seed(seed) for seed in range(5)]
    assert outcomes(agreeing) == [outcome] * 2
    assert outcomes(agreeing[:4]) == ["unclear"] * 2
    disagreeing = on_seed(9, -1)
    for place in range(5):
        assert outcomes([*agreeing[:place], disagreeing, *agreeing[place + 1 :]]) == ["unclear"] * 2


@pytest.mark.slow
def test_lastfm_comes_close_to_the_published_tables(real_data):
    found = recunc.reproduce("bernardis", real_data / "lastfm")
    accuracy = found.results[found.results["measure"].isin(["hit_rate", "map", "ndcg"])]
    assert len(accuracy) == 6
    assert (accuracy["ours"] >= accuracy["published"] - 0.03).all()
    pearson = found.results.query("estimator == 'eigenvalue' and measure == 'pearson_map'")
    assert (pearson["ours"] >= 0.55).tolist() == [True, True]
    assert found.caveat is None


def map_by_hand(lists, k):
    """The mean over users of the mean precision at their hits, which is 0 without one."""
    means = []
    for _, own in lists.dropna(subset="hit").groupby("user"):
        ranks = sorted(own.loc[own["hit"] & (own["rank"] <= k), "rank"])
        means.append(np.mean([n / rank for n, rank in enumerate(ranks, 1)] or [0]))
    return np.mean(means)


@pytest.mark.slow
def test_the_first_papers_whole_grid_runs_with_its_networks(frame):
    dataset = recunc.load(frame[frame["user"].str.len() < 3], name="ten-users")
    found = recunc.reproduce("coscrato-bridge", dataset)
    assert set(found.results["model"]) == {"mf", "mlp", "bayesian-mlp"}
    curves = found.results.query("measure == 'map_at_k'").groupby(["model", "estimator"])
    assert len(curves) == 6
    for (model, estimator), curve in curves:
        lists = recunc.run(dataset, model, estimator or "user-support").lists()
        expected = [map_by_hand(lists, k) for k in range(1, 11)]
        assert expected[-1] > 0
        assert curve["ours"].tolist() == pytest.approx(expected)
    assert (len(list_records(store())), len(found.claims)) == (8, 11)
