"""Events, interactions and their splits, as plain values. `reading` makes them from files."""
