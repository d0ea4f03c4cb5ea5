"""A report holds what it was asked to, and nothing else that is in the cache."""

import base64
import html
import re

import pandas as pd
import pytest

import recunc_core as recunc
from pages.common.tour import STEPS
from tests.planted import planted
from tests.shops import shop_log
from tests.shortcuts import call


def text_of(page):
    return html.unescape(re.sub(r"(?s)<script.*?</script>|<[^>]+>", " ", page))


def test_a_report_has_its_title_runs_users_and_segments(dataset):
    result, popular, _ = (recunc.run(dataset, name) for name in ("itemknn", "popular", "puresvd"))
    alone = text_of(result.report())
    assert ("PureSVD" in alone, "How does it compare?" in alone) == (False, False)
    assert "The least certain user" in alone

    plans = pd.DataFrame({"user": [f"u{n}" for n in range(200)], "plan": ["<i>a", "b"] * 100})
    page = result.report(title="<b>Q3</b>", against=popular, users=["u7"], segments=plans)
    said = text_of(page)
    assert ("<b>Q3</b>" in said, "<b>Q3" in page, "<i>a" in page) == (True, False, False)
    assert ("PureSVD" in said, "least certain user" in said) == (False, False)
    gap = 10 * (popular.metrics()["precision"] - result.metrics()["precision"])
    assert re.search(rf"Most popular · Calibrated chance\s+\S+\s+Fewer hits\s+{gap:+.2f} ", said)
    assert result.explain("u7").attrs["summary"] in said
    assert re.search(r"By plan.*<i>a\s+100 ", said, re.S)

    with pytest.raises(recunc.RecuncError, match="same users can be compared"):
        result.report(against=[recunc.run(dataset, "popular", "score", k=3)])
    with pytest.raises(recunc.RecuncError, match="'nobody' is unknown"):
        result.report(users="nobody")


def test_a_report_opens_with_what_to_do_and_then_asks_the_tours_questions(frame):
    page = recunc.run(planted(users=900)).report()
    headings = [html.unescape(each) for each in re.findall(r"<h2>(.*?)</h2>", page)]
    assert headings[:7] == ["What to do", *STEPS]
    assert "Show only the surer recommendations." in page.partition("</header>")[0]
    untrusted = recunc.run(frame, "itemknn", "rating-variance").report()
    assert "Do not act on the badges." in untrusted
    assert "Show only the surer" not in untrusted


def test_the_command_trains_what_it_is_compared_with(dataset, capsys, tmp_path):
    (tmp_path / "people.csv").write_text("user,age\n" + "".join(f"u{n},{n}\n" for n in range(200)))
    status, _, error = call(
        capsys,
        *("report", "--data", "planted", "--set", "shrink=7", "--against", "puresvd:eigenvalue"),
        *("--title", "For the board", "--user", "u3", "--segments", tmp_path / "people.csv"),
        *("--out", tmp_path / "report.html"),
    )
    assert status == 0, error
    said = text_of((tmp_path / "report.html").read_text("utf-8"))
    for part in ("For the board", "PureSVD · Eigenvalue index", "User u3", "By age", "0 to 49"):
        assert part in said


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({}, "@example.org"),
        ({}, ""),
        ({"model": "buy-again", "horizon": "7d", "repeats": True, "windows": 2}, ""),
    ],
)
def test_a_report_names_only_those_it_is_asked_to(options, ending, tmp_path):
    log = shop_log(9)
    log["user"] = "private-" + log["user"] + ending
    (folder := tmp_path / "private-folder").mkdir()
    log.to_csv(folder / "orders.csv", index=False)
    users = log["user"].drop_duplicates().reset_index(drop=True)
    segments = pd.DataFrame(
        {
            "user": users,
            "name": "private-name " + users.index.astype("str"),
            "referred by": users[users.index % 3].to_numpy(),
            "agent": ["Jo <private-jo@example.org>", "nobody"] * (len(users) // 2),
            "town": ["private-hamlet"] + ["Leeds"] * (len(users) - 1),
        }
    )
    result = recunc.run(folder / "orders.csv", **options)

    def named_in(page):
        downloads = re.findall(r"text/csv;base64,([^\"]*)", page)
        whole = page + "".join(base64.b64decode(each).decode() for each in downloads)
        return set(re.findall(r"private-[\w@]+(?:\.org)?", whole))

    page = result.report(segments=segments)
    assert named_in(page + result._repr_html_()) == set()
    assert re.search(r"(?s)Person 3.*nobody.*Leeds.*r A\b.*r B\b.*r C\b", text_of(page))
    asked = result.users()["user"].iloc[0]
    assert named_in(result.report(users=[asked])) == {asked}
