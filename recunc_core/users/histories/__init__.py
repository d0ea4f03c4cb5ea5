"""Lists and chances for any history: what-if, why this item, profiles, and a scorer."""
