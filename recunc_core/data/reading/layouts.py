"""How the public datasets lay out their files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recunc_core.data.reading.headers import candidates
from recunc_core.data.reading.options import NO_COLUMN, ReadOptions
from recunc_core.data.reading.rows import Exclusion
from recunc_core.data.reading.table import Table
from recunc_core.data.reading.text import plain_name, text_blocks
from recunc_core.errors import RecuncError, option


@dataclass(frozen=True)
class Layout:
    files: str
    """A pattern for the names of the files of interactions."""
    titles: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    """Reading options, which the user's own override."""
    in_parts: bool = False
    common_name: bool = False
    """Whether users' own files are often called the same."""

    def matches(self, path: Path) -> bool:
        return bool(re.fullmatch(self.files, plain_name(path)))

    def fill(self, options: ReadOptions) -> ReadOptions:
        return ReadOptions(**{**self.options, **options.model_dump(exclude_none=True)})


def _ids_only(user: int, item: int) -> dict[str, Any]:
    unused = {"rating_column": NO_COLUMN, "time_column": NO_COLUMN}
    return {"user_column": user, "item_column": item, **unused}


MOVIELENS_DAT = Layout(r"ratings\.dat", ("movies.dat",), {"separator": "::"})
LAYOUTS = {
    "ml-100k": Layout(r"u\.data", ("u.item",)),
    "ml-1m": MOVIELENS_DAT,
    "ml-10m": MOVIELENS_DAT,
    "ml-20m": Layout(r"ratings?\.csv", ("movies.csv", "movie.csv"), common_name=True),
    "lastfm": Layout(r"user_artists\.dat", ("artists.dat",), _ids_only(1, 2)),
    "pinterest": Layout(r"pinterest-20\.(train|test)\.rating", (), _ids_only(1, 2), in_parts=True),
    "netflix": Layout(
        r"(mv_\d+|combined_data_\d)\.txt", ("movie_titles.txt", "movie_titles.csv"), in_parts=True
    ),
    "tv-audience": Layout(r"tv-audience-dataset\.csv", (), _ids_only(6, 7)),
    "xing": Layout(r"interactions.*\.csv", in_parts=True, common_name=True),
}
NETFLIX_MOVIE = re.compile(r"^(\d+):[ \t]*$", re.MULTILINE)


def is_xing(path: Path) -> bool:
    start = next(text_blocks(path, start_only=True), "")
    fields = [name.rpartition(".")[2] for name in start.partition("\n")[0].split("\t")]
    return fields == ["user_id", "item_id", "interaction_type", "created_at"]


def exclusion(layout: str | None, table: Table) -> Exclusion | None:
    if layout == "tv-audience":
        return Exclusion(2, ("14", "19"), "faulty week (14 or 19)")
    if layout == "xing":
        for position in candidates(table.names, (frozenset({"interactiontype"}),)):
            return Exclusion(position, ("0", "4", "5"), "impression, delete or recruiter's act")
        raise RecuncError(
            f"{table.label} has no 'interaction_type' column, so it is not laid out like XING's "
            f"data. Leave out {option('layout')}."
        )
    return None


def netflix_as_csv(files: list[Path], start_only: bool) -> Iterator[str]:
    """Blocks of ratings under a `<movie>:` line, as rows that each name their movie."""
    yield "item,user,rating,date\n"
    for path in files[:1] if start_only else files:
        movie = None
        for block in text_blocks(path, start_only=start_only):
            for index, piece in enumerate(NETFLIX_MOVIE.split(block)):
                if index % 2:
                    movie = piece
                elif lines := piece.split():
                    if movie is None or lines[0].count(",") != 2:
                        raise RecuncError(
                            f"{path.name} is not a Netflix training file: those have a '<movie>:' "
                            "line, then 'customer,rating,date' lines. Check the path and "
                            f"{option('layout')}."
                        )
                    yield f"{movie}," + f"\n{movie},".join(lines) + "\n"
