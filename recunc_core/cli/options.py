"""Groups of options that several commands share. Their fields are the Python API's keywords."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from recunc_core import api
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import USUAL_K, APVariant
from recunc_core.export import lists
from recunc_core.models.registry import MODELS
from recunc_core.pipeline.executors import Device
from recunc_core.progress import Reporter
from recunc_core.result import Explorer, Result, explore
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.importing import Data
from recunc_core.uncertainty.estimators import ESTIMATORS

SOURCE_HELP = (
    "A catalogue name (sample, shop, ...), a stored dataset, a file, folder or database URL."
)
MODEL_HELP = f"One of {', '.join(MODELS)}."
Source = Annotated[str, Option("--data", help=SOURCE_HELP)]
ProtocolName = Annotated[
    str | None,
    Option(
        "--protocol", help="holdout (the default), leave-one-out or temporal; or see --horizon."
    ),
]
Seed = Annotated[int, Option(help="Fixes the split and all other randomness.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a parameter; repeatable.")
]
Order = Annotated[lists.Order, Option(help="Within each list: the model's, or by chance.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def reading(help_text: str, *names: str) -> Any:
    return Option(*names, help=help_text, rich_help_panel="Reading the data", show_default=False)


def forecasting(help_text: str, *names: str) -> Any:
    return Option(*names, help=help_text, rich_help_panel="Forecasting", show_default=False)


@dataclass(frozen=True)
class Reading:
    user_column: Annotated[str | None, reading("Its name, or its position from 1.")] = None
    item_column: Annotated[str | None, reading("Its name, or its position from 1.")] = None
    rating_column: Annotated[str | None, reading("Its name or position, or none.")] = None
    time_column: Annotated[str | None, reading("Its name or position, or none.")] = None
    event_column: Annotated[str | None, reading("Holds kinds such as view and purchase.")] = None
    target: Annotated[list[str] | None, reading("A kind of event that is a hit; repeatable.")] = (
        None
    )
    quantity_column: Annotated[str | None, reading("Rows with 0 or less are dropped.")] = None
    price_column: Annotated[str | None, reading("Its name or position, or none.")] = None
    order_column: Annotated[str | None, reading("Holds each line's order id; or none.")] = None
    status_column: Annotated[str | None, reading("Says which orders were cancelled; or none.")] = (
        None
    )
    category_column: Annotated[str | None, reading("Holds each item's category; or none.")] = None
    keep: Annotated[
        list[str] | None, reading("A status, user or item not to drop, or dates; repeatable.")
    ] = None
    drop: Annotated[list[str] | None, reading("A status, user or item to drop; repeatable.")] = None
    keep_case: Annotated[
        bool | None, reading("Tell e-mail addresses apart by letter case.", "--keep-case")
    ] = None
    timezone: Annotated[str | None, reading("The shop's, such as Europe/Berlin.")] = None
    table: Annotated[str | None, reading("The database table to read, or for --out to write.")] = (
        None
    )
    query: Annotated[str | None, reading("SQL that selects a database's rows.")] = None
    separator: Annotated[str | None, reading("Such as ; or :: or tab or space.")] = None
    header: Annotated[
        bool | None, reading("Whether a row names the columns.", "--header/--no-header")
    ] = None
    day_first: Annotated[
        bool | None, reading("How to read 01/02/2024.", "--day-first/--month-first")
    ] = None
    items: Annotated[Path | None, reading("A file of item titles.")] = None
    min_rating: Annotated[float | None, reading("Drop lower ratings.")] = None
    min_user_interactions: Annotated[int | None, reading("Drop users with fewer.")] = None
    min_item_interactions: Annotated[int | None, reading("Drop items with fewer.")] = None
    layout: Annotated[str | None, reading("The catalogue dataset whose files these are.")] = None
    name: Annotated[str | None, reading("What to call the dataset.")] = None
    extends: Annotated[str | None, reading("Add its events to this stored dataset.")] = None

    def load(self, source: Data, progress: Reporter) -> Dataset:
        return api.load(source, progress=progress, **asdict(self))


@dataclass(frozen=True)
class Machines:
    device: Annotated[Device | None, Option(help="Where networks train. Default: auto.")] = None
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None


@dataclass(frozen=True)
class Evaluation:
    protocol: ProtocolName = None
    seed: Seed = 0
    split_seed: Annotated[int | None, Option(help="Fixes the split alone. Default: --seed.")] = None
    k: Annotated[int, Option("--k", help="The length of each list, from 1 to 100.")] = USUAL_K
    horizon: Annotated[str | None, forecasting("Forecast this far: 7d, 4w or 12h.")] = None
    windows: Annotated[int | None, forecasting("Past windows to report. Default: up to 8.")] = None
    repeats: Annotated[bool, forecasting("Offer items that the user has.", "--repeats")] = False
    active: Annotated[str | None, forecasting("Only users seen this recently: 180d.")] = None
    until: Annotated[str | None, forecasting("Ignore events from this date on.")] = None
    closed: Annotated[
        list[str] | None, forecasting("Days with no trade: 2024-12-24..2025-01-02; repeatable.")
    ] = None


@dataclass(frozen=True)
class RunOptions:
    data: Source = "sample"
    model: Annotated[
        str | None, Option(help=f"{MODEL_HELP} Default: itemknn, or blend with --horizon.")
    ] = None
    estimator: Annotated[str, Option(help=f"One of {', '.join(ESTIMATORS)}.")] = "calibrated"
    assignments: Assignments = None
    ap: Annotated[APVariant, Option(help="What average precision is divided by.")] = "hits"
    lists: Annotated[
        list[Path] | None, Option(help="An outside recommender's lists; repeatable.")
    ] = None
    heldout: Annotated[Path | None, Option(help="Test on these pairs, not on a split.")] = None
    only_items: Annotated[Path | None, forecasting("A file of the items in stock.")] = None
    stock_column: Annotated[str | None, forecasting("Its column that decides, or none.")] = None
    stock_value: Annotated[list[str] | None, forecasting("Means in stock; repeatable.")] = None

    def run(
        self,
        dataset: Dataset,
        evaluation: Evaluation,
        machines: Machines,
        progress: Reporter,
    ) -> Explorer:
        result: Result = api.run(
            dataset,
            self.model,
            self.estimator,
            params=parse_assignments(self.assignments),
            lists=self.lists or None,
            heldout=self.heldout,
            only_items=self.only_items,
            stock_column=self.stock_column,
            stock_value=self.stock_value,
            progress=progress,
            **asdict(evaluation),
            **asdict(machines),
        )
        return explore(result)


def parse_assignments(assignments: list[str] | None) -> dict[str, str]:
    params = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise RecuncError(f"--set takes NAME=VALUE, such as members=5; not '{assignment}'.")
        params[name.strip().replace("-", "_")] = value.strip()
    return params


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass parameter as its fields; it has no way to share options."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(parameter.annotation).parameters
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
    }
    flat = [
        part.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for part in (groups[name].values() if name in groups else [parameter])
    ]

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        for name, fields in groups.items():
            values[name] = parameters[name].annotation(**{f: values.pop(f) for f in fields})
        command(**values)

    gather.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gather.__annotations__ = {part.name: part.annotation for part in flat}
    return gather
