"""Finding the files of interactions and of titles, and how public datasets lay theirs out."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recunc_core.data.reading.files import (
    ARCHIVE_ENDING,
    is_archive,
    plain_name,
    text_blocks,
    unpack,
)
from recunc_core.data.reading.formats import TABLE_ENDINGS
from recunc_core.data.reading.headers import candidates, listing
from recunc_core.data.reading.options import NO_COLUMN, ReadOptions, check_count
from recunc_core.data.reading.rows import Exclusion
from recunc_core.data.reading.table import Table
from recunc_core.errors import RecuncError, option

NETFLIX_MOVIE = re.compile(rb"^(\d+):[ \t]*$", re.MULTILINE)

MAX_DEPTH = 3
INTERACTIONS = re.compile(r"(interactions?|ratings?|events|transactions|purchases|orders)\.\w+")
TITLES = re.compile(r"(items|movies|products|titles|books|articles)\.\w+|.+\.item")
NOTES = re.compile(r"(readme|licen[cs]e|notes|changelog).*")
SERIAL = re.compile(
    r"\d+|(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(uary|ruary|ch|il|e|y|ust|tember|ober|ember)?(?![a-z])"
)
"""Files whose names differ only in this are parts of one log."""
PART = re.compile(r"part[-_.]\d+.*")


@dataclass(frozen=True)
class Layout:
    """How a public dataset names its files, and how they are read."""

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


def exclusion(layout: str | None, table: Table) -> Exclusion | None:
    """Return the rows that the layout's dataset says are not interactions."""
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


def netflix_as_csv(files: list[Path]) -> Iterator[bytes]:
    """Rewrite blocks of ratings under a `<movie>:` line as rows that each name their movie."""
    pieces = [b"item,user,rating,date\n"]
    for path in files:
        movie = None
        for block in text_blocks(path):
            for index, piece in enumerate(NETFLIX_MOVIE.split(block)):
                if index % 2:
                    movie = piece
                elif lines := piece.split():
                    if movie is None or lines[0].count(b",") != 2:
                        raise RecuncError(
                            f"{path.name} is not a Netflix training file: those have a '<movie>:' "
                            "line, then 'customer,rating,date' lines. Check the path and "
                            f"{option('layout')}."
                        )
                    pieces.append(movie + b"," + (b"\n" + movie + b",").join(lines) + b"\n")
            yield b"".join(pieces)
            pieces = []


@dataclass(frozen=True)
class Located:
    """The files that a path turned out to hold."""

    files: list[Path]
    titles: Path | None = None
    layout: str | None = None
    """The catalogue layout by which the files are read."""
    catalogue: str | None = None
    """The catalogue dataset that they are taken to be."""

    @property
    def may_overlap(self) -> bool:
        """Whether the files may share rows. Exports may; the parts of one table do not."""
        return not self.layout and not any(PART.fullmatch(plain_name(file)) for file in self.files)


def plain_stem(path: Path) -> str:
    """Return the name without the endings of its format."""
    if path.is_dir():
        return path.name
    if ARCHIVE_ENDING.search(path.name):
        return ARCHIVE_ENDING.sub("", path.name)
    return Path(path.name[: len(plain_name(path))]).stem


def locate(path: Path, layout: str | None, scratch: Path) -> Located:
    """Find the tables in a file, a folder or an archive, which is unpacked into `scratch`."""
    if is_archive(path):
        folder = scratch / "unpacked"
        unpack(path, folder)
        for inner in list(folder.glob("**/training_set.tar")):  # as in Netflix's own archive
            unpack(inner, inner.parent)
        return _in_folder(path, files_under(folder), layout)
    if path.is_dir():
        return _in_folder(path, files_under(path), layout)
    return _one_file(path, layout)


def files_under(folder: Path) -> list[Path]:
    """Return the files in a folder and its first levels of folders, but for hidden ones."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        deepest = len(Path(parent).relative_to(folder).parts) >= MAX_DEPTH
        folders[:] = [] if deepest else [name for name in folders if not _is_hidden(name)]
        files += [Path(parent, name) for name in names if not _is_hidden(name)]
        check_count(folder.name, "files", len(files))
    return sorted(file for file in files if file.is_file())


def titles_beside(path: Path) -> list[Path]:
    """Return the files next to this one that a public dataset would keep its titles in."""
    names = {name for layout in LAYOUTS.values() for name in layout.titles}
    return sorted(filter(Path.is_file, map(path.with_name, names)))


def _is_xing(path: Path) -> bool:
    start = next(text_blocks(path), b"").decode()
    fields = [name.rpartition(".")[2] for name in start.partition("\n")[0].split("\t")]
    return fields == ["user_id", "item_id", "interaction_type", "created_at"]


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX", "~$"))


def _one_file(path: Path, forced: str | None) -> Located:
    layout = forced or _recognise([path], [path.parent.name])
    if layout is None:
        titles = _titles("ml-20m", titles_beside(path)) if LAYOUTS["ml-20m"].matches(path) else None
        return Located([path], titles)
    # One of a dataset's parts is read by its layout, but is not that dataset.
    is_whole = forced or not LAYOUTS[layout].in_parts or layout == "xing"
    return Located(
        [path], _titles(layout, titles_beside(path)), layout, layout if is_whole else None
    )


def _in_folder(source: Path, files: list[Path], forced: str | None) -> Located:
    hints = [plain_stem(source), *{file.parent.name for file in files}]
    layout = forced or _recognise(files, hints)
    found = [file for file in files if layout and LAYOUTS[layout].matches(file)]
    if layout and found:
        is_scattered = len({file.parent for file in found}) > 1
        if is_scattered or (len(found) > 1 and not LAYOUTS[layout].in_parts):
            raise _several(source, found)
        return Located(found, _titles(layout, files), layout, layout)
    # A public dataset that somebody has saved again as an ordinary table keeps its name and titles.
    catalogue = forced or next((name for name in LAYOUTS if name == hints[0].lower()), None)
    tables = [file for file in files if plain_name(file).endswith(TABLE_ENDINGS)]
    tables = [file for file in tables if not NOTES.fullmatch(plain_name(file))]
    atomic = [file for file in files if file.suffix == ".item"]  # as RecBole keeps titles
    titles = _titles(catalogue, files) if catalogue else None
    titles = titles or next(
        (file for file in [*tables, *atomic] if TITLES.fullmatch(plain_name(file))), None
    )
    tables = [file for file in tables if file != titles]
    tables = [file for file in tables if INTERACTIONS.fullmatch(plain_name(file))] or tables
    if not tables:
        raise RecuncError(
            f"No table of interactions was found in {source.name}. Name the file itself, or give "
            "it an ending such as .csv, .parquet, .jsonl or .xlsx."
        )
    series = {SERIAL.sub("", plain_name(file)) for file in tables}
    if len(series) > 1 and not all(PART.fullmatch(plain_name(file)) for file in tables):
        raise _several(source, tables)
    return Located(tables, titles, None, catalogue)


def _recognise(files: list[Path], folder_names: list[str]) -> str | None:
    """Return the one layout that the files' names fit, if there is one."""
    hints = " ".join(folder_names).lower()
    found = []
    for name, layout in LAYOUTS.items():
        matching = [file for file in files if layout.matches(file)]
        if name == "xing":
            matching = [file for file in matching if _is_xing(file)]
        elif layout.common_name and name not in hints:
            continue
        if matching:
            found.append((name, matching[0]))
    if len({file for _, file in found}) != 1:
        return None
    name, file = found[0]
    if name == "ml-1m" and ("10m" in hints or file.with_name("tags.dat").exists()):
        return "ml-10m"
    return name


def _titles(layout: str, files: list[Path]) -> Path | None:
    return next((file for file in files if plain_name(file) in LAYOUTS[layout].titles), None)


def _several(source: Path, files: list[Path]) -> RecuncError:
    return RecuncError(
        f"{source.name} holds several tables ({listing([file.name for file in files])}). "
        f"Name the file of interactions itself, and the file of titles with {option('items')}."
    )
