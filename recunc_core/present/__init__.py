"""Charts, tables, sentences and the report."""
