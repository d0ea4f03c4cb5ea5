"""Every catalogue layout, on invented rows."""

import shutil

import pytest

from recunc_core.data.reading.catalogue import BUNDLED, CATALOGUE
from recunc_core.data.reading.options import ReadOptions
from recunc_core.data.reading.sources import preview
from recunc_core.errors import RecuncError
from recunc_core.storage.importing import open_dataset
from tests.data.views import pairs, ratings, titles
from tests.shortcuts import read_interactions, store

PAIRS = [("1", "10"), ("1", "20"), ("2", "10")]
RATED = "1,10,5,900000001\n1,20,3,900000002\n2,10,4,900000003\n"
TITLES = {"10": "Été, encore (1999)", "20": '"Lone: quote (2001)'}
DAT_TITLES = "".join(f"{item}::{title}::Drama|War\n" for item, title in TITLES.items())
U_ITEM = "".join(f"{item}|{title}|01-Jan-1999||url|0|1|0\n" for item, title in TITLES.items())
NETFLIX_TITLES = '10,1999,Été, encore\n20,2001,"Lone: quote\n'.encode("latin-1")
NETFLIX = "10:\n1,5,2005-01-02\n2,4,2005-01-03\n", "20:\r\n1,3,2005-01-04\r\n"
TV = "3,1,1,4,9,1,10,70,5\n3,1,2,4,9,1,20,71,5\n3,1,3,4,9,2,10,72,5\n3,1,14,4,9,2,20,73,5\n"
XING = "1,10,1,1480000001\n1,20,2,1480000002\n2,10,3,1480000003\n2,20,0,1\n3,20,4,1\n4,20,5,1\n"
XING_HEADER = "v.user_id,v.item_id,v.interaction_type,v.created_at\n"

FILES = {
    "ml-100k": {"u.data": RATED.replace(",", "\t"), "u.item": U_ITEM.encode("latin-1")},
    "ml-1m": {"ratings.dat": RATED.replace(",", "::"), "movies.dat": DAT_TITLES.encode("latin-1")},
    "ml-10m": {
        "ml-10M100K/ratings.dat": RATED.replace(",", "::"),
        "ml-10M100K/movies.dat": DAT_TITLES,
    },
    "ml-20m": {
        "ml-20m/ratings.csv": "userId,movieId,rating,timestamp\n" + RATED,
        "ml-20m/movies.csv": (
            'movieId,title,genres\n10,"Été, encore (1999)",War\n20,"""Lone: quote (2001)",War\n'
        ),
        "ml-20m/tags.csv": "userId,movieId,tag,timestamp\n9,9,x,1\n",
    },
    "lastfm": {
        "user_artists.dat": "userID\tartistID\tweight\r\n1\t10\t900\r\n1\t20\t4\r\n2\t10\t1\r\n",
        "artists.dat": "id\tname\turl\n" + "".join(f"{i}\t{t}\turl\n" for i, t in TITLES.items()),
    },
    "pinterest": {
        "pinterest-20.train.rating": "1\t10\t1\t5\n2\t10\t1\t6\n",
        "pinterest-20.test.rating": "1\t20\t1\t0\n",
        "pinterest-20.test.negative": "(1,20)\t7\t8\n",
    },
    "netflix": {
        "training_set/mv_0000010.txt": NETFLIX[0],
        "training_set/mv_0000020.txt": NETFLIX[1],
        "movie_titles.txt": NETFLIX_TITLES,
        "probe.txt": "10:\n9\n",
    },
    "tv-audience": {"tv-audience-dataset.csv": TV},
    "xing": {"interactions.csv": (XING_HEADER + XING).replace(",", "\t"), "items.csv": "x\n1\n"},
}
WITH_RATINGS = {"ml-100k", "ml-1m", "ml-10m", "ml-20m", "netflix"}


@pytest.fixture
def folder(write, tmp_path):
    def folder(files):
        for name, content in files.items():
            write(content, f"copy/{name}")
        return tmp_path / "copy"

    return folder


@pytest.mark.parametrize("name", [name for name in CATALOGUE if name not in BUNDLED])
@pytest.mark.parametrize("packing", [None, "zip"])
def test_a_copy_is_recognised_and_then_opens_by_name(folder, name, packing):
    source = folder(FILES[name])
    dataset = open_dataset(
        store(), shutil.make_archive(source, packing, source) if packing else source
    )
    assert dataset.name == dataset.catalogue == name
    data = dataset.load()
    assert pairs(data) == PAIRS
    assert dataset.has_ratings == (name in WITH_RATINGS)
    assert dataset.has_times == (name in WITH_RATINGS | {"xing"})
    if dataset.has_ratings:
        assert data.ratings.tolist() == [5, 3, 4]
    if name in WITH_RATINGS | {"lastfm"}:
        assert titles(data) == TITLES
    assert open_dataset(store(), name) == dataset


def test_one_file_brings_the_titles_beside_it(folder):
    data = read_interactions(folder(FILES["ml-100k"]) / "u.data")
    assert titles(data) == TITLES
    assert data.genres.tolist() == ["Action", "Action"]


def test_netflix_comes_combined_or_as_an_archive_within_an_archive(folder, write, tmp_path):
    combined = write("".join(NETFLIX), "combined_data_1.txt")
    assert preview(combined).rows.iloc[0].tolist() == ["10", "1", "5", "2005-01-02"]
    source = folder(FILES["netflix"])
    shutil.make_archive(source / "training_set", "tar", source, "training_set")
    shutil.rmtree(source / "training_set")
    archive = shutil.make_archive(tmp_path / "prize", "gztar", source)
    assert ratings(read_interactions(archive)) == ratings(read_interactions(combined))


def test_a_layout_can_be_forced_but_must_fit(read):
    header = "channel,slot,week,genre,subgenre,user,programme,event,duration\n"
    data = read(header + TV, layout="tv-audience")
    assert (pairs(data), data.dropped) == (PAIRS, {"faulty week (14 or 19)": 1})
    with pytest.raises(RecuncError, match="not a Netflix training file"):
        read("10:\n9,2005-01-01\n", "qualifying.txt", layout="netflix")
    with pytest.raises(RecuncError, match="no column 'interaction_type'"):
        read("user,item\n1,2\n", layout="xing")


def test_a_common_file_name_does_not_make_a_public_dataset(folder):
    source = folder({"ratings.csv": RATED, "items.csv": "id,title\n10,Ten\n", "README.txt": "Hi"})
    dataset = open_dataset(store(), source)
    assert (dataset.name, dataset.catalogue) == ("copy", None)
    assert titles(dataset.load()) == {"10": "Ten", "20": "20"}


def test_a_folder_of_parts_is_joined_but_other_tables_need_a_choice(folder):
    source = folder({"part-0.csv": "user,item\n1,20\n2,10\n", "part-1.csv": "item,user\n10,1\n"})
    assert pairs(read_interactions(source)) == PAIRS
    with pytest.raises(RecuncError, match=r"several tables.*'other\.csv'"):
        read_interactions(folder({"other.csv": RATED}))


def test_filters_apply_to_a_supplied_dataset_without_replacing_it(folder):
    whole = open_dataset(store(), folder(FILES["netflix"]))
    liked = open_dataset(store(), "netflix", ReadOptions(min_rating=4))
    assert (liked.name, liked.interactions) == ("netflix-filtered", 2)
    assert open_dataset(store(), "netflix") == whole


def test_the_sample_has_its_published_size():
    data, entry = open_dataset(store(), "sample").load(), CATALOGUE["sample"]
    assert (*data.matrix.shape, data.matrix.nnz) == entry.size
    assert titles(data)["1"] == "Toy Story (1995)"
    assert not data.titles.isin(["", "nan"]).any()


@pytest.mark.parametrize(
    ("name", "catalogue", "size", "repeats", "has_titles"),
    [
        ("ml-1m", "ml-1m", (6_040, 3_706, 1_000_209), 0, True),
        ("lastfm", "lastfm", (1_892, 17_632, 92_834), 0, True),
        ("pinterest", "pinterest", (37_501, 9_836, 1_000_154), 25_555, False),
        ("ml-latest-small", None, (671, 9_066, 100_004), 0, True),
    ],
)
@pytest.mark.slow
def test_real_folders_load(real_data, tmp_path, name, catalogue, size, repeats, has_titles):
    # A folder may have the pairs again beside its ratings, and two tables are rightly refused.
    has_ratings = any((real_data / name).glob("ratings.*"))
    twice = shutil.ignore_patterns("interactions.*") if has_ratings else None
    dataset = open_dataset(
        store(), shutil.copytree(real_data / name, tmp_path / name, ignore=twice)
    )
    assert (dataset.users, dataset.items, dataset.interactions) == size
    assert (dataset.catalogue, sum(dataset.dropped.values())) == (catalogue, repeats)
    data = dataset.load()
    assert ((data.item_names != data.item_ids).mean() > 0.99) == has_titles


@pytest.mark.slow
def test_the_shop_has_readable_names_and_yields_to_a_users_own(frame):
    shop = open_dataset(store(), "shop")
    assert (shop.name, shop.users, shop.log.events) == ("shop", 2469, 1_469_307 - 8869)
    assert titles(shop.load())["1029743"] == "Fluid milk white only, 1 ga, own brand"
    shop.entry.delete()
    own = open_dataset(store(), frame, name="shop")
    assert (own.name, open_dataset(store(), "shop")) == ("shop", own)
