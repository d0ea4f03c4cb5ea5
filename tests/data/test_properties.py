import gzip
import os
from contextlib import suppress

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from recunc_core import RecuncError
from recunc_core.data.reading import files
from recunc_core.data.reading.lists import read_lists, read_sent
from recunc_core.data.reading.side_files import read_attributes, read_titles
from recunc_core.data.times import duration_of, time_of
from recunc_core.exporting.files import write_table
from recunc_core.shop.mailing.permissions import read_permissions
from tests.data.views import pairs, ratings
from tests.shortcuts import read_events, read_interactions

IDS = st.sampled_from(["1", "2", "10", "007", "7", "NA", "é", "a b", "x,y", "p;q", '5"'])
ROWS = st.lists(st.tuples(IDS, IDS, st.integers(2, 5), st.integers(1, 4)), min_size=1, max_size=30)


def frame(rows):
    return pd.DataFrame(rows, columns=["user", "item", "rating", "time"])


@given(ROWS)
def test_merging_agrees_with_a_plain_loop(rows):
    data = read_interactions(frame(rows))
    latest = {(u, i): rating for u, i, rating, _ in sorted(rows, key=lambda r: (r[3], r[2]))}
    earliest = {(u, i): time * 10**6 for u, i, _, time in sorted(rows, key=lambda r: -r[3])}
    assert ratings(data) == latest
    if len(set(earliest.values())) > 1:
        assert dict(zip(pairs(data), data.times, strict=True)) == earliest
    assert data.matrix.nnz + sum(data.dropped.values()) == len(rows)


@given(ROWS, st.randoms(), st.sampled_from(",;\t|"), st.integers(0, 10))
def test_order_separator_and_repeats_change_nothing(read, rows, random, separator, repeats):
    saved = rows + random.choices(rows, k=repeats)
    random.shuffle(saved)
    data = read(frame(saved).to_csv(sep=separator, index=False))
    assert data.fingerprint == read_interactions(frame(rows)).fingerprint


@given(st.sets(st.text("'=-+@5a\",", min_size=1, max_size=4), min_size=1, max_size=8))
def test_any_id_survives_an_export(tmp_path, ids):
    ids = sorted(ids | {"-5", "=x", "@bob", "'=x"})
    write_table(pd.DataFrame({"user": ids, "item": ids}), tmp_path / "train.csv")
    assert sorted(pairs(read_interactions(tmp_path / "train.csv"))) == [(i, i) for i in ids]


@given(ROWS, st.integers(1, 5))
def test_the_size_of_a_block_changes_nothing(read, monkeypatch, rows, size):
    saved = frame(rows).assign(time=lambda rows: "2024-01-0" + rows["time"].astype(str))
    with monkeypatch.context() as patch:
        patch.setattr(files, "BLOCK", 30 * size)
        data = read(saved.to_csv(index=False))
    assert data.fingerprint == read_interactions(saved).fingerprint


STYLES = st.fixed_dictionaries(
    {
        "format": st.sampled_from(["csv", "csv.gz", "jsonl", "parquet", "xlsx"]),
        "separator": st.sampled_from(",;\t|"),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "line end": st.sampled_from(["\n", "\r\n"]),
        "header": st.sampled_from([str.lower, str.upper, lambda name: f" {name.title()} "]),
        "dates": st.sampled_from(
            [
                "%Y-%m-%d %H:%M",
                "%d/%m/%Y %H:%M",
                "%b %d, %Y %I:%M %p",
                "%Y%m%d%H%M%S",
                "epoch",
                "serial",
                "offset",
            ]
        ),
        "title": st.sampled_from(["", "Orders, March\n\n"]),
        "order": st.permutations(["user", "item", "rating", "time", "event"]),
    }
)


def saved(log, style, path):
    spellings = {
        "epoch": lambda times: (times - pd.Timestamp(0)).dt.total_seconds().astype(int),
        "serial": lambda times: (times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
        "offset": lambda times: (times + pd.Timedelta(hours=2)).dt.strftime(
            "%Y-%m-%d %H:%M:%S +0200"
        ),
    }
    spell = spellings.get(style["dates"], lambda times: times.dt.strftime(style["dates"]))
    log = log.assign(time=spell(log["time"]))[style["order"]].rename(columns=style["header"])
    path = path.with_suffix(f".{style['format']}")
    if "csv" in style["format"]:
        text = style["title"] + log.to_csv(sep=style["separator"], index=False, lineterminator="\n")
        content = text.replace("\n", style["line end"]).encode(style["encoding"])
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    elif style["format"] == "jsonl":
        log.to_json(path, orient="records", lines=True, double_precision=15)
    else:
        {"parquet": log.to_parquet, "xlsx": log.to_excel}[style["format"]](path, index=False)
    return path


@settings(max_examples=30)
@given(rows=ROWS, style=STYLES, random=st.randoms())
def test_one_table_saved_in_any_ordinary_way_gives_the_same_events(tmp_path, rows, style, random):
    log = frame([*rows, ("é", "1", 5, 9), ("2", "é", 3, 8)] * 2)
    log["time"] = pd.Timestamp("2024-03-13 09:30") + pd.to_timedelta(log["time"] * 29, "h")
    log["event"] = np.where(log["rating"] > 3, "Purchase", "view")
    shuffled = log.iloc[random.sample(range(len(log)), len(log))]
    path = saved(shuffled, style, tmp_path / "log")
    assert read_events(path).fingerprint == read_events(log).fingerprint


PIECES = st.sampled_from(
    [
        *(
            ",",
            ";",
            "\t",
            "\n",
            "\n",
            "\r",
            '"',
            "'",
            " ",
            "::",
            "|",
            "{",
            "}",
            ":",
            "\\",
            "%",
            "\0",
        ),
        *("user,item", "rating,time", "score", "chance,from,until", "event", "year,month,day"),
        *(
            "1",
            "-1",
            "0",
            "7.0",
            "1e999",
            "NULL",
            "é",
            "2024-13-45",
            "01/02/2024",
            "20240229",
            "1:",
        ),
        *("9" * 25, "1,2,3\n", "a,b\n", '{"user":1,"item":2}\n'),
    ]
)
PARSERS = {
    "log.csv": read_events,
    "log.jsonl": read_events,
    "combined_data_1.txt": read_events,
    "ratings.dat": read_events,
    "lists.csv": lambda path: read_lists(path, dated=True),
    "sent.csv": read_sent,
    "ids.csv": lambda path: read_permissions(path, "item", pd.Index(["1"])),
    "people.csv": read_attributes,
    "movies.dat": read_titles,
}


@settings(max_examples=int(os.environ.get("RECUNC_FUZZ", 150)))
@given(
    name=st.sampled_from(sorted(PARSERS)),
    header=st.sampled_from(
        ["", "user,item,rating,time\n1,2,3,", "user,item,date,score,chance\n1,2,"]
    ),
    pieces=st.lists(PIECES, max_size=25),
)
def test_only_our_own_errors_come_out_of_the_parsers(write, name, header, pieces):
    """Any other exception fails the test."""
    try:
        found = PARSERS[name](write(header + "".join(pieces), name))
    except RecuncError as error:
        found = str(error)
    assert found is not None


@given(st.text("0123456789.-:T dwhy", max_size=14))
def test_any_typed_horizon_or_date_is_read_or_refused(text):
    for parse in (duration_of, time_of):
        with suppress(RecuncError):
            assert isinstance(parse(text, "horizon"), int)
