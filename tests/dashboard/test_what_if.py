"""Changing a user's history, and liking."""

import re

import pytest

import recunc_core as recunc
from tests.dashboard.test_pages import listed, press, words


def test_the_page_shows_the_list_of_the_linked_change_and_drops_it_for_another_user(visit, dataset):
    result = recunc.run(dataset)
    had = result.why("u4", "i0")["item"][0]
    app = visit("users", user="u4", add="i1", remove=had, user_view="What if")
    before, after = listed(app)
    assert before == result.recommend("u4")["title"].tolist()
    assert after == result.what_if("u4", "i1", had)["title"].tolist()
    assert listed(app, "tag")[1].count("Entered") == len(set(after) - set(before))
    press(app, "Most certain")
    assert not listed(app)
    assert not listed(visit("users", user="u4", remove="i1", user_view="What if"))


def test_liking_stands_beside_the_chance_and_follows_the_link(visit, dataset):
    result = recunc.run(dataset)
    app = visit("users", user="u4", order="liking")
    assert listed(app)[0] == result.recommend("u4", "liking")["title"].tolist()
    assert "of them 4 or more" in words(app)
    rows = recunc.run(dataset).lists().query("badge == 'Low' and liking < 0.5")
    tags = listed(visit("users", user=rows["user"].iloc[0]), "tag")[0]
    assert tags.count("Likely to take, unlikely to like") == sum(
        rows["user"] == rows["user"].iloc[0]
    )


def test_lists_side_by_side_draw_equal_chances_as_equal_bars(visit, dataset):
    result = recunc.run(dataset)
    for user in result.users()["user"]:
        before = result.recommend(user)
        needed = result.why(user, before["item"][0]).query("needed")["item"].tolist()
        after = result.what_if(user, remove=needed)
        if after["chance"].max() < 0.25 < before["chance"].max():
            break
    else:
        pytest.fail("no change leaves a list with only low chances")
    app = visit("users", user=user, remove=needed, user_view="What if")
    page = "".join(element.proto.body for element in app.get("html"))
    widths = [int(width) for width in re.findall(r'<i style="width: (\d+)%', page)]
    assert widths == [round(100 * chance) for chance in (*before["chance"], *after["chance"])]
