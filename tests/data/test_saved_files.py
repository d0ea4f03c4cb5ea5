"""A file as people really save it gives the clean file's result, or a message with the cause."""

import gzip
import io
import json

import pandas as pd
import pytest

from recunc_core.errors import RecuncError
from tests.data.views import pairs, ratings
from tests.shortcuts import read_interactions

HEADER = "user,item,rating,time\n"
BODY = "Señor,10,3.5,1700000000\n2,Café,4,1700000060\n2,10,1,1700000120\n"
CLEAN = HEADER + BODY
SEMICOLONS = CLEAN.replace(",", ";").replace("3.5", "3,5")


def assert_is_clean(data):
    assert ratings(data) == {("2", "10"): 1, ("2", "Café"): 4, ("Señor", "10"): 3.5}
    assert data.times.tolist() == [t * 10**6 for t in (1700000120, 1700000060, 1700000000)]


SAVED = {
    "clean": CLEAN,
    "no header": BODY,
    "semicolons and decimal commas": SEMICOLONS,
    "semicolons and no header": SEMICOLONS.partition("\n")[2],
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Ratings export\n\n" + CLEAN,
    "padded title": "Ratings export,,,\nMade on,2024-01-05,,\n,,,\n" + CLEAN,
    "title and no header": "Ratings export\n" + BODY,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": HEADER + BODY.replace("\n", "\r\n"),
    "no last line end": CLEAN.strip(),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "padded cells": CLEAN.replace(",", " , "),
    "quoted cells": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "pandas index": "," + HEADER + "".join(f"{n},{row}\n" for n, row in enumerate(BODY.split())),
    "total row": CLEAN + "Total,,8.5\n",
    "two exports joined": CLEAN + CLEAN,
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_saved_text_reads_like_the_clean_file(read, content):
    assert_is_clean(read(content))


def test_other_formats_read_like_the_clean_file(read, tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN))
    frame["user"] = ["Señor", 2, 2.0]
    assert_is_clean(read_interactions(frame))
    assert_is_clean(read(gzip.compress(CLEAN.encode("cp1252")), "log.csv.gz"))
    records = frame.assign(user=["Señor", 2, "2"]).to_dict("records")
    assert_is_clean(read("\n".join(map(json.dumps, records)), "log.jsonl"))
    frame["time"] = pd.to_datetime(frame["time"], unit="s")
    frame.to_excel(tmp_path / "log.xlsx", index=False, startrow=2, startcol=1)
    assert_is_clean(read_interactions(tmp_path / "log.xlsx"))
    frame["user"] = pd.Categorical(["Señor", "2", "2"])
    frame["time"] = frame["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    assert_is_clean(read_interactions(frame.set_index("user")))
    assert_is_clean(read(frame.to_parquet(), "log.parquet"))


@pytest.mark.parametrize("separator", [" ", "::", "~~", "§"])
def test_an_unusual_separator_can_be_stated(read, separator):
    assert_is_clean(read(BODY.replace(",", separator), separator=separator))


def test_an_unknown_separator_is_asked_for(read):
    with pytest.raises(RecuncError, match="separator"):
        read(BODY.replace(",", "~"))


@pytest.mark.parametrize("separator", [" ", "::", ";", "\t"])
def test_a_decimal_comma_is_not_taken_for_the_separator(read, separator):
    found = ratings(read("1 2 3,5\n1 3 4,5\n".replace(" ", separator)))
    assert found == {("1", "2"): 3.5, ("1", "3"): 4.5}


def test_an_accent_far_down_the_file_decides_the_encoding(read):
    content = "user,item\n" + f"1,{'x' * 100}\n" * 25_000 + "Señor,2\n"
    assert ("Señor", "2") in pairs(read(content.encode("cp1252")))


def test_ids_stay_as_typed_in_natural_order(read):
    data = read("user,item\n007,#1\n7,#1\nNA,#1\n9000000000000,#1\n10,#1\n")
    assert data.user_ids.tolist() == ["7", "10", "NA", "007", "9000000000000"]
    assert data.item_ids.tolist() == ["#1"]


def test_a_missing_id_does_not_turn_the_others_into_floats():
    data = read_interactions(pd.DataFrame({"user": [9000000000000, None], "item": [1, 2]}))
    assert pairs(data) == [("9000000000000", "1")]
    assert data.dropped == {"empty user or item": 1}


@pytest.mark.parametrize("name", ["log[1].csv", "log*.csv", "it's; --.csv", "s3:/bucket/log.csv"])
def test_a_name_is_only_a_name(write, name, monkeypatch, tmp_path):
    write("user,item\nother,file\n", "log1.csv")
    write(CLEAN, name)
    monkeypatch.chdir(tmp_path)
    assert_is_clean(read_interactions(name.replace(":/", "://")))


MANY = "user,item\n" + "1,2\n" * 25_000
BROKEN = {
    "empty": ("", "log.csv", "is empty"),
    "only a header": (HEADER, "log.csv", "no rows"),
    "binary": (bytes(range(256)), "log.csv", "not text"),
    "extra cell": (CLEAN + "3,4,3,5,1700000000\n", "log.csv", "Row 5 .* more cells"),
    "late extra cell": (MANY + "1,2,3\n", "log.csv", "Row 25002"),
    "open quote": ('user,item\n1,"a\n2,b\n3,c\n', "log.csv", "quote"),
    "late open quote": (MANY + '1,"3\n1,4\n', "log.csv", "quote near row 25002"),
    "two stray quotes": ('user,item\n1,"a\n2,b"\n', "log.csv", "row 2 .* stray quote"),
    "cut gzip": (gzip.compress(MANY.encode())[:-20], "log.csv.gz", "cut short"),
    "false parquet": (CLEAN, "log.parquet", "damaged"),
    "false workbook": (CLEAN, "log.xlsx", "damaged"),
    "false archive": (CLEAN, "log.zip", "cannot be unpacked"),
    "cut JSON": ('{"user": 1, "item": 2}\n{"user": 1, "it', "log.jsonl", "JSON object"),
}


@pytest.mark.parametrize(("content", "name", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_gives_its_cause(read, content, name, cause):
    with pytest.raises(RecuncError, match=cause):
        read(content, name)


def test_a_missing_source_lists_the_catalogue():
    with pytest.raises(RecuncError, match=r"'nowhere\.csv'.*ml-1m"):
        read_interactions("nowhere.csv")


def test_columns_lined_up_with_spaces(read):
    assert ratings(read(" 1  2 3\n10 20 4\n", separator="space")) == {
        ("1", "2"): 3,
        ("10", "20"): 4,
    }


def test_ids_that_were_all_saved_as_floats_are_whole_again(read):
    assert pairs(read("user,item\n7.0,1.0\n,1.0\n8.0,1.5\n")) == [("7", "1.0"), ("8", "1.5")]


def test_a_workbook_continues_on_sheets_with_the_same_header(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"Notes": ["Exported today"]}).to_excel(book, sheet_name="Cover", index=False)
        pd.DataFrame({"user": [1, 2], "item": 5}).to_excel(book, sheet_name="2023", index=False)
        pd.DataFrame({"user": [3], "item": 6}).to_excel(book, sheet_name="2024", index=False)
    assert pairs(read_interactions(tmp_path / "log.xlsx")) == [("1", "5"), ("2", "5"), ("3", "6")]
