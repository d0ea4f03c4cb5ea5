"""Only those who agreed are mailed, and only about what is in stock."""

import pandas as pd
import pytest

import recunc_core as recunc
from tests.shops import week
from tests.shortcuts import call

pytestmark = pytest.mark.usefixtures("shared_pools", "shared_runs")


@pytest.fixture
def export(log, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recunc.load(log, name="orders")
    command = "export --data orders --model trending --horizon 7d --repeats --final --out out.csv"
    return lambda options: call(capsys, *command.split(), "--until", week(5), *options.split())


def test_unclear_files_are_asked_about_and_the_answers_are_followed(export, tmp_path):
    (tmp_path / "people.csv").write_text("customer,Werbung\nc3,ja\nc4,nein\nc5,ja\n")
    (tmp_path / "stock.csv").write_text("sku,Lager\np1,voll\np2,leer\np3,voll\n")
    people = "--only-users people.csv"
    stock = "--only-items stock.csv --stock-column Lager --stock-value voll"
    for options, question in [
        ("--only-items stock.csv", "--stock-column"),
        (people, "--consent-column"),
        ("--consent-value ja", "--only-users"),
    ]:
        status, _, err = export(options)
        assert (status, question in err) == (2, True)
    assert not (tmp_path / "out.csv").exists()
    assert recunc.track_record().empty
    _, _, err = export(f"{people} --consent-value ja {stock}")
    assert "Consent, by 'Werbung': 2 allowed, 1 refused, 0 allowed but unknown" in err
    sent = pd.read_csv("out.csv")
    assert (set(sent["user"]), set(sent["item"])) == ({"c3", "c5"}, {"p1", "p3"})


def test_a_file_that_matches_nobody_sends_nothing(export, tmp_path):
    (tmp_path / "people.csv").write_text("email\nann@example.org\n")
    status, _, err = export("--only-users people.csv")
    assert (status, "No id in --only-users" in err, len(recunc.track_record())) == (2, True, 0)
