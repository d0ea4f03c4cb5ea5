"""Exports, explanations, typed profiles and the report."""

import html
import re
import shlex
from base64 import b64decode
from dataclasses import replace

import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core.exporting import lists as export_lists
from recunc_core.exporting.lists import ExportOptions
from recunc_core.models.mf import MF
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.run import load_or_make_run
from recunc_core.storage.inventory import delete_entry
from recunc_core.storage.outside import open_split
from recunc_core.uncertainty.guarantees import Cut
from recunc_core.users.lists import why_uncertainty
from tests.planted import QUICK, pairs, planted
from tests.shortcuts import as_json, data_of, planned, store


def opened(split_spec, model, estimator):
    spec = planned(split_spec, model, estimator, QUICK.get(model))
    run, _ = load_or_make_run(data_of(split_spec), spec, Compute())
    split = open_split(data_of(split_spec), split_spec)
    return run, split


def test_final_lists_exclude_the_whole_history_and_are_labelled(dataset, frame):
    result = recunc.run(dataset, "itemknn", "calibrated")
    final = result.lists(final=True)
    assert pairs(result.lists()) & pairs(frame)
    assert not pairs(final) & pairs(frame)
    assert (len(final), set(final["basis"]), "hit" in final) == (2000, {"extrapolated"}, False)
    delete_entry(store(), store().entries("final")[0].key)
    assert (len(store().entries("final")), len(store().entries("runs"))) == (0, 1)


def test_final_badges_and_chances_tell_which_pairs_turn_out_to_be_hits():
    """The data lacks a fifth of the pairs, against which its final lists are then checked."""
    whole = planted(users=1500)
    unseen = whole.sample(frac=0.2, random_state=0)
    result = recunc.run(whole.drop(unseen.index), "itemknn", "calibrated")

    def checked(**options):
        final = result.lists(final=True, **options)
        return final.assign(
            hit=[pair in found for pair in zip(final.user, final.item, strict=True)]
        )

    found = pairs(unseen)
    final, kept = checked(), checked(precision=0.2)
    low, medium, high = final.groupby("badge")["hit"].mean()[["Low", "Medium", "High"]]
    assert low > 1.2 * medium > 1.44 * high
    assert final.query("hit")["chance"].mean() > 1.2 * final["chance"].mean()
    assert final["chance"].mean() == pytest.approx(final["hit"].mean(), rel=0.3)
    assert kept["hit"].mean() > 1.2 * final["hit"].mean()
    # The place in a list says much by itself, so these must also tell users apart at one place.
    place = final.groupby("rank")
    beyond_place = final["hit"] - place["hit"].transform("mean")
    for column, sign in (("uncertainty", -1), ("chance", 1), ("decision_chance", 1)):
        assert sign * beyond_place.corr(place[column].rank()) > 0.04, column
    assert kept["decision_chance"].min() == pytest.approx(
        result.lists(precision=0.2)["decision_chance"].min(), abs=0.001
    )


def test_a_guarantee_under_a_stock_is_tested_on_that_stock_and_holds_or_is_refused():
    whole = planted(users=2500)
    unseen = whole.sample(frac=0.2, random_state=0)
    result, found = recunc.run(whole.drop(unseen.index)), pairs(unseen)
    assert len(result.lists(final=True, precision=0.15)) > 5000
    with pytest.raises(recunc.RecuncError, match="No threshold meets"):
        result.lists(final=True, precision=0.15, only_items=[f"i{n}" for n in range(70, 120)])
    stock = [f"i{n}" for n in range(120) if n % 3]
    final = result.lists(final=True, precision=0.15, only_items=stock)
    assert set(final["item"]) <= set(stock)
    assert len(pairs(final) & found) / len(final) > 0.15
    refilled = result.lists(final=True, only_items=[f"i{n}" for n in range(70, 120)])
    assert (set(refilled["user"].value_counts()), "chance" in refilled) == ({10}, False)


def test_an_appetite_reaches_the_guarantee_and_both_downloads():
    result = recunc.run(planted(users=1500))
    options = ExportOptions(cut=Cut(0.13), appetite=0.5)
    stated = (
        export_lists.tested_guarantee(result.dataset, result.run, result.index, 0.5)
        .counts("items")
        .threshold(0.13)
    )
    judged, final = (
        export_lists.split_rows(
            result.dataset, result.run, result.index, replace(options, final=final)
        )
        for final in (False, True)
    )
    assert 0.05 < stated.coverage < 0.9
    assert [len(judged), len(final)] == pytest.approx([15_000 * stated.coverage] * 2, rel=0.25)
    assert judged["hit"].mean() >= 0.13
    assert pairs(judged) - pairs(result.lists())


def test_final_lists_under_leave_one_out_state_no_chance(dataset):
    result = recunc.run(dataset, protocol="leave-one-out")
    assert result.lists()["chance"].notna().all()
    assert result.lists(final=True)["chance"].isna().all()


def test_final_lists_leave_out_what_a_filter_hid(frame):
    final = recunc.run(recunc.load(frame, min_rating=4), estimator="score").lists(final=True)
    assert len(final) > 1500
    assert not pairs(final) & pairs(frame)


def test_a_final_refit_uses_everything_for_the_runs_best_epochs(dataset, split_spec, monkeypatch):
    run, _ = opened(split_spec, "mf", "score")
    fit, seen = MF.fit, []
    monkeypatch.setattr(MF, "fit", lambda s, t: seen.append((s.epochs, t.matrix.nnz)) or fit(s, t))
    recunc.run(dataset, "mf", "score", params=QUICK["mf"]).lists(final=True)
    assert seen == [(run.record.epochs[0], dataset.interactions)]


def test_a_precision_withholds_the_uncertain():
    result = recunc.run(planted(users=1500), "itemknn", "calibrated")
    everything, kept = result.lists(), result.lists(precision=0.2)
    assert everything["hit"].mean() < 0.2 <= kept["hit"].mean()
    assert kept["decision_chance"].min() == pytest.approx(
        1
        - export_lists.tested_guarantee(result.dataset, result.run, result.index, 0)
        .counts("items")
        .threshold(0.2)
        .value
    )
    assert set(result.lists(precision=0.2, withhold="users")["user"].value_counts()) == {10}
    with pytest.raises(recunc.RecuncError, match=r"No threshold.*highest that does is \d+%"):
        result.lists(precision=0.95)


def test_a_pairs_features_are_placed_among_all_others(split_spec):
    run, split = opened(split_spec, "itemknn", "calibrated")
    user = int(split.user_support.argmax())
    features = why_uncertainty(run, user, 0).set_index("feature")
    assert features.loc["Length of the user's history", "standing"] > 0.9
    assert features.loc["The model's score", "value"] == run.lists.scores[user, 0]


def test_the_report_keeps_text_as_text_and_its_command_reproduces_it(frame, tmp_path, capsys):
    titles = pd.DataFrame({"item": frame["item"].unique()}).assign(title="<b>x</b></script>")
    titles.to_csv(tmp_path / "titles.csv", index=False)
    dataset = recunc.load(frame, name="my shop", items=tmp_path / "titles.csv")
    result = recunc.run(dataset, "itemknn", "score", seed=4, params={"shrink": 7})
    page = result.report(ap="relevant")
    assert "&lt;b&gt;x&lt;/b&gt;&lt;/script&gt;" in page
    assert "<b>x</b>" not in page
    command = html.unescape(re.search(r"<pre>(recunc run .*?)</pre>", page)[1])
    assert as_json(capsys, *shlex.split(command)[1:]) == result.metrics("relevant") | {
        "cached": True
    }
    files = [
        b64decode(text).decode()
        for text in re.findall(r'href="data:text/csv[^,]*,([\w+/=]+)', page)
    ]
    named = [file for file in files if "AP divided by held-out items" in file]
    assert len(named) == len(result.tables()) > 4
