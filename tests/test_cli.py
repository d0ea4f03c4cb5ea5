import pandas as pd
import pytest

from tests.planted import pairs
from tests.shortcuts import as_json, call


@pytest.fixture(autouse=True)
def log(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.concat([frame, frame[:3]]).to_csv("log.csv", sep=";", index=False)


def test_inspect_counts_what_was_read_and_merged(capsys, frame):
    found = as_json(capsys, "inspect", "log.csv")
    assert (found["users"], found["items"], found["interactions"]) == (200, 120, len(frame))
    assert list(found["dropped"].values()) == [3]
    swapped = as_json(capsys, "inspect", "log.csv", "--user-column", "2", "--item-column", "user")
    assert (swapped["users"], swapped["items"]) == (120, 200)


def test_the_sample_needs_no_download(capsys):
    found = as_json(capsys, "inspect", "sample")
    assert (found["users"], found["items"], found["interactions"]) == (671, 9066, 100_004)


def test_run_prints_the_promised_keys(capsys):
    first, second = (as_json(capsys, "run", "--data", "log.csv") for _ in range(2))
    assert (first["cached"], second) == (False, first | {"cached": True})
    assert first.keys() >= {
        *("users", "items", "interactions", "run_id", "map", "hit_rate", "ndcg", "bins"),
        *("correlation", "user_spearman", "partial_spearman", "ece"),
    }
    assert {name: set(pair) for name, pair in first["correlation"].items()} == {
        name: {"pearson", "spearman"} for name in ("hit_rate", "map", "ndcg")
    }
    undivided = as_json(capsys, "run", "--data", "log.csv", "--ap", "none")
    assert (undivided["cached"], undivided["map"][-1] > first["map"][-1]) == (True, True)
    assert (
        f"{first['map'][-1]:.3f} (AP divided by hits)"
        in call(capsys, "run", "--data", "log.csv")[1]
    )


def test_recommend_and_export_agree(capsys):
    listed = as_json(capsys, "recommend", "--data", "log.csv", "--user", "u7")
    assert set(listed[0]) == {
        "rank",
        "item",
        "title",
        "score",
        "uncertainty",
        "badge",
        "hit",
        "chance",
        "liking",
    }
    for name, read in (("lists.csv", pd.read_csv), ("lists.parquet", pd.read_parquet)):
        assert call(capsys, "export", "--data", "log.csv", "--out", name)[0] == 0
        assert read(name).query("user == 'u7'")["item"].tolist() == [row["item"] for row in listed]


def test_titles_stay_text_in_the_terminal_and_in_spreadsheets(capsys, frame):
    pd.DataFrame({"item": frame["item"].unique(), "title": "=1+1 [red]x[/red]"}).to_csv(
        "t.csv", index=False
    )
    data = ("--data", "log.csv", "--items", "t.csv")
    assert "=1+1 [red]x[/red]" in call(capsys, "recommend", *data, "--user", "u7")[1]
    call(capsys, "export", *data, "--out", "lists.csv")
    assert set(pd.read_csv("lists.csv")["title"]) == {"'=1+1 [red]x[/red]"}


def test_split_writes_disjoint_parts_in_the_original_ids(capsys, frame):
    assert call(capsys, "split", "--data", "log.csv", "--out", "parts")[0] == 0
    parts = pd.concat(pd.read_csv(f"parts/{name}.csv") for name in ("train", "validation", "test"))
    assert (len(parts), pairs(parts)) == (len(frame), pairs(frame))


def test_tune_reproduce_and_report_print_their_results(capsys, tmp_path):
    tune = ("tune", "--data", "log.csv", "--model", "itemknn", "--trials", 2)
    shrink = as_json(capsys, *tune)["best_params"]["shrink"]
    assert f"--set shrink={shrink}" in call(capsys, *tune)[1]
    reproduce = ("reproduce", "bernardis", "--data", "log.csv", "--seeds", 1, "--model", "itemknn")
    assert as_json(capsys, *reproduce)["claims"][0]["evidence"] in call(capsys, *reproduce)[1]
    call(capsys, "report", "--data", "log.csv")
    assert "can be trusted" in (tmp_path / "report.html").read_text("utf-8")


def test_clearing_the_cache_keeps_the_users_data(capsys):
    def kinds():
        return {entry["kind"] for entry in as_json(capsys, "cache")["entries"]}

    call(capsys, "run", "--data", "log.csv", "--estimator", "score")
    assert kinds() == {"datasets", "splits", "models", "runs"}
    call(capsys, "cache", "clear")
    assert kinds() == {"datasets", "splits"}
    call(capsys, "cache", "delete", "log")
    assert kinds() == set()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --data missing.csv", "missing.csv"),
        ("run --data log.csv --estimator mc-dropout", "for mc-dropout, choose mlp"),
        ("run --data log.csv --set shrink", "NAME=VALUE"),
        ("run --data log.csv --protocol random", "Choose one of holdout"),
        ("run --data log.csv --seed -1", "seed cannot be -1"),
        ("run --data log.csv --model mf --lists log.csv", "--model external"),
        ("run --data log.csv --ap best", "best"),
        ("recommend --data log.csv --user nobody", "'nobody' is unknown"),
        ("recommend --data log.csv --min-user-interactions 24 --user u1", "removed by a filter"),
        ("export --data log.csv --out lists.txt", ".csv or .parquet"),
        ("export --data log.csv --out nowhere/lists.csv", "does not exist"),
        ("export --data log.csv --out lists.csv --precision 0.99", "No threshold"),
        ("split --data log.csv --out log.csv", "cannot be used"),
        ("reproduce smith --data log.csv", "coscrato-bridge or bernardis"),
        ("cache delete nothing", "nothing called"),
    ],
)
def test_a_mistake_gives_a_message_and_status_2(capsys, command, message):
    status, out, err = call(capsys, *command.split())
    assert (status, out) == (2, "")
    assert message in err
