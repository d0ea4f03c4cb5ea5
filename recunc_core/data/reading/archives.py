"""Unpacking zip and tar archives within the limits, and only into the given folder."""

import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from recunc_core.data.reading.options import check_count, check_unpacked
from recunc_core.errors import RecuncError

ARCHIVE_ENDING = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
START_BYTES = 16 << 20
"""More than a preview ever reads of a text file."""
UNPACKING_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)


def is_archive(path: Path) -> bool:
    return path.is_file() and bool(ARCHIVE_ENDING.search(path.name))


def unpack(archive: Path, folder: Path, start_only: bool = False) -> None:
    """Write the archive's regular files under the folder. Links and devices are left out."""
    size, packed_size = 0, archive.stat().st_size
    folder.mkdir(parents=True, exist_ok=True)
    try:
        for count, (name, member_size, open_member) in enumerate(_members(archive), 1):
            size += member_size
            check_unpacked(archive.name, size, packed_size)
            check_count(archive.name, "files", count)
            target = folder / PurePosixPath(name.replace("\\", "/"))
            if not target.resolve().is_relative_to(folder.resolve()):
                raise RecuncError(
                    f"{archive.name} holds a file that would land outside its folder ({name}). "
                    "Pack the data again without it."
                )
            target.parent.mkdir(parents=True, exist_ok=True)
            if source := open_member():
                with source, target.open("wb") as copy:
                    if start_only and target.suffix.lower() in (".csv", ".tsv", ".txt", ".dat"):
                        copy.write(source.read(START_BYTES))
                    else:
                        shutil.copyfileobj(source, copy)
    # zipfile raises RuntimeError for a password or an unknown compression method.
    except (*UNPACKING_ERRORS, RuntimeError) as error:
        raise RecuncError(
            f"{archive.name} cannot be unpacked: it is damaged, cut short or has a password. "
            "Fetch it again, or unpack it yourself and name the folder."
        ) from error


def check_zip_size(path: Path) -> None:
    """Refuse from the table of contents, before anything is unpacked."""
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
    check_count(path.name, "files", len(members))
    size = sum(member.file_size for member in members)
    check_unpacked(path.name, size, path.stat().st_size)


def _members(path: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None]]]:
    if path.suffix.lower() == ".zip":
        check_zip_size(path)
        with zipfile.ZipFile(path) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, info.file_size, partial(zipped.open, info)
    else:
        with tarfile.open(path) as tarred:
            for member in tarred:
                if member.isfile():
                    yield member.name, member.size, partial(tarred.extractfile, member)
