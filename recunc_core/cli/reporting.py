"""The report command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from recunc_core import api
from recunc_core.cli.options import Evaluation, Machines, Reading, RunOptions, with_option_groups
from recunc_core.cli.output import showing_progress


@with_option_groups
def report(
    options: RunOptions,
    evaluation: Evaluation,
    machines: Machines,
    reading: Reading,
    out: Path = Path("report.html"),
    title: Annotated[str | None, Option(help="The report's heading.")] = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="MODEL[:ESTIMATOR]", help="A method to compare with; repeatable."),
    ] = None,
    user: Annotated[list[str] | None, Option(help="A user to explain; repeatable.")] = None,
    segments: Annotated[Path | None, Option(help="A file of user attributes.")] = None,
) -> None:
    """Write one HTML file that opens offline."""
    api.require_target(out, (".html", ".htm"))
    with showing_progress() as progress:
        dataset = reading.load(options.data, progress)
        result, others = options.run(dataset, evaluation, machines, progress), []
        for model, _, estimator in (method.partition(":") for method in against or ()):
            plain = replace(options, model=model, assignments=None, lists=None)
            other = replace(plain, estimator=estimator or RunOptions.estimator)
            others.append(other.run(dataset, evaluation, machines, progress))
    api.require_not_input(out, [*result.dataset.inputs, segments])
    page = result.report(
        options.ap, title=title, against=others, users=user or None, segments=segments
    )
    api.write_file(out, page.encode())
    print(f"Wrote {out}.")
