"""Parquet files as tables. A small one can hold a great deal, so its size is checked first."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.reading import limits
from recunc_core.reading.table import Table, as_text

BYTES_A_VALUE = 8


def parquet_table(path: Path) -> Table:
    from pyarrow import parquet

    with path.open("rb") as file:
        about = parquet.ParquetFile(file)
        names, facts, packed = about.schema_arrow.names, about.metadata, path.stat().st_size
    limits.check_count(path.name, "rows", facts.num_rows)
    groups = [facts.row_group(number) for number in range(facts.num_row_groups)]
    unpacked, coded = 0, []
    for place in range(facts.num_columns):
        column, chunks = facts.schema.column(place), [group.column(place) for group in groups]
        values = sum(chunk.num_values for chunk in chunks) * max(column.length, BYTES_A_VALUE)
        unpacked = max(unpacked, values, sum(group.total_byte_size for group in groups))
        encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
        if column.physical_type == "BYTE_ARRAY" and not any("DELTA" in e for e in encodings):
            coded.append(column.path)
    limits.check_unpacked(path.name, unpacked, packed)

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        wanted, text_size = [names[position] for position in positions], 0
        with path.open("rb") as file:
            # As codes, so that one long text in every row is noticed before it is copied.
            for batch in parquet.ParquetFile(file, read_dictionary=coded).iter_batches(
                size, columns=wanted
            ):
                for cells in batch.columns:
                    if pa.types.is_dictionary(cells.type):
                        lengths = pc.binary_length(as_text(cells.dictionary)).take(cells.indices)
                        text_size += pc.sum(lengths).as_py() or 0
                limits.check_unpacked(path.name, text_size, packed)
                yield [as_text(batch.column(name)) for name in wanted]

    return Table(path.name, len(names), scan, lambda row: row + 1, names)
