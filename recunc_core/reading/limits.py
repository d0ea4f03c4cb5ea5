"""How much data is accepted. Files named by path may be larger than Netflix's and XING's."""

from recunc_core.errors import RecuncError

MAX_UPLOAD_MB = 500
MAX_UNPACKED_GB = 32
MAX_EXPANSION = 200
"""Real tables compress 3 to 30 times; this refuses a compression bomb before the disk fills."""
ALWAYS_UNPACKED_MB = 100
MAX_FILES = 50_000
MAX_USERS = 10_000_000
MAX_ITEMS = 10_000_000
MAX_ROWS = 1_000_000_000
MAX_KINDS = 1_000


def check_unpacked(label: str, size: int, packed_size: int) -> None:
    if size > MAX_UNPACKED_GB * 10**9:
        raise RecuncError(
            f"{label} holds more than the limit of {MAX_UNPACKED_GB} GB. "
            "Use a part of the data, or leave out the columns that are not needed."
        )
    if size > max(ALWAYS_UNPACKED_MB * 10**6, MAX_EXPANSION * packed_size):
        raise RecuncError(
            f"{label} unpacks to more than the limit of {MAX_EXPANSION} times its size. "
            "If you trust it, unpack it yourself or save it as plain CSV, and name the result."
        )


def check_count(label: str, things: str, count: int) -> None:
    limits = {"users": MAX_USERS, "items": MAX_ITEMS, "rows": MAX_ROWS, "files": MAX_FILES}
    if count > (limit := (limits | {"kinds of event": MAX_KINDS})[things]):
        raise RecuncError(
            f"{label} has more than the limit of {limit:,} {things}. Use a part of the data."
        )


def out_of_memory(label: str) -> RecuncError:
    return RecuncError(
        f"The machine ran out of memory while reading {label}. Close other programs, or use a "
        "part of the data."
    )
