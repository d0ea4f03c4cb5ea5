"""Generated files in the shapes of public datasets, and of the lists that other libraries write."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.data.reading.lists import read_lists
from recunc_core.data.reading.options import ReadOptions
from recunc_core.data.reading.side_files import read_attributes
from tests.data.views import pairs, titles
from tests.shortcuts import read_events

OWN = {user: [(7 * user + 3 * n) % 41 + 1 for n in range(4 + user % 4)] for user in range(1, 31)}
LOG = pd.DataFrame([(u, i) for u, items in OWN.items() for i in items], columns=["user", "item"])
LOG["stars"] = np.arange(len(LOG)) % 5 + 1
LOG["epoch"] = 1_600_000_000 + 9000 * np.arange(len(LOG))
PAIRS = LOG[["user", "item"]]
LIKED = LOG["stars"] > 2

BEST = {user: [(5 * user + 2 * n) % 41 + 1 for n in range(6)] for user in OWN}
SCORES = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]
LONG = pd.DataFrame(
    [(u, i, n + 1, SCORES[n]) for u, items in BEST.items() for n, i in enumerate(items)],
    columns=["user", "item", "rank", "score"],
)
SHUFFLED = LONG.sample(frac=1, random_state=0)


def as_pairs(rows):
    return sorted(rows[["user", "item"]].astype(str).itertuples(index=False, name=None))


def bare(*columns, sep=","):
    return pd.DataFrame(dict(enumerate(columns))).to_csv(index=False, header=False, sep=sep)


def lines(lists, form, gap=" ", header=""):
    rows = (form.format(user, gap.join(map(str, items))) for user, items in lists.items())
    return header + "\n".join(rows) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        lines(OWN, "{} {} ") + "99\n",
        lines(OWN, "{}\t{}", "\t"),
        lines(OWN, "{},{}", ","),
        lines(OWN, "{}\t{}"),
        lines(OWN, "{};{}", "|", "user;items\n"),
        lines(OWN, '{},"[{}]"', ", ", "user_id,item_id\n"),
        lines(OWN, "{}\t['{}']", "' '", "user\thistory\n"),
        pd.DataFrame(map(pd.Series, OWN.values()), list(OWN))
        .add_prefix("item_")
        .to_csv(index_label="user"),
    ],
    ids=range(8),
)
def test_several_items_in_a_row_are_several_interactions(read, text):
    assert sorted(pairs(read(text))) == as_pairs(LOG)


def test_a_row_or_a_cell_that_may_be_one_item_is_asked_about(read):
    with pytest.raises(RecuncError, match=r"each user's list.*item_separator"):
        read(lines(BEST, "{} {}"))
    assert sorted(pairs(read(lines(BEST, "{} {}"), item_separator="space"))) == as_pairs(LONG)
    codes = PAIRS.assign(item="A1 " + PAIRS["item"].astype(str)).to_csv(index=False)
    with pytest.raises(RecuncError, match="item_separator='space' or item_separator='none'"):
        read(codes)
    assert read(codes, item_separator="none").matrix.nnz == len(LOG)


def test_held_out_items_in_rows_go_with_training_items_in_rows(write):
    later = {user: [50 + n for n in range(1 + user % 3)] for user in OWN}
    train, test = write(lines(OWN, "{} {}"), "train.txt"), write(lines(later, "{} {}"), "test.txt")
    run = recunc.run(train, heldout=test, estimator="score")
    assert run.dataset.interactions == len(LOG) + 60


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (lines({user: items[:2] for user, items in OWN.items()}, "{} {}"), "each user's list"),
        (
            pd.crosstab(LOG["user"], LOG["item"]).add_prefix("item_").to_csv(),
            "grid",
        ),
        (PAIRS.assign(feedback=np.where(LIKED, "loved it", "not for me")).to_csv(), "not for me"),
    ],
    ids=["two items each", "grid", "unknown words"],
)
def test_what_would_be_misread_is_refused(read, source, cause):
    with pytest.raises(RecuncError, match=cause):
        read(source)


def test_one_json_object_holds_columns_or_each_users_items(read):
    for text in (PAIRS.to_json(), json.dumps(OWN), PAIRS.to_json(orient="records", indent=2)):
        assert sorted(pairs(read(text, "log.json"))) == as_pairs(LOG)


def test_only_the_clicks_of_an_impression_log_count(read):
    text = "".join(
        f"{n}\tU{n % 3}\t11/{13 + n}/2019 9:05:58 AM\tN1 N2\tN{n}0-1 N{n}1-0 N99-0\n"
        for n in range(1, 9)
    )
    with pytest.raises(RecuncError, match="column 4 and 5 may hold several items"):
        read(text)
    data = read(text, user_column=2, item_column=5)
    assert sorted(data.item_ids) == [f"N{n}0" for n in range(1, 9)]
    assert (data.times is not None, sum(data.dropped.values())) == (True, 16)


@pytest.mark.parametrize("prefix", ["B0000000", "item_"])
def test_an_item_before_its_user_is_asked_about(read, prefix):
    text = bare(prefix + LOG["item"].map("{:02}".format), LOG["user"], LOG["stars"], LOG["epoch"])
    with pytest.raises(RecuncError, match="user_column=1 or user_column=2"):
        read(text)
    data = read(text, user_column=2)
    assert (data.shape, data.ratings.max(), data.times is None) == ((30, 41), 5, False)


def test_columns_without_names_are_taken_for_what_they_hold(write):
    kinds = np.where(LIKED, "buy", "pv")
    for columns, roles in [
        ((LOG["item"] % 4 + 900, kinds, LOG["epoch"]), [None, "event", "time"]),
        ((kinds, LOG["stars"] / 4, 0), ["event", None, None]),
        ((LOG["epoch"], LOG["stars"]), ["time", "rating"]),
        (("Band " + LOG["item"].astype(str) + "x", LOG["stars"]), [None, None]),
    ]:
        events = read_events(write(bare(LOG["user"], LOG["item"], *columns, sep="\t")))
        assert list(events.roles.values()) == ["user", "item", *roles]


def test_a_reviews_headline_is_no_title():
    reviews = LOG.rename(columns={"item": "parent_asin"})
    assert read_events(reviews.assign(title=LOG["epoch"].astype(str))).titles is None
    assert read_events(reviews.assign(title="No. " + LOG["item"].astype(str))).titles[0] == "No. 1"


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("feedback", "up", "down"),
        ("Meinung", "Like", "Dislike"),
        ("rating", "thumbs_up", "thumbs_down"),
        ("rating", 4.5, -7.25),
        ("value", 1, -1),
        ("event", "play", "skip"),
        ("disliked", False, True),
        ("voted_up", True, False),
    ],
)
def test_a_dislike_is_no_interaction(name, yes, no):
    events = read_events(PAIRS.assign(**{name: np.where(LIKED, yes, no)}))
    assert as_pairs(events.frame()) == as_pairs(LOG[LIKED])
    assert list(events.dropped.values()) == [(~LIKED).sum()]


def test_dislikes_can_be_kept_as_ratings():
    signed = PAIRS.assign(rating=LOG["stars"] - 3)
    assert read_events(signed, ReadOptions(keep="dislikes")).ratings.min() == -2


def test_a_matrix_is_read_from_memory_or_a_file_without_its_dislikes(tmp_path):
    matrix = sparse.coo_array((np.where(LIKED, 2, -1), (LOG["user"], LOG["item"])))
    sparse.save_npz(tmp_path / "matrix.npz", matrix.tocsr())
    for source in (matrix, tmp_path / "matrix.npz"):
        assert sorted(pairs(recunc.load(source).load())) == as_pairs(LOG[LIKED])


def test_quotes_are_text_between_tabs_and_may_be_escaped_by_a_backslash(read, write):
    names = ['"Tall', "Duo", '12"', '"Weird" Al']
    assert set(
        read(
            "user\tartist\n" + bare(1, [""] * 4, sep="\t").replace("\n", "{}\n").format(*names)
        ).item_ids
    ) == set(names)
    shelf = write('"ISBN";"Title"\n"1";"The \\"A\\"; a tale"\n"2";"B"\n', "shelf.csv")
    assert titles(read("user,isbn\n5,1\n", items=shelf)) == {"1": 'The "A"; a tale'}


def test_atomic_files_give_their_titles_if_they_have_any(write):
    folder = write("user_id:token\titem_id:token\n1\t2\n", "set/set.inter").parent
    write("item_id:token\tmovie_title:token_seq\n2\tUp\n", "set/set.item")
    assert read_events(folder).titles.tolist() == ["Up"]
    write("item_id:token\tprice:float\tbrand:token\n2\t3\tx\n", "set/set.item")
    assert "To give titles" in read_events(folder).warnings[0]


def in_order(lists):
    best = lists.sort_values("score", ascending=False).groupby("user")["item"]
    return {int(user): list(map(int, items)) for user, items in best}


def records(items_of):
    return "\n".join(json.dumps({"userId": u, **items_of(items)}) for u, items in BEST.items())


WIDE = pd.DataFrame(BEST.values(), pd.Index(BEST, name="user"))
LIST_FILES = {
    "scores.tsv": bare(SHUFFLED["user"], SHUFFLED["item"], SHUFFLED["score"], sep="\t"),
    "ranks.csv": bare(SHUFFLED["user"], SHUFFLED["item"], SHUFFLED["rank"] - 1),
    "trec.txt": bare(
        SHUFFLED["user"], "Q0", *SHUFFLED.T.to_numpy(object)[1:], "run", sep=" "
    ).replace(".0 ", " "),
    "surprise.csv": SHUFFLED.set_axis(["uid", "iid", "r_ui", "est"], axis=1).to_csv(index=False),
    "near.csv": SHUFFLED.set_axis(["user", "item", "distance", "x"], axis=1).to_csv(index=False),
    "costs.csv": SHUFFLED.assign(score=1 - SHUFFLED["score"]).to_csv(index=False),
    "wide.csv": WIDE.add_prefix("rec_").iloc[:, ::-1].to_csv(),
    "numbered.csv": WIDE.to_csv(),
    "bare-wide.csv": WIDE.to_csv(header=False),
    "cell.csv": lines(BEST, "{},{}", header="customer_id,prediction\n"),
    "bare-cell.csv": lines(BEST, "{},{}"),
    "tuples.csv": pd.DataFrame(
        {
            "user": list(BEST),
            "recs": [list(zip(i, SCORES, strict=True))[::-1] for i in BEST.values()],
        }
    ).to_csv(index=False),
    "spark.json": records(
        lambda items: {
            "recommendations": [
                {"movieId": i, "rating": s} for i, s in zip(items, SCORES, strict=True)
            ]
        }
    ),
    "beside.jsonl": records(lambda items: {"items": items[::-1], "scores": [1, 3, 4, 5, 6, 7]}),
}


@pytest.mark.parametrize("name", sorted(set(LIST_FILES) - {"tuples.csv", "beside.jsonl"}))
def test_lists_in_any_shape_keep_their_order(write, name):
    assert in_order(read_lists(write(LIST_FILES[name], name))) == BEST


@pytest.mark.parametrize("name", ["tuples.csv", "beside.jsonl"])
def test_scores_that_rise_down_a_list_are_asked_about(write, name):
    path = write(LIST_FILES[name], name)
    with pytest.raises(RecuncError, match=r"lower_is_better=True.*lower_is_better=False"):
        read_lists(path)
    assert in_order(read_lists(path, lower_is_better=False)) == BEST
    assert in_order(read_lists(path, lower_is_better=True))[1] == BEST[1][::-1]


def test_the_columns_of_lists_can_be_named():
    lists = SHUFFLED.drop(columns="rank").rename(columns={"score": "affinity"})
    with pytest.raises(RecuncError, match="score=affinity"):
        read_lists(lists)
    lists = lists.rename(columns={"user": "who"})
    assert in_order(read_lists(lists, columns={"user": "who", "score": 3})) == BEST


def test_any_kind_of_frame_serves_as_lists_held_out_pairs_and_segments():
    train, test = PAIRS[PAIRS.index % 3 > 0], LONG[LONG["rank"] == 2][["user", "item"]]

    def precision(lists, heldout):
        run = recunc.run(train, lists=lists, heldout=heldout, estimator="score", k=3)
        return run.metrics()["precision"]

    def matrix(rows):
        return sparse.csr_array((rows.get("score", rows["user"]), (rows["user"], rows["item"])))

    right = precision(LONG, test)
    assert right > 0.2
    for convert in (pa.table, lambda rows: rows.to_dict("list"), matrix):
        assert precision(convert(SHUFFLED), convert(test)) == right
    assert precision(BEST, test) == right
    assert read_attributes(pa.table({"user": [1], "age": [30]}))["age"].tolist() == [30]


@pytest.mark.parametrize("side", ["user", "item"])
def test_lists_of_matrix_indices_are_refused(side):
    with pytest.raises(RecuncError, match=f"matrix indices.* every {side} is a number below"):
        recunc.run(PAIRS, lists=LONG.assign(**{side: LONG[side] - 1}), estimator="score")


def test_scores_among_sampled_negatives_are_recognised():
    random = np.random.default_rng(0)
    train = pd.DataFrame({"user": np.arange(600) % 60, "item": np.arange(600) % 199})
    test = pd.DataFrame({"user": range(60), "item": random.integers(199, size=60)})
    others = pd.DataFrame({"user": np.arange(1200) % 60, "item": random.integers(199, size=1200)})

    def warnings(lists):
        lists = lists.assign(score=random.random(len(lists)))
        run = recunc.run(train, lists=lists, heldout=test, estimator="score")
        return " ".join(run.metrics()["warnings"])

    assert "sampled negatives" in warnings(pd.concat([test, others]))
    assert "sampled negatives" not in warnings(others)
