"""Finding the files of interactions and of titles, and how public datasets lay theirs out."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recunc_core.data.reading.files import ARCHIVE_ENDING, plain_name, text_blocks, unpack
from recunc_core.data.reading.formats import TABLE_ENDINGS
from recunc_core.data.reading.headers import listing
from recunc_core.data.reading.options import NO_COLUMN, ReadOptions, check_count
from recunc_core.errors import RecuncError, option

NETFLIX_MOVIE = re.compile(rb"^(\d+):[ \t]*$", re.MULTILINE)
XING_HEADER = re.compile(rb"\S*user_id\t\S*item_id\t\S*interaction_type\t\S*created_at\n")

MAX_DEPTH = 3
HIDDEN = (".", "__MACOSX", "~$")
INTERACTIONS = re.compile(r"(interactions?|ratings?|events|transactions|purchases|orders)\.\w+")
TITLES = re.compile(r"(items|movies|products|titles|books|articles)\.\w+")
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
    excluded: tuple[str | int, tuple[str, ...], str] | None = None
    """A column, those of its values that are no interactions, and why."""

    def matches(self, path: Path) -> bool:
        return bool(re.fullmatch(self.files, plain_name(path)))

    def fill(self, options: ReadOptions) -> ReadOptions:
        return ReadOptions(**{**self.options, **options.model_dump(exclude_none=True)})


def _ids_only(user: int, item: int) -> dict[str, Any]:
    unused = {"rating_column": NO_COLUMN, "time_column": NO_COLUMN}
    return {"user_column": user, "item_column": item, **unused}


PLAIN = Layout("")
MOVIELENS_DAT = Layout(r"ratings\.dat", ("movies.dat",))
LAYOUTS = {
    "ml-100k": Layout(r"u\.data", ("u.item",)),
    "ml-1m": MOVIELENS_DAT,
    "ml-10m": MOVIELENS_DAT,
    "ml-20m": Layout(r"ratings?\.csv", ("movies.csv", "movie.csv")),
    "lastfm": Layout(r"user_artists\.dat", ("artists.dat",), _ids_only(1, 2)),
    "pinterest": Layout(r"pinterest-20\.(train|test)\.rating", (), _ids_only(1, 2), in_parts=True),
    "netflix": Layout(
        r"(mv_\d+|combined_data_\d)\.txt", ("movie_titles.txt", "movie_titles.csv"), in_parts=True
    ),
    "tv-audience": Layout(
        r"tv-audience-dataset\.csv",
        options=_ids_only(6, 7),
        excluded=(3, ("14", "19"), "faulty week (14 or 19)"),
    ),
    "xing": Layout(
        r"interactions.*\.csv",
        in_parts=True,
        excluded=("interaction_type", ("0", "4", "5"), "impression, delete or recruiter's act"),
    ),
}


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
    layout: Layout = PLAIN
    catalogue: str | None = None
    """The catalogue dataset that they are taken to be."""
    may_overlap: bool = False
    """Exports may share rows, and the parts of one table do not."""


def plain_stem(path: Path) -> str:
    """Return the name without the endings of its format."""
    if path.is_dir():
        return path.name
    if ARCHIVE_ENDING.search(path.name):
        return ARCHIVE_ENDING.sub("", path.name)
    return Path(path.name[: len(plain_name(path))]).stem


def locate(path: Path, layout: str | None, scratch: Path) -> Located:
    """Find the tables in a file, a folder or an archive, which is unpacked into `scratch`."""
    if ARCHIVE_ENDING.search(path.name) and path.is_file():
        folder = scratch / "unpacked"
        unpack(path, folder)
        for inner in list(folder.glob("**/training_set.tar")):  # as in Netflix's own archive
            unpack(inner, inner.parent)
        return _in_folder(path, files_under(folder), layout)
    if path.is_dir():
        return _in_folder(path, files_under(path), layout)
    named = layout or _recognise([path], [path.parent.name])
    owner = named or ("ml-20m" if LAYOUTS["ml-20m"].matches(path) else None)
    # One of a dataset's parts is read by its layout, but is not that dataset.
    is_part = not layout and named in ("pinterest", "netflix")
    titles = _titles(owner, titles_beside(path))
    return Located([path], titles, LAYOUTS.get(named or "", PLAIN), None if is_part else named)


def files_under(folder: Path) -> list[Path]:
    """Return the files in a folder and its first levels of folders, but for hidden ones."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        deepest = len(Path(parent).relative_to(folder).parts) >= MAX_DEPTH
        folders[:] = [name for name in folders if not deepest and not name.startswith(HIDDEN)]
        files += [Path(parent, name) for name in names if not name.startswith(HIDDEN)]
        check_count(folder.name, "files", len(files))
    return sorted(file for file in files if file.is_file())


def titles_beside(path: Path) -> list[Path]:
    """Return the files next to this one that a public dataset would keep its titles in."""
    names = {name for layout in LAYOUTS.values() for name in layout.titles}
    return sorted(filter(Path.is_file, map(path.with_name, names)))


def _in_folder(source: Path, files: list[Path], forced: str | None) -> Located:
    hints = [plain_stem(source), *{file.parent.name for file in files}]
    layout = forced or _recognise(files, hints)
    found = [file for file in files if layout and LAYOUTS[layout].matches(file)]
    if layout and found:
        is_scattered = len({file.parent for file in found}) > 1
        if is_scattered or (len(found) > 1 and not LAYOUTS[layout].in_parts):
            raise _several(source, found)
        return Located(found, _titles(layout, files), LAYOUTS[layout], layout)
    # A public dataset that somebody has saved again as an ordinary table keeps its name and titles.
    catalogue = forced or next((name for name in LAYOUTS if name == hints[0].lower()), None)
    tables = [file for file in files if plain_name(file).endswith(TABLE_ENDINGS)]
    tables = [file for file in tables if not NOTES.fullmatch(plain_name(file))]
    named = [file for file in tables if TITLES.fullmatch(plain_name(file))]
    named += [file for file in files if file.suffix == ".item"]  # as RecBole keeps titles
    titles = _titles(catalogue, files) or next(iter(named), None)
    tables = [file for file in tables if file != titles]
    tables = [file for file in tables if INTERACTIONS.fullmatch(plain_name(file))] or tables
    if not tables:
        raise RecuncError(
            f"No table of interactions was found in {source.name}. Name the file itself, or give "
            "it an ending such as .csv, .parquet, .jsonl or .xlsx."
        )
    is_parts = all(PART.fullmatch(plain_name(file)) for file in tables)
    if not is_parts and len({SERIAL.sub("", plain_name(file)) for file in tables}) > 1:
        raise _several(source, tables)
    return Located(tables, titles, PLAIN, catalogue, may_overlap=not is_parts)


def _recognise(files: list[Path], folder_names: list[str]) -> str | None:
    """Return the one layout that the files' names fit, if there is one."""
    hints = " ".join(folder_names).lower()
    found = []
    for name, layout in LAYOUTS.items():
        matching = [file for file in files if layout.matches(file)]
        if name == "xing":
            matching = [f for f in matching if XING_HEADER.match(next(text_blocks(f), b""))]
        elif name == "ml-20m" and name not in hints:  # users' own files are often called so
            continue
        if matching:
            found.append((name, matching[0]))
    if len({file for _, file in found}) != 1:
        return None
    name, file = found[0]
    if name == "ml-1m" and ("10m" in hints or file.with_name("tags.dat").exists()):
        return "ml-10m"
    return name


def _titles(layout: str | None, files: list[Path]) -> Path | None:
    names = LAYOUTS[layout].titles if layout else ()
    return next((file for file in files if plain_name(file) in names), None)


def _several(source: Path, files: list[Path]) -> RecuncError:
    return RecuncError(
        f"{source.name} holds several tables ({listing([file.name for file in files])}). "
        f"Name the file of interactions itself, and the file of titles with {option('items')}."
    )
