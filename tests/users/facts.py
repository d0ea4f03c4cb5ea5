"""What each sentence claims, checked against the data without the code that wrote it."""

import re

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import recunc_core as recunc
from recunc_core.present.numbers import amount, percent, roughly
from recunc_core.run_parts import CHECKED_LISTS
from recunc_core.storage.runs import list_records
from recunc_core.uncertainty.calibration import SHOWING, user_roles
from tests.shortcuts import store

N = r"([\d,.]+)"
TH = r"([\d,]+)(?:st|nd|rd|th)"
SPAN = r"((?:\d+ )?(?:hour|day|week|month)s?)"


def holds(text, claims, *facts):
    """Whether a text is true. One that no claim covers is an error, so none goes unchecked."""
    for pattern, check in claims.items():
        if found := re.fullmatch(pattern, text):
            numbers = [
                float(each.replace(",", "")) if re.fullmatch(N, each or "") else each
                for each in found.groups()
            ]
            return bool(check(*facts, *numbers))
    raise AssertionError(f"no fact is known for: {text}")


def stands(share, side, said):
    return abs((share if side == "higher" else 1 - share) - said / 100) < 0.03


def below(values):
    return values.rank(pct=True) - 0.5 / len(values)


def split_facts(result):
    """A row for each listed pair."""
    train = recunc.split(result.dataset)["train"]
    pairs = result.lists()
    counts = train["item"].value_counts().reindex(result.index.item_ids, fill_value=0)
    places = counts.rank(method="min", ascending=False)
    features = result.run.lists.pair_features
    ranks = np.sort([np.exp(features[f"{n}_rank"]).round().ravel() for n in ("ease", "svd")], 0)
    pairs = pairs.assign(
        length=pairs["user"].map(train["user"].value_counts()),
        users=pairs["item"].map(counts),
        place=pairs["item"].map(places),
        mean=pairs.groupby("user")["score"].transform("mean"),
        best_known=pairs["user"].map(train["item"].map(places).groupby(train["user"]).min())
        / len(counts),
        best=ranks[0],
        worst=ranks[1],
    )
    if "sequence_rank" in features:
        pairs["in_a_row"] = np.exp(features["sequence_rank"]).round().ravel()
    if result.index.genres is not None:
        pairs = pairs.join(genre_facts(result, train, pairs))
    return pairs.assign(
        top=pairs["place"] / len(counts),
        **{f"{name}_share": below(pairs[name]) for name in ("length", "mean", "score")},
    )


def genre_facts(result, train, pairs):
    """For each pair, its genres' mean share of the user's training items, and of everybody's."""
    has = pd.Series(result.index.genres, result.index.item_ids).str.get_dummies("|")
    has = has.drop(columns="", errors="ignore")
    taken, listed = has.loc[train["item"]], has.loc[pairs["item"]].to_numpy()
    own = taken.groupby(train["user"].to_numpy()).mean().loc[pairs["user"]].to_numpy()
    shares = {"own": own, "usual": taken.mean().to_numpy()}
    genres = listed.sum(axis=1).clip(1)
    return pd.DataFrame({name: (listed * x).sum(axis=1) / genres for name, x in shares.items()})


def log_facts(result, log):
    """The same for a forecast, in days before its start."""
    start = pd.Timestamp(result.metrics()["forecast"]["start"]).tz_localize(None)
    log = log[log["time"] < start].assign(age=(start - log["time"]) / pd.Timedelta("1D"))
    days = log.assign(day=log["time"].dt.date).drop_duplicates(["user", "item", "day"])
    habits = days.groupby(["user", "item"])["age"].agg(times="size", since="min", first="max")
    visits = days.drop_duplicates(["user", "day"]).query("age <= 84")["user"].value_counts()
    buyers = log.query("age <= 7").groupby("item")["user"].nunique()
    buyers = buyers.reindex(result.index.item_ids, fill_value=0)
    pairs = pd.concat(result.recommend(u).assign(user=u) for u in result.users()["user"])
    pairs = pairs.join(habits, on=["user", "item"]).fillna({"times": 0}).reset_index(drop=True)
    pairs["mean"] = pairs.groupby("user")["score"].transform("mean")
    return pairs.assign(
        seen=pairs["user"].map(log.groupby("user")["age"].min()),
        visits=pairs["user"].map(visits).fillna(0),
        buyers=pairs["item"].map(buyers),
        top=pairs["item"].map(buyers.rank(method="min", ascending=False)) / len(buyers),
        gap=(pairs["first"] - pairs["since"]) / (pairs["times"] - 1),
        **{f"{name}_share": below(pairs[name]) for name in ("mean", "score")},
    )


def about(days, said):
    """Whether a length of time is what was said, to within a day and its rounding."""
    return said in {
        text
        for shift in np.linspace(-1, 1, 49)
        for text in (roughly(days + shift), roughly(days + shift).removeprefix("1 "))
    }


IN_A_ROW = "by what people take in a row"
OF_A_PAIR = {
    f"we know {N} of their items": lambda p, n: p.length == n,
    f"we know only {N} of their items": lambda p, n: p.length == n and p.length_share < 0.36,
    f"they have {N} items?": lambda p, n: p.length == n,
    rf"they are a busy user \({N} items\), with more to hit": lambda p, n: (
        p.length == n and p.length_share > 0.64
    ),
    rf"they are a light user \({N} items?\), with less to hit": lambda p, n: (
        p.length == n and p.length_share < 0.36
    ),
    "their taste is easy to read": lambda p: p.mean_share > 0.64,
    "their taste is hard to read": lambda p: p.mean_share < 0.36,
    f"the model scores their list (higher|lower) than {N}% of lists": lambda p, side, n: stands(
        p.mean_share, side, n
    ),
    f"the model ranks it {TH}": lambda p, n: p.rank == n,
    f"the model ranks it {TH}, with a high score": lambda p, n: p.rank == n and p.score_share > 0.6,
    f"the model ranks it {TH}, with a low score": lambda p, n: p.rank == n and p.score_share < 0.4,
    f"two other models rank it {TH} and {TH}": lambda p, a, b: (p.best, p.worst) == (a, b),
    rf"two other models (agree|disagree) \(ranks {N} and {N}\)": lambda p, said, a, b: (
        (p.best, p.worst) == (a, b) and said == ("agree", None, "disagree")[(a > 30) + (b > 30)]
    ),
    "two other models know too little of it to judge": lambda p: p.best > 100,
    "two other models know too little of their items to judge": lambda p: p.best_known > 0.1,
    f"it ranks {TH} {IN_A_ROW}": lambda p, n: p.in_a_row == n,
    rf"it ranks (high|low) {IN_A_ROW} \({TH}\)": lambda p, said, n: (
        p.in_a_row == n and (said == "high") == (n <= 30)
    ),
    f"it cannot be judged {IN_A_ROW}": lambda p: p.top > 0.1 or p.best_known > 0.1,
    f"they take its genres {N} times as often as average": lambda p, n: (
        amount(n) in {amount(p.own / p.usual * error) for error in (0.9999, 1, 1.0001)}
    ),
    "none of their items has any of its genres": lambda p: p.own == 0 < p.usual,
    "it has no genre that anybody has taken": lambda p: p.usual == 0,
    rf"{N} users? had it \({TH} by popularity\)": lambda p, n, at: (p.users, p.place) == (n, at),
    f"a popular item, which {N} users had": lambda p, n: p.users == n and p.top <= 0.1,
    f"a rare item, which {N} users? had": lambda p, n: p.users == n and p.top > 0.5,
    f"(rising: |selling well: |slow: |){N} users? took it in the last week": lambda p, word, n: (
        p.buyers == n
        and {"selling well: ": p.top <= 0.1, "slow: ": p.top > 0.5, "rising: ": n >= 5, "": 1}[word]
    ),
    rf"they were last seen {SPAN} ago \({N} visits? in 12 weeks\)": lambda p, ago, n: (
        about(p.seen, ago) and p.visits == n
    ),
    "they have never had it": lambda p: p.times == 0,
    f"bought once, {SPAN} ago": lambda p, ago: p.times == 1 and about(p.since, ago),
    f"bought {N} times, last {SPAN} ago": lambda p, n, ago: p.times == n and about(p.since, ago),
    f"bought every {SPAN}, and due": lambda p, gap: about(p.gap, gap) and p.since + 8 >= p.gap,
    f"bought every {SPAN}, but not for {SPAN}": lambda p, gap, since: (
        about(p.gap, gap) and about(p.since, since) and p.since > p.gap
    ),
}
RAISING = r"busy|easy|high score|models agree|ranks high|popular|rising|selling well|and due"
LOWERING = r"only|light|hard|low score|disagree|ranks low|rare|slow|not for|not due"
COUNTED = {
    "the model gives its items high scores": lambda rows: rows["score_share"] > 0.6,
    "the model gives its items low scores": lambda rows: rows["score_share"] < 0.4,
    "other models agree with its items": lambda rows: rows["worst"] <= 30,
    "other models disagree with its items": lambda rows: rows["best"] > 30,
    f"its items rank high {IN_A_ROW}": lambda rows: rows["in_a_row"] <= 30,
    f"its items rank low {IN_A_ROW}": lambda rows: rows["in_a_row"] > 30,
    "its items' genres suit them": lambda rows: rows["own"] > 1.24 * rows["usual"],
    "its items' genres do not suit them": lambda rows: rows["usual"] > 1.24 * rows["own"],
    "its items are popular": lambda rows: rows["top"] <= (0.1 if "users" in rows else 1),
    "its items are rare": lambda rows: rows["top"] > 0.5,
    "they are due to buy its items": lambda rows: rows["since"] + 8 >= rows["gap"],
    "they have no habit of buying its items": lambda rows: ~(rows["since"] <= rows["gap"]),
}


def reason_holds(rows, reason):
    if found := re.fullmatch(r"(.*) \((\d+) of (\d+)\)", reason):
        return len(rows) / 2 < int(found[2]) <= COUNTED[found[1]](rows).sum() <= int(found[3])
    return holds(reason, OF_A_PAIR, next(rows.itertuples()))


def list_claims(rows, user):
    """`user` is their row of `users()`."""
    return {
        r"This list is (surer|less sure) than most(?:, (?:mainly|partly) because (.*))?\.": (
            lambda side, reason: (
                (user.certainty > 0.5) == (side == "surer")
                and (not reason or reason_holds(rows, reason))
            )
        ),
        r"This list is about as sure as most(?:: (.*))?\.": lambda reasons: (
            0.35 < user.certainty < 0.65
            and all(reason_holds(rows, r) for r in (reasons or "").split(", but ") if r)
        ),
        r"Against that, (.*)\.": lambda reason: reason_holds(rows, reason),
        r"Ask them for more: .* gave (\S+) more hits\.": lambda gain: (
            user.ask and gain == percent(user.gain)
        ),
        r"Expected hits: (\S+) \((\d+) to (\d+)\)\.": lambda hits, low, high: (
            (amount(hits), low, high) == (amount(rows["chance"].sum()), user.low, user.high)
        ),
    }


def run_claims(result):
    """For the Overview and the report of a trusted run under holdout."""
    lists, users = result.lists().dropna(subset="hit"), result.users().dropna(subset="hits")
    hits = lists["hit"].sum() / len(users)
    popular = recunc.run(result.dataset, "popular", "score").lists()["hit"].sum() / len(users)
    rates = lists.groupby("badge")["hit"].mean()[["Low", "Medium", "High"]]
    parts = recunc.split(result.dataset)
    pairs = pd.concat(parts.values())
    hidden = lists.merge(parts["test"][["user", "item"]])
    rated = lists.merge(parts["test"])
    # Where there are many lists, liking is checked on evenly spaced ones.
    listed = result.lists()["user"].unique()
    rated = rated[rated["user"].isin(listed[:: 1 + len(listed) // CHECKED_LISTS])]
    wanted = float(f"{1.5 * lists['hit'].mean():.2g}")
    tracks = spearmanr(users["certainty"], users["ap"]).statistic
    sizes = pairs["user"].nunique(), pairs["item"].nunique(), len(pairs)
    return {
        rf"On average, {N} of a user's {N} recommendations were hits: {N} times as many as the "
        r"most popular items get\.": lambda own, k, lift: (
            abs(own - hits) < 0.05 and k == 10 and abs(lift - hits / popular) < 0.051
        ),
        r"This uncertainty can be trusted when a random fifth of each history is hidden: lists are "
        r"better where it is surer\.": lambda: (
            tracks > 0.1 and abs(len(parts["test"]) / len(pairs) - 0.2) < 0.01
        ),
        r"Recommendations with low, medium and high uncertainty were hits (\S+), (\S+) and (\S+) "
        r"of the time\.": lambda *said: list(said) == list(map(percent, rates)),
        r"It has not been tested when five items of each user are hidden( or when the latest "
        r"interactions are hidden)?\.": lambda by_time: (
            {record.spec.split.protocol for record in list_records(store())} == {"holdout"}
            and bool(by_time) == ("time" in pairs)
        ),
        r"Some of the users' items were hidden from the model\.": lambda: len(parts["test"]),
        r"A recommendation is a hit if it is one of its user's hidden items\.": lambda: (
            len(hidden) == hidden["hit"].sum() == lists["hit"].sum()
        ),
        r"The range of a list's hits holds 9 times in 10\.": lambda: (
            0.88 < users["hits"].between(users["low"], users["high"]).mean() < 0.96
        ),
        rf"The data has {N} users, {N} items and {N} interactions\.": lambda *said: said == sizes,
        r"Showing only the surest (\S+) of recommendations took the share of hits from (\S+) to "
        r"(\S+), for users who played no part in choosing the threshold\.": lambda *said: (
            list(said) == list(map(percent, gain_of(result, wanted)))
        ),
        r"Show only the surer recommendations\.": lambda: gain_of(result, wanted)[0] < 1,
        rf"Show a recommendation if its decision chance is at least {N}\.": lambda least: (
            sum(result.lists(precision=0.001)["decision_chance"] >= least)
            == len(result.lists(precision=wanted))
        ),
        rf"With 90% confidence, at least {N}% of what is shown are hidden items of its user\.": (
            lambda said: round(100 * wanted, 6) == said <= 100 * gain_of(result, wanted)[2]
        ),
        rf"Of {N} hits whose ratings were hidden, we expected (\S+) to be rated that well, and "
        r"(\S+) were\.": lambda *said: (
            said
            == (len(rated), percent(rated["liking"].mean()), percent(rated["rating"].ge(4).mean()))
        ),
        r"If the badges work, the bars fall from left to right\.": lambda: (
            rates.is_monotonic_decreasing
        ),
    }


def gain_of(result, precision):
    """The share shown, and the share of hits without and with a threshold, for unused users."""
    ids = result.index.user_ids
    unused = ids[user_roles(len(ids), result.spec.seed) == SHOWING]
    whole, shown = (
        rows[rows["user"].isin(unused)]
        for rows in (result.lists(), result.lists(precision=precision))
    )
    return len(shown) / len(whole), whole["hit"].mean(), shown["hit"].mean()


def user_claims(result, user, order="model"):
    """For what would change one user's list, and whether they will like it."""
    rows = result.titled(result.recommend(user, order))
    reasons = result.titled(result.why(user, rows["item"][0]))
    needed = reasons[reasons["needed"]]

    def leaves(title, count, named, more):
        is_gone = rows["item"][0] not in set(result.what_if(user, remove=needed["item"])["item"])
        titles = "; ".join(needed["title"][: len(needed) - int(more or 0)])
        return is_gone and (title, count, named) == (rows["title"][0], len(needed), titles)

    def extremes(*said):
        ends = rows.sort_values("liking").iloc[[-1, 0]].itertuples()
        return list(said) == [text for end in ends for text in (end.title, percent(end.liking))]

    return {
        rf"(.+) leaves the list without {N} items? of their history: "
        rf"(.+?)(?:; and {N} more)?\.": leaves,
        r"No set of their items was found without which (.+) leaves the list\.": lambda title: (
            needed.empty and title == rows["title"][0]
        ),
        rf"If they took all {N}, they should rate about {N} of them 4 or more\.": lambda k, liked: (
            k == len(rows) and abs(liked - rows["liking"].sum()) < 0.051
        ),
        r"That is likeliest for (.+), at (\S+), and least likely for (.+), at (\S+)\.": extremes,
    }


def failure_claims(result):
    """For the report's findings, which are counted again from their members' lists."""
    lists, found = result.lists().dropna(subset="hit"), result.failures()
    groups = [
        (each, lists[lists[each.kind.removesuffix("s")].isin(each.members)])
        for each in found.itertuples()
    ]

    def of_a_group(check):
        return lambda *said: any(check(finding, rows, *said) for finding, rows in groups)

    return {
        rf"{N} groups? of users got fewer hits .*: found on half of the {N} scored users, .*": (
            lambda count, users: (count, users) == (sum(found["kind"] == "users"), len(lists) / 10)
        ),
        r"Look into these (users|items)\.": lambda kind: kind in set(found["kind"]),
        rf"“(.+)” got {N} fewer hits than [a-z ]+\.": of_a_group(
            lambda finding, rows, description, lost: (
                description == finding.description
                and abs(rows["hit"].sum() + lost - finding.expected) <= 0.5
            )
        ),
        r"No failed group was found among the (\S+) scored users\.": lambda users: (
            "users" not in set(found["kind"]) and users == len(lists) / 10
        ),
        # That such a loss is found is tested by simulation, with the search.
        rf"A group of a fifth of the users could lose {N}% of its hits .*": lambda loss: loss < 100,
        rf"{N} (?:users|items) got {N} hits, which is {N} fewer [a-z ]+(?:: {N} times .*|\.)": (
            of_a_group(
                lambda finding, rows, size, hits, lost, ratio: (
                    (size, hits) == (len(finding.members), rows["hit"].sum())
                    and abs(hits + lost - finding.expected) <= 0.5
                    and abs((ratio or 0) - hits / finding.expected) < 0.01
                )
            )
        ),
        rf"The uncertainty (?:knows|knows in part|does not know): it expected {N} hits\.": (
            of_a_group(lambda _, rows, hits: abs(rows["chance"].sum() - hits) <= 0.5)
        ),
        r"(\S+) of their recommendations have low uncertainty, against 33% of all\.": of_a_group(
            lambda _, rows, share: share == percent(rows["badge"].eq("Low").mean())
        ),
    }
