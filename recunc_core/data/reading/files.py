"""Getting at a source's bytes and text, within the limits: archives, compression, encodings."""

import bz2
import codecs
import gzip
import lzma
import math
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
from charset_normalizer import from_bytes

from recunc_core.data.reading.options import check_count, check_unpacked
from recunc_core.errors import RecuncError

ARCHIVE_ENDING = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
UNPACKING_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)

BLOCK = 1 << 20
LONGEST_LINE = 16 << 20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's regular files under the folder, and never outside it."""
    try:
        if archive.suffix.lower() == ".zip":
            check_zip_size(archive)
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
            return
        size = 0
        with tarfile.open(archive) as tarred:
            for count, member in enumerate(filter(tarfile.TarInfo.isfile, tarred), 1):
                size += member.size
                check_unpacked(archive.name, size, archive.stat().st_size)
                check_count(archive.name, "files", count)
                tarred.extract(member, folder, filter="data")
    # zipfile raises RuntimeError for a password or an unknown compression method.
    except (*UNPACKING_ERRORS, RuntimeError) as error:
        raise RecuncError(
            f"{archive.name} cannot be unpacked: it is damaged, has a password or leads outside "
            "its folder. Fetch it again, or unpack it yourself and name the folder."
        ) from error


def check_zip_size(path: Path) -> None:
    """Refuse too large a zip file from its table of contents, before anything is unpacked."""
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
    check_count(path.name, "files", len(members))
    size = sum(member.file_size for member in members)
    check_unpacked(path.name, size, path.stat().st_size)


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """Return a temporary folder, after removing those that killed processes have left."""
    for folder in Path(tempfile.gettempdir()).glob("recunc-*"):
        owner = re.fullmatch(r"recunc-of-(\d{1,9})-\w+", folder.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(folder, ignore_errors=True)
    return tempfile.TemporaryDirectory(
        prefix=f"recunc-of-{os.getpid()}-", ignore_cleanup_errors=True
    )


def full_path(path: str | Path) -> Path:
    """Return the absolute path, with `~` expanded."""
    # pathlib would raise for a name such as `~data.csv`, and resolving would rename a link.
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


@contextmanager
def reading_files(label: str) -> Iterator[None]:
    """Explain any failure to get at the user's bytes."""
    try:
        yield
    except MemoryError as error:
        raise RecuncError(
            f"The machine ran out of memory while reading {label}. Close other programs, or use "
            "a part of the data."
        ) from error
    except (OSError, pa.ArrowException, *UNPACKING_ERRORS) as error:
        if isinstance(error, OSError) and error.strerror:
            cause = f"{error.strerror}. Check the path, its permissions and the free disk space"
        else:
            cause = "it is damaged, cut short or not what its ending says. Save or fetch it again"
        raise RecuncError(f"{label} cannot be read: {cause}.") from error


def plain_name(path: Path) -> str:
    """Return the file's name in lower case, without the ending of its compression."""
    return (path.stem if path.suffix.lower() in DECOMPRESSORS else path.name).lower()


def text_blocks(path: Path) -> Iterator[bytes]:
    """Yield the file's text as UTF-8, in pieces that end with a line unless it is very long."""
    rest = b""
    try:
        for chunk in _decoded(path):
            if b"\0" in chunk:
                raise UnicodeError
            text = rest + chunk
            if b"\r" in text:
                text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            end = text.rfind(b"\n") + 1
            if not end and len(text) > LONGEST_LINE:
                end = len(text)
            if end:
                yield text[:end]
            rest = text[end:]
    except UnicodeError as error:
        raise RecuncError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252 throughout. Save it as CSV "
            "in UTF-8, or give it the ending of its format (.parquet, .xlsx, .zip, .gz)."
        ) from error
    if rest:
        yield rest + b"\n"


def _decoded(path: Path) -> Iterator[bytes]:
    """Yield the file's bytes as UTF-8. The first accent, however far down, tells the encoding."""
    packed_size = path.stat().st_size
    check_unpacked(path.name, packed_size, packed_size)
    decoder = None
    with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as file:
        while chunk := file.read(BLOCK):
            if not chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                chunk += file.readline(BLOCK)  # so that it ends with a whole character
            check_unpacked(path.name, file.tell(), packed_size)
            if not decoder and not chunk.isascii():
                decoder = codecs.getincrementaldecoder(_encoding(chunk))()
            yield decoder.decode(chunk).replace("\ufeff", "").encode() if decoder else chunk
    if decoder:
        decoder.decode(b"", final=True)


def _encoding(sample: bytes) -> str:
    # Tables are not prose, so no encoding is ruled out for looking untidy.
    matches = from_bytes(
        sample, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise UnicodeError
    return min((match.encoding for match in matches), key=ENCODINGS.index)
