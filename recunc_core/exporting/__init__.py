"""Lists that leave as files or tables."""
