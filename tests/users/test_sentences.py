"""Every phrase about every user, against its fact; and what a history and a range are worth."""

import html
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from implicit.als import AlternatingLeastSquares
from scipy.special import logit

import recunc_core as recunc
from benchmarks.causes import hits_with_half
from benchmarks.harness import real_dataset
from recunc_core.uncertainty.ranges import HitRanges
from tests.planted import planted, with_genres
from tests.shops import shop_log
from tests.users import facts

SENTENCE_END = (
    r"(?<=\.)(?<!Mrs\.)(?<!Dr\.)(?<!\.[aA]\.)\s+(?=[A-Z“\d])"  # titles have such stops too
)


def check_every_user(result, pairs):
    users = result.users().set_index("user")
    for user, rows in pairs.groupby("user"):
        causes = result.explain(user).query("cause != 'starting point'")
        by_item = {pair.item: pair for pair in rows.itertuples()}
        for cause in causes.itertuples():
            assert facts.holds(cause.phrase, facts.OF_A_PAIR, by_item[cause.item]), (user, cause)
            against = facts.LOWERING if cause.effect > 0 else facts.RAISING
            assert not re.search(rf"\b({against})\b", cause.phrase), (user, cause)
        of_user = causes[causes["cause"].isin(["history", "activity", "fit"])]
        assert (of_user.groupby("cause")["phrase"].nunique() == 1).all()
        effects = {(each.item, each.phrase): each.effect for each in causes.itertuples()}
        for item, main in causes.attrs["main_cause"].items():
            effect = effects[item, main.lstrip("▲▼ ")]
            assert not main.startswith("▼" if effect > 0 else "▲")
        for sentence in re.split(SENTENCE_END, causes.attrs["summary"]):
            assert facts.holds(sentence, facts.list_claims(rows, users.loc[user])), (user, sentence)


def check_report(result):
    """Check the report's findings, and the verdict, which Overview shows."""
    pairs, users = facts.split_facts(result), result.users().set_index("user")
    asked = users.index[[3, 8]].tolist()
    page = re.sub(r"(?s)<script.*?</script>", "", result.report(users=asked))
    of_the_run = facts.run_claims(result) | facts.failure_claims(result)
    of_users = {
        user: facts.list_claims(pairs[pairs["user"] == user], users.loc[user])
        | facts.user_claims(result, user)
        for user in asked
    }
    claims = of_the_run
    checked = 0
    # A note explains a chart or a word. The other paragraphs state findings.
    parts = r"(?s)<h3>User (u?\d+)|<p\b([^>]*)>(.*?)</p>"
    for heading, style, paragraph in re.findall(parts, page)[1:]:
        text = " ".join(html.unescape(re.sub("</?b>", "", paragraph)).split())
        if heading:
            claims = of_the_run | of_users[heading]
        elif about := re.match(r"User (\w+).*?\. (Rated highest|Has): (.*)\.", text):
            own = result.history(about[1]).query("part == 'Training'")
            named = own.head(3) if about[2] == "Has" else own.nlargest(3, "rating")
            assert about[3] == "; ".join(named["title"])
        else:
            for sentence in re.split(SENTENCE_END, text):
                if "note" not in style or any(re.fullmatch(each, sentence) for each in claims):
                    assert facts.holds(sentence, claims), sentence
                    checked += 1
    assert checked >= 30
    for sentence in re.split(SENTENCE_END, result.verdict()):
        assert facts.holds(sentence, of_the_run), sentence


def test_every_phrase_about_every_user_is_true(frame):
    result = recunc.run(with_genres(frame))
    check_every_user(result, facts.split_facts(result))


def test_every_phrase_about_every_customer_is_true():
    log = shop_log(14, users=150)
    result = recunc.run(log, "buy-again", horizon="7d", repeats=True, windows=2)
    check_every_user(result, facts.log_facts(result, log))


@pytest.mark.slow
@pytest.mark.parametrize("data", ["sample", "lastfm", "ml-1m"])
@pytest.mark.parametrize("model", ["itemknn", "ease", "implicit"])
def test_every_phrase_is_true_on_real_data(data, model, real_data, request):
    if (data, model) != ("sample", "implicit") and not request.config.option.keyword:
        pytest.skip("these take minutes each, so they run when chosen with -k")
    if model == "implicit":
        model = AlternatingLeastSquares(64, regularization=20, alpha=3, random_state=0)
    result = recunc.run(real_dataset(data), model)
    check_report(result)
    check_every_user(result, facts.split_facts(result))


def test_the_check_finds_a_false_phrase_and_an_unknown_one():
    pair = SimpleNamespace(best=1, worst=1)
    assert not facts.holds("two other models disagree (ranks 1 and 1)", facts.OF_A_PAIR, pair)
    with pytest.raises(AssertionError, match="no fact is known"):
        facts.holds("two other models are less keen", facts.OF_A_PAIR, pair)


@pytest.mark.parametrize("data", ["planted", "sample"])
def test_every_finding_of_the_report_is_true(data):
    """So many users are planted that some figures rest on a sample of the lists."""
    check_report(recunc.run(planted(users=1200) if data == "planted" else data))


def test_a_verdict_says_where_another_test_gives_another_answer():
    """Long histories have more to hit, and are no easier to serve."""
    random, weights = np.random.default_rng(0), 1 / np.arange(3, 303)
    rows = [
        (user, 4 * item + user % 4)
        for user in range(400)
        for item in random.choice(300, random.integers(12, 90), False, weights / weights.sum())
    ]
    data = recunc.load(pd.DataFrame(rows, columns=["user", "item"]))
    before = recunc.run(data, estimator="user-support").verdict()
    assert "can be trusted" in before
    assert "It does not hold among users with equally many hidden items. It has not" in before
    recunc.run(data, "itemknn", "user-support", protocol="leave-five-out")
    after = recunc.run(data, estimator="user-support").verdict()
    assert "It does not hold when five items of each user are hidden" in after
    assert "not been tested" not in after


def test_a_doubled_history_is_credited_with_what_a_refit_on_half_of_it_loses():
    result = recunc.run(planted(users=1200))
    users = result.users()
    short, long = users.sort_values("history").iloc[[100, -1]].itertuples()
    effects = [
        result.explain(each.user).groupby("cause")["effect"].mean() for each in (short, long)
    ]
    credited = (effects[1] - effects[0]) / np.log2(long.history / short.history)
    thinned = users.index[::3].to_numpy()
    rates = (
        users["hits"][thinned].mean() / 10,
        hits_with_half(result, "itemknn", thinned).mean() / 10,
    )
    assert np.exp(credited["history"]) == pytest.approx(np.exp(-np.diff(logit(rates))[0]), abs=0.1)
    assert credited["activity"] > 2 * credited["history"]


def test_only_those_who_gain_are_asked_for_more():
    """Short histories' items each suit several tastes. Any item of a long one tells its taste."""
    random = np.random.default_rng(0)
    tastes = [random.choice(100, 20, False) for _ in range(30)]
    rows = [(n, item) for n in range(1000) for item in random.choice(tastes[n % 30], 8, False)]
    rows += [(n, 100 + 20 * (n % 9) + item) for n in range(1000, 2000) for item in range(20)]
    result = recunc.run(pd.DataFrame(rows, columns=["user", "item"]), "ease")
    users = result.users()
    is_short = users["history"] < users["history"].median()
    assert users["gain"][is_short].mean() > 1.5 * abs(users["gain"][~is_short].mean())
    assert (users["ask"][is_short].any(), users["ask"][~is_short].any()) == (True, False)
    for user in users.groupby("ask").head(1).itertuples():
        assert ("Ask them for more" in result.explain(user.user).attrs["summary"]) == user.ask


def test_a_model_that_cannot_be_thinned_claims_nothing_for_knowledge(dataset):
    result = recunc.run(dataset, "popular")
    assert "history" not in set(result.explain("u3")["cause"])
    assert "gain" not in result.users()


@pytest.mark.parametrize("protocol", ["holdout", "leave-one-out"])
def test_a_range_fitted_to_some_users_holds_for_others(protocol):
    ranges = recunc.run(planted(users=700), protocol=protocol).run.hit_ranges
    lists = recunc.run(planted(users=700, seed=1), protocol=protocol).run.lists
    low, high = ranges.of(lists.chances[lists.scored])
    hits = lists.hits[lists.scored].sum(axis=1)
    assert 0.87 < np.mean((low <= hits) & (hits <= high)) < 0.96


def test_a_list_that_may_well_have_a_hit_is_not_given_a_range_of_none():
    ranges = HitRanges(0.05, np.array([1.0, 2.0]), np.full(3, 0.7), most_hidden=20)
    low, high = ranges.of(np.array([[0.021] * 10, [0.002] * 10]))
    assert (low.tolist(), high.tolist()) == ([0, 0], [1, 0])
