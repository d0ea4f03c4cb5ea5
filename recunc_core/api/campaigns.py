"""From an export's keywords to a campaign, and back. A one-off export is one without a name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from recunc_core.api.loading import Table
from recunc_core.data.ids import IdIndex
from recunc_core.data.windows import spelled, spelled_days
from recunc_core.errors import RecuncError, option
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.reading.permissions import Side
from recunc_core.runs.outside import excluded_ids, permitted_ids, with_stock
from recunc_core.runs.planning import plan_rolling, plan_run, plan_split
from recunc_core.selection.rules import Rules
from recunc_core.serving.export import ExportOptions
from recunc_core.specs import RunSpec
from recunc_core.store.campaigns import (
    Campaign,
    IdFile,
    changing_campaign,
    find_campaign,
    save_campaign,
)
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Store
from recunc_core.store.logs import stored_ids

Ids: TypeAlias = Table | Iterable[object]

OPTIONS = ("precision", "withhold", "min_chance", "holdout", "order", "wide", *Rules.model_fields)
FILES = {
    "only_items": ("stock_column", "stock_value"),
    "only_users": ("consent_column", "consent_value"),
    "exclude_items": (),
}
"""Each with the keywords that say how to read it."""
KEYWORDS = (*OPTIONS, *FILES, *(name for names in FILES.values() for name in names))
ROLLING = ("horizon", "windows", "repeats", "active", "closed")
METHOD = ("model", "estimator", "params", "k", "seed", "split_seed", "target", *ROLLING)


@contextmanager
def opened(store: Store, name: str | None) -> Iterator[Campaign]:
    if name is None:
        yield Campaign("")
    else:
        with changing_campaign(store, name) as campaign:
            yield campaign


def revised(
    campaign: Campaign, given: Mapping[str, Any], dataset: Dataset, index: IdIndex, tell: Reporter
) -> Campaign:
    """With the `given` keywords in place of its own, and its files read again. None unsets one."""
    options = campaign.options | {name: given[name] for name in OPTIONS if name in given}
    options, files = {name: value for name, value in options.items() if value is not None}, {}
    for name, how_to_read in FILES.items():
        stored, how = campaign.files.get(name), [given.get(each) for each in how_to_read]
        source = given.get(name)
        if stored and name not in given:
            source = stored.path if stored.path and Path(stored.path).exists() else None
            if source is None and not any(how):
                files[name] = stored
                kept = f"{option(name)} is the campaign's stored list of {len(stored.ids):,}."
                tell(Progress(kept, is_news=True))
        if source is not None:
            path = (
                str(Path(source).expanduser().resolve()) if isinstance(source, str | Path) else None
            )
            if stored and path and path == stored.path and not any(how):
                how = list(stored[2 : 2 + len(how)])
            files[name] = IdFile(read_ids(name, source, how, dataset, index, tell), path, *how)
        elif any(how) and name == "only_users":
            raise RecuncError(f"Give the file that has the consent with {option(name)}.")
    campaign = replace(campaign, options=options, files=files)
    require_options(campaign.name, options)
    return campaign


def read_ids(
    keyword: str, source: Ids, how: Sequence[Any], dataset: Dataset, index: IdIndex, tell: Reporter
) -> "pd.Index[str]":
    if keyword == "exclude_items":
        return excluded_ids(source, index, tell)
    side: Side = "user" if keyword == "only_users" else "item"
    return permitted_ids(source, side, dataset, index, tell, *how)


def method_of(spec: RunSpec) -> dict[str, Any]:
    if not (rolling := spec.split.rolling):
        raise RecuncError(f"A campaign sends forecasts. Add {option('horizon', '7d')}.")
    return {
        "model": spec.model,
        "estimator": spec.estimator,
        "params": spec.changed_params,
        "k": spec.k,
        "seed": spec.seed,
        "split_seed": None if spec.model_seed is None else spec.split.seed,
        "target": list(spec.split.target) or None,
        "horizon": spelled(rolling.horizon),
        "windows": rolling.windows,
        "repeats": rolling.repeats,
        "active": rolling.active and spelled(rolling.active),
        "closed": None if rolling.closed is None else spelled_days(rolling.closed),
    }


def keep_method(campaign: Campaign, dataset: Dataset, spec: RunSpec, has_stock: bool) -> Campaign:
    """Store it with this run's method. Unless it `has_stock` of its own, it takes the run's."""
    if not campaign.name:
        return campaign
    campaign = replace(campaign, dataset=dataset.name, method=method_of(spec))
    if spec.split.rolling and (stock := spec.split.rolling.stock) and not has_stock:
        files = campaign.files | {"only_items": IdFile(stored_ids(dataset.store, stock))}
        campaign = replace(campaign, files=files)
    save_campaign(dataset.store, campaign)
    return campaign


def current_campaign(name: str, dataset: Dataset) -> Campaign:
    """As its next export would find it, with its files read again."""
    campaign = find_campaign(dataset.store, name)
    if not any(each.path for each in campaign.files.values()):
        return campaign
    return revised(campaign, {}, dataset, dataset.events(), silent)


def export_options(campaign: Campaign, **once: Any) -> ExportOptions:
    """`once` are the keywords that a campaign does not keep."""
    files = {name: each.ids for name, each in campaign.files.items()}
    keywords: dict[str, Any] = campaign.options | files | once
    return ExportOptions.of(campaign=campaign.name or None, **keywords)


def require_options(campaign: str | None, given: Mapping[str, Any]) -> None:
    """Callers with long work ahead ask before it, not after."""
    options = {name: given[name] for name in OPTIONS if given.get(name) is not None}
    export_options(Campaign(campaign or "", options=options))


def plan_campaign(campaign: Campaign, dataset: Dataset) -> RunSpec:
    """The run that its next mailing is selected from."""
    method = campaign.method
    rolling = plan_rolling(**{name: method[name] for name in ROLLING if name in method})
    seed = method["seed"] if method["split_seed"] is None else method["split_seed"]
    split = plan_split(dataset, None, seed, target=method["target"], rolling=rolling)
    if (stock := campaign.ids("only_items")) is not None:
        split = with_stock(split, dataset, stock)
    names = method["model"], method["estimator"], method["params"]
    return plan_run(dataset, split, *names, k=method["k"], seed=method["seed"])


def change_campaign(
    name: str,
    dataset: Dataset,
    spec: RunSpec | None = None,
    **given: Any,
) -> Campaign:
    """Store other options without sending; with `spec`, its method too, which starts a new one."""
    with changing_campaign(dataset.store, name) as stored:
        if not (spec or stored.method):
            raise RecuncError(f"The campaign '{name}' was deleted.")
        campaign = revised(stored, given, dataset, dataset.events(), silent)
        if spec:
            return keep_method(campaign, dataset, spec, has_stock=True)
        save_campaign(dataset.store, campaign)
        return campaign
