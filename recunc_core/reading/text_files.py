"""Text files as UTF-8 with plain line ends, whatever they were saved as."""

import bz2
import gzip
import io
import lzma
import math
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from recunc_core.errors import RecuncError
from recunc_core.reading import limits

BLOCK = 1 << 20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def plain_name(path: Path) -> str:
    """The file's name in lower case, without the ending of its compression."""
    return (path.stem if path.suffix.lower() in DECOMPRESSORS else path.name).lower()


def text_blocks(path: Path, *, start_only: bool = False) -> Iterator[str]:
    """The file's text in pieces that end with a line."""
    size, packed_size = 0, path.stat().st_size
    limits.check_unpacked(path.name, packed_size, packed_size)
    encoding = _encoding(path, start_only)
    try:
        with io.TextIOWrapper(_open(path), encoding) as file:
            while block := file.read(BLOCK) + file.readline(BLOCK):
                size += len(block)
                limits.check_unpacked(path.name, size, packed_size)
                if "\0" in block:
                    raise _not_text(path)
                yield block.replace("\ufeff", "")
                if start_only:
                    return
    except UnicodeError as error:
        raise RecuncError(
            f"{path.name} mixes text encodings or is cut short. Save it again as UTF-8."
        ) from error


def write_blocks(blocks: Iterator[str], scratch: Path) -> Path:
    """A copy under a name of ours, which no reader can take for a pattern or an address."""
    copy = scratch / uuid.uuid4().hex
    with copy.open("w", encoding="utf-8", newline="") as file:
        file.writelines(blocks)
    return copy


def _open(path: Path) -> Any:
    return DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb")


def _encoding(path: Path, start_only: bool) -> str:
    # Plain ASCII says nothing, and the first accent may be millions of rows down.
    with _open(path) as file:
        while (block := file.read(2 * BLOCK)).isascii():
            if not block or start_only:
                return "utf_8"
            limits.check_unpacked(path.name, file.tell(), path.stat().st_size)
        for _ in range(BLOCK):  # so that the block does not end inside a character
            if block[-1] < 0x80 or not (more := file.read(2)):
                break
            block += more
    # Tables are not prose, so none is ruled out for looking untidy.
    matches = from_bytes(
        block, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise _not_text(path)
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def _not_text(path: Path) -> RecuncError:
    return RecuncError(
        f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8, or "
        "give it the ending of its format (.parquet, .xlsx, .zip, .gz)."
    )
