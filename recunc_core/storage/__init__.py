"""The store: what it holds, and where."""
