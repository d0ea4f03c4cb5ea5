"""Where exported rows are written."""

from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from recunc_core.reading.databases import database_url
from recunc_core.serving.databases import require_table, write_database
from recunc_core.serving.files import require_target, write_table


class Destination(NamedTuple):
    """A file, a database's table, or neither, for a caller that takes the rows itself."""

    path: Path | None = None
    url: str | None = None
    table: str | None = None

    @classmethod
    def of(cls, out: str | Path | None, table: str | None) -> Self:
        """Check a file's path or a database's URL now, before any long work."""
        if out is None:
            return cls()
        if database_url(out):
            require_table(str(out), table)
            return cls(url=str(out), table=table)
        require_target(Path(out))
        return cls(Path(out))

    def write(self, rows: pd.DataFrame) -> None:
        if self.path:
            write_table(rows, self.path)
        elif self.url:
            write_database(rows, self.url, self.table)
