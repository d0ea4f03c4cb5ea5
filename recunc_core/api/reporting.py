"""Gathering what a report was asked to hold."""

from collections.abc import Iterable

import pandas as pd

from recunc_core.api.exploring import Explorer
from recunc_core.api.loading import Table
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.causes import item_causes
from recunc_core.present.report import Contents, UserSection, html_report
from recunc_core.reading.side_files import read_user_attributes
from recunc_core.store.runs import Run

USUAL_USERS = ("most certain", "typical", "least certain")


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
        headings = [(result.pick_user(kind), say(f"The {kind} user")) for kind in USUAL_USERS]
    else:
        headings = [(user, say("User {}", user)) for user in dict.fromkeys(users)]
    sections = [_section(result, user, heading) for user, heading in headings]
    attributes = pd.DataFrame() if segments is None else read_user_attributes(segments)
    found = {str(name): result.segments(values) for name, values in attributes.items()}
    contents = Contents(title, others, sections, found)
    return html_report(result.run, result.dataset, contents, ap)


def _section(result: Explorer, user: str, heading: str) -> UserSection:
    rows = result.recommend(user)
    sentences = [result.portrait(result.index.user_index(user))]
    if "chance" in rows:
        explained = result.explain(user)
        sentences.append(result.wording(explained.attrs["summary"]))
        rows["cause"] = rows["item"].map(item_causes(explained))
    return UserSection(heading, sentences, rows)
