"""Gathering what a report was asked to hold."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from recunc_core.api.exploring import Explorer
from recunc_core.api.loading import Table
from recunc_core.data.ids import EMAIL
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.causes import item_causes
from recunc_core.present.report import Contents, UserSection, html_report
from recunc_core.reading.side_files import read_user_attributes
from recunc_core.store.runs import Run

STAND_INS = {"most certain": "A", "typical": "B", "least certain": "C"}


def report(
    result: Explorer,
    ap: APVariant,
    title: str | None,
    against: Iterable[Run],
    users: Iterable[str] | None,
    segments: Table | None,
) -> str:
    spec, say = result.spec, result.wording
    others = list({run.spec.run_id: run for run in against if run.spec != spec}.values())
    if any((other.spec.split, other.spec.k) != (spec.split, spec.k) for other in others):
        raise RecuncError(
            f"The runs in {option('against')} need this one's data, protocol or horizon, split "
            "seed and k, so that the same users can be compared."
        )
    if users is None:
        sections = [
            _section(result, result.pick_user(kind), say(f"The {kind} user"), stand_in)
            for kind, stand_in in STAND_INS.items()
        ]
    else:
        sections = [_section(result, user, say("User {}", user)) for user in dict.fromkeys(users)]
    attributes = pd.DataFrame() if segments is None else read_user_attributes(segments)
    found = {
        str(name): result.segments(_without_people(values, result.index.user_ids))
        for name, values in attributes.items()
    }
    contents = Contents(title, others, sections, found)
    return html_report(result.run, result.dataset, contents, ap)


def _without_people(values: "pd.Series[Any]", user_ids: "pd.Index[str]") -> "pd.Series[Any]":
    """Replace e-mail addresses and users' ids, as in a column "referred by", with stand-ins."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    is_person = values.str.contains(EMAIL) | values.isin(user_ids)
    numbers = values[is_person].rank(method="dense").astype(int)
    return values.mask(is_person, "Person " + numbers.astype("str"))


def _section(result: Explorer, user: str, heading: str, stand_in: str | None = None) -> UserSection:
    rows = result.recommend(user)
    sentences = [result.portrait(result.index.user_index(user), stand_in)]
    if "chance" in rows:
        explained = result.explain(user)
        sentences.append(result.wording(explained.attrs["summary"]))
        rows["cause"] = rows["item"].map(item_causes(explained))
    return UserSection(heading, sentences, rows)
