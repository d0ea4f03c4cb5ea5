"""A run's failures: who they are, whether its uncertainty knows, and what would help."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, stdtrit

from recunc_core.arrays import Array, Matrix, column_counts, row_lengths
from recunc_core.data.ids import IdIndex
from recunc_core.evaluation.badges import badge_levels
from recunc_core.identity import content_key
from recunc_core.present.numbers import counted, percent
from recunc_core.present.presenter import presenter_of
from recunc_core.present.style import named
from recunc_core.present.wording import Wording
from recunc_core.storage.entries import Store
from recunc_core.storage.runs import Run
from recunc_core.users.failures import groups
from recunc_core.users.failures.groups import failed_groups, ratio_of, with_expectation
from recunc_core.users.failures.segments import aligned, attribute_conditions, by_segment
from recunc_core.users.failures.taste import Taste

USER_LEVEL, ITEM_LEVEL = 0.02, 0.005
"""The chance of a false finding: in the search of users, and in each of the three of items."""
IN_VAIN = 0.5
"""An item is offered in vain if it clearly has less than this part of the usual hit rate."""
COLUMNS = [
    *("kind", "description", "size", "ratio", "low", "high", "hits_lost", "hits", "expected"),
    *("compared_with", "said", "said_ratio", "knows", "low_badges", "usual_low_badges"),
    *("best_other", "gain", "gain_low", "gain_high", "members"),
]


class Rival(NamedTuple):
    """Another run on the same split, with the hits of each of the "users" and the "items"."""

    name: str
    hits: Mapping[str, Array]


class Group(NamedTuple):
    kind: str
    description: str
    compared_with: str
    members: pd.DataFrame
    """Its rows of a tally."""
    is_in_vain: bool = False
    """More hits would not show that another run serves such items better: it may offer more."""


def tally_of(run: Run, index: IdIndex, kind: str) -> pd.DataFrame:
    """Sum the judged lists by "users" or by "items". `said` is the sum of the chances."""
    ids = index.user_ids if kind == "users" else index.item_ids
    tally = pd.DataFrame(0, range(len(ids)), ["offered", "hits", "said", "low_badges"])
    for lists in run.judged:
        hits, _, scored = lists.outcomes
        pairs = lists.listed & scored[:, None]
        rows = lists.owners[np.nonzero(pairs)[0]] if kind == "users" else lists.items[pairs]
        is_low = badge_levels(lists.uncertainty, lists.badge_thresholds) == 0
        for name, marks in {"offered": pairs, "hits": hits, "low_badges": is_low}.items():
            tally[name] += np.bincount(rows[marks[pairs]], minlength=len(ids))
        chances = lists.chances
        tally["said"] += np.nan if chances is None else np.bincount(rows, chances[pairs], len(ids))
    # From the id alone, so that every run and seed has the same halves.
    halves = pd.util.hash_array(ids.to_numpy(object), categorize=False) % 2
    return tally.assign(id=ids, confirms=halves == 1)


def rivals_of(run: Run, index: IdIndex, others: Iterable[Run]) -> list[Rival]:
    """Keep the hits of the runs that have other lists for the same windows."""
    starts = presenter_of(run.record).fold_starts()
    records = []
    hits = {}
    for other in others:
        lists_id = other.spec.lists_id
        if lists_id != run.spec.lists_id and presenter_of(other.record).fold_starts() == starts:
            records.append(other.record)
            hits[lists_id] = {
                kind: tally_of(other, index, kind)["hits"].to_numpy() for kind in ("users", "items")
            }
    by_name = named(records, estimator=False)
    return [Rival(name, hits[record.spec.lists_id]) for name, record in by_name.items()]


@dataclass(frozen=True, eq=False)
class Failures:
    """Finds the groups of users and of items that a run fails."""

    run: Run
    index: IdIndex
    known: Matrix
    """What users had before the first judged lists."""
    to_find: Sequence[Matrix]
    """The pairs that each of the judged lists should have found."""
    say: Wording
    store: Store

    @cached_property
    def users(self) -> pd.DataFrame:
        """The users' tally, against equally active users."""
        tally = tally_of(self.run, self.index, "users").assign(to_find=0, visits=0)
        for lists in self.run.judged:
            _, counts, scored = lists.outcomes
            tally.loc[lists.owners, "to_find"] += np.where(scored, counts, 0)
            tally.loc[lists.owners, "visits"] += scored & (counts > 0)
        tally = tally.assign(history=row_lengths(self.known), judged=tally["offered"] > 0)
        return with_expectation(tally, ["to_find", "history", "visits"])

    @cached_property
    def item_counts(self) -> pd.DataFrame:
        """The items' tally, with how often the judged users took each."""
        taken = sum(
            column_counts(pairs[lists.owners[lists.outcomes[2]]])
            for lists, pairs in zip(self.run.judged, self.to_find, strict=True)
        )
        return tally_of(self.run, self.index, "items").assign(taken=taken)

    @cached_property
    def items(self) -> dict[str, pd.DataFrame]:
        """The items' tally against items that are equally often "taken", and "offered"."""
        counts = self.item_counts
        return {
            name: with_expectation(counts.assign(judged=counts[name] > 0), [name])
            for name in ("taken", "offered")
        }

    @cached_property
    def taste(self) -> Taste:
        users = np.flatnonzero(self.users["judged"] & (self.users["history"] > 0))
        return Taste(self.index, users, self.known[users])

    @cached_property
    def places(self) -> Array:
        """The places of `taste`, which are stored because they are slow to find."""
        split = self.run.spec.split
        key = content_key("map", split.model_dump(), self.taste.users.tolist(), self.known.nnz)
        about = {"data": split.data, "name": "map of tastes"}
        entry = self.store.entry("profiles", key)
        return entry.cached(about, lambda: {"places": self.taste.places})["places"]

    @cached_property
    def _taste_conditions(self) -> groups.Conditions:
        return self.taste.conditions()

    def table(self, attributes: Sequence[pd.DataFrame], rivals: Sequence[Rival]) -> pd.DataFrame:
        """Return the findings: those of users, then those of items, the lowest ratio first."""
        of_users = aligned(attributes, self.index, "user")
        of_items = aligned(attributes, self.index, "item")
        found = [*self._failed_users(of_users), *self._failed_items(of_items)]
        table = pd.DataFrame([_finding(each, rivals) for each in found], columns=COLUMNS)
        table = table.sort_values(["kind", "ratio"], ascending=[False, True], ignore_index=True)
        table["usual_low_badges"] = self.users["low_badges"].sum() / self.users["offered"].sum()
        table.attrs["summary"] = self._summary(table, of_users)
        return table

    def segments(self, attributes: Sequence[pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """Return a table for each attribute, under its name."""
        found = {}
        for kind, tally in {"user": self.users, "item": self.items["taken"]}.items():
            for name, values in aligned(attributes, self.index, kind).items():
                label = self.say("{} of items", str(name)) if kind == "item" else str(name)
                found[label] = by_segment(tally, values)
        return found

    def rows_of(self, users: list[str]) -> pd.DataFrame:
        """Return these users' rows of the tally, in that order."""
        return self.users.iloc[self.index.user_ids.get_indexer(pd.Index(users))]

    def worst_items(self, count: str) -> list[str]:
        """Return the items with too few hits for how often they are "taken", or "offered"."""
        items = self._at_usual_rate(count)
        return _worst_first(items[items["hits"] < items["expected"]])

    def _at_usual_rate(self, count: str) -> pd.DataFrame:
        """Return the items' tally, expecting the same share of each one's `count` to be hits."""
        items = self.item_counts
        expected = items[count] * items["hits"].sum() / items[count].sum()
        return items.assign(expected=expected, variance=expected, judged=True)

    def _failed_users(self, attributes: pd.DataFrame) -> Iterator[Group]:
        conditions = attribute_conditions(attributes) | self._taste_conditions
        for phrase, rows in failed_groups(self.users, conditions, USER_LEVEL).items():
            description = self.say("Users with {}", phrase)
            yield Group("users", description, "equally active users", self.users.iloc[rows])

    def _failed_items(self, attributes: pd.DataFrame) -> Iterator[Group]:
        counts = self.item_counts
        if not counts["hits"].any():
            return
        is_listed = np.isin(counts.index, self.run.lists.items) | (counts["offered"] > 0)
        never = self._at_usual_rate("taken")[~is_listed & (counts["taken"] > 0)]
        if ratio_of(never).high < groups.WORTH_TELLING:
            share = percent(never["taken"].sum() / counts["taken"].sum())
            description = (
                f"Items that users took but are never recommended: {share} of possible hits"
            )
            yield Group("items", self.say(description), "items found at the usual rate", never)

        offered = self._at_usual_rate("offered")[counts["offered"] > 0]
        least_rate = IN_VAIN * offered["expected"] / offered["offered"]
        luck = bdtr(offered["hits"], offered["offered"], least_rate)
        in_vain = offered[luck < ITEM_LEVEL / len(offered)]
        if len(in_vain):
            description = self.say("Items that are often offered in vain")
            yield Group("items", description, "offers at the usual hit rate", in_vain, True)

        by_genre = self.index.items_by_genre()
        conditions = {f"the category {name}": rows for name, rows in by_genre.items()}
        conditions |= attribute_conditions(attributes)
        for name, fault in {"taken": "taken and not offered", "offered": "offered in vain"}.items():
            tally = self.items[name]
            for phrase, rows in failed_groups(tally, conditions, ITEM_LEVEL).items():
                description = self.say(f"Items with {{}}, {fault}", phrase)
                equals = f"items {name} as often"
                yield Group("items", description, equals, tally.iloc[rows], name == "offered")

    def _summary(self, table: pd.DataFrame, attributes: pd.DataFrame) -> str:
        users = self.users[self.users["judged"]]
        count = (table["kind"] == "users").sum()
        gap = groups.missable_gap(users, 0.2, USER_LEVEL) if users["hits"].any() else np.inf
        scored = counted(len(users), "scored user")
        sentences = [f"No failed group was found among the {scored}."]
        if count:
            sentences = [
                f"{counted(count, 'group')} of users got fewer hits than equally active users: "
                f"found on half of the {scored}, and confirmed on the other half."
            ]
        if gap < 1:
            sentences.append(
                f"A group of a fifth of the users could lose {percent(gap)} of its hits and be "
                "missed, and a smaller group more."
            )
        else:
            sentences.append("With so few hits, a fifth of the users could get none and be missed.")
        unserved = self.run.record.notes.get("users with held-out items but no list")
        if unserved:
            sentences.append(f"Left out, for having no list at all: {counted(unserved, 'user')}.")
        lacking = attributes.loc[users.index].isna().all(axis=1).sum()
        if len(attributes.columns) and lacking:
            sentences.append(f"The segments say nothing of {lacking:,} of the scored users.")
        return self.say(" ".join(sentences))


def _worst_first(tally: pd.DataFrame) -> list[str]:
    return list(tally["id"].iloc[np.argsort(tally["hits"] - tally["expected"], kind="stable")])


def _finding(found: Group, rivals: Sequence[Rival]) -> dict[str, Any]:
    group = found.members[found.members["judged"]]
    hits, expected, offered = (group[name].sum() for name in ("hits", "expected", "offered"))
    ratio = ratio_of(group)
    finding = {
        "kind": found.kind,
        "description": found.description,
        "size": len(group),
        **ratio._asdict(),
        "hits_lost": expected - hits,
        "hits": hits,
        "expected": expected,
        "compared_with": found.compared_with,
        "members": _worst_first(group),
    }
    if offered:
        finding["low_badges"] = group["low_badges"].sum() / offered
    said = group["said"].sum()
    if said > 0:
        foreseen = (expected - said) / (expected - hits)
        finding["said"] = said
        finding["said_ratio"] = said / hits if hits else np.inf
        finding["knows"] = "yes" if foreseen > 2 / 3 else "partly" if foreseen > 1 / 3 else "no"
    if found.is_in_vain:
        return finding
    return finding | _best_rival(group, found.kind, rivals)


def _best_rival(group: pd.DataFrame, kind: str, rivals: Sequence[Rival]) -> dict[str, Any]:
    """Return the rival with the most hits, and how many more it would give the whole group.

    The search chose its half for having few hits, so only the other half is fair to this run.
    The interval is widened for the number of rivals.
    """
    fresh = group[group["confirms"]]
    if not rivals or len(fresh) < groups.FEWEST:
        return {}
    gains = pd.DataFrame({r.name: r.hits[kind][fresh.index] - fresh["hits"] for r in rivals})
    best = gains.mean().idxmax()
    gain = len(group) * gains[best].mean()
    error = len(group) * gains[best].std() / np.sqrt(len(fresh))
    half = error * stdtrit(len(fresh) - 1, 1 - 0.025 / len(rivals))
    return {"best_other": best, "gain": gain, "gain_low": gain - half, "gain_high": gain + half}
