"""What is said about a run, and how its numbers are written."""

import io

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core.exporting import lists as export_lists
from recunc_core.exporting.files import csv_bytes
from recunc_core.exporting.lists import ExportOptions
from recunc_core.present.charts import map_curves, ten_bins
from recunc_core.present.numbers import number, percent
from recunc_core.present.wording import guarantee_sentence
from recunc_core.storage.runs import list_records
from recunc_core.uncertainty.guarantees import Cut
from tests.planted import planted
from tests.shortcuts import store


@pytest.mark.slow
def test_noise_is_trusted_at_most_one_time_in_twenty():
    """Histories differ in length, so some users really do get more hits: by luck."""
    trusted = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        users = np.arange(250).repeat(random.integers(5, 60, 250))
        noise = pd.DataFrame({"user": users, "item": random.integers(150, size=len(users))})
        for estimator in ("calibrated", "user-support"):
            trusted.append("can be trusted" in recunc.run(noise, estimator=estimator).verdict())
    assert np.mean(trusted) <= 0.05


def test_badges_out_of_order_are_not_trusted_and_are_all_quoted():
    result = recunc.run("sample", estimator="rating-variance")
    assert "were not hits more often" in result.verdict()
    assert "were hits 23%, 30% and 20% of the time" in result.verdict()
    assert result.metrics()["verdict"] == "no signal"


def test_numbers_are_rounded_once_and_never_to_nothing():
    shares = [0.0581, 0.926, 0.0049, 0.9996, 0, 1, None]
    assert list(map(percent, shares)) == ["5.8%", "93%", "0.49%", "99.96%", "0%", "100%", "n/a"]
    assert (number(-0.001), number(-0.0001, "+.3f"), number(-0.01)) == ("0.00", "0.000", "-0.01")


@pytest.mark.parametrize("estimator", ["calibrated", "score"])
def test_the_threshold_as_it_is_shown_gives_the_exported_rows(estimator):
    result = recunc.run(planted(users=900), estimator=estimator)
    guarantee = (
        export_lists.tested_guarantee(result.dataset, result.run, result.index, 0)
        .counts("items")
        .threshold(0.2)
    )
    shown = float(
        guarantee_sentence(result.run.lists, Cut(0.2), guarantee).split(". With")[0].split()[-1]
    )
    wider, kept = result.lists(precision=0.01), result.lists(precision=0.2)
    passing = (
        wider["decision_chance"] >= shown if "chance" in wider else wider["uncertainty"] <= shown
    )
    assert passing.sum() == len(kept) < len(wider)


def test_the_appetite_reaches_the_lists_to_deploy(dataset):
    result = recunc.run(dataset)
    plain = result.lists(final=True)
    safe, bold = (
        export_lists.split_rows(
            result.dataset, result.run, result.index, ExportOptions(final=True, appetite=a)
        )
        for a in (-1, 1)
    )
    assert (
        safe["decision_chance"].mean()
        > plain["decision_chance"].mean()
        > 1.5 * bold["decision_chance"].mean()
    )


def test_charts_give_their_numbers_and_tuned_runs_look_different(dataset):
    figures = [
        recunc.run(dataset, estimator="score", params=p).metrics() for p in ({}, {"shrink": 5})
    ]
    records = list_records(store())
    for chart, key in ((ten_bins, "bins"), (map_curves, "map")):
        drawn = chart(records, "hits")
        numbers = pd.read_csv(io.BytesIO(csv_bytes(drawn.numbers())))
        assert numbers.iloc[:20, 2].tolist() == pytest.approx(figures[0][key] + figures[1][key])
        first, second = drawn.figure.data[:2]
        assert (first.line.dash, first.marker.symbol) != (second.line.dash, second.marker.symbol)


def test_our_own_negative_numbers_get_no_apostrophe_and_accents_survive_excel():
    cells = ["-0.12 (-0.20 to +0.01)", "+0.010 (+0.006 to +0.013)", "-2+3", "Thé"]
    lines = csv_bytes(pd.DataFrame({"a": cells})).decode().split()
    assert (lines[0], [line for line in lines if "'" in line]) == ("\ufeffa", ["'-2+3"])
