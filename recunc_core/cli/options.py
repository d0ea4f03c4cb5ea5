"""Groups of options that several commands share. Their fields are the Python API's keywords."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Option

import recunc_core as recunc
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import APVariant
from recunc_core.exporting import lists
from recunc_core.models.registry import MODELS
from recunc_core.pipeline.executors import Device
from recunc_core.pipeline.request import FORECAST_OPTIONS, FitRequest, RunRequest
from recunc_core.progress import Reporter
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.importing import Data
from recunc_core.uncertainty.estimators import ESTIMATORS

SOURCE_HELP = (
    "A catalogue name (sample, shop, ...), a stored dataset, a file, folder or database URL."
)
CHOICES = {"model": list(MODELS), "estimator": list(ESTIMATORS)}

Source = Annotated[str, Option("--data", help=SOURCE_HELP)]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a parameter; repeatable.")
]
Order = Annotated[lists.Order, Option(help="The model's, by chance, or by chance × liking.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
# These give a command a flag for each field of the request, and their values as a dict.
FitFlags = Annotated[dict[str, Any], FitRequest]
RunFlags = Annotated[dict[str, Any], RunRequest]


def reading(help_text: str, *names: str) -> Any:
    return Option(*names, help=help_text, rich_help_panel="Reading the data", show_default=False)


def forecasting(help_text: str) -> Any:
    return Option(help=help_text, rich_help_panel="Forecasting", show_default=False)


@dataclass(frozen=True)
class Reading:
    """How the data is read."""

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
    item_separator: Annotated[str | None, reading("Between a cell's items; or none.")] = None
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
        return recunc.load(source, progress=progress, **asdict(self))


@dataclass(frozen=True)
class Machines:
    """Where the work is done."""

    device: Annotated[Device | None, Option(help="Where networks train. Default: auto.")] = None
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None


@dataclass(frozen=True)
class RunOptions(Machines):
    """What a run takes beside its request: its data, its files and its parameters."""

    data: Source = "sample"
    assignments: Assignments = None
    ap: Annotated[APVariant, Option(help="What average precision is divided by.")] = "hits"
    lists: Annotated[
        list[Path] | None, Option(help="An outside recommender's lists; repeatable.")
    ] = None
    list_columns: Annotated[list[str] | None, Option(help="Such as score=est; repeatable.")] = None
    lower_is_better: Annotated[
        bool | None, Option(help="Whether the lists' scores are distances.", show_default=False)
    ] = None
    heldout: Annotated[Path | None, Option(help="Test on these pairs, not on a split.")] = None
    validation: Annotated[Path | None, Option(help="Beside --heldout: pairs to stop early on.")] = (
        None
    )
    liked: Annotated[
        float | None, Option(help="The lowest good rating. Default: 4 of 5, or 8 of 10.")
    ] = None
    only_items: Annotated[Path | None, forecasting("A file of the items in stock.")] = None
    stock_column: Annotated[str | None, forecasting("Its column that decides, or none.")] = None
    stock_value: Annotated[list[str] | None, forecasting("Means in stock; repeatable.")] = None

    def run(self, dataset: Dataset, request: dict[str, Any], progress: Reporter) -> recunc.Result:
        keywords = asdict(self) | request
        del keywords["data"], keywords["ap"]
        keywords["params"] = parse_assignments(keywords.pop("assignments"))
        keywords["lists"] = self.lists or None
        return recunc.run(dataset, seeds=None, progress=progress, **keywords)


def parse_assignments(assignments: list[str] | None) -> dict[str, str]:
    params = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise RecuncError(f"--set takes NAME=VALUE, such as members=5; not '{assignment}'.")
        params[name.strip().replace("-", "_")] = value.strip()
    return params


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each group of options as its members, since it has no way to share options."""
    parameters = inspect.signature(command).parameters
    groups = {name: _members(parameter.annotation) for name, parameter in parameters.items()}
    flat = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for member in groups[name] or [parameter]
    ]

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        for name, members in groups.items():
            if members:
                own = {member.name: values.pop(member.name) for member in members}
                values[name] = parameters[name].annotation(**own)
        command(**values)

    gather.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gather.__annotations__ = {member.name: member.annotation for member in flat}
    return gather


def _members(annotation: Any) -> list[inspect.Parameter]:
    """Return the options of a dataclass or a request, and none for a plain parameter."""
    if isinstance(annotation, type) and is_dataclass(annotation):
        return list(inspect.signature(annotation).parameters.values())
    if annotation not in (FitFlags, RunFlags):
        return []
    members = []
    for name, field in get_args(annotation)[1].model_fields.items():
        if field.description:
            choices = f" One of {', '.join(CHOICES[name])}." if name in CHOICES else ""
            flag = Option(
                f"--{name.replace('_', '-')}",
                help=field.description + choices,
                rich_help_panel="Forecasting" if name in FORECAST_OPTIONS else None,
            )
            typed = Annotated[field.annotation, flag]  # type: ignore[name-defined]
            kind = inspect.Parameter.KEYWORD_ONLY
            members.append(inspect.Parameter(name, kind, default=field.default, annotation=typed))
    return members
