import csv
import io

import pandas as pd
import pytest

from recunc_core.errors import RecuncError
from recunc_core.exporting.files import csv_bytes, write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"]
HARMLESS = ["M*A*S*H", "<b>x</b>", "![a](b)", "-5", "a\r=1", "'Til"]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_formulas_become_text_and_numbers_stay(dtype):
    frame = pd.DataFrame({"=title": pd.Series([*FORMULAS, *HARMLESS, None], dtype=dtype)})
    frame["score"] = -1e-7
    before = frame.copy()
    header, *rows = csv.reader(io.StringIO(csv_bytes(frame).decode(), newline=""))
    assert header == ["'=title", "score"]
    assert [row[0] for row in rows] == [f"'{cell}" for cell in FORMULAS] + HARMLESS + [""]
    assert {float(row[1]) for row in rows} == {-1e-7}
    assert frame.equals(before)


def test_cells_are_spelled_as_pandas_spells_them():
    frame = pd.DataFrame(
        {
            "text": ["a,b", 'a "b"', "", None],
            "chance": pd.array([1, 0.1, 1e-5, None], "float32"),
            "rank": pd.array([1, 2, 3, None], "Int64"),
            "hit": pd.array([True, False, True, None], "boolean"),
            "from": pd.to_datetime(["2024-01-01", "2024-01-08", "2024-01-08", None]),
        }
    )
    for rows in (frame, frame[:0]):
        assert csv_bytes(rows).decode() == rows.to_csv(index=False, lineterminator="\r\n")


def test_parquet_is_left_as_it_is(tmp_path):
    write_table(pd.DataFrame({"title": FORMULAS}), tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["title"].tolist() == FORMULAS


@pytest.mark.parametrize(
    ("name", "cause"),
    [("out.txt", r"\.csv or \.parquet"), ("no/out.csv", "does not exist"), ("dir.csv", "written")],
)
def test_a_bad_destination_is_explained(tmp_path, name, cause):
    (tmp_path / "dir.csv").mkdir()
    with pytest.raises(RecuncError, match=cause):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / name)
